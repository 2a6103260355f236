"""Recorded HTTP responses: which are streams, and what their bodies are once decoded."""

import base64
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._streams import eventstream, ndjson
from diffcut._streams.framings import framing_of
from diffcut._streams.payloads import is_json
from diffcut._streams.settings import Body
from diffcut._streams.stream import Framing
from diffcut._system.text_files import about, too_large

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*+(?:data|event|id|retry)?:")
_SSE_DATA = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])data:")
_CONTENT_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?: ?; ?[\w-]+=[\w\".-]+)*", re.ASCII)
_UNTELLING = ("", "application/json", "text/plain", "application/octet-stream")
_BLOCK = 4096


class Response(NamedTuple):
    content_type: str
    content_encoding: str
    content: Callable[[], bytes]
    """Called only where the response could be a stream."""


def streamed(responses: Iterable[Response]) -> list[Body]:
    bodies, size = [], 0
    for number, response in enumerate(responses, 1):
        with about(f"response {number}"):
            content = _content(response)
        if (size := size + len(content)) > limits.RECORDING_BYTES:
            raise too_large("The recording, once unzipped,", limits.RECORDING_BYTES)
        if framing := framing_of(response.content_type) or sniff(content):
            bodies.append(Body(content, framing, sendable(response.content_type)))
    if not bodies:
        raise UsageError(
            "None of its responses is SSE, NDJSON or an AWS event stream.",
            "Record a call that has streaming turned on.",
        )
    if not any(body.data for body in bodies):
        raise UsageError(
            "Its streamed responses were saved without their bodies.",
            "Browsers often leave them out. Record the call with `curl -iN`.",
        )
    return bodies


def _content(response: Response) -> bytes:
    """The decoded body, or nothing where it cannot be a stream."""
    if framing_of(response.content_type):
        return decoded(response.content(), response.content_encoding)
    if response.content_type.partition(";")[0].strip().lower() in _UNTELLING:
        with suppress(
            UsageError
        ):  # Nothing says that it is a stream, so it must not stop the rest.
            return decoded(response.content(), response.content_encoding)
    return b""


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


def decoded(content: bytes, encoding: str) -> bytes:
    """Recorders often unzip a body and keep its header, so the bytes decide."""
    encoding = encoding.strip().lower()
    if is_gzip(content) or (encoding == "deflate" and content.startswith(b"x")):
        return unzip(content)
    if encoding in ("br", "zstd", "deflate") and content and not sniff(content):
        raise UsageError(
            f"The body is compressed with {encoding}, which diffcut does not read.",
            "Record it with 'Accept-Encoding: gzip' or 'identity'.",
        )
    return content


def is_gzip(data: bytes) -> bool:
    return data.startswith(b"\x1f\x8b")


def unzip(data: bytes) -> bytes:
    """gzip, of one member or many, or zlib. Small blocks keep time linear and memory bounded."""
    out = bytearray()
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        for start in range(0, len(data), _BLOCK):
            block = data[start : start + _BLOCK]
            while block:
                if inflater.eof:
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                out += inflater.decompress(block)
                block = inflater.unused_data
            if len(out) > limits.STREAM_BYTES:
                raise too_large("The stream, once unzipped,", limits.STREAM_BYTES)
    except zlib.error:
        raise UsageError("The compressed body is damaged.", "Record it again.") from None
    if not inflater.eof:
        raise UsageError("The compressed body is cut short.", "Record it again.")
    return bytes(out)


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


def header(headers: object, name: str) -> str:
    """One header, from a table of strings or of lists, or from a list of names and values."""
    if isinstance(headers, list):
        pairs = ((at(pair, "name"), at(pair, "value")) for pair in headers)
        headers = {key: value for key, value in pairs if isinstance(key, str)}
    for key, value in headers.items() if isinstance(headers, dict) else ():
        if isinstance(key, str) and key.lower() == name:
            first = value[0] if isinstance(value, list) and value else value
            if isinstance(first, bytes):
                return first.decode("latin-1")
            return first if isinstance(first, str) else ""
    return ""
