"""What the framings share: lines with their offsets, and the result of reading a body."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from diffcut._streams.stream import Event


class Line(NamedTuple):
    start: int
    text: bytes
    ending: bytes
    """Empty where the body stops in mid-line."""

    @property
    def text_end(self) -> int:
        return self.start + len(self.text)

    @property
    def end(self) -> int:
        return self.start + len(self.text) + len(self.ending)


class Framed(NamedTuple):
    steps: tuple[int, ...]
    events: tuple[Event, ...]
    remarks: tuple[str, ...] = ()


def after_bom(body: bytes) -> int:
    return len(BOM_UTF8) if body.startswith(BOM_UTF8) else 0


def split_lines(body: bytes, endings: re.Pattern[bytes]) -> Iterator[Line]:
    start = after_bom(body)
    for ending in endings.finditer(body, start):
        yield Line(start, body[start : ending.start()], ending[0])
        start = ending.end()
    if start < len(body):
        yield Line(start, body[start:], b"")


def steps_to_end(ends: Sequence[int], body: bytes) -> tuple[int, ...]:
    """Steps at these offsets, with any trailing bytes in the last."""
    return (*ends[:-1], len(body))
