"""Reports the changed lines that a Python worker runs. README.md has the plan and the log.

This file runs on whichever Python the measured package needs, from 3.8 on.
"""

from __future__ import annotations

import dis
import json
import os
import sys
import threading
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

IS_FUNCTION = 0x2  # CO_NEWLOCALS, which the code of a module or a class lacks.
IMPORTER = "<frozen importlib._bootstrap"


class Watched:
    """One file, with the lines that have not run in a replay yet."""

    def __init__(self, number: int, lines: list[int]) -> None:
        self.number = number
        self.pending = set(lines)
        self.imported: set[int] = set()
        self.by_code: dict[CodeType, set[int]] = {}


class Tracer:
    def __init__(self, plan_file: str, *, is_loading: bool) -> None:
        plan = json.loads(Path(plan_file).read_bytes())
        self.is_loading = is_loading
        self._log = os.open(plan["log"], os.O_WRONLY | os.O_APPEND)
        self._files = {
            os.path.realpath(path): Watched(number, lines)
            for number, (path, lines) in enumerate(plan["files"])
        }
        self._by_name: dict[str, Watched | None] = {}
        self._hook = self._on_call
        threading.settrace(self._hook)
        sys.settrace(self._hook)
        sys.addaudithook(self._on_audit)
        for watched in self._files.values():
            self._write(f"watching {watched.number}")

    def check(self) -> None:
        """Python drops a tracer that raises, as any does once the stack is full."""
        if sys.gettrace() is not self._hook or vars(threading)["_trace_hook"] is not self._hook:
            self._write("lost")

    def _write(self, line: str) -> None:
        """At once, so that a kill loses nothing."""
        os.write(self._log, f"{line}\n".encode())

    def _on_audit(self, event: str, _: object) -> None:
        # A new thread has no tracer yet, and is being given this one.
        if event == "sys.settrace" and sys.gettrace() is self._hook:
            self._write("lost")

    def _on_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        """Every call in the process comes here, so the usual way out is short."""
        code = frame.f_code
        try:
            watched = self._by_name[code.co_filename]
        except KeyError:
            watched = self._files.get(os.path.realpath(code.co_filename))
            self._by_name[code.co_filename] = watched
        if watched is None:
            return None
        if code not in watched.by_code:
            watched.by_code[code] = {line for _, line in dis.findlinestarts(code) if line}
        if watched.by_code[code].isdisjoint(watched.pending):
            return None
        is_importing = self.is_loading or is_under_import(frame)
        if is_importing and not code.co_flags & IS_FUNCTION:
            return None

        def on_line(frame: FrameType, event: str, _value: object) -> Any:
            line = frame.f_lineno
            if event == "line" and line in watched.pending:
                if not is_importing:
                    self._write(f"ran {watched.number} {line}")
                    watched.pending.discard(line)
                elif line not in watched.imported:
                    self._write(f"imported {watched.number} {line}")
                    watched.imported.add(line)
            return on_line

        return on_line


def is_under_import(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith(IMPORTER):
        frame = frame.f_back
    return frame is not None
