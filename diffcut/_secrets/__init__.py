"""Keeping credentials out of all that diffcut writes. docs/confinement.md has the rules.

`finding` recognises a credential by its name or its shape, and `headers` by its place in an HTTP
exchange. `known` remembers those and replaces each with its mask from `masks`, also where it is
escaped, encoded or split, which `readings` undoes. `bodies` does that for the bytes of a stream,
`results` for a whole result, and `runs` for all that a public function gives out.

A mask is as long as its credential, so no offset moves.
"""
