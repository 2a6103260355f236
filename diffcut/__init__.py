"""Replay a stream through two builds of an SDK, cut at every point.

The names in `__all__` are the whole public interface. docs/reference.md describes them.
"""

import sys as _sys

if _sys.platform == "win32":  # Before the imports, which need what Windows lacks.
    print("diffcut does not run on Windows itself. Install and run it in WSL.", file=_sys.stderr)
    raise SystemExit(2)

from diffcut._api import bisect, check, compare, load, render, save, sweep, verify
from diffcut._common.errors import DiffcutError, GuardError, MeasureError, UsageError
from diffcut._cut import Cut
from diffcut._judge.results import Interrupted, ProjectSweep, Result, Verification

__all__ = [
    "Cut",
    "DiffcutError",
    "GuardError",
    "Interrupted",
    "MeasureError",
    "ProjectSweep",
    "Result",
    "UsageError",
    "Verification",
    "bisect",
    "check",
    "compare",
    "load",
    "render",
    "save",
    "sweep",
    "verify",
]
