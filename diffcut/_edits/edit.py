"""An edit, and writing edited events back into a stream. All other bytes stay as they were."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from diffcut._common.values import Json, ValuePath
from diffcut._model.endings import CLEAN
from diffcut._model.records import CutPoint, EditInfo, EditKind
from diffcut._streams import eventstream, framings, grpc_frames, ndjson, sse, websocket_frames
from diffcut._streams.settings import as_text
from diffcut._streams.splices import Splice, spliced
from diffcut._streams.stream import Stream, after_bom, type_of

ABSENT = object()
"""In place of a value, it takes the field or the list's item away."""


class Item(NamedTuple):
    """One event of an edited stream."""

    payload: Json
    source: int | None = None
    """The recorded event whose name, id or headers it keeps."""
    name: str | None = None
    """For a new event, if its name is not its `type`."""
    raw: bytes | None = None
    """Bytes to send in its place."""


@dataclass(frozen=True)
class Edit:
    name: str
    """It stands for the spelling in a row's id, and is enough to make the edit again."""
    info: EditInfo
    make: Callable[[], Stream]
    ending: str = CLEAN
    k: int | None = None
    """Where the stream stops, if not at its end."""
    operation: str = ""
    field: str = ""
    """Of a mechanical edit, what it does and the key to which it does that."""
    is_guess: bool = False
    """What it adds may have the wrong type or lack a field, and a build may rightly fail on it."""
    narrower: Callable[[], Iterable["Edit"]] = tuple
    """The edits to try if the builds differ on this one."""
    instead: Callable[[], Iterable["Edit"]] = tuple
    """Those to try if it upsets a build, and neither it nor a narrower one shows anything."""

    def applied(self) -> tuple[Stream, CutPoint]:
        stream = replace(self.make(), edit=self.info)
        of = len(stream.steps)
        k = of if self.k is None else self.k
        return stream, CutPoint(stream.name, self.name, "events", self.ending, k, of)


def edit_name(kind: EditKind, text: str) -> str:
    """One word to a shell, and one part of a row's id."""
    return f"{kind}:" + re.sub(r"[^\w.@=%-]", "_", text.replace("/", "%"), flags=re.ASCII)


def items_of(stream: Stream) -> list[Item]:
    return [Item(event.payload, at) for at, event in enumerate(stream.events)]


def with_value(value: Json, path: ValuePath, new: Json) -> Json:
    """A copy that shares all other parts. Missing objects on the way are made."""
    if not path:
        return new
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        inner = with_value(value[key], rest, new)
        return [*value[:key], *([] if inner is ABSENT else [inner]), *value[key + 1 :]]
    table = value if isinstance(value, dict) else {}
    changed = {**table, key: with_value(table.get(key), rest, new)}
    return {name: item for name, item in changed.items() if item is not ABSENT}


def written(stream: Stream, items: Sequence[Item]) -> Stream:
    ends = [after_bom(stream.body), *(event.end for event in stream.events)]
    recorded = [stream.body[start:end] for start, end in pairwise(ends)]
    if stream.framing == "ndjson" and not recorded[-1].endswith(b"\n"):
        recorded[-1] += b"\n"
    is_named = any(event.name and event.name == type_of(event.payload) for event in stream.events)

    def frame(item: Item) -> bytes:
        if item.raw is not None:
            return item.raw
        if item.source is not None and item.payload is stream.events[item.source].payload:
            return recorded[item.source]
        is_escaped = item.source is None or recorded[item.source].isascii()
        is_text = isinstance(item.payload, str)
        data = (as_text if is_escaped or is_text else _unescaped)(item.payload).encode()
        if item.source is not None:
            return _with_data(stream, recorded[item.source], data)
        name = type_of(item.payload) * is_named if item.name is None else item.name
        return _new_event(stream, name, data)

    body = b"".join([stream.body[: ends[0]], *map(frame, items), stream.body[ends[-1] :]])
    steps, events, _ = framings.read(stream.framing, body)
    return replace(stream, body=body, steps=steps, events=events)


def _unescaped(payload: Json) -> str:
    """As most such recordings have it. A raw U+2028 would be a fault of its own."""
    text = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _with_data(stream: Stream, event: bytes, data: bytes) -> bytes:
    if stream.framing == "websocket":
        return websocket_frames.frame(next(websocket_frames.frames(event)).opcode, data)
    if stream.framing == "grpc":
        return grpc_frames.frame(data)
    if stream.framing == "eventstream":
        return eventstream.with_data(event, data)
    if stream.framing == "ndjson":
        *_, line = ndjson.records(event)
        return spliced(event, [Splice(line.start, line.text_end, data)])
    first, *others = (line for line in sse.lines(event) if sse.field(line)[0] == b"data")
    own = Splice(first.start, first.text_end, b"data: " + data)
    return spliced(event, [own, *(Splice(line.start, line.end, b"") for line in others)])


def _new_event(stream: Stream, name: str, data: bytes) -> bytes:
    if stream.framing == "websocket":
        return websocket_frames.frame(websocket_frames.TEXT, data)
    if stream.framing == "grpc":
        return grpc_frames.frame(data)
    if stream.framing == "eventstream":
        return eventstream.message(data, name=name or "chunk")
    if stream.framing == "ndjson":
        return data + b"\n"
    lines = [*[b"event: " + name.encode()] * bool(name), b"data: " + data, b"", b""]
    return next(sse.lines(stream.body)).ending.join(lines)
