"""Which cases to run, and what the server does in each. Nothing here does any I/O.

A `case` is a stream in one of its `wire_forms`, with a place to stop and an ending. It turns the
client's request into steps, which pass through its `transforms`. Of a plain body, `ranges` says
which part is asked for. The `responder` decides which `requests` get those steps and which get
another answer.

Each of the `series` is one way to cut. Three strategies choose the cases: the `plan` lists all that
were asked for, the `sample` those near which something changes, and the `search` of `verify` a few
of every other kind.
"""
