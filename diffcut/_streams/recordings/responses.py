"""Recorded HTTP responses: which are streams, and what their bodies are once decoded."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._streams import eventstream, ndjson
from diffcut._streams.framings import framing_of
from diffcut._streams.payloads import is_json
from diffcut._streams.recordings.compression import declared, decoded
from diffcut._streams.recordings.json_text import Number
from diffcut._streams.settings import Body
from diffcut._streams.stream import CameWith, Framing
from diffcut._system.text_files import about, too_large

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*+(?:data|event|id|retry)?:")
_SSE_DATA = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])data:")
_CONTENT_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?: ?; ?[\w-]+=[\w\".-]+)*", re.ASCII)
_NO_DOWNLOAD = re.compile(r"json|html|script|css|^image/|^font/", re.IGNORECASE)
"""In a recording, these are mostly a page's parts, or a call that was meant to stream."""
_UNTELLING = ("", "application/json", "text/plain", "application/octet-stream")
IF_A_DOWNLOAD = "If it is a download, set body = true in the probe's header."


class Response(NamedTuple):
    """One exchange of a HAR file or a cassette. All but `content` is as the file has it."""

    method: object
    url: object
    status: object
    headers: Mapping[str, str]
    content: Callable[[], bytes]
    """Called only where the body is needed."""
    messages: object = None
    """Those of a WebSocket that the request opened, in the form of a HAR file."""
    fault: str = ""
    """Why the recorder did not get the whole response, if it says so."""
    request_headers: Mapping[str, str] = {}
    request_body: object = None
    """This and the headers are only searched for credentials, which a response may repeat."""
    attachment: object = None
    """The name of a file beside the recording that holds the body."""
    remarks: tuple[str, ...] = ()

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def code(self) -> int | None:
        """The readers keep numbers as text."""
        text = self.status.text if isinstance(self.status, Number) else str(self.status)
        return int(text) if re.fullmatch(r"-?[0-9]{1,3}", text) else None

    def decoded(self) -> tuple[bytes, tuple[str, ...]]:
        return decoded(self.content(), self.headers.get("content-encoding", ""))

    def as_body(self, content: bytes, framing: Framing, remarks: Sequence[str]) -> Body:
        encoding = declared(self.headers.get("content-encoding", ""))
        came_with = CameWith(encoding, "content-length" in self.headers)
        kind = sendable(self.content_type)
        return Body(content, framing, kind, (*self.remarks, *remarks), self.fault, came_with)

    def download(self, *, is_asked: bool) -> Body | None:
        """Its content as a plain body. Unless that `is_asked` for, only if it looks like a file."""
        is_other = framing_of(self.content_type) or _NO_DOWNLOAD.search(self.content_type)
        if self.code not in (200, None) or (is_other and not is_asked):
            return None
        # An archive that is not declared as an encoding is the file itself.
        is_encoded = declared(self.headers.get("content-encoding", ""))
        content, remarks = self.decoded() if is_encoded else (self.content(), ())
        if not content or (sniff(content) and not is_asked):
            return None
        return self.as_body(content, "body", remarks)


def streamed(responses: Sequence[Response], *, as_body: bool = False) -> list[Body | None]:
    """For each response its body, if that is a stream or else the largest download."""
    bodies: list[Body | None] = []
    size = 0
    for number, response in enumerate(responses, 1):
        with about(f"response {number}"):
            content, remarks = _content(response)
        if (size := size + len(content)) > limits.RECORDING_BYTES:
            raise too_large("The recording, once unzipped,", limits.RECORDING_BYTES)
        framing = framing_of(response.content_type) or sniff(content)
        bodies.append(framing and response.as_body(content, framing, remarks))
    if as_body or not any(bodies):
        files = [each.download(is_asked=as_body) for each in responses]
        largest = max(filter(None, files), key=lambda each: len(each.data), default=None)
        bodies = [each if each is largest else None for each in files]
    if not any(bodies):
        raise UsageError(
            "None of its responses is SSE, NDJSON or an AWS event stream.",
            f"Record a call that has streaming turned on. {IF_A_DOWNLOAD}",
        )
    if not any(body and body.data for body in bodies):
        raise UsageError(
            "Its streamed responses were saved without their bodies.",
            "Browsers often leave them out. Record the call with `curl -iN`.",
        )
    return bodies


def _content(response: Response) -> tuple[bytes, tuple[str, ...]]:
    """The decoded body, or nothing where it cannot be a stream."""
    if framing_of(response.content_type):
        return response.decoded()
    if response.content_type.partition(";")[0].strip().lower() in _UNTELLING:
        # Nothing says that it is a stream, so it must not stop the rest.
        with suppress(UsageError):
            return response.decoded()
    return b"", ()


def sniff(content: bytes) -> Framing | None:
    """The framing of a body whose content type does not say."""
    if eventstream.has_prelude(content):
        return "eventstream"
    if _SSE_START.match(content) and _SSE_DATA.search(content):
        return "sse"
    first = [line.text for line in islice(ndjson.records(content), 2)]
    is_ndjson = len(first) == 2 and all(text[:1] == b"{" and is_json(text) for text in first)
    return "ndjson" if is_ndjson else None


def sendable(content_type: str) -> str:
    """As much of a recorded content type as is well formed."""
    match = _CONTENT_TYPE.match(content_type.strip()[:200])
    return match[0] if match else ""


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise UsageError("A body is not valid base64.", "Record it again.") from None


def from_text(text: str) -> bytes:
    """Joins surrogate pairs, which YAML leaves apart. A lone one becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def at(value: object, *keys: str) -> object:
    """What lies under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def header_table(headers: object) -> dict[str, str]:
    """By name in lower case, from a table of strings or of lists, or a list of names and values."""
    pairs: Iterable[tuple[object, object]] = headers.items() if isinstance(headers, dict) else ()
    if isinstance(headers, list):
        pairs = ((at(pair, "name"), at(pair, "value")) for pair in headers)
    table = {}
    for name, value in pairs:
        first = value[0] if isinstance(value, list) and value else value
        if isinstance(name, str) and isinstance(first, str | bytes):
            table[name.lower()] = first.decode("latin-1") if isinstance(first, bytes) else first
    return table
