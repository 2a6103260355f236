"""Where a byte offset lies in a stream, in words that neighbouring offsets share."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import TypeAlias

from diffcut._streams import eventstream, ndjson, sse, websocket_frames
from diffcut._streams.stream import Framing, Stream, after_bom

_Marks: TypeAlias = Iterator[tuple[int, str, str]]
"""In order: the offset from which a phrase holds, its subject, and the part of the subject."""

_IN_BOM, _IN_LINE_END, _IN_CHARACTER = SPECIAL_PLACES = (
    "inside the BOM",
    "between CR and LF",
    "inside a UTF-8 character",
)
"""Where a reader that copes with other splits may still go wrong. Saved files hold these words."""

_FIELDS = {
    b"data": "inside its data",
    b"event": "inside its name",
    b"id": "inside its id",
    b"": "inside a comment",
}


def places(stream: Stream) -> Callable[[int], str]:
    """A function that says where the cut falls that leaves so many bytes sent."""
    body = stream.body
    marks = [(0, "before event 1", ""), *_MARKS[stream.framing](body)]
    starts = [start for start, _, _ in marks]
    is_text = stream.framing in ("sse", "ndjson")

    def place(offset: int) -> str:
        if offset == 0:
            return "start"
        if offset < after_bom(body):
            return _IN_BOM
        _, subject, part = marks[bisect_right(starts, offset) - 1]
        if is_text and body[offset - 1 : offset + 1] == b"\r\n":
            part = _IN_LINE_END
        elif (is_text or part == _FIELDS[b"data"]) and _splits_a_character(body, offset):
            part = _IN_CHARACTER
        return f"{subject}, {part}" if part else subject

    return place


def _splits_a_character(body: bytes, offset: int) -> bool:
    return offset < len(body) and body[offset] & 0xC0 == 0x80 and body[offset - 1] >= 0x80


def _between(count: int) -> str:
    return f"after event {count}" if count else "before event 1"


def _sse(body: bytes) -> _Marks:
    count = 0
    for block in sse.blocks(body):
        if block.data is None:
            subject = _between(count)
            part = "inside a comment" if block.values(b"") else "inside a block with no data"
            yield block.lines[0].start + 1, subject, part
        else:
            count += 1
            subject = f"event {count}" if block.blank else "the unterminated last event"
            for line in block.lines:
                yield line.start + 1, subject, _FIELDS.get(sse.field(line)[0], "inside a field")
            yield block.lines[-1].text_end, subject, "before its blank line"
        if block.blank:
            yield block.blank.end, _between(count), ""


def _ndjson(body: bytes) -> _Marks:
    for count, line in enumerate(ndjson.records(body), 1):
        yield line.start + 1, f"event {count}", "inside its data"
        yield line.text_end, f"event {count}", "before its line ends"
        yield line.end, _between(count), ""


def _eventstream(body: bytes) -> _Marks:
    for count, message in enumerate(eventstream.messages(body), 1):
        yield message.start + 1, f"event {count}", "inside its prelude"
        yield message.headers, f"event {count}", "inside its headers"
        yield message.payload, f"event {count}", "inside its data"
        yield message.checksum, f"event {count}", "inside its checksum"
        yield message.end, _between(count), ""


def _websocket(body: bytes) -> _Marks:
    count = 0
    for frame in websocket_frames.frames(body):
        if frame.is_control:
            yield frame.start + 1, _between(count), "inside a ping"
            yield frame.end, _between(count), ""
            continue
        count += frame.opcode != websocket_frames.CONTINUATION
        yield frame.start + 1, f"event {count}", "inside a frame's header"
        yield frame.payload, f"event {count}", "inside its data"
        if frame.is_final:
            yield frame.end, _between(count), ""
        else:
            yield frame.end, f"event {count}", "between its fragments"


_MARKS: dict[Framing, Callable[[bytes], _Marks]] = {
    "sse": _sse,
    "ndjson": _ndjson,
    "eventstream": _eventstream,
    "websocket": _websocket,
}
