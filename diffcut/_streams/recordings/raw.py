"""A body saved as it came: SSE, NDJSON or AWS event-stream, alone or behind its HTTP head."""

import re
from codecs import BOM_UTF8
from dataclasses import replace

from diffcut._common.errors import UsageError
from diffcut._secrets.headers import learn_headers
from diffcut._secrets.known import SECRETS
from diffcut._streams import sse
from diffcut._streams.framings import framing_of
from diffcut._streams.recordings import mistakes, responses
from diffcut._streams.settings import Body
from diffcut._streams.stream import Framing

_FIELDS = (b"data", b"event", b"id", b"retry", b"")
_STATUS = re.compile(rb"\s*HTTP/\d(?:\.\d)? (\d{3})")
_HEAD_END = re.compile(rb"\n\r*\n|\r\r(?![\r\n])")
_TRANSCRIPT = re.compile(
    rb"(?:\A|[\r\n])(?:[<>] )?"
    rb"(?:HTTP/\d|(?:GET|POST) \S++ HTTP/\d|(?i:(?:set-)?cookie|authorization|(?:x-)?api-key):)"
)
_CHUNK = re.compile(rb"([0-9a-fA-F]{1,8})(?:;[^\r\n]*)?\r\n")


def read(framing: Framing, data: bytes) -> list[Body]:
    remarks = []
    body = _body_of(last_response(data), framing) if has_head(data) else Body(data, framing)
    if body.framing in ("sse", "ndjson"):
        _refuse_transcript(body.data)
        if not has_head(data):
            mistakes.refuse_legacy_encoding(data)
        if body.data.startswith(BOM_UTF8):
            remarks.append("The file starts with a BOM, which is sent too.")
        if b"\r" in body.data:
            remarks.append("The file has CR or CRLF line ends, which are sent as they are.")
    if body.framing == "sse":
        mistakes.refuse_merged_events(body.data)
        if stray := sum(sse.field(line)[0] not in _FIELDS for line in sse.lines(body.data)):
            remarks.append(
                f"Lines that are no SSE field, which a conforming reader skips: {stray}."
            )
    return [replace(body, remarks=(*remarks, *body.remarks))]


def has_head(data: bytes) -> bool:
    return _STATUS.match(data.removeprefix(BOM_UTF8)) is not None


def _refuse_transcript(content: bytes) -> None:
    """A reader would skip these lines, but they would be sent, and they hold the user's key."""
    if _TRANSCRIPT.search(content.removeprefix(BOM_UTF8)):
        raise UsageError(
            "It has HTTP headers or a request among its lines, as `curl -v` prints them.",
            "Save one response with `curl -iN`, or keep only the body.",
        )


def _body_of(response: responses.Response, assumed: Framing) -> Body:
    content, remarks = response.decoded()
    framing = framing_of(response.content_type) or responses.sniff(content) or assumed
    return response.as_body(content, framing, remarks)


def last_response(data: bytes) -> responses.Response:
    """Those before it are 100 Continue, redirects and a proxy's answer."""
    data = data.removeprefix(BOM_UTF8)
    start, status, head = 0, 0, b""
    while line := _STATUS.match(data, start):
        end = _HEAD_END.search(data, line.end())
        if end is None:
            raise UsageError("Its HTTP headers have no body after them.", "Record it again.")
        start, status, head = end.end(), int(line[1]), data[line.end() : end.start()]
    if not 200 <= status < 300:
        raise UsageError(f"It records an HTTP {status} response.", "Record a call that succeeds.")
    pairs = [line.decode("latin-1").partition(":") for line in head.splitlines()]
    learn_headers(SECRETS, ((name, value.strip()) for name, _, value in pairs), sent=False)
    headers = {name.lower(): value.strip() for name, _, value in pairs}
    content = data[start:]
    if "chunked" in headers.get("transfer-encoding", "").lower():
        content = _dechunked(content)
    return responses.Response(None, None, status, headers, lambda: content)


def _dechunked(data: bytes) -> bytes:
    """curl keeps the header but removes the chunk sizes, unless it is run with `--raw`."""
    chunks: list[bytes] = []
    start = 0
    while size := _CHUNK.match(data, start):
        end = size.end() + int(size[1], 16)
        if end == size.end():
            return b"".join(chunks)
        chunks.append(data[size.end() : end])
        start = end + len(b"\r\n")
    if chunks:
        raise UsageError("Its chunked body is cut short.", "Record it again, without --raw.")
    return data
