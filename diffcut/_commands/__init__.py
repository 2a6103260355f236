"""One file for each command, which the Python API and the command line (`cli`) both call.

`verify`, `compare`, `sweep` and `bisect` are presets of the `pipeline`. Each reads a `job` for
every probe, opens the `targets` that those need, chooses their `sides`, and has them built and
measured. `verify` first finds its `subject`: the change, and the probes that `selection` picks for
it. Its `criteria` are the project file and the probes as they were at the change's `start`.
"""
