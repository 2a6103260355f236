"""What a run leaves behind, and the words and limits that all stages share.

`result` has the records of the result file, from which every report is made. `resultfile` turns
them into JSON and back, `saved` puts that on disk, and `shards` joins the shares of one plan.
"""
