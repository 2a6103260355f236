"""A stream, ready for the wire, and the lines that its framings read it by."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from diffcut._common import limits
from diffcut._common.values import Json
from diffcut._model.endings import Extra
from diffcut._model.records import EditInfo
from diffcut._model.transport_traits import HTTP, TransportTraits
from diffcut._model.transport_traits import Framing as Framing

DONE = "[DONE]"
"""The event with which many servers mark the end. It is no content."""


@dataclass(frozen=True, slots=True)
class Event:
    """One event that a conforming reader gets."""

    payload: Json
    """Parsed where it is JSON, else the text."""
    end: int
    """The offset in the body at which it is complete."""
    id: str | None = None
    """The `id:` field of its own block, if it has one."""
    name: str | None = None
    """Its `event:` field, or "error" for an AWS message that is an exception."""


def is_error(event: Event) -> bool:
    return event.name == "error" or is_error_value(event.payload)


def ends_in_error(events: Sequence[Event]) -> bool:
    last = next((event for event in reversed(events) if event.payload != DONE), None)
    return last is not None and is_error(last)


def is_error_value(value: Json) -> bool:
    """Some servers send `"error": false` or `""` with every event."""
    if not isinstance(value, dict):
        return False
    return type_of(value) in ("error", "response.failed") or bool(value.get("error"))


def type_of(value: Json) -> str:
    name = value.get("type") if isinstance(value, dict) else value
    return name if isinstance(name, str) and " " not in name else ""


class CameWith(NamedTuple):
    """What the headers of a recorded response say of how it was sent."""

    encoding: str
    has_length: bool


@dataclass(frozen=True, slots=True)
class Stream:
    name: str
    content_type: str
    framing: Framing
    body: bytes
    steps: tuple[int, ...]
    """The offset after each step of k. There is at least one, and the last is the body's end."""
    events: tuple[Event, ...]
    remarks: tuple[str, ...] = ()
    """What a reader of the report should know about how the file was read."""
    fails: bool = False
    """Whether the right outcome of the whole stream is an error."""
    echoes: bool = False
    """Whether `{{request.…}}` in the body is a placeholder to fill, and not just text."""
    extras: Mapping[Extra, bytes] = field(default_factory=dict)
    """The events that endings may add, in this stream's framing and spelling."""
    transport: TransportTraits = HTTP
    cautions: tuple[str, ...] = ()
    """Why its verdicts may mislead. Unlike remarks, a report never folds these away."""
    incomplete: str = ""
    """Why the recorder did not get all of it, if it says so."""
    is_added: bool = False
    """Whether it is a stock stream that the probe was not written for, and need not cope with."""
    edit: EditInfo | None = None
    came_with: CameWith | None = None

    @property
    def is_body(self) -> bool:
        return self.framing == "body"

    @property
    def is_kept(self) -> bool:
        """Whether a result holds its bytes."""
        return not self.is_body or len(self.body) <= limits.KEPT_BODY_BYTES

    def offset(self, k: int) -> int:
        """How many bytes the first k steps take."""
        return self.steps[k - 1] if k else 0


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
