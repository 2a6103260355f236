"""The `replies` of a probe's header."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta

from diffcut._common.errors import UsageError
from diffcut._common.values import Json, compact
from diffcut._model.transport_traits import HTTP, TransportTraits
from diffcut._probe.header import FLAG, TABLE, HeaderValue, Key, checked, unknown_key
from diffcut._probe.probe import Reply
from diffcut._streams import grpc_frames
from diffcut._streams.settings import binary_in

_HeaderName = Annotated[str, Meta(pattern=r"\A[-!#$%&'*+.^_`|~0-9A-Za-z]+\Z")]
_KEYS = {
    "when": TABLE,
    "status": Key(Annotated[int, Meta(ge=200, le=599)], "an HTTP status from 200 to 599"),
    "headers": Key(dict[_HeaderName, HeaderValue], "a table of HTTP headers with ASCII strings"),
    "json": Key(Any, "any value"),
    "body": Key(str, "a string"),
    "stream": FLAG,
    "times": Key(Annotated[int, Meta(ge=1)], "a whole number, 1 or more"),
}


def read_reply(table: Mapping[str, Any], transport: TransportTraits = HTTP) -> Reply:
    keys = checked(table, _KEYS)
    stream = keys.get("stream", False)
    if ("json" in keys) + ("body" in keys) + stream > 1:
        raise UsageError("It has more than one of 'json', 'body' and 'stream'.", "Keep one.")
    if "when" not in keys:
        raise UsageError(
            "It has no 'when'.", 'Say which requests it answers: when = { method = "GET" }.'
        )
    headers = {name.lower(): value for name, value in keys.get("headers", {}).items()}
    text, status = (
        compact(keys["json"]) if "json" in keys else keys.get("body", ""),
        keys.get("status", 200),
    )
    binary = None
    if transport.has_status and status == 200 and not stream:
        binary = binary_in(text)
        headers.setdefault("content-type", grpc_frames.CONTENT_TYPE)
    if "json" in keys:
        headers.setdefault("content-type", "application/json")
    body = text.encode() if binary is None else binary
    return Reply(_when(keys["when"]), status, headers, body, stream, keys.get("times"))


def _when(table: Mapping[str, Json]) -> dict[str, Json]:
    when: dict[str, Json] = {}
    for written, written_value in _flattened(table):
        key, value = _condition(written, written_value)
        if key in when:
            raise UsageError(f"'when' has {key!r} twice.", "Keep one.")
        when[key] = value
    return when


def _flattened(table: Mapping[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _condition(key: str, value: Json) -> tuple[str, Json]:
    part, _, rest = key.partition(".")
    if part == "json" and rest:
        return key, value
    if key not in ("method", "path", "body") and not (part == "headers" and rest):
        named = (f"{part}.{rest or 'NAME'}" for part in ("headers", "json"))
        raise unknown_key(key, ("method", "path", "body", *named))
    if not isinstance(value, str):
        raise UsageError(f"{key!r} has a wrong value.", "Give a string.")
    return key.lower(), value.upper() if key == "method" else value
