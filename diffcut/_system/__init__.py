"""Processes, the cache, files and HTTP: the one place for each."""
