"""Which lines differ between two builds, and which of those the replays ran.

The lines are found in the installed files, so that they are the very code that was measured. The
runs that trace them are made after the measuring, and decide no verdict.
"""
