"""Newline-delimited JSON: one event a line."""

import re
from collections.abc import Iterator

from diffcut._core.lines import Framed, Line, split_lines, steps_to_end
from diffcut._core.payloads import payload
from diffcut._core.stream import Event

_ENDINGS = re.compile(rb"\r?\n")


def lines(body: bytes) -> Iterator[Line]:
    return split_lines(body, _ENDINGS)


def records(body: bytes) -> Iterator[Line]:
    return (line for line in lines(body) if line.text.strip())


def read(body: bytes) -> Framed:
    """A last line counts without its newline, since readers take it when the body ends."""
    events = tuple(Event(payload(line.text), line.end) for line in records(body))
    unended = bool(events) and not body.endswith(b"\n", 0, events[-1].end)
    remarks = ("The last line has no newline. It counts as an event.",) if unended else ()
    return Framed(steps_to_end([event.end for event in events], body), events, remarks)
