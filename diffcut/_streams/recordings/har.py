"""HTTP Archive files, as browsers, proxies and Polly.JS save them."""

import json
from contextlib import suppress

from diffcut._common.errors import UsageError
from diffcut._common.values import compact
from diffcut._common.words import clip, count
from diffcut._streams.payloads import well_formed
from diffcut._streams.recordings import json_text
from diffcut._streams.recordings.responses import Response, at, from_base64, from_text, header_table
from diffcut._streams.settings import BINARY_KEY, Items
from diffcut._system.text_files import clean_text

INCOMPLETE = "_incomplete"
"""The field in which `diffcut record` says why a response is not whole."""
_TEXT, _BINARY = json_text.Number("1"), json_text.Number("2")


def read(data: bytes) -> list[Response]:
    return responses(json_text.parse(clean_text(data)))


def responses(document: object) -> list[Response]:
    entries = at(document, "log", "entries")
    if not isinstance(entries, list):
        raise UsageError("It has no 'log.entries', so it is not a HAR file.", "Export it again.")
    return [*map(_response, entries)]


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
    return Response(method, url, status, headers, lambda: _content(content), messages, fault, *sent)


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
