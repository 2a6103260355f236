"""AWS event-stream messages: a prelude, headers, a payload and a checksum."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from diffcut._common.errors import UsageError
from diffcut._streams.payloads import payload
from diffcut._streams.stream import Event, Framed, steps_to_end

_PRELUDE = struct.Struct(">III")
_CHECKSUM = 4
# A header is its name, 7 for a string, two bytes of length, and the value.
_FAILURE = re.compile(rb":message-type\x07\x00.(?:exception|error)", re.DOTALL)
_EVENT_TYPE = re.compile(rb":event-type\x07\x00(.)", re.DOTALL)


class Message(NamedTuple):
    """The offset of each part."""

    start: int
    headers: int
    payload: int
    checksum: int
    end: int


def has_prelude(body: bytes, start: int = 0) -> bool:
    prelude = body[start : start + _PRELUDE.size]
    return len(prelude) == _PRELUDE.size and _is_sound(prelude)


def messages(body: bytes) -> Iterator[Message]:
    start = 0
    while start < len(body):
        if not has_prelude(body, start):
            raise _damaged(start, "has no valid prelude")
        length, headers_length, _ = _PRELUDE.unpack_from(body, start)
        headers, end = start + _PRELUDE.size, start + length
        message = Message(start, headers, headers + headers_length, end - _CHECKSUM, end)
        if message.payload > message.checksum:
            raise _damaged(start, "is shorter than its headers")
        if end > len(body):
            raise _damaged(start, "is cut short")
        if not _is_sound(body[start:end]):
            raise _damaged(start, "fails its checksum")
        yield message
        start = end


def read(body: bytes) -> Framed:
    events = tuple(
        Event(
            payload(body[message.payload : message.checksum]),
            message.end,
            name="error" if _FAILURE.search(body, message.headers, message.payload) else None,
        )
        for message in messages(body)
    )
    return Framed(steps_to_end([event.end for event in events], body), events)


def message(data: bytes, *, is_error: bool = False, name: str = "chunk") -> bytes:
    """An exception or an event, under the names that Bedrock gives them."""
    kind, name = (b"exception", "internalServerException") if is_error else (b"event", name)
    fields = {
        b":message-type": kind,
        b":%b-type" % kind: name.encode(),
        b":content-type": b"application/json",
    }
    headers = b"".join(
        b"%c%b\x07%b%b" % (len(key), key, len(value).to_bytes(2), value)
        for key, value in fields.items()
    )
    return _packed(headers, data)


def with_data(body: bytes, data: bytes) -> bytes:
    """The first message, with another payload."""
    first = next(messages(body))
    return _packed(body[first.headers : first.payload], data)


def event_types(body: bytes) -> Iterator[str | None]:
    for each in messages(body):
        found = _EVENT_TYPE.search(body, each.headers, each.payload)
        yield (
            body[found.end() : found.end() + found[1][0]].decode(errors="replace")
            if found
            else None
        )


def _packed(headers: bytes, data: bytes) -> bytes:
    sizes = struct.pack(">II", _PRELUDE.size + len(headers) + len(data) + _CHECKSUM, len(headers))
    return _with_checksum(_with_checksum(sizes) + headers + data)


def _with_checksum(part: bytes) -> bytes:
    return part + crc32(part).to_bytes(_CHECKSUM)


def _is_sound(part: bytes) -> bool:
    return crc32(part[:-_CHECKSUM]) == int.from_bytes(part[-_CHECKSUM:])


def _damaged(start: int, fault: str) -> UsageError:
    return UsageError(
        f"The AWS event-stream message at byte {start} {fault}.",
        "Record it again, and keep the body as bytes: saving it as text damages it.",
    )
