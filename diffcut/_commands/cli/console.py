"""Stdout for the report and nothing else; stderr for messages and progress."""

import os
import shutil
import sys
import time
from collections.abc import Sequence

from diffcut._api import Format, render
from diffcut._common.words import count
from diffcut._judge.results import Saved
from diffcut._report.text import printable, without_commands
from diffcut._results.resultfile import encode
from diffcut._secrets.known import SECRETS

_ERASE = "\x1b[K"
_SECONDS_BETWEEN_UPDATES = 0.1
_SECONDS_BETWEEN_LINES = 10
_PIPED_WIDTH = 160


def say(text: str) -> None:
    """Messages quote SDKs, installers and files, none of which may drive a terminal or a log."""
    SECRETS.learn_variables()
    text = SECRETS.hide(text)
    line = f"{_ERASE * sys.stderr.isatty()}{without_commands(printable(text))}\n"
    print(line, end="", file=sys.stderr, flush=True)  # One write, as two threads may speak at once.


def write(text: str) -> None:
    sys.stdout.buffer.write(without_commands(text).rstrip("\n").encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def show(results: Sequence[Saved], format: Format) -> None:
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
    """On a terminal, one line that is rewritten. In a log, a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._began = self._last_line = 0.0
        self._first = 0
        self._done: int | None = None

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if self._done is None or done <= self._done:
            # A search adds a few cuts at a time, and a log needs no line for each round.
            is_news = self._done is None or now - self._last_line >= _SECONDS_BETWEEN_LINES
            self._began, self._first = now, done
            self._last_line = now if is_news else self._last_line
            if is_news and not self._is_terminal:
                cuts = (total, "cut") if self._done is None else (total - done, "more cut")
                say(f"Measuring {count(*cuts)}")
        self._done = done
        pause = _SECONDS_BETWEEN_UPDATES if self._is_terminal else _SECONDS_BETWEEN_LINES
        if done == total:
            self.close()
        elif now - self._last_line >= pause and done > self._first:
            self._last_line = now
            left = (now - self._began) / (done - self._first) * (total - done)
            line = f"{done:,} of {total:,} cuts, about {left // 60:.0f}:{left % 60 // 1:02.0f} left"
            # The cursor goes back to the start, so that any message overwrites the line.
            shown = f"{_ERASE}{line}\r" if self._is_terminal else f"{line}\n"
            print(shown, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._is_terminal:
            print(_ERASE, end="", file=sys.stderr, flush=True)
