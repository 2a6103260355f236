"""Newline-delimited JSON: one event a line."""

import re
from collections.abc import Iterator

from diffcut._streams.payloads import is_json, payload
from diffcut._streams.stream import Event, Framed, Line, split_lines, steps_to_end

_ENDINGS = re.compile(rb"\r?\n")


def lines(body: bytes) -> Iterator[Line]:
    return split_lines(body, _ENDINGS)


def records(body: bytes) -> Iterator[Line]:
    return (line for line in lines(body) if line.text.strip())


def read(body: bytes) -> Framed:
    """A last line counts without its newline, since readers take it when the body ends."""
    found = list(records(body))
    events = tuple(Event(payload(line.text), line.end) for line in found)
    remarks = []
    texts = (
        line for line, event in zip(found, events, strict=True) if isinstance(event.payload, str)
    )
    if broken := sum(not is_json(line.text) for line in texts):
        remarks.append(f"Lines that are not JSON count as events too: {broken}.")
    if found and not found[-1].ending:
        remarks.append("The last line has no newline. It counts as an event.")
    return Framed(steps_to_end([event.end for event in events], body), events, tuple(remarks))
