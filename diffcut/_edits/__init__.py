"""Other things that the server might say.

An `edit` changes one thing in a stream, or in how a request is answered. There are three kinds:
the `variants` that real servers send, the `mechanical` edits of any JSON event, and other
`answers`. Some mechanical edits take their names from the change, through `diff_words`. `choice`
lists those to try on a probe.
"""
