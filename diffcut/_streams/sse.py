"""Server-sent events, read as the HTML standard's "Interpreting an event stream" says."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from diffcut._streams.payloads import payload
from diffcut._streams.stream import Event, Framed, Line, split_lines, steps_to_end

_ENDINGS = re.compile(rb"\r\n?|\n")


def field(line: Line) -> tuple[bytes, bytes]:
    """A line's name and value. A comment's name is empty."""
    name, _, value = line.text.partition(b":")
    return name, value.removeprefix(b" ")


class Block(NamedTuple):
    """Lines up to a blank line."""

    lines: list[Line]
    blank: Line | None
    """None where the body stops first."""

    def values(self, name: bytes) -> list[bytes]:
        return [value for found, value in map(field, self.lines) if found == name]

    @property
    def data(self) -> bytes | None:
        values = self.values(b"data")
        return b"\n".join(values) if values else None

    @property
    def is_event(self) -> bool:
        return self.blank is not None and self.data is not None

    @property
    def name(self) -> str | None:
        names = self.values(b"event")
        return names[-1].decode(errors="replace") if names else None

    @property
    def id(self) -> str | None:
        ids = [value for value in self.values(b"id") if b"\0" not in value]
        return ids[-1].decode(errors="replace") if ids else None


def lines(body: bytes) -> Iterator[Line]:
    return split_lines(body, _ENDINGS)


def blocks(body: bytes) -> Iterator[Block]:
    """Every block that has a line. Spare blank lines belong to none."""
    held: list[Line] = []
    for line in lines(body):
        if line.text:
            held.append(line)
        elif held:
            yield Block(held, line)
            held = []
    if held:
        yield Block(held, None)


def read(body: bytes, *, comments: bool = False) -> Framed:
    """One step for each event, and with `comments` for each block that only holds a comment."""
    ends: list[int] = []
    events: list[Event] = []
    remarks: list[str] = []
    for block in blocks(body):
        data = block.data
        if block.blank is None:
            if data is not None:
                remarks.append(
                    "The last event has no blank line after it, so a conforming reader drops it. "
                    "It is sent with the last step and not counted."
                )
        elif data is not None:
            events.append(Event(payload(data), block.blank.end, block.id, block.name))
            ends.append(block.blank.end)
        elif comments and block.values(b""):
            ends.append(block.blank.end)
    return Framed(steps_to_end(ends, body), tuple(events), tuple(remarks))
