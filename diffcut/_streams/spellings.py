"""Other legal ways to write the same events.

Most spellings are a list of edits to the body. Steps move with the bytes around them, so k means
the same in every spelling, even where a step is a comment or ends in mid-frame. The others set a
field of the stream, which a scenario acts on as it sends the body.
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


_Edits: TypeAlias = Callable[[Stream], Iterable[_Edit]]
_Spelling: TypeAlias = Callable[[Stream], Stream | None]

_OPENING = re.compile(rb"(?:data:)?\s*[{\[](?!\{request\.)")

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


def _editing(edits_of: _Edits, *applies_to: Framing) -> _Spelling:
    def spell(stream: Stream) -> Stream | None:
        if stream.framing not in applies_to:
            return None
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


def _large(stream: Stream) -> Stream | None:
    """Pad the first object or array, inside its opening bracket."""
    for lines in _json_lines(stream):
        if found := _OPENING.match(lines[0].text):
            return replace(stream, padded_at=lines[0].start + found.end())
    return None


_TABLE: dict[str, tuple[_Spelling, str]] = {
    "lf": (_editing(_lf, "sse", "ndjson"), "an LF line end"),
    "crlf": (_editing(_crlf, "sse", "ndjson"), "a CRLF line end"),
    "cr": (_editing(_cr, "sse"), "a CR line end"),
    "crlf-lf": (_editing(_crlf_lf, "sse"), "a mix of CRLF and LF"),
    "bom": (_editing(_bom, "sse"), "a byte order mark"),
    "comments": (_editing(_comments, "sse"), "a comment between events"),
    "no-space": (_editing(_no_space, "sse"), "a field with no space after its colon"),
    "multiline-data": (_editing(_multiline_data, "sse"), "data on several lines"),
    "ids": (_editing(_ids, "sse"), "an id on each event"),
    "retry": (_editing(_retry, "sse"), "a block that only sets the retry time"),
    "raw-unicode": (_editing(_raw_unicode, "sse", "ndjson"), "unescaped Unicode"),
    "gzip": (lambda stream: replace(stream, gzip=True), "gzip compression"),
    "sized": (lambda stream: replace(stream, sized=True), "a Content-Length header"),
    "large": (_large, "an event of 9 MiB"),
}
"""Each with the words in which a report names it, as in "a stream with a byte order mark"."""
SPELLINGS: tuple[str, ...] = tuple(_TABLE)
LARGE = "large"
SIZED = "sized"
LINE_ENDS = ("lf", "crlf", "cr", "crlf-lf")
"""Each of these would undo the others."""


def respell(stream: Stream, name: str) -> Stream | None:
    """The stream in one of SPELLINGS or in `A+B`, or None where it has no such spelling."""
    # The padding's place is an offset, so it is found after every edit.
    for part in sorted(name.split("+"), key=lambda part: part == LARGE):
        if (spelled := _TABLE[part][0](stream)) is None:
            return None
        stream = spelled
    return stream


def spelling_phrase(name: str) -> str:
    """A result file may name a spelling that this table lacks."""
    parts = name.split("+")
    return " and ".join(_TABLE[p][1] if p in _TABLE else f"the spelling {p}" for p in parts)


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
