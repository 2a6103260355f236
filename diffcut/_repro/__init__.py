"""Writing a script that shows one finding with the SDK alone. No probe is run or imported here.

`choice` picks the finding, and orders its cuts from the smallest. `restore` makes a cut's scenario
again from the result. `server` turns that into routes and steps, and `checks` turns the symptom
into one condition. `python` and `javascript` know their language: its literals, its install line,
and how to fit a probe into a script. `script` hands all of that to the language's `templates`,
which hold the server of each transport and leave out what the cut does not need.
"""
