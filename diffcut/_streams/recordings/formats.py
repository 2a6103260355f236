"""The recording formats. A new one is a module with a `read`, and a row of FORMATS."""

import mimetypes
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._secrets.headers import learn_headers, learn_url
from diffcut._secrets.known import SECRETS
from diffcut._streams.eventstream import has_prelude
from diffcut._streams.framings import CONTENT_TYPES, framing_of
from diffcut._streams.payloads import well_formed
from diffcut._streams.recordings import (
    compression,
    har,
    json_document,
    json_text,
    mistakes,
    pasted,
    raw,
    responses,
    vcr,
)
from diffcut._streams.recordings.responses import Response
from diffcut._streams.settings import Body, Items, StreamSettings, to_stream
from diffcut._streams.stream import Stream
from diffcut._system.text_files import NotTextError, as_utf8, read_bytes, too_large

Reader: TypeAlias = Callable[[bytes], Sequence[Body | Items | Response]]

FORMATS: dict[str, Reader] = {
    ".sse": partial(raw.read, "sse"),
    ".ndjson": partial(raw.read, "ndjson"),
    ".eventstream": partial(raw.read, "eventstream"),
    ".jsonl": json_text.read_lines,
    ".chunks.txt": json_text.read_lines,
    ".json": json_document.read,
    ".har": har.read,
    ".yaml": vcr.read,
    ".yml": vcr.read,
}

_RECORDINGS = (".har", ".yaml", ".yml")
_ANY_BYTES = "application/octet-stream"
_EVENT_LINE = re.compile(rb'\bdata: ?\S|^\s*[{\[]|\{\\?"|^(?:http_)?interactions:', re.MULTILINE)
_ROOM_FOR_A_HEAD = 64 * 1024
_CASSETTE = re.compile(rb"^(?:http_)?interactions:", re.MULTILINE)


def load_recording(path: Path, wire: StreamSettings) -> list[Stream]:
    recorded = read_recording(path, as_body=wire.body)
    bodies = [one for one in recorded if not isinstance(one, Response)]
    if not bodies:
        bodies += _streamed([one for one in recorded if isinstance(one, Response)], wire)
    streams = [to_stream(stem(path), one, wire) for one in bodies]
    kept = [stream for stream in streams if stream.events or stream.is_body]
    if not kept:
        raise UsageError(
            "It holds no complete event.",
            "An SSE event is a 'data:' line and then a blank line. JSON items go in a .jsonl file.",
        )
    if empty := len(streams) - len(kept):
        remark = f"Streamed responses that hold no event were left out of this file: {empty}."
        kept[0] = replace(kept[0], remarks=(*kept[0].remarks, remark))
    if len(kept) > 1 and not wire.transport.has_messages:
        remark = (
            f"Each of the file's {len(kept)} streamed responses is replayed alone. To answer "
            "successive requests with them, give it as --conversation."
        )
        kept[0] = replace(kept[0], remarks=(*kept[0].remarks, remark))
    return numbered(kept)


def _streamed(exchanges: Sequence[Response], wire: StreamSettings) -> Sequence[Body | Items]:
    if wire.transport.has_messages:
        if sockets := [items for each in exchanges if (items := har.received(each.messages))]:
            return sockets
        raise UsageError(
            f"It holds no WebSocket messages, and the probe's transport is {wire.transport.name}.",
            "In Chrome, open DevTools before the page connects, and then export the HAR file.",
        )
    try:
        return [*filter(None, responses.streamed(exchanges, as_body=wire.body))]
    except UsageError as error:
        if not any(each.messages for each in exchanges):
            raise
        hint = (
            'To replay its WebSocket messages, set transport = "websocket" in the probe\'s header.'
        )
        raise UsageError(error.message, hint) from None


def read_recording(path: Path, *, as_body: bool = False) -> Sequence[Body | Items | Response]:
    saved = read_bytes(path, limits.RECORDING_BYTES)
    if not saved or saved.isspace():
        raise UsageError("The file is empty.", "Record the stream again, or give another file.")
    suffix = _suffix(path)
    has_events = suffix in _RECORDINGS or (suffix and not as_body)
    try:
        body = None if has_events else _plain_body(path, saved, is_asked=as_body)
        return [body] if body else _with_events(path, saved, suffix)
    except UsageError as error:
        may_be_download = not as_body and suffix in (None, ".json")
        hint = f"{error.hint} {responses.IF_A_DOWNLOAD}" if may_be_download else error.hint
        raise UsageError(error.message, hint) from None


def _plain_body(path: Path, data: bytes, *, is_asked: bool) -> Body | None:
    """None for a file that has events, or that may be meant to."""
    if raw.has_head(data):
        return raw.last_response(data).download(is_asked=is_asked)
    # The built-in table, so that every machine sends the same.
    kinds = mimetypes.MimeTypes().types_map[True]
    kinds |= {f".{framing}": types[0] for framing, types in CONTENT_TYPES.items()}
    kind = kinds.get(path.suffix.lower(), _ANY_BYTES)
    return Body(data, "body", kind) if is_asked or not _may_have_events(path, data, kind) else None


def _may_have_events(path: Path, data: bytes, content_type: str) -> bool:
    if has_prelude(data) or (compression.marked(data) and _suffix(path.with_suffix(""))):
        return True
    with suppress(NotTextError):
        data = as_utf8(data)
    start = data[:_ROOM_FOR_A_HEAD].removeprefix(BOM_UTF8)
    if content_type not in (_ANY_BYTES, "text/plain") or not compression.is_plain(start):
        return bool(responses.sniff(start))
    if _EVENT_LINE.search(start):
        return True
    mistakes.refuse_screen_text(start)
    return False


def _with_events(path: Path, saved: bytes, suffix: str | None) -> list[Body | Items | Response]:
    if encoding := compression.marked(saved):
        raise UsageError(f"The file is compressed with {encoding}.", "Unzip it first.")
    # An AWS event stream starts with zeros too. In other files, a shell or an editor wrote them.
    data = saved if suffix == ".eventstream" or has_prelude(saved) else as_utf8(saved)
    # Reading every line of a file that is too large anyway would take half a minute.
    is_long = len(data) > limits.STREAM_BYTES + _ROOM_FOR_A_HEAD
    if is_long and (suffix or _sniff(data)) not in (*_RECORDINGS, ".json"):
        raise too_large("The stream", limits.STREAM_BYTES)
    converted = ["The file is UTF-16. It is sent as UTF-8."] * (data is not saved)
    undone: list[str] = []
    if suffix not in (*_RECORDINGS, ".eventstream") and not has_prelude(data):
        data, undone = pasted.as_sent(data)
        mistakes.refuse_screen_text(data)
    found: list[Body | Items | Response] = []
    for each in FORMATS[suffix or _sniff(data)](data):
        if isinstance(each, Response):
            each = har.with_attachment(each, path.parent)
            _learn_credentials(each)
        else:
            each = replace(
                each, remarks=(*converted * isinstance(each, Body), *undone, *each.remarks)
            )
        found.append(each)
    return found


def _learn_credentials(response: Response) -> None:
    """Little of this is replayed, but a stream may repeat it."""
    learn_url(SECRETS, response.url if isinstance(response.url, str) else "")
    learn_headers(SECRETS, response.request_headers.items(), sent=True)
    learn_headers(SECRETS, response.headers.items(), sent=False)
    body = response.request_body
    SECRETS.learn(body.decode(errors="replace") if isinstance(body, bytes) else str(body))
    if "json" in response.content_type and not framing_of(response.content_type):
        with suppress(UsageError):  # The answer to a login.
            SECRETS.learn(response.decoded()[0][:_ROOM_FOR_A_HEAD].decode(errors="replace"))


def numbered(streams: list[Stream]) -> list[Stream]:
    """The streams of one file."""
    if len(streams) == 1:
        return streams
    return [replace(one, name=f"{one.name}-{number}") for number, one in enumerate(streams, 1)]


def stem(path: Path) -> str:
    name = path.name[: -len(suffix)] if (suffix := _suffix(path)) else path.stem
    return well_formed(name.removesuffix(".vcr") or path.name)


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


def _sniff(data: bytes) -> str:
    """The suffix that the contents call for."""
    data = data.removeprefix(BOM_UTF8)
    if raw.has_head(data):
        return ".sse"
    if framing := responses.sniff(data):
        return ".jsonl" if framing == "ndjson" else f".{framing}"
    if data.lstrip().startswith((b"{", b"[")):
        return ".json"
    if _CASSETTE.search(data):
        return ".yaml"
    raise UsageError(
        "Neither its name nor its contents show a format that diffcut reads.",
        f"Give it one of these suffixes: {', '.join(FORMATS)}.",
    )
