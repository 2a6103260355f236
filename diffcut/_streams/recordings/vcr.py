"""Cassettes of vcrpy, Ruby's VCR, Betamax and go-vcr."""

from diffcut._model.errors import UsageError
from diffcut._streams.recordings.responses import (
    Response,
    at,
    from_base64,
    from_text,
    header,
    streamed,
)
from diffcut._streams.settings import Body
from diffcut._system.text_files import clean_text

LISTS = ("interactions", "http_interactions")


def read(data: bytes) -> list[Body]:
    from diffcut._streams.recordings import yaml_text  # PyYAML is slow to import.

    return bodies(yaml_text.parse(clean_text(data)))


def bodies(document: object) -> list[Body]:
    for key in LISTS:
        if isinstance(interactions := at(document, key), list):
            return streamed(_response(at(item, "response")) for item in interactions)
    raise UsageError(
        "It has no list of 'interactions', so it is not a VCR cassette.",
        "docs/streams.md lists the formats that diffcut reads.",
    )


def _response(response: object) -> Response:
    headers = at(response, "headers")
    return Response(
        header(headers, "content-type"),
        header(headers, "content-encoding"),
        lambda: _content(response),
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
