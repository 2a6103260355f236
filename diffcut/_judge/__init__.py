"""From what was seen to verdicts and changes. Nothing here does any I/O.

A worker's `journal` and the host's clocks (`timing`) give an `observation` of one run. `controls`
decides which whole run each side is held to, and `verdicts` judges a cut against that. `changes`
compares the two sides' outcomes. The other modules each answer one question for those three.

Once a run is over, `findings` groups its rows by cause. A cause is one of the `triggers` with one
of the `symptoms`, and `titles` puts that into words.
"""
