"""What a report says, made from a result alone.

`matrix` sets a result's rows out with a column for each build. `report` builds a `document` from
that: a headline, notices and tables. The modules in `formats` lay a document out as terminal text,
Markdown or HTML. Verdicts and changes are read from the rows, and never decided here.
"""
