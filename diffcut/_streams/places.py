"""The place of each byte offset in a stream. Neighbouring offsets mostly share one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec.structs import replace

from diffcut._model.place import Part, Place
from diffcut._streams import eventstream, grpc_frames, ndjson, sse, websocket_frames
from diffcut._streams.stream import Framing, Stream, after_bom

_Marks: TypeAlias = Iterator[tuple[int, Place]]
"""In order, each place with the offset from which it holds."""

_FIELDS: dict[bytes, Part] = {b"data": "data", b"event": "name", b"id": "id", b"": "comment"}


def places(stream: Stream) -> Callable[[int], Place]:
    """A function that says where the cut falls that leaves so many bytes sent."""
    body = stream.body
    marks = [(0, _between(0)), *_MARKS[stream.framing](body)]
    starts = [start for start, _ in marks]
    is_text = stream.framing in ("sse", "ndjson")

    def place(offset: int) -> Place:
        if offset == 0 or offset < after_bom(body):
            return Place("start", part="bom" if offset else None)
        found = marks[bisect_right(starts, offset) - 1][1]
        if is_text and body[offset - 1 : offset + 1] == b"\r\n":
            return replace(found, part="line-end")
        if (is_text or found.part == "data") and _splits_a_character(body, offset):
            return replace(found, part="character")
        return found

    return place


def _splits_a_character(body: bytes, offset: int) -> bool:
    return offset < len(body) and body[offset] & 0xC0 == 0x80 and body[offset - 1] >= 0x80


def _between(count: int, part: Part | None = None) -> Place:
    return Place("after", count, part) if count else Place("before", 1, part)


def _sse(body: bytes) -> _Marks:
    count = 0
    for block in sse.blocks(body):
        if block.data is None:
            part: Part = "comment" if block.values(b"") else "empty-block"
            yield block.lines[0].start + 1, _between(count, part)
        else:
            count += 1
            event = Place("in", count) if block.blank else Place("unterminated")
            for line in block.lines:
                yield line.start + 1, replace(event, part=_FIELDS.get(sse.field(line)[0], "field"))
            yield block.lines[-1].text_end, replace(event, part="blank-line")
        if block.blank:
            yield block.blank.end, _between(count)


def _ndjson(body: bytes) -> _Marks:
    for count, line in enumerate(ndjson.records(body), 1):
        yield line.start + 1, Place("in", count, "data")
        yield line.text_end, Place("in", count, "end-of-line")
        yield line.end, _between(count)


def _eventstream(body: bytes) -> _Marks:
    for count, message in enumerate(eventstream.messages(body), 1):
        yield message.start + 1, Place("in", count, "prelude")
        yield message.headers, Place("in", count, "headers")
        yield message.payload, Place("in", count, "data")
        yield message.checksum, Place("in", count, "checksum")
        yield message.end, _between(count)


def _websocket(body: bytes) -> _Marks:
    count = 0
    for frame in websocket_frames.frames(body):
        if frame.is_control:
            yield frame.start + 1, _between(count, "ping")
            yield frame.end, _between(count)
            continue
        count += frame.opcode != websocket_frames.CONTINUATION
        yield frame.start + 1, Place("in", count, "frame-header")
        yield frame.payload, Place("in", count, "data")
        yield frame.end, _between(count) if frame.is_final else Place("in", count, "fragments")


def _grpc(body: bytes) -> _Marks:
    for count, frame in enumerate(grpc_frames.frames(body), 1):
        yield frame.start + 1, Place("in", count, "frame-header")
        yield frame.payload, Place("in", count, "data")
        yield frame.end, _between(count)


_MARKS: dict[Framing, Callable[[bytes], _Marks]] = {
    "sse": _sse,
    "ndjson": _ndjson,
    "eventstream": _eventstream,
    "websocket": _websocket,
    "grpc": _grpc,
}
