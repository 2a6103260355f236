"""Other legal ways to write the same events.

Each is a list of edits to the body. Steps move with the bytes around them, so k means the same in
every spelling, even where a step is a comment or ends in mid-frame.
"""

import json
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from diffcut._streams import framings, ndjson, sse, websocket_frames
from diffcut._streams.payloads import is_json, well_formed
from diffcut._streams.placeholders import placeholder_spans
from diffcut._streams.stream import Framing, Line, Stream, after_bom


class _Edit(NamedTuple):
    start: int
    end: int
    text: bytes


_Edits: TypeAlias = Callable[[Stream], Iterable[_Edit]]
_Spelling: TypeAlias = Callable[[Stream], Stream]

_OPENING = re.compile(rb"(?:data:)?\s*[{\[](?!\{request\.)")

_LEADING_BYTE = re.compile(rb"[\xc2-\xf4]")

# The first two match what must be stepped over: a `{{placeholder}}` and an escaped backslash.
_ESCAPE = re.compile(
    rb'\{\{request\.[^{}"]*\}\}|\\\\'
    rb"|(\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u(?!00[0-7])....)"
)


def _lf(stream: Stream) -> Iterator[_Edit]:
    return _line_ends(stream, b"\n", blank=b"\n")


def _crlf(stream: Stream) -> Iterator[_Edit]:
    return _line_ends(stream, b"\r\n", blank=b"\r\n")


def _cr(stream: Stream) -> Iterator[_Edit]:
    return _line_ends(stream, b"\r", blank=b"\r")


def _crlf_lf(stream: Stream) -> Iterator[_Edit]:
    return _line_ends(stream, b"\r\n", blank=b"\n")


def _bom(stream: Stream) -> Iterator[_Edit]:
    if not after_bom(stream.body):
        yield _insert(0, BOM_UTF8)


def _comments(stream: Stream) -> Iterator[_Edit]:
    for first in _first_lines(stream):
        yield _insert(first.start, b": keep-alive" + first.ending * 2)


def _no_space(stream: Stream) -> Iterator[_Edit]:
    for line in sse.lines(stream.body):
        name, value = sse.field(line)
        # A value that starts with a space needs the other one before it.
        if name and line.text.startswith(b": ", len(name)) and not value.startswith(b" "):
            space = line.start + len(name) + 1
            yield _Edit(space, space + 1, b"")


def _multiline_data(stream: Stream) -> Iterator[_Edit]:
    """Break an object or an array inside its outer brackets, where JSON allows a newline."""
    for lines in _json_lines(stream):
        line = lines[0]
        value = sse.field(line)[1]
        if len(lines) == 1 and value.lstrip().startswith((b"{", b"[")):
            opened = line.text_end - len(value.lstrip()) + 1
            closing = line.start + len(line.text.rstrip()) - 1
            for offset in sorted({opened, closing}):
                yield _insert(offset, line.ending + b"data: ")


def _ids(stream: Stream) -> Iterator[_Edit]:
    """Number the events. A stream with ids of its own keeps them: a resume depends on them."""
    if not any(block.values(b"id") for block in sse.blocks(stream.body)):
        for number, first in enumerate(_first_lines(stream), 1):
            yield _insert(first.start, b"id: %d%b" % (number, first.ending))


def _retry(stream: Stream) -> Iterator[_Edit]:
    """Open with a block that only sets the reconnection time, as many servers do."""
    first = next(sse.lines(stream.body), None)
    ending = first.ending if first and first.ending else b"\n"
    yield _insert(after_bom(stream.body), b"retry: 100" + ending * 2)


def _raw_unicode(stream: Stream) -> Iterator[_Edit]:
    for lines in _json_lines(stream):
        edits = [edit for line in lines for edit in _unescaped(line)]
        if edits and stream.framing == "websocket":
            start, size = lines[0].start, len(lines[0].text)
            shrunk = size - sum(edit.end - edit.start - len(edit.text) for edit in edits)
            old, new = (
                websocket_frames.header(websocket_frames.TEXT, each) for each in (size, shrunk)
            )
            yield _Edit(start - len(old), start, new)
        yield from edits


def _unescaped(line: Line) -> Iterator[_Edit]:
    for match in _ESCAPE.finditer(line.text):
        character = json.loads(b'"%b"' % match[1]) if match[1] else ""
        if character and character == well_formed(character):
            start, end = match.span()
            yield _Edit(line.start + start, line.start + end, character.encode())


def _fragments(stream: Stream) -> Iterator[_Edit]:
    """Break each message inside its first character of several bytes, or else in the middle."""
    for frame in websocket_frames.frames(stream.body):
        if not frame.is_control:
            data = stream.body[frame.payload : frame.end]
            wide = _LEADING_BYTE.search(data) if frame.opcode == websocket_frames.TEXT else None
            at = wide.end() if wide else len(data) // 2
            at = next((span.start for span in placeholder_spans(data) if at in span), at)
            first = websocket_frames.frame(frame.opcode, data[:at], is_final=False)
            rest = websocket_frames.frame(websocket_frames.CONTINUATION, data[at:])
            yield _Edit(frame.start, frame.end, first + rest)


def _pings(stream: Stream) -> Iterator[_Edit]:
    """Before each frame, and so between fragments too, where the standard allows them."""
    for frame in websocket_frames.frames(stream.body):
        yield _insert(frame.start, websocket_frames.frame(websocket_frames.PING, b"ping"))


def _editing(edits_of: _Edits) -> _Spelling:
    def spell(stream: Stream) -> Stream:
        edits = list(edits_of(stream))
        body = b"".join(_edited(stream.body, edits))
        steps = sorted({*_moved(stream.steps[:-1], edits), len(body)})
        events = framings.read(stream.framing, body).events
        extras = {name: _as_next(stream, data, edits_of) for name, data in stream.extras.items()}
        return replace(stream, body=body, steps=tuple(steps), events=events, extras=extras)

    return spell


def _as_next(stream: Stream, event: bytes, edits_of: _Edits) -> bytes:
    """Respell an event as if it followed the stream, so that it gets no BOM or id of the first."""
    start = framings.last_boundary(stream, len(stream.body))
    longer = replace(stream, body=stream.body[:start] + event)
    edits = list(edits_of(longer))
    return b"".join(_edited(longer.body, edits))[next(_moved([start], edits)) :]


def first_bracket(stream: Stream) -> int | None:
    """The offset just inside the first JSON object or array, where spaces change nothing."""
    for lines in _json_lines(stream):
        if found := _OPENING.match(lines[0].text):
            return lines[0].start + found.end()
    return None


class Rewrite(NamedTuple):
    spell: _Spelling
    phrase: str
    """How a report names it, as in "a stream with a byte order mark"."""
    framings: tuple[Framing, ...]


_SSE: tuple[Framing, ...] = ("sse",)
_LINES: tuple[Framing, ...] = ("sse", "ndjson")
_JSON: tuple[Framing, ...] = (*_LINES, "websocket")
FRAGMENTS = "fragments"
REWRITES = {
    "lf": Rewrite(_editing(_lf), "an LF line end", _LINES),
    "crlf": Rewrite(_editing(_crlf), "a CRLF line end", _LINES),
    "cr": Rewrite(_editing(_cr), "a CR line end", _SSE),
    "crlf-lf": Rewrite(_editing(_crlf_lf), "a mix of CRLF and LF", _SSE),
    "bom": Rewrite(_editing(_bom), "a byte order mark", _SSE),
    "comments": Rewrite(_editing(_comments), "a comment between events", _SSE),
    "no-space": Rewrite(_editing(_no_space), "a field with no space after its colon", _SSE),
    "multiline-data": Rewrite(_editing(_multiline_data), "data on several lines", _SSE),
    "ids": Rewrite(_editing(_ids), "an id on each event", _SSE),
    "retry": Rewrite(_editing(_retry), "a block that only sets the retry time", _SSE),
    "raw-unicode": Rewrite(_editing(_raw_unicode), "unescaped Unicode", _JSON),
    FRAGMENTS: Rewrite(_editing(_fragments), "a message in two fragments", ("websocket",)),
    "pings": Rewrite(_editing(_pings), "a ping between frames", ("websocket",)),
}
LINE_ENDS = ("lf", "crlf", "cr", "crlf-lf")
"""Each of these would undo the others."""


LAST = {FRAGMENTS: 1, "pings": 2}
"""These need the bytes as the others leave them."""


def _insert(offset: int, text: bytes) -> _Edit:
    return _Edit(offset, offset, text)


def _line_ends(stream: Stream, ending: bytes, *, blank: bytes) -> Iterator[_Edit]:
    for line in (sse.lines if stream.framing == "sse" else ndjson.lines)(stream.body):
        wanted = ending if line.text else blank
        # In NDJSON a line's text can end in CR, which a bare LF would take for its own.
        if line.ending not in (b"", wanted) and not line.text.endswith(b"\r"):
            yield _Edit(line.text_end, line.end, wanted)


def _first_lines(stream: Stream) -> Iterator[Line]:
    return (block.lines[0] for block in sse.blocks(stream.body) if block.is_event)


def _json_lines(stream: Stream) -> Iterator[list[Line]]:
    """For each event that is JSON, the lines that hold it."""
    if stream.framing == "ndjson":
        yield from ([line] for line in ndjson.records(stream.body) if is_json(line.text))
        return
    for frame in websocket_frames.frames(stream.body) if stream.framing == "websocket" else ():
        data = stream.body[frame.payload : frame.end]
        if frame.opcode == websocket_frames.TEXT and frame.is_final and is_json(data):
            yield [Line(frame.payload, data, b"")]
    for block in sse.blocks(stream.body) if stream.framing == "sse" else ():
        if block.blank and is_json(block.data or b""):
            yield [line for line in block.lines if sse.field(line)[0] == b"data"]


def _edited(body: bytes, edits: Sequence[_Edit]) -> Iterator[bytes]:
    kept = 0
    for edit in edits:
        yield body[kept : edit.start]
        yield edit.text
        kept = edit.end
    yield body[kept:]


def _moved(offsets: Iterable[int], edits: Sequence[_Edit]) -> Iterator[int]:
    """Where each offset lies after the edits. What is inserted at an offset comes after it."""
    starts = [edit.start for edit in edits]
    growth = [0, *accumulate(len(text) - (end - start) for start, end, text in edits)]
    for offset in offsets:
        before = bisect_left(starts, offset)
        if before and offset < edits[before - 1].end:
            start, _, text = edits[before - 1]
            yield start + growth[before - 1] + min(offset - start, len(text))
        else:
            yield offset + growth[before]
