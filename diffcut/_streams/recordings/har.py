"""HTTP Archive files, as browsers, proxies and Polly.JS save them."""

import json
from contextlib import suppress

from diffcut._model.errors import UsageError
from diffcut._streams.recordings import json_text
from diffcut._streams.recordings.responses import Response, at, from_base64, from_text, header_table
from diffcut._system.text_files import clean_text


def read(data: bytes) -> list[Response]:
    return responses(json_text.parse(clean_text(data)))


def responses(document: object) -> list[Response]:
    entries = at(document, "log", "entries")
    if not isinstance(entries, list):
        raise UsageError("It has no 'log.entries', so it is not a HAR file.", "Export it again.")
    return [_response(at(entry, "request"), at(entry, "response")) for entry in entries]


def _response(request: object, response: object) -> Response:
    headers, content = header_table(at(response, "headers")), at(response, "content")
    if not headers.get("content-type") and isinstance(kind := at(content, "mimeType"), str):
        headers["content-type"] = kind
    method, url, status = at(request, "method"), at(request, "url"), at(response, "status")
    return Response(method, url, status, headers, lambda: _content(content))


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
