"""One file for each command, which the Python API and the command line (`cli`) both call.

`compare` is the main one: it reads the inputs, asks the registry, finds the two sides, builds them,
gets the guard's permit, and measures. `job`, `sides`, `measure` and `results` hold the steps that
it shares. `verify` takes the same steps for each probe that `selection` finds for its `subject`.
Its `criteria` are the project file and the probes as they were at the change's `start`.
"""
