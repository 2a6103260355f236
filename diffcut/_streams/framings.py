"""The three framings, by name and by content type."""

from diffcut._scenario.endings import Extra
from diffcut._streams import eventstream, ndjson, sse
from diffcut._streams.stream import Event, Framed, Framing, Stream

CONTENT_TYPES: dict[Framing, tuple[str, ...]] = {
    "sse": ("text/event-stream",),
    "ndjson": (
        "application/x-ndjson",
        "application/ndjson",
        "application/jsonl",
        "application/x-jsonl",
        "application/jsonlines",
        "application/x-jsonlines",
        "application/stream+json",
    ),
    "eventstream": ("application/vnd.amazon.eventstream",),
}
"""The first of each is the default."""


def framing_of(content_type: str) -> Framing | None:
    media_type = content_type.partition(";")[0].strip().lower()
    return next((name for name, types in CONTENT_TYPES.items() if media_type in types), None)


def read(framing: Framing, body: bytes, *, comments: bool = False) -> Framed:
    if framing == "sse":
        return sse.read(body, comments=comments)
    return ndjson.read(body) if framing == "ndjson" else eventstream.read(body)


def extra_events(stream: Stream, extra: Extra) -> tuple[Event, ...]:
    return read(stream.framing, stream.extras.get(extra, b"")).events


def last_boundary(stream: Stream, offset: int) -> int:
    """The last place up to an offset at which another event could begin."""
    body = stream.body[:offset]
    if stream.framing == "sse":
        return max((block.blank.end for block in sse.blocks(body) if block.blank), default=0)
    return body.rfind(b"\n") + 1 if stream.framing == "ndjson" else offset


def between_frames(stream: Stream) -> frozenset[int]:
    """The offsets at which a reader holds no part of a frame."""
    ends = {0, len(stream.body), *(event.end for event in stream.events)}
    if stream.framing == "sse":
        ends.update(block.blank.end for block in sse.blocks(stream.body) if block.blank)
    return frozenset(ends)
