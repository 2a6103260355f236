"""Stdout for the report and nothing else; stderr for messages and progress."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Self

from diffcut._api import Format, render
from diffcut._model.result import Result
from diffcut._model.resultfile import encode
from diffcut._model.words import count
from diffcut._report.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_SECONDS_BETWEEN_LINES = 10
_PIPED_WIDTH = 160


def say(text: str) -> None:
    """Messages quote SDKs, installers and files, none of which may drive the terminal."""
    print(printable(text), file=sys.stderr, flush=True)


def write(text: str) -> None:
    sys.stdout.buffer.write(text.rstrip("\n").encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def show(results: Sequence[Result], format: Format) -> None:
    if format == "json" and len(results) == 1:  # Row by row, since it can be large.
        sys.stdout.buffer.writelines(encode(results[0]))
        sys.stdout.buffer.flush()
        return
    is_terminal = sys.stdout.isatty()
    wanted = is_terminal and os.environ.get("TERM") != "dumb"
    colour = (wanted or bool(os.environ.get("FORCE_COLOR"))) and not os.environ.get("NO_COLOR")
    width = shutil.get_terminal_size().columns if is_terminal else _PIPED_WIDTH
    write(render(results, format, colour=colour, width=width))


class Progress:
    """A bar on a terminal. In a log, a line now and then."""

    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._began = self._last_line = 0.0
        self._first = 0
        self._done: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stop()

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if self._done is None or done <= self._done:
            self._start(now, done, total)
        self._done = done
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES and self._first < done < total:
            self._last_line = now
            left = (now - self._began) / (done - self._first) * (total - done)
            say(f"{done:,} of {total:,} cuts, about {left // 60:.0f}:{left % 60 // 1:02.0f} left")
        if done == total:
            self._stop()

    def _start(self, now: float, done: int, total: int) -> None:
        self._stop()
        self._began, self._last_line, self._first = now, now, done
        if not sys.stderr.isatty():
            say(f"Measuring {count(total, 'cut')}")
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        self._bar = progress.Progress(
            "Measuring",
            *columns,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task("", total=total, completed=done)
        self._bar.start()

    def _stop(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = self._done = None
