"""A HAR file or a cassette as a conversation: every response, in order, with its request's path."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._probe.probe import Exchange, Reply
from diffcut._streams.recordings.formats import numbered, read_recording, stem
from diffcut._streams.recordings.responses import Response, streamed
from diffcut._streams.settings import StreamSettings, to_stream
from diffcut._streams.stream import Stream
from diffcut._system.text_files import about, too_large

# These describe the recorded connection and encoding, or would point the client to another host.
_DROPPED = re.compile(
    r"connection|keep-alive|proxy-.*|trailer|transfer-encoding|upgrade|alt-svc|date"
    r"|content-(encoding|length|md5|digest)|set-cookie|www-authenticate|link"
)
_SENDABLE = re.compile(r"[-\w]+: (?:[!-~](?:[ -~]*[!-~])?)?", re.ASCII)
_ORIGIN = re.compile(r"\A(?:\w+:)?[/\\]{2}[^/?#]*/*")


def load_conversation(path: Path, wire: StreamSettings) -> list[Exchange]:
    responses = [one for one in read_recording(path) if isinstance(one, Response)]
    if not responses:
        raise UsageError(
            "It holds no requests, so it is no conversation.",
            "Give a HAR file or a cassette, or replay this file with --stream.",
        )
    exchanges, cautions, size = [], [], 0
    bodies = streamed(responses, as_body=wire.body)
    for number, (response, body) in enumerate(zip(responses, bodies, strict=True), 1):
        if response.code is not None and not 200 <= response.code < 600:
            continue  # A browser records a request that got no answer with the status 0.
        with about(f"response {number}"):
            stream = to_stream(stem(path), body, wire) if body else None
            is_turn = stream and (stream.events or stream.is_body)
            exchange = _exchange(response, stream if is_turn else None)
        # An MCP client holds an empty GET open until it is done, which is no loss.
        is_empty_get = exchange.method == "GET" and not exchange.reply.body
        if response.fault and not (exchange.stream or is_empty_get):
            cautions.append(
                f"Response {number} of its conversation is replayed as if it were whole, "
                f"but its recording is incomplete, because {response.fault}."
            )
        if (size := size + len(exchange.reply.body)) > limits.RECORDING_BYTES:
            raise too_large("The recording, once unzipped,", limits.RECORDING_BYTES)
        exchanges.append(exchange)
    if not (turns := [each.stream for each in exchanges if each.stream]):
        raise UsageError("None of its responses holds a complete event.", "Record the call again.")
    turns[0] = replace(turns[0], cautions=(*turns[0].cautions, *cautions))
    named = iter(numbered(turns))
    return [replace(each, stream=next(named)) if each.stream else each for each in exchanges]


def _exchange(response: Response, stream: Stream | None) -> Exchange:
    method, url, status = response.method, response.url, response.code or 200
    if not (isinstance(method, str) and isinstance(url, str)):
        raise UsageError(
            "It lacks its request's method or URL.",
            "Record the call again, or replay its streams alone with --stream.",
        )
    try:
        path = unquote(urlsplit(url).path) or "/"
    except ValueError:
        raise UsageError("Its request's URL is not valid.", "Record the call again.") from None
    headers = {
        name: _ORIGIN.sub("/", value) if name.endswith("location") else value
        for name, value in response.headers.items()
        if _SENDABLE.fullmatch(f"{name}: {value}") and not _DROPPED.fullmatch(name)
    }
    if stream:  # It has the content type, which the probe's header may have replaced.
        own = ("content-type", *("etag", "accept-ranges") * stream.is_body)
        headers = {name: value for name, value in headers.items() if name not in own}
    body = b"" if stream else response.decoded()[0]
    return Exchange(method.upper(), path, Reply({}, status, headers, body), stream)
