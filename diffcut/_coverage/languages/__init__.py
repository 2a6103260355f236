"""Which lines of a file can run, and where a tracer sees that they do, for each language."""
