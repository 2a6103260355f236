"""What a script's server does: which request gets which answer, and the steps of the stream."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from diffcut._cases.case import Case as Scenario
from diffcut._cases.requests import MESSAGE, OPEN, Request
from diffcut._common.values import Json
from diffcut._model.records import Answered
from diffcut._probe.probe import Reply
from diffcut._repro.choice import UnscriptableError
from diffcut._repro.steps import (
    Data,
    Step,
    literal_pieces,
    refuse_inside_placeholder,
    written_steps,
)
from diffcut._secrets.masks import has_mask
from diffcut._streams import sse
from diffcut._streams.placeholders import has_placeholder, placeholder_spans
from diffcut._streams.stream import Stream

_REFUSING = 300
_ALWAYS = ("method", "*")
# No client acts on these, and some say whose account the recording was made with.
_IDLE_HEADER = re.compile(
    r"cf-.*|server|via|vary|strict-transport-security|x-(content-type|frame)-options|x-envoy-.*"
    r"|access-control-.*|.*(-organization(-id)?|-project|-processing-ms)"
)
_GLOB = re.compile(r"\[!?+.[^\]]*\]|.", re.DOTALL)


class Test(NamedTuple):
    field: str
    value: Json
    how: str = "equals"
    """Or `matches`, for a regular expression, or `ends`, if the field is the end of the value."""


class Response(NamedTuple):
    """The stream, as some of the requests for it get it."""

    when: str
    """`later`, `gzip`, both, or neither."""
    headers: Mapping[str, Data]
    steps: Sequence[Step]
    echoed: bytes = b""
    """Its placeholders, if its content-length leaves them out."""
    resumes: Mapping[str, int] | None = None
    """By the client's last event id, how many bytes of the stream it is not sent."""


class Turn(NamedTuple):
    """A stream that is cut. Under `abort`, each turn of a conversation is one."""

    name: str
    responses: Sequence[Response]
    """The first that fits is sent."""
    status: int = 200


class Route(NamedTuple):
    tests: Sequence[Test]
    times: int | None = None
    status: int = 200
    headers: Mapping[str, Data] = {}
    body: Sequence[Data] = ()
    turn: Turn | None = None
    """It is sent in place of a body."""

    @property
    def refuses(self) -> bool:
        return self.status >= _REFUSING


@dataclass
class Server:
    turns: list[Turn] = field(default_factory=list)
    requests: list[Route] = field(default_factory=list)
    """Plain HTTP requests."""
    openings: list[Route] = field(default_factory=list)
    messages: list[Route] = field(default_factory=list)
    first_recorded: int | None = None
    """In a conversation, where among `requests` its own begin."""
    retried: bool = False
    """In a conversation, whether an equal request after the turn under test is a retry."""
    waits: bool = False
    """Whether the stream waits for a message of the client's."""

    @property
    def is_conversation(self) -> bool:
        return self.first_recorded is not None

    @property
    def routes(self) -> list[Route]:
        return [*self.requests, *self.openings, *self.messages]

    @property
    def uses(self) -> set[str]:
        """The kinds of step, and the other parts of a server, that it needs."""
        responses = [response for turn in self.turns for response in turn.responses]
        steps = [step for response in responses for step in response.steps]
        pieces = [
            *(piece for step in steps for piece in step.pieces),
            *(piece for route in self.routes for piece in route.body),
            *(value for response in responses for value in response.headers.values()),
            *(value for route in self.routes for value in route.headers.values()),
        ]
        fills = any(piece.fills for piece in pieces)
        further = {
            "fill": fills,
            "request": fills
            or bool(self.routes)
            or any("gzip" in each.when or each.resumes for each in responses),
            "field": fills or any(route.tests for route in self.routes),
            "matches": any(t.how == "matches" for route in self.routes for t in route.tests),
            "times": any(route.times for route in self.routes),
            "reply": any(route.turn is None for route in self.requests)
            or any(route.refuses for route in self.openings),
            "say": any(route.body for route in (*self.openings, *self.messages)),
            "head": any(r.turn and (r.headers or r.status != 200) for r in self.requests),
        }
        return {step.kind for step in steps} | {name for name, used in further.items() if used}


class _AnyRequest(Request):
    """Fills each placeholder with itself, and so leaves the filling to the script."""

    def field(self, name: str) -> Json:
        return f"{{{{request.{name}}}}}"


def server_for(scenario: Scenario, conversation: Sequence[Answered], *, holds: bool) -> Server:
    refuse_inside_placeholder(scenario.offset, scenario.stream)
    probe, turn = scenario.probe, Turn("stream", [*_responses(scenario, {}, holds=holds)])
    server = Server([turn], waits=any(rule.stream for rule in probe.replies))
    for rule in probe.replies:
        route = _route(rule, turn)
        if probe.transport.has_messages:
            _add_to_link(server, rule, route, has_requests=not probe.transport.has_exit)
        elif not (conversation and rule.stream):
            server.requests.append(route)
    if conversation:
        _add_conversation(server, scenario, conversation, holds=holds)
    return server


def _responses(
    scenario: Scenario, headers: Mapping[str, str], *, holds: bool
) -> Iterator[Response]:
    stream, first = scenario.stream, _AnyRequest("", "", {})
    if stream.gzip and any(map(has_placeholder, _filled_parts(scenario))):
        raise UnscriptableError(
            "Its stream is compressed and has placeholders, which a script cannot fill there.",
            "Write the values into the stream in place of the placeholders, and measure again.",
        )
    usual = {"content-type": stream.content_type, **headers}
    for is_later in (True, False) if scenario.probe.later != "same" else (False,):
        for is_zipped in (True, False) if stream.gzip else (False,):
            asked = {"accept-encoding": "gzip"} if is_zipped else {}
            request = replace(first, headers=asked, began=first if is_later else None)
            spelled, steps = _unresumed(scenario).respond(request)
            written = written_steps(steps, replace(stream, gzip=is_zipped), holds=holds)
            echoed = b"".join(
                piece.data[span.start : span.stop]
                for step in written
                for piece in step.pieces
                for span in placeholder_spans(piece.data)
                if piece.fills and stream.sized
            )
            if echoed:
                spelled["content-length"] = str(int(spelled["content-length"]) - len(echoed))
            when = " ".join(["later"] * is_later + ["gzip"] * is_zipped)
            resumes = _resumes(scenario) if is_later else None
            yield Response(when, _headers(usual | spelled), written, echoed, resumes)


def _filled_parts(scenario: Scenario) -> Iterator[bytes]:
    stream, extra = scenario.stream, scenario.cut.traits.extra
    yield stream.body * stream.echoes
    yield stream.extras.get(extra, b"") if extra else b""


def _unresumed(scenario: Scenario) -> Scenario:
    """The script itself leaves out what a resuming client has had."""
    is_resumed = scenario.probe.later == "resume"
    return (
        replace(scenario, probe=replace(scenario.probe, later="whole")) if is_resumed else scenario
    )


def _resumes(scenario: Scenario) -> dict[str, int] | None:
    stream = scenario.stream
    if scenario.probe.later != "resume":
        return None
    ids = ["", *(block.id for block in sse.blocks(stream.body) if block.id)]
    starts = {each: scenario.resume_at(Request("", "", {"last-event-id": each})) for each in ids}
    if any(starts.values()) and (stream.gzip or stream.sized or stream.padded_at is not None):
        raise UnscriptableError(
            f"A script cannot resume a stream in the spelling {scenario.cut.spelling}.",
            'Set later = "same" in the probe\'s header, and measure again.',
        )
    return {name: start for name, start in starts.items() if start} or None


def _route(rule: Reply, turn: Turn) -> Route:
    tests = [_test(name, value) for name, value in rule.when.items() if (name, value) != _ALWAYS]
    body = [Data(rule.body, has_placeholder(rule.body))] * bool(rule.body)
    headers = _headers(rule.headers)
    return Route(tests, rule.times, rule.status, headers, body, turn if rule.stream else None)


def _test(name: str, value: Json) -> Test:
    if not (isinstance(value, str) and re.search(r"[*?\[]", value)):
        return Test(name, value)
    return Test(name, "".join(map(_as_pattern, _GLOB.findall(value))), "matches")


def _as_pattern(part: str) -> str:
    """One part of a glob, as a regular expression that both languages read alike."""
    if len(part) > 1:
        inner = re.sub(r"[\\^\[\]]", r"\\\g<0>", part[1:-1])
        return f"[^{inner[1:]}]" if inner.startswith("!") else f"[{inner}]"
    return {"*": ".*", "?": "."}.get(part) or re.sub(r"[\\^$.|+(){}\[\]]", r"\\\g<0>", part)


def _headers(headers: Mapping[str, str]) -> dict[str, Data]:
    values = {name: value.encode() for name, value in headers.items()}
    return {name: Data(value, has_placeholder(value)) for name, value in values.items()}


def _add_to_link(server: Server, rule: Reply, route: Route, *, has_requests: bool) -> None:
    """Where both ends send messages, a rule is for the opening, a message or a plain request."""
    method, refuses = rule.when.get("method"), route.refuses
    known = route._replace(tests=[test for test in route.tests if test.field != "method"])
    if method == OPEN:
        server.openings.append(known)
        return
    if not refuses and fnmatchcase(MESSAGE, method or "*"):
        server.messages.append(known)
    is_about_a_message = method is None and any(re.match("json|body", key) for key in rule.when)
    if has_requests and refuses:
        server.openings.append(route)
    is_about_a_socket = "headers.upgrade" in rule.when
    if has_requests and not (
        rule.stream or is_about_a_message or is_about_a_socket or method == MESSAGE
    ):
        server.requests.append(route)


def _path_test(path: str) -> Test:
    if not has_mask(path):
        return Test("path", path, "ends")
    # The probe may send anything where the recording had a credential.
    last = re.split(r"[^\w.-]", path.rpartition("/")[2])[0]
    return _test("path", "*" if has_mask(last) else f"*/{last}*")


def _add_conversation(
    server: Server, scenario: Scenario, answers: Sequence[Answered], *, holds: bool
) -> None:
    streams = {stream.name: stream for stream in scenario.probe.streams}
    server.turns, server.first_recorded = [], len(server.requests)
    for number, answer in enumerate(answers, 1):
        tests = [Test("method", answer.method), _path_test(answer.path.rstrip("/"))]
        headers = {k: v for k, v in answer.headers.items() if not _IDLE_HEADER.fullmatch(k)}
        route = Route(tests, 1, answer.status, _headers(headers))
        is_own = answer.stream == scenario.stream.name
        stream: Stream | None = scenario.stream if is_own else streams.get(answer.stream or "")
        if stream is None:
            route = route._replace(body=[Data(answer.body)] * bool(answer.body))
        elif is_own or scenario.cut.traits.counts_items:
            probe = scenario.probe if is_own else replace(scenario.probe, later="same")
            responses = [*_responses(Scenario(probe, stream, scenario.cut), headers, holds=holds)]
            name = "stream" if is_own else f"stream_{number}"
            turn = Turn(name, responses, answer.status)
            server.retried |= is_own and not (answer.asked_twice or scenario.cut.is_control)
            server.turns.append(turn)
            route = Route(tests, 1, turn=turn)
        else:
            headers = {"content-type": stream.content_type, **headers}
            body = literal_pieces(stream.body, stream, fills=stream.echoes)
            route = route._replace(headers=_headers(headers), body=body)
        server.requests.append(route)
