"""A client's request: matching it against a rule, and echoing its fields into an answer."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from fnmatch import fnmatchcase
from functools import cached_property

from diffcut._common.values import Json, same
from diffcut._secrets.masks import has_mask
from diffcut._streams.placeholders import MARK, PLACEHOLDER
from diffcut._streams.splices import Splice, spliced

OPEN, MESSAGE = "OPEN", "MESSAGE"
"""Where both ends send messages, the methods of the link's opening and of a client's message."""


class UnanswerableError(Exception):
    """The probe's header has no answer to a request. The message says why."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes = b""
    began: "Request | None" = None
    """The first request for a stream that this one resumes. Placeholders fall back on it."""
    query: str = dataclass_field(default="", compare=False)
    earlier: int = 0
    """How many requests for the stream came before it."""
    has_ended: bool | None = None
    """On HTTP/2, where a request may still be open when it is answered."""

    @cached_property
    def json(self) -> Json:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None

    @property
    def wants_websocket(self) -> bool:
        return "websocket" in self.headers.get("upgrade", "").lower()

    def field(self, name: str) -> Json:
        """`method`, `path`, `body`, `headers.NAME` or `json.A.B`."""
        head, _, rest = name.partition(".")
        try:
            if name == "body":
                return self.body.decode(errors="replace")
            if head == "headers":
                return self.headers[rest.lower()]
            value = self.json if head == "json" else {"method": self.method, "path": self.path}
            for key in (rest if head == "json" else name).split("."):
                value = value[int(key)] if isinstance(value, list) else value[key]
        except (LookupError, TypeError, ValueError):
            raise UnanswerableError(
                f"the request has no {name} to echo; if the stream holds that placeholder as "
                "plain text, set placeholders = false in the header"
            ) from None
        return value

    def matches(self, when: Mapping[str, Json]) -> bool:
        try:
            return all(_fits(self.field(name), wanted) for name, wanted in when.items())
        except UnanswerableError:
            return False


def fits_masked(recorded: str, asked: str) -> bool:
    """Whether a recorded path ends with the asked one, but for the credentials that it once had."""
    old, new = ([each.partition(";")[0] for each in path.split("/")] for path in (recorded, asked))
    pairs = zip(reversed(old), reversed(new[1:]), strict=False)
    is_alike = all(one == other or has_mask(one) for one, other in pairs)
    return has_mask(recorded) and len(new) <= len(old) and is_alike


def fill(template: bytes, request: Request) -> bytes:
    return spliced(template, echoes(template, request))


def echoes(template: bytes, request: Request, offset: int = 0) -> Iterator[Splice]:
    """A JSON string that is one placeholder becomes the value, of any type.

    `offset` is where the template lies in the body to which the splices apply.
    """
    for match in PLACEHOLDER.finditer(template) if MARK in template else ():
        yield Splice(offset + match.start(), offset + match.end(), _value(match, request))


def _value(match: re.Match[bytes], request: Request) -> bytes:
    name = (match[1] or match[2]).decode()
    try:
        value = request.field(name)
    except UnanswerableError:
        if request.began is None:
            raise
        value = request.began.field(name)
    text = json.dumps(value, separators=(",", ":"))
    return (text[1:-1] if match[2] and isinstance(value, str) else text).encode()


def _fits(value: Json, wanted: Json) -> bool:
    is_text = isinstance(value, str) and isinstance(wanted, str)
    return fnmatchcase(value, wanted) if is_text else same(value, wanted)
