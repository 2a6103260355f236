"""A result as users hold it, in Python and on disk.

`result` joins the model's records with the judge's conclusion. `resultfile` turns a result into
JSON and back, `saved` puts that on disk, and `shards` joins the shares of one plan. `credentials`
takes those out of a whole result.
"""
