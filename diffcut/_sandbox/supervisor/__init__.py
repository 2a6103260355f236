"""The process that confines one command, watches all that it starts, and ends all of it.

diffcut starts `launcher` once, and that forks a supervisor for each command. `supervision` is a
supervisor's life. It has `linux` or `macos` confine the command, `calls` answer the system calls
that Linux passes on, and `usage` hold it to its limits.

A small process forks quickly, so this folder is imported on its own, without the rest of diffcut.
"""
