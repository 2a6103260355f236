"""Other legal ways to write the same events.

A spelling is a list of edits to the body. Steps move with the bytes around them, so k means the
same in every spelling, even where a step is a comment or ends in mid-frame.
"""

import json
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from diffcut._streams import framings, ndjson, sse
from diffcut._streams.payloads import is_json, well_formed
from diffcut._streams.stream import Framing, Line, Stream, after_bom


class _Edit(NamedTuple):
    start: int
    end: int
    text: bytes


_Spelling: TypeAlias = Callable[[Stream], Iterable[_Edit]]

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
        for line in lines:
            for match in _ESCAPE.finditer(line.text):
                character = json.loads(b'"%b"' % match[1]) if match[1] else ""
                if character and character == well_formed(character):
                    start, end = match.span()
                    yield _Edit(line.start + start, line.start + end, character.encode())


_SSE: tuple[Framing, ...] = ("sse",)
_TEXT: tuple[Framing, ...] = ("sse", "ndjson")
_TABLE: dict[str, tuple[_Spelling, tuple[Framing, ...]]] = {
    "lf": (_lf, _TEXT),
    "crlf": (_crlf, _TEXT),
    "cr": (_cr, _SSE),
    "crlf-lf": (_crlf_lf, _SSE),
    "bom": (_bom, _SSE),
    "comments": (_comments, _SSE),
    "no-space": (_no_space, _SSE),
    "multiline-data": (_multiline_data, _SSE),
    "ids": (_ids, _SSE),
    "retry": (_retry, _SSE),
    "raw-unicode": (_raw_unicode, _TEXT),
}
SPELLINGS: tuple[str, ...] = tuple(_TABLE)


def respell(stream: Stream, name: str) -> Stream | None:
    """The stream in one of SPELLINGS, or None where its framing has no such spelling."""
    spelling, applies_to = _TABLE[name]
    if stream.framing not in applies_to:
        return None
    edits = list(spelling(stream))
    body = b"".join(_edited(stream.body, edits))
    steps = sorted({*_moved(stream.steps[:-1], edits), len(body)})
    events = framings.read(stream.framing, body).events
    return replace(stream, body=body, steps=tuple(steps), events=events)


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
    for block in sse.blocks(stream.body):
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
