"""The built-in probes. They are read as text and run only by a worker."""
