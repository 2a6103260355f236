"""From what was seen to a conclusion. Nothing here does any I/O.

A worker's `journal` and the host's clocks (`timing`) give an `observation` of one run. `controls`
decides which whole run each side is held to, and asks the `oracle` where those differ. `verdicts`
judges a run against its control. `changes`, `flaws` and `contrasts` compare the two sides, with all
masked that is `made_up`. `rows` takes one case through those steps.

Once a run is over, `findings` groups its rows by cause. A cause is one of the `triggers` with one
of the `symptoms`, and `titles` puts that into words. The `conclusion` joins the findings of all
probes, weighs the `doubts`, and gives the outcome and the exit code. `results` has the public
classes, which carry it.
"""
