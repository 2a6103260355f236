"""Recordings of nock, the HTTP mocking library for Node: a JSON array with an object a request."""

from contextlib import suppress
from functools import partial

from diffcut._streams.recordings import json_text
from diffcut._streams.recordings.responses import Response, at, from_text, header_table


def is_recording(document: object) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and {"scope", "path", "response"} <= first.keys()


def responses(document: list[object]) -> list[Response]:
    return [_response(each) for each in document]


def _response(exchange: object) -> Response:
    raw = at(exchange, "rawHeaders") or at(exchange, "headers")
    if isinstance(raw, list):  # Before nock 14, names and values take turns.
        raw = [
            {"name": name, "value": value} for name, value in zip(raw[::2], raw[1::2], strict=False)
        ]
    headers = header_table(raw)
    content = partial(_content, exchange, is_encoded="content-encoding" in headers)
    method = at(exchange, "method") or "GET"
    response = Response(method, at(exchange, "path"), at(exchange, "status"), headers, content)
    sent = header_table(at(exchange, "reqheaders"))
    return response._replace(request_headers=sent, request_body=at(exchange, "body"))


def _content(exchange: object, *, is_encoded: bool) -> bytes:
    """A compressed body is an array of chunks in hex, and a binary one is a string in hex."""
    body = at(exchange, "response")
    if at(exchange, "responseIsBinary") is True or (is_encoded and isinstance(body, list)):
        with suppress(ValueError, TypeError):
            return bytes.fromhex("".join(body if isinstance(body, list) else [str(body)]))
    return from_text(body if isinstance(body, str) else json_text.write(body))
