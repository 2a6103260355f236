"""Undoing a recorded body's `Content-Encoding`, in linear time and bounded memory."""

import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._streams import eventstream
from diffcut._system.text_files import too_large

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_BLOCK = 4096
_ENOUGH = limits.STREAM_BYTES + 1
_NOT_TEXT = re.compile("[\0-\x08\x0b-\x0c\x0e-\x1f\ufffd]")
_DAMAGE = (zlib.error, brotli.error, zstd.ZstdError)
_MARKS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


def marked(data: bytes) -> str | None:
    """The encoding that the first bytes give away. Brotli and deflate have no such mark."""
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def declared(header: str) -> str:
    """The encoding that a header names, if it is a known one."""
    name = header.strip().lower().removeprefix("x-")
    return name if name in _DECODERS else ""


def decoded(content: bytes, header: str) -> tuple[bytes, tuple[str, ...]]:
    """The plain body, and a remark if it had been encoded.

    Recorders often decode a body and keep its header, so the bytes have the last word.
    """
    name = marked(content) or declared(header)
    if not (name and content):
        return content, ()
    if marked(content) or (name not in _MARKS.values() and not is_plain(content)):
        content = _decode(name, content)
    return content, (
        f"The server sent it compressed with {name}, and it is cut without that encoding. "
        f"--spellings {name} cuts it compressed.",
    )


def unpack(content: bytes, header: str) -> tuple[bytes, bool] | None:
    """As much of a body from the wire as can be decoded, and whether that is all of it.

    None if the encoding is unknown or the data is damaged.
    """
    is_whole = True
    for name in reversed(re.findall(r"(?:x-)?([^\s,]+)", header.lower())):
        if name == "identity" or not content:
            continue
        if name not in _DECODERS:
            return None
        out = bytearray()
        try:
            for part in _DECODERS[name](content):
                out += part
                if len(out) > limits.STREAM_BYTES:
                    raise EOFError
        except EOFError:
            is_whole = False
        except _DAMAGE:
            return None
        content = bytes(out)
    return content, is_whole


def is_plain(data: bytes) -> bool:
    """Compressed bytes are not valid UTF-8, or else they hold control characters."""
    is_text = not _NOT_TEXT.search(data[:_BLOCK].decode(errors="replace").removesuffix("\ufffd"))
    return is_text or eventstream.has_prelude(data)


def _decode(name: str, data: bytes) -> bytes:
    out = bytearray()
    try:
        for part in _DECODERS[name](data):
            out += part
            if len(out) > limits.STREAM_BYTES:
                raise too_large("The stream, once unzipped,", limits.STREAM_BYTES)
    except _DAMAGE:
        raise UsageError("The compressed body is damaged.", "Record it again.") from None
    except EOFError:
        raise UsageError("The compressed body is cut short.", "Record it again.") from None
    return bytes(out)


def _members(data: bytes, begin: Callable[[], Any]) -> Iterator[bytes]:
    """One compressed stream may follow another."""
    decoder = begin()
    for start in range(0, len(data), _BLOCK):
        block = data[start : start + _BLOCK]
        while block:
            decoder = begin() if decoder.eof else decoder
            yield decoder.decompress(block, _ENOUGH)
            block = decoder.unused_data
    if not decoder.eof:
        raise EOFError


def _zlib(data: bytes) -> Iterator[bytes]:
    """Some servers leave zlib's header off `deflate`."""
    has_header = marked(data) or (data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0)
    bits = zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS
    return _members(data, lambda: zlib.decompressobj(bits))


def _brotli(data: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    yield decoder.process(data, output_buffer_limit=_ENOUGH)
    if not decoder.is_finished():
        raise EOFError


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _zlib,
    "deflate": _zlib,
    "br": _brotli,
    "zstd": lambda data: _members(data, zstd.ZstdDecompressor),
}
