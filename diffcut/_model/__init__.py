"""The records of a run, and the tables that name what is in them. Nothing is decided here.

`records` has all that a result file holds, with what is `observed` of each run, the `reasons` for
its end, and the `place` of a byte cut. `endings`, `transport_traits` and `verdicts` are tables,
each row with its words for reports.
"""
