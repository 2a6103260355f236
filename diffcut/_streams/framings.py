"""The framings, by name and by content type."""

from diffcut._model.endings import Extra
from diffcut._model.transport_traits import FAILURE
from diffcut._streams import eventstream, grpc_frames, ndjson, sse, websocket_frames
from diffcut._streams.payloads import is_json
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
    "grpc": tuple(grpc_frames.CONTENT_TYPE + each for each in ("", "+proto", "+json")),
    # It is never sent. It tells the reader of a result file what the bytes are.
    "websocket": ("application/x-websocket-frames",),
}
"""The first of each is the default."""


def framing_of(content_type: str) -> Framing | None:
    media_type = content_type.partition(";")[0].strip().lower()
    return next((name for name, types in CONTENT_TYPES.items() if media_type in types), None)


def read(framing: Framing, body: bytes, *, comments: bool = False) -> Framed:
    if framing == "sse":
        return sse.read(body, comments=comments)
    if framing == "body":
        return Framed((len(body),), ())
    readers = {
        "grpc": grpc_frames.read,
        "ndjson": ndjson.read,
        "eventstream": eventstream.read,
        "websocket": websocket_frames.read,
    }
    return readers[framing](body)


def can_add(stream: Stream, extra: Extra) -> bool:
    return extra in stream.extras or (extra is Extra.ERROR and bool(stream.transport.fails_by))


def added_errors(stream: Stream) -> tuple[Event, ...]:
    """What the server says under an ending that sends an error."""
    if Extra.ERROR in stream.extras:
        return read(stream.framing, stream.extras[Extra.ERROR]).events
    return (Event(FAILURE, 0),) if stream.transport.fails_by else ()


def as_text(content_type: str, body: bytes) -> bytes:
    """The body for a person to read, with a line in place of each framed message."""
    if (framing := framing_of(content_type)) == "websocket":
        messages = [(each.data, each.is_text) for each in websocket_frames.messages(body)]
    elif framing == "grpc":
        messages = [(data, is_json(data)) for data in grpc_frames.messages(body)]
    else:
        return body
    return b"".join(
        data + b"\n" if is_text else b"(binary, %d bytes)\n" % len(data)
        for data, is_text in messages
    )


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
