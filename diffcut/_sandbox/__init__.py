"""Confining the code that diffcut measures. docs/confinement.md says what that achieves.

`sandbox` starts each such process, under a policy that names the folders which it may use. `paths`
knows the folders that every program needs. `steps` runs the steps of a build, whose only way to the
network is the `gateway`. The work of confining and watching is done by `supervisor/`, in processes
of its own.
"""
