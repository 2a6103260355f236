"""From what a recording holds to the bytes and steps that go on the wire."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, replace

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import Json, compact
from diffcut._model.endings import Extra
from diffcut._model.transport_traits import HTTP, TransportTraits
from diffcut._streams import eventstream, framings, grpc_frames, ndjson, sse, websocket_frames
from diffcut._streams.payloads import payload
from diffcut._streams.placeholders import has_placeholder, is_template
from diffcut._streams.stream import DONE, CameWith, Framing, Stream
from diffcut._system.text_files import about, too_large

_KEEP_ALIVES = {
    "sse": b": keep-alive\n\n",
    "websocket": websocket_frames.frame(websocket_frames.PING, b""),
}
BINARY_KEY = "$binary"
"""An item with this key alone is a binary message, and has its bytes there in base64."""


@dataclass(frozen=True)
class Body:
    """Bytes that go on the wire as they are."""

    data: bytes
    framing: Framing
    content_type: str | None = None
    remarks: tuple[str, ...] = ()
    incomplete: str = ""
    came_with: CameWith | None = None


@dataclass(frozen=True)
class Items:
    """Payloads that still need framing."""

    texts: tuple[str, ...]
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class StreamSettings:
    """The header keys that say how streams are sent."""

    content_type: str | None = None
    error_event: Json = None
    keep_alive: Json = None
    event_names: str | None = None
    done: bool = False
    comments: bool = False
    placeholders: bool | None = None
    """Whether to fill `{{request.…}}` in streams. None leaves it to each stream's form."""
    body: bool = False
    """Whether each file is a plain body, even if it has events."""
    transport: TransportTraits = HTTP

    @property
    def framing(self) -> Framing:
        """That of items which have none yet."""
        named, possible = framings.framing_of(self.content_type or ""), self.transport.framings
        return named if named and named in possible else possible[0]


def to_stream(name: str, recorded: Body | Items, wire: StreamSettings) -> Stream:
    if isinstance(recorded, Body) and recorded.framing not in wire.transport.framings:
        recorded = _unframed(recorded, wire.transport)
    body = framed(recorded, wire) if isinstance(recorded, Items) else recorded
    if len(body.data) > limits.STREAM_BYTES:
        raise too_large("The stream", limits.STREAM_BYTES)
    steps, events, remarks = framings.read(body.framing, body.data, comments=wire.comments)
    usual = framings.CONTENT_TYPES.get(body.framing, ("application/octet-stream",))[0]
    content_type = wire.content_type or body.content_type or usual
    echoes = bool(events) and has_placeholder(body.data) and wire.placeholders is not False
    if echoes and wire.placeholders is None and not is_template(body.data):
        echoes = False
        remarks += (
            "Its text holds {{request.…}}, which is sent as recorded. To have it filled from the "
            "request, set placeholders = true in the probe's header.",
        )
    remarks = body.remarks + remarks
    stream = Stream(name, content_type, body.framing, body.data, steps, events, remarks)
    extras = {} if stream.is_body else dict(_extras(body.framing, wire))
    caution = (
        f"Its recording is incomplete, because {body.incomplete}. So what this report calls the "
        "whole stream may lack its end."
    )
    stream = replace(
        stream, incomplete=body.incomplete, cautions=(caution,) * bool(body.incomplete)
    )
    return replace(
        stream, echoes=echoes, extras=extras, transport=wire.transport, came_with=body.came_with
    )


def as_text(item: Json) -> str:
    """An item of a header's `events`."""
    return item if isinstance(item, str) else compact(item)


def is_raw(item: Json, framing: Framing) -> bool:
    """Whether such an item is already framed."""
    return framing not in _FRAMERS and isinstance(item, str) and ("\n" in item or "\r" in item)


def _extras(framing: Framing, wire: StreamSettings) -> Iterator[tuple[Extra, bytes]]:
    if framing in _KEEP_ALIVES and wire.keep_alive is None:
        yield Extra.KEEP_ALIVE, _KEEP_ALIVES[framing]
    alone = replace(wire, done=False, content_type=framings.CONTENT_TYPES[framing][0])
    for extra in Extra:
        if (item := getattr(wire, extra.value)) is None:
            continue
        text, is_error = as_text(item), extra is Extra.ERROR
        with about(f"'{extra.value}'"):
            if framing == "eventstream":
                yield extra, eventstream.message(text.encode(), is_error=is_error)
                continue
            is_framed = is_raw(item, framing)
            data = text.encode() if is_framed else framed(Items((text,)), alone).data
            found = framings.read(framing, data)
            if (found.remarks and is_framed) or (is_error and not found.events):
                raise UsageError(
                    "It is not a whole event in the form of the stream.",
                    "Give it as a table, or end an SSE event's lines with a blank line.",
                )
        yield extra, data


def framed(items: Items, wire: StreamSettings) -> Body:
    texts = list(items.texts)
    if wire.done and texts[-1:] != [DONE]:
        texts.append(DONE)
    framing = wire.framing
    if framing in _FRAMERS:
        return Body(b"".join(map(_FRAMERS[framing], texts)), framing, remarks=items.remarks)
    if framing == "sse":
        frames = [_event_line(text, wire.event_names) + _data_lines(text) for text in texts]
    elif framing == "ndjson" and all(text.strip() and "\n" not in text for text in texts):
        frames = [f"{text}\n" for text in texts]
    elif wire.transport.has_messages:
        raise UsageError(
            f"An item is blank or holds a line break, and on {wire.transport.name} each is a line.",
            "Give the exact lines in an .ndjson file.",
        )
    else:
        raise UsageError(
            f"These items cannot be sent as {wire.content_type}.",
            "Remove 'content_type', or give a recording of the bytes.",
        )
    remarks = items.remarks
    if wire.event_names and framing == "sse" and not any(f.startswith("event") for f in frames):
        remarks += (f"No item has a string {wire.event_names!r}, so no event has a name.",)
    return Body("".join(frames).encode(), framing, remarks=remarks)


def binary_in(text: str) -> bytes | None:
    """The bytes of an item that is a binary message."""
    item = payload(text.encode()) if BINARY_KEY in text else None
    if not (isinstance(item, dict) and [*item] == [BINARY_KEY]):
        return None
    try:
        return base64.b64decode(item[BINARY_KEY], validate=True)
    except (ValueError, TypeError):
        raise UsageError(
            "A binary message is not valid base64.", "Correct it, or record the stream again."
        ) from None


def _websocket_message(text: str) -> bytes:
    if (data := binary_in(text)) is None:
        return websocket_frames.frame(websocket_frames.TEXT, text.encode())
    return websocket_frames.frame(websocket_frames.BINARY, data)


def _grpc_message(text: str) -> bytes:
    data = binary_in(text)
    return grpc_frames.frame(text.encode() if data is None else data)


_FRAMERS = {"websocket": _websocket_message, "grpc": _grpc_message}


def _unframed(body: Body, transport: TransportTraits) -> Body | Items:
    """The events of a recording that was made on another transport."""
    if body.framing == "grpc":
        raise UsageError("It holds gRPC messages.", 'Set transport = "grpc" in the header.')
    may_be_grpc = "grpc" in transport.framings and body.framing == "body"
    if (
        may_be_grpc
        and b"".join(map(grpc_frames.frame, grpc_frames.messages(body.data))) == body.data
    ):
        return Body(body.data, "grpc")
    if body.framing in ("eventstream", "body"):
        what = "A file with no events" if body.framing == "body" else "An AWS event stream"
        raise UsageError(
            f"{what} cannot be sent on {transport.name}.",
            "Give the messages in a .jsonl file, or remove 'transport' from the probe's header.",
        )
    if body.framing == "ndjson":
        return Items(
            tuple(each.text.decode(errors="replace") for each in ndjson.records(body.data))
        )
    events = (block.data or b"" for block in sse.blocks(body.data) if block.is_event)
    remark = "It holds server-sent events. The data of each is sent as one message."
    return Items(tuple(data.decode(errors="replace") for data in events), (remark,))


def _event_line(text: str, field: str | None) -> str:
    item = payload(text.encode()) if field else None
    name = item.get(field) if isinstance(item, dict) else None
    if not isinstance(name, str):
        return ""
    if "\n" in name or "\r" in name:
        raise UsageError(
            f"An item's {field!r} holds a line break, so it cannot name an event.",
            "Correct the item, or remove 'event_names'.",
        )
    return f"event: {name}\n"


def _data_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "".join(f"data: {line}\n" for line in lines) + "\n"
