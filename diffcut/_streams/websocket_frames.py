"""A server's WebSocket frames (RFC 6455, section 5.2): one event a message.

A stream holds the frames themselves, so that a cut or a split can lie at any byte of one.
"""

from collections.abc import Iterator
from typing import NamedTuple

from diffcut._streams.payloads import payload
from diffcut._streams.stream import Event, Framed, steps_to_end

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
_FINAL = 0x80
_LONGER_SIZES = {126: 2, 127: 8}
"""A length field with one of these values is followed by so many bytes with the real length."""


class Frame(NamedTuple):
    start: int
    payload: int
    """The offset at which its header ends."""
    end: int
    opcode: int
    is_final: bool

    @property
    def is_control(self) -> bool:
        return self.opcode >= CLOSE


class Message(NamedTuple):
    data: bytes
    is_text: bool
    end: int


def header(opcode: int, size: int, *, is_final: bool = True) -> bytes:
    first = opcode | _FINAL * is_final
    if size < min(_LONGER_SIZES):
        return bytes([first, size])
    mark = 126 if size < 1 << 16 else 127
    return bytes([first, mark]) + size.to_bytes(_LONGER_SIZES[mark])


def frame(opcode: int, data: bytes, *, is_final: bool = True) -> bytes:
    return header(opcode, len(data), is_final=is_final) + data


def frames(body: bytes | bytearray) -> Iterator[Frame]:
    """Each frame whose header is whole. The last may end beyond the body."""
    start = 0
    while start + 2 <= len(body):
        first, size = body[start : start + 2]
        data = start + 2 + _LONGER_SIZES.get(size, 0)
        if data > len(body):
            return
        if size in _LONGER_SIZES:
            size = int.from_bytes(body[start + 2 : data])
        yield Frame(start, data, data + size, first & 0x0F, first >= _FINAL)
        start = data + size


def messages(body: bytes) -> Iterator[Message]:
    parts: list[Frame] = []
    for each in frames(body):
        parts += [] if each.is_control else [each]
        if each.is_final and not each.is_control:
            data = b"".join(body[part.payload : part.end] for part in parts)
            yield Message(data, parts[0].opcode == TEXT, each.end)
            parts = []


def read(body: bytes) -> Framed:
    events = tuple(Event(payload(each.data), each.end) for each in messages(body))
    return Framed(steps_to_end([event.end for event in events], body), events)


def whole_frames(body: bytes | bytearray) -> int:
    """How many of the first bytes make up whole frames."""
    return max((each.end for each in frames(body) if each.end <= len(body)), default=0)


def closable(prefix: bytes) -> bytes:
    """A cut, written so that a close frame can follow it.

    Inside a frame, the close frame would be read as data. So the part of a message becomes a
    fragment whose rest never comes, and a part of a header or of a ping is left out.
    """
    whole = whole_frames(prefix)
    last = next(frames(prefix[whole:]), None)
    if last is None or last.is_control:
        return prefix[:whole]
    return prefix[:whole] + frame(last.opcode, prefix[whole + last.payload :], is_final=False)
