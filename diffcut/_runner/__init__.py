"""The runner turns a plan into rows, by running the probe in worker processes.

`run` starts each side's workers and lets `measurement` take the plan in order: the controls, each
spelling's whole stream, the cuts, and for `verify` a search of other faults. `repeats` runs one
case on every side until its row can be believed. `side` makes one such run: it takes a worker from
the `scheduler`, has a transport play the case, and lets a `monitor` follow it.

A worker is either fresh, having only imported the probe, or reused. Reuse is many times quicker,
but one cut may leave state behind for the next. So the `audit` runs a sample of cuts again in fresh
workers, and `clock_search` looks for clocks in what was observed. If either finds something, the
measurement starts over without it.
"""
