"""The guard refuses a run whose table would mislead. Nothing here does any I/O.

A run must be `current`: one side is the registry's latest release. It must have the right `order`:
the candidate is newer than the baseline, and not the same. `rules` says how those apply to each
command, and gives the permit without which the runner starts no probe.
"""
