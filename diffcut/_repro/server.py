"""A script's server, as data: which request gets which answer, and the steps of each stream.

A rule has tests under `when`, a `status`, and either a `body` or the number of a `stream`. A stream
is a list of responses, of which a request gets the first whose tests it passes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import pairwise, product

from diffcut._cases.case import Case, Response
from diffcut._cases.ranges import CONDITIONS
from diffcut._cases.requests import MESSAGE, OPEN, Request
from diffcut._cases.responder import Responder, as_reply
from diffcut._common.values import Json, part_at
from diffcut._model.endings import Move
from diffcut._model.records import Answered
from diffcut._model.transport_traits import FAILURE
from diffcut._probe.probe import Reply
from diffcut._repro.checks import Test
from diffcut._repro.choice import UnscriptableError
from diffcut._repro.steps import WRITE_THE_VALUES, pieces, refuse_inside_placeholder, written_steps
from diffcut._secrets.masks import has_mask
from diffcut._streams import sse
from diffcut._streams.placeholders import has_placeholder

_REFUSING = 300
_ALWAYS = ("method", "*")
# No client acts on these, and some say whose account the recording was made with.
_IDLE_HEADER = re.compile(
    r"cf-.*|server|via|vary|strict-transport-security|x-(content-type|frame)-options|x-envoy-.*"
    r"|access-control-.*|.*(-organization(-id)?|-project|-processing-ms)"
)
_GLOB = re.compile(r"\[!?+.[^\]]*\]|.", re.DOTALL)


class _AnyRequest(Request):
    """Fills each placeholder with itself, and so leaves the filling to the player."""

    def field(self, name: str) -> Json:
        return f"{{{{request.{name}}}}}"


def server_for(
    case: Case, conversation: Sequence[Answered], sent: Sequence[Json] = (), *, holds: bool
) -> Json:
    """With `holds`, it keeps the rest of the stream back once the consumer has stopped.

    `sent` has the requests of the measured runs.
    """
    refuse_inside_placeholder(case.offset, case.stream)
    probe, traits = case.probe, case.cut.traits
    server: Json = {"transport": probe.transport.name}
    server |= {"failure": FAILURE.encode()} if probe.transport.fails_by else {}
    if probe.transport.has_messages:
        server |= _for_messages(probe.replies, has_requests=not probe.transport.has_exit)
        server["keeps_answering"] = traits.counts_items or traits.keeps_alive
    elif conversation:
        server["requests"] = [_rule(reply) for reply in probe.replies if not reply.stream]
        server |= _for_conversation(case, conversation, holds=holds)
    else:
        server["requests"] = [*map(_rule, (*probe.replies, Reply({}, stream=True)))]
    if case.stream.is_body and not conversation:
        path = next((str(it.get("path")) for it in sent if part_at(it, ("method",)) == "HEAD"), "/")
        head = Responder(case).answer(Request("HEAD", path, {}))
        server["requests"].insert(0, _rule(Reply({"method": "HEAD"}, head.status, head.headers)))
    if refusal := case.refusal:
        kind = (
            "messages"
            if ("method", MESSAGE) in refusal.when
            else "openings"
            if probe.transport.has_messages
            else "requests"
        )
        server[kind].insert(0, _rule(as_reply(refusal)) | {"skips": refusal.skips})
    return {"streams": [[*_responses(case, sent, holds=holds)]], **server}


def _responses(case: Case, logged: Sequence[Json] = (), *, holds: bool) -> Iterator[Json]:
    """One for each kind of request that gets something of its own, the most special first."""
    probe, stream = case.probe, case.stream
    # The player itself leaves out what a resuming client has had.
    resumes = probe.later == "resume" and not (case.portions or stream.is_body)
    whole = replace(case, probe=replace(probe, later="whole")) if resumes else case
    first = _AnyRequest("", "", {})
    most = len(case.portions) + 1 if case.portions else int(probe.later != "same")
    encodings = [{"accept-encoding": it.encoding} for it in case.transforms if it.encoding]
    for earlier, asked in product(range(most, -1, -1), (*_ranges(case, logged), *encodings, {})):
        sent = whole.respond(
            replace(first, headers=asked, began=first if earlier else None, earlier=earlier)
        )
        is_encoded = sent.headers.keys() & {"content-encoding", "transfer-encoding"}
        if is_encoded and any(map(has_placeholder, _filled_parts(case))):
            raise UnscriptableError(
                "Its stream is compressed or chunked by hand and has placeholders, which a script "
                "cannot fill there.",
                WRITE_THE_VALUES,
            )
        when = [Test("earlier", "is above", earlier - 1)] * bool(earlier)
        for name, text in asked.items():
            when.append(
                Test(f"headers.{name}", "is" if name in CONDITIONS else "does mention", text)
            )
        yield {
            "when": when,
            **({"status": sent.status} if sent.status else {}),
            "headers": {"content-type": stream.content_type, **sent.headers},
            "steps": written_steps(sent.steps, stream, holds=holds),
            **(_resumable(case, sent) if resumes and earlier else {}),
        }


def _ranges(case: Case, logged: Sequence[Json]) -> list[dict[str, str]]:
    """Those that were asked for, the most special first. Any other gets the whole file."""
    if not case.stream.is_body:
        return []
    tag = case.respond(Request("", "", {})).headers["etag"]
    seen = (part_at(request, ("headers", "range")) for request in logged)
    wanted = dict.fromkeys(
        [*filter(None, seen), *[f"bytes={case.offset}-"] * (not case.cut.is_whole)]
    )
    further = [{name: tag} for name in CONDITIONS[1:] if case.starts_with_older_file]
    return [{"range": str(each), **more} for each in wanted for more in (*further, {})]


def _filled_parts(case: Case) -> Iterator[bytes]:
    stream, extra = case.stream, case.cut.traits.extra
    yield stream.body * stream.echoes
    yield stream.extras.get(extra, b"") if extra else b""


def _resumable(case: Case, whole: Response) -> Json:
    """Steps that begin wherever a client may resume and, by its last id, how many to skip."""
    stream = case.stream
    ids = ["", *(block.id for block in sse.blocks(stream.body) if block.id)]
    starts = {each: case.resume_at(Request("", "", {"last-event-id": each})) for each in ids}
    if not any(starts.values()):
        return {}
    if whole.headers or [*whole.steps] != [stream.body, Move.FINISH]:
        raise UnscriptableError(
            f"A script cannot resume a stream in the spelling {case.cut.spelling}.",
            'Set later = "same" in the probe\'s header, and measure again.',
        )
    steps: list[Json] = []
    skipped = {0: 0}
    for start, stop in pairwise(sorted({0, *starts.values(), len(stream.body)})):
        steps += pieces(stream.body[start:stop], stream.framing, fills=stream.echoes)
        skipped[stop] = len(steps)
    resumes = {name: skipped[start] for name, start in starts.items() if start}
    return {"steps": [*steps, ["finish"]], "resumes": resumes}


def _rule(reply: Reply) -> Json:
    further = {
        "times": reply.times,
        "headers": dict(reply.headers),
        "body": pieces(reply.body, None, fills=True),
    }
    return {
        "when": [_test(*each) for each in reply.when.items() if each != _ALWAYS],
        "status": reply.status,
        **{name: value for name, value in further.items() if value},
        **({"stream": 0} if reply.stream else {}),
    }


def _test(name: str, value: Json) -> Test:
    if not (isinstance(value, str) and re.search(r"[*?\[]", value)):
        return Test(name, "is", value)
    return Test(name, "matches", "".join(map(_as_pattern, _GLOB.findall(value))))


def _as_pattern(part: str) -> str:
    """One part of a glob, as a regular expression that both languages read alike."""
    if len(part) > 1:
        inner = re.sub(r"[\\^\[\]]", r"\\\g<0>", part[1:-1])
        return f"[^{inner[1:]}]" if inner.startswith("!") else f"[{inner}]"
    return {"*": ".*", "?": "."}.get(part) or re.sub(r"[\\^$.|+(){}\[\]]", r"\\\g<0>", part)


def _for_messages(replies: Sequence[Reply], *, has_requests: bool) -> Json:
    """Where both ends send messages, a rule is for the opening, a message or a plain request."""
    rules: dict[str, list[Json]] = {"openings": [], "messages": [], "requests": []}
    starts_at_once = {} if any(reply.stream for reply in replies) else {"stream": 0}
    for reply in (*replies, Reply({"method": OPEN})):
        method, refuses = reply.when.get("method"), reply.status >= _REFUSING
        of_any_method = _rule(replace(reply, when={**reply.when, "method": "*"}))
        if method == OPEN:
            rules["openings"].append(of_any_method | starts_at_once)
            continue
        if not refuses and fnmatchcase(MESSAGE, method or "*"):
            rules["messages"].append(of_any_method)
        if has_requests and refuses:
            rules["openings"].append(_rule(reply))
        names_a_body = any(re.match("json|body", key) for key in reply.when)
        is_about_a_message = method == MESSAGE or (method is None and names_a_body)
        is_about_a_socket = reply.stream or "headers.upgrade" in reply.when
        if has_requests and not (is_about_a_message or is_about_a_socket):
            rules["requests"].append(_rule(reply))
    return rules


def _for_conversation(case: Case, answers: Sequence[Answered], *, holds: bool) -> Json:
    """Each recorded response is a rule that answers once. Under `abort`, every turn is cut."""
    turns = {stream.name: stream for stream in case.probe.streams}
    rules: list[Json] = []
    streams: list[Json] = []
    for answer in answers:
        headers = {k: v for k, v in answer.headers.items() if not _IDLE_HEADER.fullmatch(k)}
        tests = [Test("method", "is", answer.method), _path_test(answer.path.rstrip("/"))]
        rule: Json = {"when": tests, "times": 1, "status": answer.status, "headers": headers}
        turn = turns.get(answer.stream or "")
        if turn is None:
            rule["body"] = pieces(answer.body, None, fills=False)
        elif turn.name == case.stream.name:
            is_retried = not (answer.asked_twice or case.cut.is_control)
            rule |= {"stream": len(streams), "retried": is_retried}
            streams.append([*_responses(case, holds=holds)])
        elif case.cut.traits.counts_items:
            other = replace(case, probe=replace(case.probe, later="same"), stream=turn)
            rule["stream"] = len(streams)
            streams.append([*_responses(other, holds=holds)])
        else:
            rule["headers"] = {"content-type": turn.content_type, **headers}
            rule["body"] = pieces(turn.body, turn.framing, fills=turn.echoes)
        rules.append(rule)
    return {"conversation": rules, "streams": streams}


def _path_test(path: str) -> Test:
    if not has_mask(path):
        return Test("path", "is the end of", path)
    # The probe may send anything where the recording had a credential.
    last = re.split(r"[^\w.-]", path.rpartition("/")[2])[0]
    return _test("path", "*" if has_mask(last) else f"*/{last}*")
