"""gRPC's messages, each behind a flag and its length: one event a message."""

from collections.abc import Iterator
from typing import NamedTuple

from diffcut._streams.payloads import payload
from diffcut._streams.stream import Event, Framed, steps_to_end

CONTENT_TYPE = "application/grpc"
_HEADER_BYTES = 5


class Frame(NamedTuple):
    start: int
    payload: int
    """The offset at which its header ends."""
    end: int


def header(size: int) -> bytes:
    """The first byte says that the message is not compressed."""
    return size.to_bytes(_HEADER_BYTES)


def frame(data: bytes) -> bytes:
    return header(len(data)) + data


def frames(body: bytes) -> Iterator[Frame]:
    """The whole ones."""
    start = 0
    while (data := start + _HEADER_BYTES) <= len(body):
        end = data + int.from_bytes(body[start + 1 : data])
        if end > len(body):
            return
        yield Frame(start, data, end)
        start = end


def messages(body: bytes) -> list[bytes]:
    return [body[each.payload : each.end] for each in frames(body)]


def read(body: bytes) -> Framed:
    events = tuple(Event(payload(body[it.payload : it.end]), it.end) for it in frames(body))
    return Framed(steps_to_end([event.end for event in events], body), events)
