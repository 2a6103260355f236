"""Which lines differ between two builds, and which of those the replays ran.

The lines are found in the installed files, so that they are the very code that was measured.
`changed_code` goes through the packages. `pairing` matches their files, `generated_text` takes out
what every build writes anew, and `diffing` asks git for the lines. One of the `languages` says
which of those can run, and gives each its marks: the points in a file that a tracer reports.

The runs that trace are made after the measuring, by `_runner/tracing.py`, and decide no verdict.
`lines_run` turns what they saw into the figures of a result.
"""
