"""What each request to a cut's server gets: a scripted reply, or a leg of the stream."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from diffcut._model.result import Cut, Ending
from diffcut._model.values import Json, same
from diffcut._probe.probe import Later, Reply
from diffcut._streams import sse
from diffcut._streams.stream import Stream

_MARK = b"{{request."
_PLACEHOLDER = re.compile(rb'"\{\{request\.([\w./-]+)\}\}"|\{\{request\.([\w./-]+)\}\}')
# A recorded answer may well quote a template. These forms are what a person writes on purpose:
# a field of the request as a whole value, or any placeholder in an id.
_DELIBERATE = re.compile(
    rb'(?:(?<!\\)"|(?<!\\)":\s*|^data: ?)\{\{request\.(?:json|headers)\.[\w./-]+\}\}(?:["},\r]|$)'
    rb'|(?:^id:|(?:"id|_id|Id|Token|"method|"path)"\s*:\s*"?)[^"\r\n]{0,80}'
    rb"\{\{request\.(?:method|path|json\.|headers\.)",
    re.MULTILINE,
)


class MissingFieldError(LookupError):
    """A placeholder names something that the request does not have."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes = b""

    @cached_property
    def json(self) -> Json:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None

    def field(self, name: str) -> Json:
        """`method`, `path`, `headers.NAME` or `json.A.B`."""
        head, _, rest = name.partition(".")
        try:
            if head == "headers":
                return self.headers[rest.lower()]
            value = self.json if head == "json" else {"method": self.method, "path": self.path}
            for key in (rest if head == "json" else name).split("."):
                value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            raise MissingFieldError(name) from None
        return value


@dataclass(frozen=True)
class Leg:
    """One streamed response. Each write reaches the client before the next is sent."""

    writes: tuple[bytes, ...]
    ending: Ending


def scripted(replies: Sequence[Reply], request: Request) -> Reply | None:
    """The first rule that describes the request."""
    for reply in replies:
        if all(_matches(request, name, wanted) for name, wanted in reply.when.items()):
            return reply
    return None


def leg(stream: Stream, cut: Cut, request: Request, later: Later | None) -> Leg:
    """The stream's answer to a request. `later` is None for the first one."""
    body = stream.body
    if later in ("whole", "resume") or cut.ending == "abort":
        rest = body[_resume_at(stream, cut, request) :] if later == "resume" else body
        return Leg((fill(rest, request) if stream.echoes else rest,), "clean")
    filled, offset = body, cut_offset(stream, cut)
    if stream.echoes:
        filled, offset = fill(body, request), _filled_offset(body, offset, request)
    writes = (filled[:offset], filled[offset:]) if cut.cuts == "splits" else (filled[:offset],)
    return Leg(writes, cut.ending)


def _resume_at(stream: Stream, cut: Cut, request: Request) -> int:
    """Where a server that honours `Last-Event-ID` goes on.

    An id can stand for several events, as those without one keep the last. A client that names
    the right id cannot say how many of them it has had, so it gets what it has not been sent.
    """
    named = request.headers.get("last-event-id", "")
    blocks = [(b.blank.end, b) for b in sse.blocks(stream.body) if b.blank]
    if stream.framing != "sse" or not any(block.id for _, block in blocks):
        return 0
    is_whole = cut.is_whole or cut.ending == "abort"
    offset = len(stream.body) if is_whole else cut_offset(stream, cut)
    sent = [(end, block) for end, block in blocks if end <= offset]
    ids = [block for _, block in sent if block.id is not None]
    # Readers disagree on whether a block with no data sets the id.
    of_events = [block for block in ids if block.is_event]
    if named in (found[-1].id if found else "" for found in (ids, of_events)):
        return sent[-1][0] if sent else 0
    return next((end for end, block in blocks if named and block.id == named), 0)


def cut_offset(stream: Stream, cut: Cut) -> int:
    """The byte of the stream, as written, at which a cut or a split lies."""
    return stream.offset(cut.k) if cut.cuts == "events" else cut.k


def has_placeholder(body: bytes) -> bool:
    return _MARK in body and _PLACEHOLDER.search(body) is not None


def is_template(body: bytes) -> bool:
    """Whether a file's placeholders were written to be filled, as far as their form tells."""
    return _MARK in body and _DELIBERATE.search(body) is not None


def fill(template: bytes, request: Request) -> bytes:
    """Echo the request. A JSON string that is one placeholder becomes the value, of any type."""
    if _MARK not in template:
        return template
    return _PLACEHOLDER.sub(lambda match: _value(match, request), template)


def _value(match: re.Match[bytes], request: Request) -> bytes:
    value = request.field((match[1] or match[2]).decode())
    text = json.dumps(value, separators=(",", ":"))
    return (text[1:-1] if match[2] and isinstance(value, str) else text).encode()


def _filled_offset(template: bytes, offset: int, request: Request) -> int:
    """Offsets count the stream as written, so that both sides get one plan whatever their ids."""
    shift = 0
    for match in _PLACEHOLDER.finditer(template) if _MARK in template else ():
        if match.start() >= offset:
            break
        written = min(offset, match.end()) - match.start()
        size = len(_value(match, request))
        shift += (size if offset >= match.end() else min(written, size)) - written
    return offset + shift


def _matches(request: Request, name: str, wanted: Json) -> bool:
    try:
        value = request.field(name)
    except MissingFieldError:
        return False
    if isinstance(value, str) and isinstance(wanted, str):
        return fnmatchcase(value, wanted.upper() if name == "method" else wanted)
    return same(value, wanted)
