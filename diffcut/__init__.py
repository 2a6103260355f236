"""Replay a stream through two builds of an SDK, cut at every point.

The names in `__all__` are the whole public interface. docs/python-api.md describes them.
"""

from diffcut._api import bisect, check, compare, load, render, save, sweep
from diffcut._cut import Cut
from diffcut._model.errors import DiffcutError, GuardError, MeasureError, UsageError
from diffcut._model.result import Interrupted, Result

__all__ = [
    "Cut",
    "DiffcutError",
    "GuardError",
    "Interrupted",
    "MeasureError",
    "Result",
    "UsageError",
    "bisect",
    "check",
    "compare",
    "load",
    "render",
    "save",
    "sweep",
]
