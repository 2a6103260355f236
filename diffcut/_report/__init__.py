"""What a report says, made from a result alone.

`matrix` sets a result's rows out with a column for each build. `report` builds a `document` from
that: a `headline`, `notices`, the `findings` with a `table` each, and an `appendix`. `reach` says
which changed lines ran, `extent` what was tried, and `next_steps` what to do about a sweep's
problems. The modules in `formats` lay a document out as terminal text, Markdown or HTML. Verdicts,
changes and findings are never decided here.
"""
