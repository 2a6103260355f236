"""Answers other than the stream: refusals of one request, and reconnections that bring little."""

import glob
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from diffcut._common.values import Json, compact, part_at
from diffcut._edits.edit import Edit, edit_name
from diffcut._model.endings import STALL, Extra
from diffcut._model.records import EditInfo, Refusal
from diffcut._model.transport_traits import HTTP, HTTP2
from diffcut._probe.probe import Probe
from diffcut._streams import framings, grpc_frames
from diffcut._streams.placeholders import has_placeholder
from diffcut._streams.spellings import QUICK_RETRY
from diffcut._streams.stream import Stream

_JSON, _HTML = "application/json", "text/html"
_USUAL_ERROR = b'{"error":{"message":"The server has refused on purpose"}}'
_PAGE = b"<html><head><title>%b</title></head><body><h1>%b</h1></body></html>"
_ESCAPED_ERROR = '{"message":"The café has refused on purpose"}'.encode()
_GRPC_STATUS = "16", "the gRPC status 16 alone", 16, grpc_frames.CONTENT_TYPE, _ESCAPED_ERROR
_REDIRECT = "307", "a redirect", 307, _HTML, _PAGE % ((b"Moved",) * 2)
_STATUSES = (500, 429, 401, 404, 400)
_MOST_REQUESTS = 8
_RECONNECTIONS = 8


def answers(stream: Stream, probe: Probe, requests: Sequence[Json]) -> Iterator[Edit]:
    """`requests` is the log of the control."""
    errors = framings.added_errors(stream) if Extra.ERROR in stream.extras else ()
    error = compact(errors[-1].payload).encode() if errors else b""
    for when, subject, skips in [*_requests(requests)][:_MOST_REQUESTS]:
        words_of_id = (re.findall(r"[^\W_]+", value) for _, value in when)
        name = "-".join(chain(*words_of_id)).lower() + f"@{skips + 1}" * bool(skips)
        refusals = [_GRPC_STATUS] * (stream.framing == "grpc")
        refusals += _refusals(when, error, is_first=not skips)
        refusals += [_REDIRECT] * (probe.transport in (HTTP, HTTP2) and not skips)
        for key, words, status, content_type, body in refusals:
            if stream.is_body and status == 200:  # To a download, any content is the file.
                continue
            refusal = Refusal(when, skips, status, content_type, body)
            info = EditInfo(f"the server answers {subject} with {words}", refusal=refusal)
            yield Edit(edit_name("answer", f"{key}-{name}"), info, lambda: stream)
    if not probe.conversation and len(stream.events) > 1:
        yield from _reconnections(stream, probe)


def _requests(log: Sequence[Json]) -> Iterator[tuple[tuple[tuple[str, str], ...], str, int]]:
    """The first two of each kind: a rule's conditions, its words, and how many like it precede."""
    times = Counter[object]()
    for request in log:
        method, path = request["method"], request.get("path") or ""
        keys = [
            key for key in ("method", "type") if isinstance(part_at(request, ("body", key)), str)
        ]
        call = request["body"][keys[0]] if keys else ""
        is_message = method == "MESSAGE"
        when = [("method", method)]
        # The log has stand-ins for what differs from run to run.
        when += [("path", re.sub("<.*?>", "*", glob.escape(path)))] * (not is_message)
        when += [(f"json.{key}", glob.escape(call)) for key in keys[:1]]
        skips = times[rule := tuple(when)]
        times[rule] += 1
        subject = (
            f"the message `{call}`"
            if is_message
            else f"`{method} {path}`" + f" for `{call}`" * bool(call)
        )
        if skips < 2 and (call or not is_message) and method != "OPEN":
            yield rule, "the second " * skips + subject.removeprefix("the " * skips), skips


def _refusals(
    when: Sequence[tuple[str, str]], error: bytes, *, is_first: bool
) -> Iterator[tuple[str, str, int, str, bytes]]:
    """Each with its name, its words, and its status, content type and body."""
    if ("method", "MESSAGE") in when:
        yield from [("error", "an error", 200, _JSON, error)] * bool(error)
        return
    # An error event may echo the id of a request, which only a JSON-RPC call has.
    body = error if error and not has_placeholder(error) else _USUAL_ERROR
    for status in _STATUSES if is_first else _STATUSES[:1]:
        yield str(status), f"the status {status}", status, _JSON, body
    if is_first:
        yield "502", "the status 502 and an HTML page", 502, _HTML, _PAGE % ((b"Bad Gateway",) * 2)
        yield "503", "the status 503 and no body", 503, "text/plain", b""
        if ("method", "GET") not in when or not has_placeholder(error):
            yield "error", "an error in JSON and the status 200", 200, _JSON, error or body
        yield "page", "an HTML page and the status 200", 200, _HTML, _PAGE % ((b"Sign in",) * 2)


def _reconnections(stream: Stream, probe: Probe) -> Iterator[Edit]:
    """Each event sets a short `retry`, so that a client's pauses fit into its timeout."""

    def quick() -> Stream:
        return QUICK_RETRY.spell(stream) if stream.framing == "sse" else stream

    words = (
        f"the stream ends early, {_RECONNECTIONS - 1} reconnections end empty, and the next stalls"
    )
    info = EditInfo(words, portions=(1,) * _RECONNECTIONS)
    yield Edit(edit_name("answer", "empty-reconnections"), info, quick, STALL, k=1)
    if probe.later == "resume":
        portions = tuple(range(1, min(len(stream.steps), _RECONNECTIONS)))
        info = EditInfo("each connection brings one event", portions=portions)
        yield Edit(edit_name("answer", "one-event-each"), info, quick)
