"""Which cuts to make, and what the server does at each. Nothing here does any I/O.

A `plan` lists the cuts, or a `sample` of them, and for `verify` a `search` adds a few of every
other kind. A `scenario` turns one cut and the client's request into steps: bytes to send, then the
moves of a row in `endings`. The `responder` decides which requests get those steps and which get
another answer. A transport plays them.
"""
