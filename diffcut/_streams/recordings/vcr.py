"""Cassettes of vcrpy, Ruby's VCR, Betamax and go-vcr."""

from diffcut._common.errors import UsageError
from diffcut._streams.recordings.responses import Response, at, from_base64, from_text, header_table
from diffcut._system.text_files import clean_text

LISTS = ("interactions", "http_interactions")


def read(data: bytes) -> list[Response]:
    from diffcut._streams.recordings import yaml_text  # PyYAML is slow to import.

    return responses(yaml_text.parse(clean_text(data)))


def responses(document: object) -> list[Response]:
    for key in LISTS:
        if isinstance(interactions := at(document, key), list):
            return [_response(at(item, "request"), at(item, "response")) for item in interactions]
    raise UsageError(
        "It has no list of 'interactions', so it is not a VCR cassette.",
        "docs/streams.md lists the formats that diffcut reads. If it is a download, name it *.bin.",
    )


def _response(request: object, response: object) -> Response:
    return Response(
        at(request, "method"),
        at(request, "uri") or at(request, "url"),
        at(response, "status", "code") or at(response, "code") or at(response, "status_code"),
        header_table(at(response, "headers")),
        lambda: _content(response),
        request_headers=header_table(at(request, "headers")),
        request_body=at(request, "body", "string") or at(request, "body"),
    )


def _content(response: object) -> bytes:
    if isinstance(encoded := at(response, "body", "base64_string"), str) and encoded:
        return from_base64(encoded)
    # vcrpy and Ruby's VCR; go-vcr; vcrpy before 6.0 with httpx.
    for keys in (("body", "string"), ("body",), ("content",)):
        content = at(response, *keys)
        if isinstance(content, str | bytes):
            return from_text(content) if isinstance(content, str) else content
    return b""
