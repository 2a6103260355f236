"""Stock streams: a short and a rich answer in each provider's format, as two files and a row."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import compact
from diffcut._common.words import did_you_mean
from diffcut._streams import eventstream
from diffcut._streams.settings import Body, Items, StreamSettings, framed, to_stream
from diffcut._streams.stream import Stream

PREFIX, RICH = "stock:", "+rich"
FORMAT_KEYS = ("content_type", "error_event", "keep_alive", "event_names", "done")
"""The header keys that a stock stream makes needless."""
_OVERLOADED = "The server is overloaded"
_OPENAI_ERROR = {
    "type": "server_error",
    "code": "server_error",
    "message": _OVERLOADED,
    "param": None,
}
_SSE = "text/event-stream; charset=utf-8"
FORMATS = {
    "openai-chat": StreamSettings(_SSE, {"error": _OPENAI_ERROR}, done=True),
    "openai-responses": StreamSettings(
        _SSE,
        # The reference puts the error's fields at the top, and the live server under `error`.
        {**_OPENAI_ERROR, "type": "error", "sequence_number": 11, "error": _OPENAI_ERROR},
        event_names="type",
    ),
    "anthropic": StreamSettings(
        _SSE,
        {"type": "error", "error": {"type": "overloaded_error", "message": _OVERLOADED}},
        keep_alive={"type": "ping"},
        event_names="type",
    ),
    "gemini": StreamSettings(
        "text/event-stream",
        {"error": {"code": 503, "message": _OVERLOADED, "status": "UNAVAILABLE"}},
    ),
    "bedrock": StreamSettings("application/vnd.amazon.eventstream", {"message": _OVERLOADED}),
    "ollama": StreamSettings("application/x-ndjson", {"error": _OVERLOADED}),
}
_WITH_CRLF = ("gemini",)
BODIES = {"body": 20_000, "body+rich": 300_000, "body+large": 12 * limits.MIB}
"""Their sizes. The second fills most buffers, but some clients write nothing before 10 MiB."""


def stock_body(size: int) -> bytes:
    """It can be compressed, and has line ends and bytes that are no text. Scripts make it too."""
    return hashlib.shake_256().digest(size).translate(bytes(byte & 0x8F for byte in range(256)))


def is_stock(source: str | Path) -> bool:
    return str(source).startswith(PREFIX)


def stock_stream(source: str, wire: StreamSettings) -> Stream:
    """The format gives its content type and its added events wherever `wire` has none."""
    name = source.removeprefix(PREFIX)
    if name in BODIES:
        return to_stream(name, Body(stock_body(BODIES[name]), "body"), wire)
    if name.removesuffix(RICH) not in FORMATS:
        listed = (
            f"Choose from: {', '.join(PREFIX + each for each in FORMATS)}. Each can end in {RICH}. "
            f"For a download, there is {PREFIX}body."
        )
        known = [*(each + RICH * ("+" in name) for each in FORMATS), *BODIES]
        hint = did_you_mean(name, known, listed).replace("'", f"'{PREFIX}", 1)
        raise UsageError(f"There is no stock stream named {source!r}.", hint)
    own = FORMATS[name.removesuffix(RICH)]
    wire = replace(
        wire,
        event_names=own.event_names,
        done=False,
        error_event=wire.error_event or own.error_event,
        keep_alive=wire.keep_alive or own.keep_alive,
    )
    framing = "body" if wire.body else own.framing
    return to_stream(name, Body(_body(name), framing, own.content_type), wire)


def _body(name: str) -> bytes:
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    name = name.removesuffix(RICH)
    if FORMATS[name].framing == "eventstream":
        # Each line has one key, the event's name, which AWS sends as a header of the message.
        events = (event for line in lines for event in json.loads(line).items())
        return b"".join(eventstream.message(compact(it).encode(), name=key) for key, it in events)
    data = framed(Items(tuple(lines)), FORMATS[name]).data
    return data.replace(b"\n", b"\r\n") if name in _WITH_CRLF else data
