"""Result files.

`resultfile` turns a result into JSON and back, and adds what `earlier_files` lack. `saved` puts
that on disk, with `short_outcomes` that are made of `patches`. `shards` joins the shares of one
plan. `credentials` takes those out of a whole result.
"""
