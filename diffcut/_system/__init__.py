"""The one place for each thing that touches the machine: starting and ending processes, the
cache, reading and writing files, HTTP requests, and the environment variables that are passed on.
"""
