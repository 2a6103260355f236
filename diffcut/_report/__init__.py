"""Laying out a conclusion. Verdicts, changes and findings are never decided here.

`report` builds a `document`: a `headline`, `notices`, the `finding_sections` with a `table` each,
and an `appendix`. A table is made from a `matrix` of rows, with a column for each build. The
modules in `formats` lay a document out as terminal text, Markdown or HTML.
"""
