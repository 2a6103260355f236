"""Stock streams: one short answer in each provider's format. A new one is a file and a row."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from diffcut._common.errors import UsageError
from diffcut._common.values import Json, compact
from diffcut._common.words import did_you_mean
from diffcut._streams import eventstream
from diffcut._streams.settings import Body, Items, StreamSettings, framed, to_stream
from diffcut._streams.stream import Stream

PREFIX = "stock:"
FORMAT_KEYS = ("content_type", "error_event", "keep_alive", "event_names", "done")
"""The header keys that a stock stream makes needless."""
_OVERLOADED = "The server is overloaded"
_OPENAI_ERROR = {
    "type": "server_error",
    "code": "server_error",
    "message": _OVERLOADED,
    "param": None,
}


def _bedrock_messages(lines: Sequence[str], _: StreamSettings) -> Body:
    """Each line has one key, the event's name, which AWS sends as a header of the message."""
    events = (event for line in lines for event in json.loads(line).items())
    messages = (eventstream.message(compact(body).encode(), name=name) for name, body in events)
    return Body(b"".join(messages), "eventstream")


def _text_events(lines: Sequence[str], wire: StreamSettings, line_end: bytes = b"\n") -> Body:
    body = framed(Items(tuple(lines)), wire)
    return replace(body, data=body.data.replace(b"\n", line_end))


class _Format(NamedTuple):
    content_type: str
    error_event: Json
    keep_alive: Json = None
    event_names: str | None = None
    done: bool = False
    frame: Callable[[Sequence[str], StreamSettings], Body] = _text_events


FORMATS = {
    "openai-chat": _Format("text/event-stream; charset=utf-8", {"error": _OPENAI_ERROR}, done=True),
    "openai-responses": _Format(
        "text/event-stream; charset=utf-8",
        # The reference puts the error's fields at the top, and the live server under `error`.
        {**_OPENAI_ERROR, "type": "error", "sequence_number": 11, "error": _OPENAI_ERROR},
        event_names="type",
    ),
    "anthropic": _Format(
        "text/event-stream; charset=utf-8",
        {"type": "error", "error": {"type": "overloaded_error", "message": _OVERLOADED}},
        keep_alive={"type": "ping"},
        event_names="type",
    ),
    "gemini": _Format(
        "text/event-stream",
        {"error": {"code": 503, "message": _OVERLOADED, "status": "UNAVAILABLE"}},
        frame=partial(_text_events, line_end=b"\r\n"),
    ),
    "bedrock": _Format(
        "application/vnd.amazon.eventstream", {"message": _OVERLOADED}, frame=_bedrock_messages
    ),
    "ollama": _Format("application/x-ndjson", {"error": _OVERLOADED}),
}


def is_stock(source: str | Path) -> bool:
    return str(source).startswith(PREFIX)


def stock_stream(source: str, wire: StreamSettings) -> Stream:
    """The format gives its content type and its added events wherever `wire` has none."""
    name = source.removeprefix(PREFIX)
    if name not in FORMATS:
        known = [PREFIX + each for each in FORMATS]
        listed = f"Choose from: {', '.join(known)}."
        hint = did_you_mean(name, FORMATS, listed).replace("'", f"'{PREFIX}", 1)
        raise UsageError(f"There is no stock stream named {source!r}.", hint)
    own = FORMATS[name]
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    sent = StreamSettings(own.event_names, own.done, content_type=own.content_type)
    body = replace(own.frame(lines, sent), content_type=own.content_type)
    wire = replace(
        wire,
        event_names=own.event_names,
        done=False,
        error_event=wire.error_event or own.error_event,
        keep_alive=wire.keep_alive or own.keep_alive,
    )
    return to_stream(name, body, wire)
