"""From what a recording holds to the bytes and steps that go on the wire."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._model.values import Json, compact
from diffcut._scenario import requests
from diffcut._scenario.endings import Extra
from diffcut._streams import eventstream, framings
from diffcut._streams.payloads import payload
from diffcut._streams.stream import DONE, Framing, Stream
from diffcut._system.text_files import about, too_large

_COMMENT = b": keep-alive\n\n"


@dataclass(frozen=True)
class Body:
    """Bytes that go on the wire as they are."""

    data: bytes
    framing: Framing
    content_type: str | None = None
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Items:
    """Payloads that still need framing."""

    texts: tuple[str, ...]
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class StreamSettings:
    """The header keys that say how streams are sent."""

    event_names: str | None = None
    done: bool = False
    comments: bool = False
    content_type: str | None = None
    placeholders: bool | None = None
    """Whether to fill `{{request.…}}` in streams. None leaves it to each stream's form."""
    error_event: Json = None
    keep_alive: Json = None


def to_stream(name: str, recorded: Body | Items, wire: StreamSettings) -> Stream:
    body = _framed(recorded, wire) if isinstance(recorded, Items) else recorded
    if len(body.data) > limits.STREAM_BYTES:
        raise too_large("The stream", limits.STREAM_BYTES)
    steps, events, remarks = framings.read(body.framing, body.data, comments=wire.comments)
    content_type = wire.content_type or body.content_type or framings.CONTENT_TYPES[body.framing][0]
    echoes = requests.has_placeholder(body.data) and wire.placeholders is not False
    if echoes and wire.placeholders is None and not requests.is_template(body.data):
        echoes = False
        remarks += (
            "Its text holds {{request.…}}, which is sent as recorded. To have it filled from the "
            "request, set placeholders = true in the probe's header.",
        )
    remarks = body.remarks + remarks
    stream = Stream(name, content_type, body.framing, body.data, steps, events, remarks)
    return replace(stream, echoes=echoes, extras=dict(_extras(body.framing, wire)))


def as_text(item: Json) -> str:
    """An item of a header's `events`."""
    return item if isinstance(item, str) else compact(item)


def is_raw(item: Json) -> bool:
    """Whether such an item is already framed."""
    return isinstance(item, str) and ("\n" in item or "\r" in item)


def _extras(framing: Framing, wire: StreamSettings) -> Iterator[tuple[Extra, bytes]]:
    if framing == "sse" and wire.keep_alive is None:
        yield Extra.KEEP_ALIVE, _COMMENT
    alone = replace(wire, done=False, content_type=framings.CONTENT_TYPES[framing][0])
    for extra in Extra:
        if (item := getattr(wire, extra.value)) is None:
            continue
        text, is_error = as_text(item), extra is Extra.ERROR
        with about(f"'{extra.value}'"):
            if framing == "eventstream":
                yield extra, eventstream.message(text.encode(), is_error=is_error)
                continue
            data = text.encode() if is_raw(item) else _framed(Items((text,)), alone).data
            framed = framings.read(framing, data)
            if (framed.remarks and is_raw(item)) or (is_error and not framed.events):
                raise UsageError(
                    "It is not a whole event in the form of the stream.",
                    "Give it as a table, or end an SSE event's lines with a blank line.",
                )
        yield extra, data


def _framed(items: Items, wire: StreamSettings) -> Body:
    texts = list(items.texts)
    if wire.done and texts[-1:] != [DONE]:
        texts.append(DONE)
    framing = framings.framing_of(wire.content_type or "") or "sse"
    if framing == "sse":
        frames = [_event_line(text, wire.event_names) + _data_lines(text) for text in texts]
    elif framing == "ndjson" and all(text.strip() and "\n" not in text for text in texts):
        frames = [f"{text}\n" for text in texts]
    else:
        raise UsageError(
            f"These items cannot be sent as {wire.content_type}.",
            "Remove 'content_type', or give a recording of the bytes.",
        )
    remarks = items.remarks
    if wire.event_names and framing == "sse" and not any(f.startswith("event") for f in frames):
        remarks += (f"No item has a string {wire.event_names!r}, so no event has a name.",)
    return Body("".join(frames).encode(), framing, remarks=remarks)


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
