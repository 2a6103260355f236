"""Which answer each request of one cut gets: a scripted reply, a recorded one, or the stream."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote, unquote

from msgspec import structs

from diffcut._cases.case import Case
from diffcut._cases.requests import OPEN, Request, UnanswerableError, fill, fits_masked
from diffcut._model.endings import Move, Step
from diffcut._model.records import AS_RECORDED, Refusal
from diffcut._probe.probe import Exchange, Reply
from diffcut._streams import grpc_frames
from diffcut._streams.stream import Stream

_REFUSING = 300
_SHOWN_BODY = 120
_SHOWN_EXCHANGES = 6


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    steps: Sequence[Step]
    is_cut: bool = False
    """Whether it is the stream under test. Any other answer is sent whole, in one write."""
    is_answering: bool = False
    """Whether the client's further messages get their replies while the stream is open."""
    is_refusal: bool = False
    """Whether an edit gives it in place of the usual one."""

    @property
    def body(self) -> bytes:
        return b"".join(step for step in self.steps if isinstance(step, bytes))

    @property
    def refuses(self) -> bool:
        return self.status >= _REFUSING


class Responder:
    """Remembers the requests of one run."""

    def __init__(self, case: Case, control: "Responder | None" = None) -> None:
        self.asks_twice: bool = bool(control and control.asks_twice)
        """Whether this client follows the turn under test with an equal request even when nothing
        is cut. The control finds that out. Otherwise an equal request is a retry."""
        self.refused: set[str] = set()
        """The encodings that a request for the stream did not accept."""
        self.asked: list[Request] = []
        """The requests for the stream."""
        self._case = case
        # A client may open a download once only to see its headers, so not each request is a retry.
        usual = control.asked if control and case.stream.is_body else ()
        self._cuts_due = 1 if case.cut.is_complete else sum(map(case.meets_the_cut, usual))
        self._uses: Counter[int] = Counter()
        self._unused = dict(enumerate(case.probe.conversation))
        self._began: Request | None = None
        self._refusable = 0
        self._turn: Exchange | None = None

    @property
    def transport(self) -> str:
        return self._case.probe.transport.name

    @property
    def waits(self) -> bool:
        """Where both ends send messages: whether a rule names the one that starts the stream."""
        return any(rule.stream for rule in self._case.probe.replies)

    @property
    def replies(self) -> int:
        """How many rules have been applied so far."""
        return self._uses.total()

    @property
    def answered(self) -> set[int]:
        """The numbers of the conversation's responses that were asked for."""
        return {*range(len(self._case.probe.conversation))} - self._unused.keys()

    def answer(self, request: Request) -> Answer:
        if refusal := self._refusal(request):
            return refusal
        rule = self._rule(lambda rule: request.matches(rule.when))
        if rule and not rule.stream:
            return _scripted(rule, request)
        if request.method == "HEAD":
            return self._head(rule or Reply({}), request)
        if not self._case.probe.conversation:
            return self._cut(self._case, rule or Reply({}), request)
        return self._recorded(request)

    def _head(self, reply: Reply, request: Request) -> Answer:
        case = self._case
        if not case.stream.is_body:
            return _whole(Reply({}), b"", request)
        own = case.respond(replace(request, headers={}, began=self._began)).headers
        # A server knows a file's size even if it sends the file in chunks.
        own.pop("transfer-encoding", None)
        own["content-length"] = str(len(case.stream.body))
        return Answer(reply.status, _headers(case.stream, own, reply, request), (Move.FINISH,))

    def answer_opening(self, request: Request) -> Answer | None:
        """Only a rule that names the opening applies to it, or one that refuses a handshake."""
        if refusal := self._refusal(request):
            return refusal
        opening = replace(request, method=OPEN)

        def fits(rule: Reply) -> bool:
            if rule.when.get("method") == OPEN:
                return opening.matches(rule.when)
            return rule.status >= _REFUSING and request.matches(rule.when)

        rule = self._rule(fits)
        return _scripted(rule, request) if rule else None

    def answer_message(self, message: Request) -> Answer | None:
        """An answer that `is_cut` is empty, and only says that `stream` is due."""
        if refusal := self._refusal(message):
            return refusal
        rule = self._rule(lambda rule: rule.status < _REFUSING and message.matches(rule.when))
        return _scripted(rule, message) if rule else None

    def stream(self, asking: Request) -> Answer:
        answer = self._cut(self._case, Reply({}), asking)
        # Any other cut would get replies that the whole stream, sent at once, has no time for.
        traits = self._case.cut.traits
        return answer._replace(is_answering=traits.counts_items or traits.keeps_alive)

    def _refusal(self, request: Request) -> Answer | None:
        refusal = self._case.refusal
        if not (refusal and request.matches(dict(refusal.when))):
            return None
        self._refusable += 1
        is_due = self._refusable == refusal.skips + 1
        return _scripted(as_reply(refusal), request)._replace(is_refusal=True) if is_due else None

    def _rule(self, fits: Callable[[Reply], bool]) -> Reply | None:
        """The first that fits, and is not used up."""
        for number, rule in enumerate(self._case.probe.replies):
            if self._uses[number] != rule.times and fits(rule):
                self._uses[number] += 1
                return rule
        return None

    def _recorded(self, request: Request) -> Answer:
        case = self._case
        if self._turn and self._is_retry(request):
            return self._cut(case, self._turn.reply, request)
        self._turn, exchange = None, self._next(request)
        reply, stream = exchange.reply, exchange.stream
        if stream is None:
            return _whole(reply, reply.body, request)
        if stream.name == case.stream.name:
            self._turn, self._began = exchange, None
            return self._cut(case, reply, request)
        if case.cut.traits.counts_items:  # The consumer may stop in any turn.
            self._began = None
            plain = structs.replace(case.cut, spelling=AS_RECORDED)
            return self._cut(Case(case.probe, stream, plain), reply, request)
        body = fill(stream.body, request) if stream.echoes else stream.body
        return Answer(reply.status, _headers(stream, {}, reply, request), (body, Move.FINISH))

    def _is_retry(self, request: Request) -> bool:
        first = self._began
        is_equal = first and replace(first, headers=request.headers) == request
        if self._case.cut.is_control:
            self.asks_twice = bool(is_equal)
            return False
        return "last-event-id" in request.headers or bool(is_equal and not self.asks_twice)

    def _next(self, request: Request) -> Exchange:
        """A client's base URL often holds the start of the recorded path, such as `/v1`."""
        recorded, path = self._case.probe.conversation, unquote(request.path).rstrip("/")
        paths = {each.path.rstrip("/") for each in recorded if each.method == request.method}
        fitting = {path} & paths or {each for each in paths if each.endswith(path)}
        fitting = fitting or {each for each in paths if fits_masked(each, path)}
        for at, each in self._unused.items():
            if each.method == request.method and each.path.rstrip("/") in fitting:
                return self._unused.pop(at)
        raise UnanswerableError(_no_answer(request, recorded, is_used_up=bool(fitting)))

    def _cut(self, case: Case, reply: Reply, request: Request) -> Answer:
        earlier = len(self.asked)
        self.asked.append(request)
        if self._began:
            request = replace(request, began=self._began, earlier=earlier)
        elif case.meets_the_cut(request):
            self._cuts_due -= 1
            self._began = None if self._cuts_due > 0 else request
        own, steps, refused, status = case.respond(request)
        self.refused.update(refused)
        headers = _headers(case.stream, own, reply, request)
        return Answer(status or reply.status, headers, steps, is_cut=True)


def as_reply(refusal: Refusal) -> Reply:
    headers = {"content-type": refusal.content_type}
    if refusal.status == HTTPStatus.TEMPORARY_REDIRECT:
        headers["location"] = "{{request.path}}?moved"
    if refusal.content_type == grpc_frames.CONTENT_TYPE:
        headers |= {"grpc-status": str(refusal.status), "grpc-message": quote(refusal.body, " ")}
        return Reply(dict(refusal.when), headers=headers, times=1)
    return Reply(dict(refusal.when), refusal.status, headers, refusal.body, times=1)


def _scripted(rule: Reply, request: Request) -> Answer:
    return _whole(rule, fill(rule.body, request), request)._replace(is_cut=rule.stream)


def _whole(reply: Reply, body: bytes, request: Request) -> Answer:
    body = b"" if request.method == "HEAD" else body
    headers = {"content-length": str(len(body)), **_filled(reply, request)}
    return Answer(reply.status, headers, (body, Move.FINISH))


def _headers(
    stream: Stream, spelled: Mapping[str, str], reply: Reply, request: Request
) -> dict[str, str]:
    usual = {"content-type": stream.content_type, "cache-control": "no-cache"}
    return {**usual, **spelled, **_filled(reply, request)}


def _filled(reply: Reply, request: Request) -> dict[str, str]:
    return {name: fill(value.encode(), request).decode() for name, value in reply.headers.items()}


def _no_answer(request: Request, recorded: Sequence[Exchange], *, is_used_up: bool) -> str:
    body = request.body.decode(errors="replace")
    body = f" with the body {body[:_SHOWN_BODY]}{'…' * (len(body) > _SHOWN_BODY)}" if body else ""
    tally = Counter(f"{each.method} {each.path}" for each in recorded)
    held = [f"{name} ({times} times)" if times > 1 else name for name, times in tally.items()]
    held[_SHOWN_EXCHANGES:] = ["others"] * (len(held) > _SHOWN_EXCHANGES)
    return (
        f"the conversation has no response {'left ' * is_used_up}for {request.method} "
        f"{request.path}{body}. It recorded {', '.join(held)}. Record the call again, or answer "
        "this request with a rule under `replies`"
    )
