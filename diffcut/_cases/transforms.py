"""What can happen to a response on its way, whatever its events are. A new one is a row here.

Offsets count the stream as written, so a transform moves no cut. Users name one as a spelling.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

from diffcut._cases.requests import Request
from diffcut._model.endings import CLEAN, DROP, STALL, Move, Repeat, Step
from diffcut._streams.spellings import first_bracket
from diffcut._streams.stream import Framing, Stream

_Steps: TypeAlias = Callable[[Sequence[Step], bool], Iterable[Step]]
_QUICKEST = 1
"""Other cuts wait while a large body is compressed."""
_LARGEST_DEFLATED = 1 << 20
"""Even the quickest deflate is too slow for more, which is wrapped without compression."""
_GZIP = zlib.MAX_WBITS | 16


@dataclass(frozen=True)
class Transform:
    phrase: str
    """How a report names it, as in "a stream with gzip compression"."""
    steps: _Steps = lambda steps, _is_complete: steps
    """It is told whether the steps hold all of the body."""
    headers: Callable[[int], dict[str, str]] = lambda _length: {}
    """It is given the length that the whole body has on the wire."""
    encoding: str | None = None
    """A content encoding. A request that does not accept it is answered without this transform."""
    end: Literal["length", "last-chunk", "own-chunks"] | None = None
    """What marks the end. With a length only a close is early. Its own chunks need HTTP/1.1."""
    ranges: Literal["kept", "ignored", "changed"] | None = None
    """It offers ranges, and this is what has become of the offer when the client asks again."""
    pads_at: Callable[[Stream], int | None] | None = None
    """Where it adds `limits.PADDING_BYTES` of spaces."""
    framings: tuple[Framing, ...] = ("sse", "ndjson", "eventstream", "body")
    needs_response: bool = True
    """It has no meaning where both ends send messages."""
    is_never_cut: bool = False
    can_repeat: bool = True
    """Whether keep-alives can follow a cut."""
    telling_endings: tuple[str, ...] = ()
    """Those under which a cut is another fault than without it, such as half an archive."""

    @property
    def has_length(self) -> bool:
        return self.end == "length"

    def is_accepted(self, request: Request) -> bool:
        choices = request.headers.get("accept-encoding", "").lower().replace(" ", "").split(",")
        weights = {name: weight for name, _, weight in (each.partition(";q=") for each in choices)}
        weight = weights.get(self.encoding, weights.get("*", "0")) if self.encoding else ""
        return not weight or bool(weight.strip("0."))


def _zlib_level(steps: Sequence[Step]) -> int:
    size = sum(len(step) for step in steps if isinstance(step, bytes))
    return _QUICKEST if size <= _LARGEST_DEFLATED else zlib.Z_NO_COMPRESSION


def _zlib(bits: int, steps: Sequence[Step], is_complete: bool) -> Iterator[Step]:
    """A stream that is cut short gets no trailer, as when a proxy loses its upstream."""
    packer = zlib.compressobj(_zlib_level(steps), wbits=bits)
    for step in steps:
        if isinstance(step, bytes):
            yield packer.compress(step) + packer.flush(zlib.Z_SYNC_FLUSH)
        elif isinstance(step, Repeat):
            # After a full flush nothing refers to earlier bytes, so these can be sent again.
            yield packer.flush(zlib.Z_FULL_FLUSH)
            yield step._replace(data=packer.compress(step.data) + packer.flush(zlib.Z_FULL_FLUSH))
        elif step is Move.FINISH and is_complete:
            yield from (packer.flush(), step)
        else:
            yield step


def _members(steps: Sequence[Step], _is_complete: bool) -> Iterator[Step]:
    packed = partial(zlib.compress, level=_zlib_level(steps), wbits=_GZIP)
    for step in steps:
        if isinstance(step, Repeat):
            yield step._replace(data=packed(step.data))
        else:
            yield packed(step) if isinstance(step, bytes) else step


def _brotli(steps: Sequence[Step], is_complete: bool) -> Iterator[Step]:
    import brotli  # Reports read this table too, and the Action installs little for them.

    packer = brotli.Compressor(quality=_QUICKEST)
    for step in steps:
        yield from [packer.finish()] if step is Move.FINISH and is_complete else []
        yield packer.process(step) + packer.flush() if isinstance(step, bytes) else step


def _zstd(steps: Sequence[Step], is_complete: bool) -> Iterator[Step]:
    from diffcut._streams.recordings.compression import zstd

    packer = zstd.ZstdCompressor(_QUICKEST)
    for step in steps:
        yield from [packer.flush()] if step is Move.FINISH and is_complete else []
        yield packer.compress(step, packer.FLUSH_BLOCK) if isinstance(step, bytes) else step


def _sized(steps: Sequence[Step], is_complete: bool) -> Sequence[Step]:
    if is_complete:
        last = max(at for at, step in enumerate(steps) if isinstance(step, bytes))
        return [*steps[: last + 1], Move.FINISH]
    return [*steps[:-1], Move.WAIT_FOR_CONSUMER, Move.CLOSE] if steps[-1] is Move.FINISH else steps


def _chunk_splits(steps: Sequence[Step], _is_complete: bool) -> Iterator[Step]:
    """Two chunks and the last one, with each byte of their framing in a read of its own."""
    body = b"".join(step for step in steps if isinstance(step, bytes))
    for data in (*filter(None, (body[: len(body) // 2], body[len(body) // 2 :])), b""):
        size = (bytes([byte]) for byte in b"%x\r\n" % len(data))
        for piece in filter(None, (*size, data, b"\r", b"\n")):
            yield from (piece, Move.WAIT_FOR_READ)
    yield Move.FINISH


def _encoded(name: str, steps: _Steps, phrase: str = "", *, can_repeat: bool = True) -> Transform:
    return Transform(
        phrase or f"{name} compression",
        steps,
        lambda _: {"content-encoding": name},
        encoding=name,
        can_repeat=can_repeat,
        telling_endings=() if steps is _members else (CLEAN,),
    )


def _with_ranges(phrase: str, ranges: Literal["kept", "ignored", "changed"]) -> Transform:
    return Transform(
        phrase,
        headers=lambda _: {"accept-ranges": "bytes"},
        ranges=ranges,
        framings=("body",),
        telling_endings=(DROP, STALL),
    )


WITH_LENGTH = Transform(
    "a Content-Length header",
    _sized,
    lambda length: {"content-length": str(length)},
    end="length",
    can_repeat=False,
    telling_endings=(CLEAN,),
)
TRANSFORMS = {
    "gzip": _encoded("gzip", partial(_zlib, _GZIP)),
    "gzip-members": _encoded("gzip", _members, "gzip in several members"),
    "deflate": _encoded("deflate", partial(_zlib, zlib.MAX_WBITS)),
    "br": _encoded("br", _brotli, "Brotli compression", can_repeat=False),
    "zstd": _encoded("zstd", _zstd, can_repeat=False),
    "sized": WITH_LENGTH,
    "chunked": Transform(
        "no Content-Length header", end="last-chunk", framings=("body",), telling_endings=(DROP,)
    ),
    "chunk-splits": Transform(
        "a split inside the chunk framing",
        _chunk_splits,
        lambda _: {"transfer-encoding": "chunked", "connection": "close"},
        end="own-chunks",
        is_never_cut=True,
    ),
    "ranges": _with_ranges("ranges on offer", "kept"),
    "ranges-ignored": _with_ranges("ranges that are offered and then ignored", "ignored"),
    "new-etag": _with_ranges("content and an ETag that change before the next request", "changed"),
    "large": Transform(
        "an event of 9 MiB",
        pads_at=first_bracket,
        framings=("sse", "ndjson", "websocket"),
        needs_response=False,
        is_never_cut=True,
    ),
}
