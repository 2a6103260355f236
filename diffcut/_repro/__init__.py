"""Writing a script that shows one finding with the SDK alone. No probe is run or imported here.

A script is a header, the probe's code, some data, and one of the `players`, which reads that data.
`choice` picks the finding, and orders its cuts from the smallest. `restore` makes a cut's case
again from the result. `server` and `steps` turn that into data, and `checks` adds the values to
expect. `python` and `javascript` know their language: its literals, its header, and how to fit a
probe into a script. `script` puts it all together.
"""
