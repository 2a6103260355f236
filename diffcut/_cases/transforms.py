"""What can happen to a response on its way, whatever its events are. A new one is a row here.

Offsets count the stream as written, so a transform moves no cut. Users name one as a spelling.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from diffcut._cases.requests import Request
from diffcut._model.endings import Move, Repeat, Step
from diffcut._streams.spellings import first_bracket
from diffcut._streams.stream import Framing, Stream


@dataclass(frozen=True)
class Transform:
    phrase: str
    """How a report names it, as in "a stream with gzip compression"."""
    steps: Callable[[Sequence[Step], bool], Iterable[Step]] = lambda steps, _is_complete: steps
    """It is told whether the steps hold all of the body."""
    headers: Callable[[int], dict[str, str]] = lambda _length: {}
    """It is given the length that the whole body has on the wire."""
    encoding: str | None = None
    """A content encoding. A request that does not accept it is answered without this transform."""
    pads_at: Callable[[Stream], int | None] | None = None
    """Where it adds `limits.PADDING_BYTES` of spaces. That is so slow that it is never cut."""
    framings: tuple[Framing, ...] = ("sse", "ndjson", "eventstream")
    needs_response: bool = True
    """It has no meaning where both ends send messages."""
    has_length: bool = False
    """The response promises a length. So it ends with its last byte, and only a close is early."""
    alters_a_cut: bool = False
    """A cut is another fault under it, such as half an archive."""

    def is_accepted(self, request: Request) -> bool:
        choices = request.headers.get("accept-encoding", "").lower().replace(" ", "").split(",")
        weights = {name: weight for name, _, weight in (each.partition(";q=") for each in choices)}
        weight = weights.get(self.encoding, weights.get("*", "0")) if self.encoding else ""
        return not weight or bool(weight.strip("0."))


def _gzip(steps: Sequence[Step], is_complete: bool) -> Iterator[Step]:
    """A stream that is cut short gets no trailer, as when a proxy loses its upstream."""
    packer = zlib.compressobj(wbits=zlib.MAX_WBITS | 16)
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


def _sized(steps: Sequence[Step], is_complete: bool) -> Sequence[Step]:
    if is_complete:
        last = max(at for at, step in enumerate(steps) if isinstance(step, bytes))
        return [*steps[: last + 1], Move.FINISH]
    return [*steps[:-1], Move.WAIT_FOR_CONSUMER, Move.CLOSE] if steps[-1] is Move.FINISH else steps


TRANSFORMS = {
    "gzip": Transform(
        "gzip compression",
        _gzip,
        lambda _: {"content-encoding": "gzip"},
        encoding="gzip",
        alters_a_cut=True,
    ),
    "sized": Transform(
        "a Content-Length header",
        _sized,
        lambda length: {"content-length": str(length)},
        has_length=True,
        alters_a_cut=True,
    ),
    "large": Transform(
        "an event of 9 MiB",
        pads_at=first_bracket,
        framings=("sse", "ndjson", "websocket"),
        needs_response=False,
    ),
}
