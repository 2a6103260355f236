"""What the server sends for each ending and spelling, before any socket is involved."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._cases.plan import make_plan, select
from diffcut._cases.requests import Request, UnanswerableError
from diffcut._cases.responder import Responder
from diffcut._common import limits
from diffcut._model.endings import Move, Repeat
from diffcut._probe.loading import load_probe
from diffcut._streams import framings
from diffcut._streams.spellings import LINE_ENDS
from support.inputs import refusal, write_probe
from support.recordings import AWS, conversation
from support.streams import ENCODINGS, HTTP_SPELLINGS

KEYS = """
events = [{ type = "a", id = "{{request.json.id}}" }, { type = "é" }, { type = "c" }]
error_event = { type = "error", id = "{{request.json.id}}" }
event_names = "type"
"""
ASK = Request("POST", "/", {"accept-encoding": "br, gzip;q=0.5"}, b'{"id": 7}')
PAYLOADS = [{"type": "a", "id": 7}, {"type": "é"}, {"type": "c"}]


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return load_probe(write_probe(tmp_path_factory.mktemp("probe"), KEYS))


def responder(probe, ending="clean", k=None, spelling="as-recorded", stream=None):
    plan = make_plan(probe, [], [ending], [spelling])
    name = stream or probe.streams[0].name
    cuts = [cut for cut in plan.cuts({name: 3}) if cut.spelling == spelling]
    cut = cuts[-1] if k is None else select(cuts, str(k))[0]
    return Responder(plan.case(cut))


def body(answer, repeats=0):
    parts = (s.data * repeats if isinstance(s, Repeat) else s for s in answer.steps)
    data = b"".join(part for part in parts if isinstance(part, bytes))
    return zlib.decompressobj(31).decompress(data) if "content-encoding" in answer.headers else data


def payloads(answer, framing="sse"):
    return [event.payload for event in framings.read(framing, body(answer)).events]


_APART = (*LINE_ENDS[1:], *ENCODINGS[1:], "chunk-splits", "large")
_JOINABLE = [name for name in HTTP_SPELLINGS if name not in _APART]
spellings = st.lists(st.sampled_from(_JOINABLE), min_size=1, max_size=3, unique=True).map("+".join)


@given(spelling=spellings | st.sampled_from(LINE_ENDS), k=st.integers(0, 2))
def test_in_any_spelling_the_error_event_follows_k_events(probe, spelling, k):
    answer = responder(probe, "error", k, spelling).answer(ASK)
    assert payloads(answer) == [*PAYLOADS[:k], {"type": "error", "id": 7}]
    assert framings.read("sse", body(answer)).events[-1].name == "error"
    assert body(answer).count(b"\xef\xbb\xbf") <= 1
    assert answer.steps[-1] is Move.FINISH


@given(spelling=spellings, k=st.integers(0, 3))
def test_a_length_or_a_trailer_is_met_only_by_the_whole_stream(probe, spelling, k):
    answer = responder(probe, "clean", k, spelling).answer(ASK)
    sent = b"".join(step for step in answer.steps if isinstance(step, bytes))
    assert payloads(answer) == PAYLOADS[:k]
    if "sized" in spelling:
        assert (len(sent) == int(answer.headers["content-length"])) == (k == 3)
        assert answer.steps[-1] is (Move.FINISH if k == 3 else Move.CLOSE)
    if "gzip" in spelling:
        unzipper = zlib.decompressobj(31)
        unzipper.decompress(sent)
        assert unzipper.eof == (k == 3)


def test_gzip_is_flushed_after_each_event(probe):
    unzip = zlib.decompressobj(31).decompress
    pieces = responder(probe, spelling="gzip").answer(ASK).steps[:3]
    assert [unzip(piece).count(b"\n\n") for piece in pieces] == [1, 1, 1]


@pytest.mark.parametrize(
    ("accepted", "is_zipped"),
    [("GZIP", True), ("*", True), ("gzip;q=0.0, *", False), ("br", False), ("", False)],
)
def test_gzip_is_sent_only_if_it_is_accepted(probe, accepted, is_zipped):
    request = Request("POST", "/", {"accept-encoding": accepted}, ASK.body)
    server = responder(probe, spelling="gzip")
    assert ("content-encoding" in server.answer(request).headers) == is_zipped
    assert server.refused == (set() if is_zipped else {"gzip"})


@pytest.mark.parametrize("spelling", ["crlf", "gzip+crlf"])
def test_keep_alives_can_be_repeated_without_end(probe, spelling):
    answer = responder(probe, "trickle", 1, spelling).answer(ASK)
    assert body(answer, repeats=3).endswith(b"}\r\n\r\n" + b": keep-alive\r\n\r\n" * 3)
    assert answer.steps[-1].seconds < probe.timeout / 2


def test_an_added_event_never_follows_half_an_event(tmp_path):
    keys = 'events = ["data: 1\\n\\n", "data: [", "2]\\n\\n"]\nerror_event = "oh"'
    answer = responder(load_probe(write_probe(tmp_path, keys)), "error", 2).answer(ASK)
    assert payloads(answer) == [1, "oh"]


@pytest.mark.parametrize(
    ("name", "data", "framing"),
    [("x.ndjson", b'{"n":1}\n{"n":2}', "ndjson"), ("x.eventstream", AWS, "eventstream")],
)
def test_an_error_event_takes_the_framing_of_its_stream(tmp_path, name, data, framing):
    (tmp_path / name).write_bytes(data)
    probe = load_probe(write_probe(tmp_path, "error_event.message = 'oh'"), [tmp_path / name])
    assert payloads(responder(probe, "error").answer(ASK), framing) == [{"n": 1}, {"message": "oh"}]
    untried = [each.text for each in make_plan(probe, thorough=True).untried()]
    assert "the ending trickle, as the probe's header has no keep_alive" in untried
    [lacking] = [text for text in untried if text.startswith("the spellings ")]
    assert "ids+comments" in lacking


def test_under_abort_the_last_event_waits_until_the_consumer_asks_for_it(probe):
    for k in range(4):
        steps = responder(probe, "abort", k).answer(ASK).steps
        assert (steps[-4], steps[-3].count(b"data:")) == (Move.HOLD_IF_STOPPED, 1)


def test_a_large_event_is_the_same_json_in_small_writes(probe):
    answer = responder(probe, spelling="large+bom").answer(ASK)
    assert payloads(answer) == PAYLOADS
    assert len(body(answer)) > limits.PADDING_BYTES
    assert max(len(step) for step in answer.steps if isinstance(step, bytes)) == 16 * 1024


def test_large_is_one_cut_and_not_part_of_all(probe):
    def cuts(*spellings):
        plan = make_plan(probe, ["events", "bytes"], ["drop"], spellings)
        return [cut for cut in plan.cuts({"probe": 3}) if cut.spelling == "large"]

    assert cuts("all") == []
    assert [cut.id for cut in cuts("all", "large")] == ["probe/large/events/clean/3"]


def test_thorough_has_every_ending_and_spelling(probe):
    plan = make_plan(probe, thorough=True)
    cuts = [*plan.cuts({"probe": 3})]
    assert {cut.spelling for cut in cuts} == {"as-recorded", *HTTP_SPELLINGS, "ids+comments"}
    assert {"error", "trickle", "abort"} < {cut.ending for cut in cuts}
    assert [*plan.untried()] == []


@pytest.mark.parametrize("name", ["lf+crlf", "ids+ids", "ids+all", "ids+", "ids+coments"])
def test_spellings_that_cannot_be_joined_are_refused(probe, name):
    assert "spelling" in refusal(make_plan, probe, [], [], [name])


def test_an_ending_that_leaves_nothing_to_run_is_refused(tmp_path):
    probe = load_probe(write_probe(tmp_path, "events = [1]"))
    assert "no error_event" in refusal(make_plan, probe, [], ["error"])
    assert "--cuts events" in refusal(make_plan, probe, ["bytes"], ["trickle"])


def test_a_resumed_stream_echoes_the_request_that_began_it(tmp_path):
    echo = 'data: ["{{request.json.id}}","{{request.method}}"]'
    keys = f"""later = "resume"\nevents = ["id: 1\\ndata: 1\\n\\n", '{echo}', "\\n\\n"]"""
    server = responder(load_probe(write_probe(tmp_path, keys)), "drop", 1)
    assert payloads(server.answer(ASK)) == [1]
    assert payloads(server.answer(Request("GET", "/", {"last-event-id": "1"}))) == [[7, "GET"]]


def test_a_rule_that_is_used_up_gives_way_to_the_next(tmp_path):
    rules = (
        "{ when.path = '*', status = 429, times = 2 }, { when.path = '*', status = 503, times = 1 }"
    )
    server = responder(load_probe(write_probe(tmp_path, f"{KEYS}replies = [{rules}]")))
    assert [server.answer(ASK).status for _ in range(5)] == [429, 429, 503, 200, 200]


@pytest.fixture
def talk(tmp_path):
    recorded = conversation(
        ("POST", "/v1/chat", 200, "data: 1\n\n"),
        ("GET", "/v1/files/chat", 302, "", {"Location": "https://host.invalid//v1/x"}),
        ("POST", "/v1/chat", 0, ""),
        ("POST", "/v1/tool", 201, '{"a": "{{request.path}}"}', {"X-Id": "7", "Set-Cookie": "s"}),
        ("POST", "/v1/chat", 200, "data: 2\n\n"),
    )
    (tmp_path / "talk.har").write_text(recorded)
    return load_probe(write_probe(tmp_path, "conversation = 'talk.har'"))


def test_a_conversation_answers_by_method_and_path_in_order(talk):
    server = responder(talk, stream="talk-2")
    tool = server.answer(Request("POST", "/v1/tool", {}))
    turns = [server.answer(Request("POST", path, {})) for path in ("/ch%61t", "/v1/chat/")]
    assert (tool.status, body(tool)) == (201, b'{"a": "{{request.path}}"}')
    assert (tool.headers["x-id"], "set-cookie" in tool.headers) == ("7", False)
    assert [(payloads(turn), turn.is_cut) for turn in turns] == [([1], False), ([2], True)]
    with pytest.raises(UnanswerableError, match=r"no response for GET /models\. It recorded POST"):
        server.answer(Request("GET", "/models", {}))


def test_a_conversation_that_is_given_as_a_stream_says_so(talk):
    first, _ = load_probe(talk.path, [talk.path.with_name("talk.har")]).streams
    assert "--conversation" in first.remarks[0]


def test_a_recorded_redirect_stays_on_the_cuts_server(talk):
    answer = responder(talk).answer(Request("GET", "/v1/files/chat", {}))
    assert answer.headers["location"] == "/v1/x"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("conversation = 'talk.har'\nevents = [1]", "other streams too"),
        ("conversation = 'talk.har'\nwire = false", "wire = false"),
        ("conversation = 'gone.har'", "cannot be read"),
        ("conversation = 'one.sse'", "no conversation"),
        ('events = [1]\nerror_event = "data: half\\n"', "not a whole event"),
        ("events = [1]\nreplies = [{ when.path = '*', times = 0 }]", "1 or more"),
        ("events = [1]\ncalls.a.package = 'other'", "call a: Unknown key"),
    ],
)
def test_a_mistake_in_the_new_keys_is_named(tmp_path, talk, keys, said):
    (tmp_path / "one.sse").write_text("data: 1\n\n")
    assert said in refusal(load_probe, write_probe(tmp_path, keys))
