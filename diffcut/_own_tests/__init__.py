"""Running the test files that a change adds or edits, with the change and without it.

`changed_files` sorts what a change edits into tests and code, and makes a copy of each side's tree
with the change's tests. An ecosystem sets those up, `running` runs and repeats them, and `reports`
reads what the runners write. `_judge/own_tests.py` says what each test shows.
"""
