"""Other legal ways to write the same events.

Each is a list of splices to the body. Steps move with the bytes around them, so k means the same in
every spelling, even where a step is a comment or ends in mid-frame.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from diffcut._streams import framings, ndjson, sse, websocket_frames
from diffcut._streams.payloads import is_json, well_formed
from diffcut._streams.placeholders import placeholder_spans
from diffcut._streams.splices import Splice, moved, spliced
from diffcut._streams.stream import Framing, Line, Stream, after_bom

_OPENING = re.compile(rb"(?:data:)?\s*[{\[](?!\{request\.)")

_LEADING_BYTE = re.compile(rb"[\xc2-\xf4]")

# The first two match what must be stepped over: a `{{placeholder}}` and an escaped backslash.
_ESCAPE = re.compile(
    rb'\{\{request\.[^{}"]*\}\}|\\\\'
    rb"|(\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u(?!00[0-7])....)"
)


def _line_ends(ending: bytes, blank: bytes, stream: Stream) -> Iterator[Splice]:
    for line in (sse.lines if stream.framing == "sse" else ndjson.lines)(stream.body):
        wanted = ending if line.text else blank
        # In NDJSON a line's text can end in CR, which a bare LF would take for its own.
        if line.ending not in (b"", wanted) and not line.text.endswith(b"\r"):
            yield Splice(line.text_end, line.end, wanted)


def _bom(stream: Stream) -> Iterator[Splice]:
    if not after_bom(stream.body):
        yield _insert(0, BOM_UTF8)


def _comments(stream: Stream) -> Iterator[Splice]:
    for first in _first_lines(stream):
        yield _insert(first.start, b": keep-alive" + first.ending * 2)


def _no_space(stream: Stream) -> Iterator[Splice]:
    for line in sse.lines(stream.body):
        name, value = sse.field(line)
        # A value that starts with a space needs the other one before it.
        if name and line.text.startswith(b": ", len(name)) and not value.startswith(b" "):
            space = line.start + len(name) + 1
            yield Splice(space, space + 1, b"")


def _multiline_data(stream: Stream) -> Iterator[Splice]:
    """Break an object or an array inside its outer brackets, where JSON allows a newline."""
    for lines in _json_lines(stream):
        line = lines[0]
        value = sse.field(line)[1]
        if len(lines) == 1 and value.lstrip().startswith((b"{", b"[")):
            opened = line.text_end - len(value.lstrip()) + 1
            closing = line.start + len(line.text.rstrip()) - 1
            for offset in sorted({opened, closing}):
                yield _insert(offset, line.ending + b"data: ")


def _ids(stream: Stream) -> Iterator[Splice]:
    """Number the events. A stream with ids of its own keeps them: a resume depends on them."""
    if not any(block.values(b"id") for block in sse.blocks(stream.body)):
        for number, first in enumerate(_first_lines(stream), 1):
            yield _insert(first.start, b"id: %d%b" % (number, first.ending))


def _retry(stream: Stream) -> Iterator[Splice]:
    """Open with a block that only sets the reconnection time, as many servers do."""
    first = next(sse.lines(stream.body), None)
    ending = first.ending if first and first.ending else b"\n"
    yield _insert(after_bom(stream.body), b"retry: 100" + ending * 2)


def _quick_retry(stream: Stream) -> Iterator[Splice]:
    return (_insert(first.start, b"retry: 10" + first.ending) for first in _first_lines(stream))


def _raw_unicode(stream: Stream) -> Iterator[Splice]:
    for lines in _json_lines(stream):
        splices = [splice for line in lines for splice in _unescaped(line)]
        if splices and stream.framing == "websocket":
            start, size = lines[0].start, len(lines[0].text)
            shrunk = size + sum(splice.growth for splice in splices)
            old, new = (
                websocket_frames.header(websocket_frames.TEXT, each) for each in (size, shrunk)
            )
            yield Splice(start - len(old), start, new)
        yield from splices


def _unescaped(line: Line) -> Iterator[Splice]:
    for match in _ESCAPE.finditer(line.text):
        character = json.loads(b'"%b"' % match[1]) if match[1] else ""
        if character and character == well_formed(character):
            start, end = match.span()
            yield Splice(line.start + start, line.start + end, character.encode())


def _fragments(stream: Stream) -> Iterator[Splice]:
    """Break each message inside its first character of several bytes, or else in the middle."""
    for frame in websocket_frames.frames(stream.body):
        if not frame.is_control:
            data = stream.body[frame.payload : frame.end]
            wide = _LEADING_BYTE.search(data) if frame.opcode == websocket_frames.TEXT else None
            at = wide.end() if wide else len(data) // 2
            at = next((span.start for span in placeholder_spans(data) if at in span), at)
            first = websocket_frames.frame(frame.opcode, data[:at], is_final=False)
            rest = websocket_frames.frame(websocket_frames.CONTINUATION, data[at:])
            yield Splice(frame.start, frame.end, first + rest)


def _pings(stream: Stream) -> Iterator[Splice]:
    """Before each frame, and so between fragments too, where the standard allows them."""
    for frame in websocket_frames.frames(stream.body):
        yield _insert(frame.start, websocket_frames.frame(websocket_frames.PING, b"ping"))


def first_bracket(stream: Stream) -> int | None:
    """The offset just inside the first JSON object or array, where spaces change nothing."""
    for lines in _json_lines(stream):
        if found := _OPENING.match(lines[0].text):
            return lines[0].start + found.end()
    return None


class Rewrite(NamedTuple):
    splices: Callable[[Stream], Iterable[Splice]]
    phrase: str
    """How a report names it, as in "a stream with a byte order mark"."""
    framings: tuple[Framing, ...] = ("sse",)
    sets: str = ""
    """The field of SSE that it adds, which a reader may hand on with its events."""

    def spell(self, stream: Stream) -> Stream:
        splices = list(self.splices(stream))
        body = spliced(stream.body, splices)
        steps = sorted({*moved(stream.steps[:-1], splices), len(body)})
        events = framings.read(stream.framing, body).events
        extras = {name: self._as_next(stream, data) for name, data in stream.extras.items()}
        return replace(stream, body=body, steps=tuple(steps), events=events, extras=extras)

    def _as_next(self, stream: Stream, event: bytes) -> bytes:
        """Respell an event as if it followed the stream, so it gets no BOM or id of the first."""
        start = framings.last_boundary(stream, len(stream.body))
        longer = replace(stream, body=stream.body[:start] + event)
        splices = list(self.splices(longer))
        return spliced(longer.body, splices)[next(moved([start], splices)) :]


_LINES: tuple[Framing, ...] = ("sse", "ndjson")
_JSON: tuple[Framing, ...] = (*_LINES, "websocket")
FRAGMENTS = "fragments"
REWRITES = {
    "lf": Rewrite(partial(_line_ends, b"\n", b"\n"), "an LF line end", _LINES),
    "crlf": Rewrite(partial(_line_ends, b"\r\n", b"\r\n"), "a CRLF line end", _LINES),
    "cr": Rewrite(partial(_line_ends, b"\r", b"\r"), "a CR line end"),
    "crlf-lf": Rewrite(partial(_line_ends, b"\r\n", b"\n"), "a mix of CRLF and LF"),
    "bom": Rewrite(_bom, "a byte order mark"),
    "comments": Rewrite(_comments, "a comment between events"),
    "no-space": Rewrite(_no_space, "a field with no space after its colon"),
    "multiline-data": Rewrite(_multiline_data, "data on several lines"),
    "ids": Rewrite(_ids, "an id on each event", sets="id"),
    "retry": Rewrite(_retry, "a block that only sets the retry time", sets="retry"),
    "raw-unicode": Rewrite(_raw_unicode, "unescaped Unicode", _JSON),
    FRAGMENTS: Rewrite(_fragments, "a message in two fragments", ("websocket",)),
    "pings": Rewrite(_pings, "a ping between frames", ("websocket",)),
}
QUICK_RETRY = Rewrite(_quick_retry, "a short retry time", sets="retry")
"""It is no spelling, but a part of the edits that make a client reconnect."""
LINE_ENDS = ("lf", "crlf", "cr", "crlf-lf")
"""Each of these would undo the others."""
LAST = {FRAGMENTS: 1, "pings": 2}
"""These need the bytes as the others leave them."""


def _insert(offset: int, text: bytes) -> Splice:
    return Splice(offset, offset, text)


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
