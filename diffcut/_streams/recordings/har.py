"""HTTP Archive files, as browsers, proxies and Polly.JS save them."""

import json
import re
from contextlib import suppress
from pathlib import Path

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import compact
from diffcut._common.words import clip, count
from diffcut._streams.framings import framing_of
from diffcut._streams.payloads import well_formed
from diffcut._streams.recordings import json_text
from diffcut._streams.recordings.responses import Response, at, from_base64, from_text, header_table
from diffcut._streams.settings import BINARY_KEY, Items
from diffcut._system.text_files import clean_text, read_bytes

INCOMPLETE = "_incomplete"
"""The field in which `diffcut record` says why a response is not whole."""
_TEXT, _BINARY = json_text.Number("1"), json_text.Number("2")
_ATTACHMENT = re.compile(r"[0-9a-f]{40}(?:\.\w{1,16})?")
_AS_LATIN_1 = {
    ord(character): byte
    for byte in range(0x80, 0xA0)
    for character in bytes([byte]).decode("cp1252", "ignore")
}


def read(data: bytes) -> list[Response]:
    return responses(json_text.parse(clean_text(data)))


def responses(document: object) -> list[Response]:
    entries = at(document, "log", "entries")
    if not isinstance(entries, list):
        raise UsageError("It has no 'log.entries', so it is not a HAR file.", "Export it again.")
    is_own = at(document, "log", "creator", "name") == "diffcut"
    return [
        _response(entry) if is_own else _redecoded(_response(entry), entry) for entry in entries
    ]


def with_attachment(response: Response, folder: Path) -> Response:
    """Playwright names such a file after its digest. No other name is read."""
    if not (isinstance(name := response.attachment, str) and _ATTACHMENT.fullmatch(name)):
        return response

    def content() -> bytes:
        if (path := folder / name).is_symlink() or not path.is_file():
            raise UsageError(
                f"Its body is in the file {name}, which is not beside the HAR file.",
                "Put it there, or have Playwright record with the content 'embed'.",
            )
        return read_bytes(path, limits.STREAM_BYTES)

    return response._replace(content=content)


def received(messages: object) -> Items | None:
    """What the server sent on one WebSocket, as Chrome lists it, with binary data in base64."""
    texts, sent = [], 0
    for message in messages if isinstance(messages, list) else ():
        opcode, data = at(message, "opcode"), at(message, "data")
        sent += at(message, "type") == "send"
        if at(message, "type") != "receive" or opcode not in (_TEXT, _BINARY):
            continue
        if not isinstance(data, str):
            raise UsageError("A WebSocket message was saved without its data.", "Export it again.")
        texts.append(well_formed(data) if opcode == _TEXT else compact({BINARY_KEY: data}))
    remark = (
        f"The client sent {count(sent, 'message')} in this recording. The stream waits for one "
        "only if a rule under `replies` with stream = true describes it."
    )
    return Items(tuple(texts), (remark,) * bool(sent)) if texts else None


def _response(entry: object) -> Response:
    request, response = at(entry, "request"), at(entry, "response")
    headers, content = header_table(at(response, "headers")), at(response, "content")
    if not headers.get("content-type") and isinstance(kind := at(content, "mimeType"), str):
        headers["content-type"] = kind
    method, url, status = at(request, "method"), at(request, "url"), at(response, "status")
    messages = at(entry, "_webSocketMessages")
    fault = at(response, INCOMPLETE)
    fault = clip(well_formed(fault), 200) if isinstance(fault, str) else ""
    sent = header_table(at(request, "headers")), at(request, "postData", "text")

    def body() -> bytes:
        return _content(content) or _events(at(entry, "_eventSourceMessages"))

    return Response(
        method, url, status, headers, body, messages, fault, *sent, at(content, "_file")
    )


def _redecoded(response: Response, entry: object) -> Response:
    """Chromium reads an event stream with no charset as Windows-1252, although it is UTF-8."""
    kind, text = response.content_type, at(entry, "response", "content", "text")
    if "charset" in kind.lower() or not framing_of(kind) or not isinstance(text, str):
        return response
    with suppress(UnicodeError):
        if (data := text.translate(_AS_LATIN_1).encode("latin-1")).decode() != text:
            remark = "The browser saved its UTF-8 text as Windows-1252. That has been undone."
            return response._replace(content=lambda: data, remarks=(remark,))
    return response


def _events(messages: object) -> bytes:
    """Chrome lists what an EventSource got, with the last id on each event."""
    lines, last_id = [], ""
    for message in messages if isinstance(messages, list) else ():
        name, own_id, data = (at(message, key) for key in ("eventName", "eventId", "data"))
        lines += [f"event: {name}"] * (name not in (None, "", "message"))
        if isinstance(own_id, str) and own_id != last_id:
            lines.append(f"id: {(last_id := own_id)}")
        lines += [*(f"data: {line}" for line in str(data or "").split("\n")), ""]
    return from_text("".join(f"{line}\n" for line in lines))


def _content(content: object) -> bytes:
    text = at(content, "text")
    if not isinstance(text, str):
        return b""
    is_base64 = at(content, "encoding") == "base64"
    if is_base64 or at(content, "_isBinary") is True:
        # Polly.JS keeps a compressed body as a JSON array of chunks, in base64 or, earlier, hex.
        with suppress(ValueError, TypeError, RecursionError):
            chunks = json.loads(text) if text.startswith('["') else [text]
            if all(isinstance(chunk, str) for chunk in chunks):
                return b"".join(map(from_base64 if is_base64 else bytes.fromhex, chunks))
    return from_text(text)
