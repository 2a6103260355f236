"""Recordings become streams: the bytes that go on the wire, and the steps that k counts.

`loading` finds a probe's files, and a module in `recordings` reads each. `settings` frames items
that are not bytes yet. One of the `framings` then finds the events. `spellings` writes the same
events in other legal ways. `stock` has ready streams in the formats of several providers.
"""
