"""The faults of live servers, on both workers: each is caught, and a sound client passes."""

import json
import re

import pytest

import diffcut
from diffcut._cases import case
from support.kit import STREAM, TEXTS, changes, only, rows, verdicts
from support.observing import probe_with
from support.recordings import conversation

ERROR = 'error_event = { error = "The server is overloaded" }'
PYTHON = """
client, text = toy.Client(cut.url, cut.timeout, FAULT), ""
for ask in ASKS:
    for item in client.stream(ask):
        cut.deliver(item)
        cut.content(text := text + item)
return text.endswith("東京")
"""
JAVASCRIPT = """
let [client, text] = [new toy.Client(cut.url, cut.timeout, FAULT), ""];
for (const ask of ASKS) {
  for await (const item of client.stream(ask)) {
    cut.deliver(item);
    cut.content((text += item));
  }
}
return text.endsWith("東京");
"""


def probe(kit, before, after, *, asks=("hello",), keys=ERROR, timeout=1):
    body = kit.either(PYTHON, JAVASCRIPT).replace("ASKS", json.dumps(asks))
    return kit.probe({"1.0.0": before, "2.0.0": after}, body=body, keys=keys, timeout=timeout)


def said(result):
    return re.sub(r"[\\`]", "", diffcut.render(result, "markdown"))


def test_an_error_event_must_reach_the_caller(kit):
    result = kit.compare(probe(kit, "swallows", "sound"), endings="error", expect_fix=True)
    assert verdicts(result, "baseline") == ["swallowed"] * 4
    assert [(r.k, r.change, r.candidate.relayed) for r in result.rows] == [
        (k, "fixed", True) for k in range(4)
    ]
    assert [r.candidate.delivered for r in result.rows] == [TEXTS[:k] for k in range(4)]
    assert "the server's message reaches the caller" in said(result)
    assert result.exit_code == 0


@only("pypi")
def test_an_error_that_drops_the_servers_message_is_a_regression_and_no_defect(kit):
    result = kit.compare(probe(kit, "sound", "vague"), endings="error")
    assert {(r.change, r.candidate.relayed) for r in result.rows} == {("regressed", False)}
    assert not any(row.candidate.is_defect for row in result.rows)
    assert "the server's message is not in the error's text" in said(result)


def test_a_client_that_had_left_with_its_answer_did_not_swallow_the_error(kit):
    result = kit.sweep(probe(kit, "", "leaves-early"), endings="clean,error")
    assert verdicts(result, ending="error") == ["reported"] * 3 + ["intact"]


@only("pypi")
def test_a_client_that_gets_its_answer_by_asking_again_did_not_swallow_the_error(kit):
    body = """
        try:
            items = list(toy.stream(cut.url, 5))
        except ValueError:
            items = list(toy.stream(cut.url, 5))
        cut.content(items)
    """
    result = kit.sweep(kit.probe(body=body, keys=f'{ERROR}\nlater = "whole"'), endings="error")
    assert [(r.build.verdict, r.build.requests) for r in result.rows] == [("intact", 2)] * 4


def test_in_process_the_error_event_follows_the_prefix(kit):
    body = kit.either(
        "cut.content([e['text'] for e in cut.events if 'text' in e])\ncut.note('last', SHOWN)",
        "cut.content(cut.events.flatMap((e) => e.text ?? []));\ncut.note('last', SHOWN);",
    )
    last = kit.either("cut.events[-1]", "cut.events.at(-1)")
    for shown, verdict in ((last, "reported"), ("0", "swallowed")):
        path = kit.probe(body=body.replace("SHOWN", shown), keys=f"{ERROR}\nwire = false")
        assert verdicts(kit.sweep(path, endings="error")) == [verdict] * 4


@only("pypi")
def test_without_an_error_event_the_report_says_that_the_ending_was_not_tried(kit):
    result = kit.sweep(endings="clean,error")
    assert {row.ending for row in result.rows} == {"clean"}
    assert "Not tried: the ending error, as the probe's header has no error_event" in said(result)


def test_waiting_on_while_keep_alives_come_is_a_weak_point(kit):
    result = kit.compare(probe(kit, "patient", "sound", timeout=0.5), endings="trickle", only="2")
    [row] = result.rows
    assert (row.baseline.verdict, row.baseline.weak, row.baseline.is_defect) == (
        "unjudged", True, False,
    )  # fmt: skip
    assert (row.candidate.told, row.candidate.weak, row.change) == ("raised", False, "fixed")
    assert row.baseline.delivered == TEXTS[:2]


def test_keep_alives_that_reach_the_consumer_decide_nothing(kit):
    keys = "keep_alive = { text = 'ping' }"
    result = kit.sweep(probe(kit, "", "sound", keys=keys), endings="trickle", only="1")
    assert (verdicts(result), result.rows[0].build.delivered) == (["reported"], TEXTS[:1])


def test_a_client_that_reads_on_when_it_is_closed_hangs(kit):
    result = kit.compare(probe(kit, "sound", "drains"), endings="abort", only="1")
    assert verdicts(result, "baseline") + verdicts(result, "candidate") == ["reported", "hung"]
    assert result.exit_code == 1


def test_a_response_that_stays_open_after_the_consumer_has_left_is_leaked(kit):
    result = kit.compare(probe(kit, "leaks", "sound"), endings="abort")
    assert verdicts(result, "baseline") == ["leaked"] * 3 + ["intact"]
    assert changes(result) == ["fixed"] * 3 + ["unchanged"]
    assert "Fixed: a call leaves the connection open when the caller stops" in said(result)


@only("pypi")
def test_a_response_that_stays_open_after_the_client_has_raised_is_leaked(kit):
    result = kit.sweep(probe(kit, "", "leaks", timeout=0.5), endings="stall", only="1")
    assert (verdicts(result), result.exit_code) == (["leaked"], 1)


@only("pypi")
@pytest.mark.parametrize(("fault", "unclosed"), [("forgets", None), ("cycles", "collected")])
def test_a_traceback_or_garbage_that_holds_the_response_is_no_leak(kit, fault, unclosed):
    result = kit.sweep(probe(kit, "", fault, timeout=0.5), endings="abort,stall")
    cuts = [row.build for row in result.rows if row.k < 3]
    assert {(each.verdict, each.unclosed) for each in cuts} == {("reported", unclosed)}


@only("pypi")
@pytest.mark.parametrize(("leaks", "has_spare"), [(True, False), (False, False), (False, True)])
def test_a_probe_that_closes_its_whole_pool_hides_no_leak(kit, leaks, has_spare):
    client = f"""
import http.client, time, urllib.parse
class ConnectionPool:
    def stream(self, url):
        self.link = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)
        self.link.request("GET", "/")
        self.response = self.link.getresponse()
        try:
            yield from (line for line in self.response if line.startswith(b"data"))
        finally:
            if not ({leaks} and toy.VERSION == "2.0.0"):
                self.link.close(), self.response.close()
            if {has_spare}:
                self.link.connect(), time.sleep(0.1)
    def close(self):
        self.link.close(), self.response.close()
"""
    body = """
        with closing(sdk["ConnectionPool"]()) as pool:
            for line in pool.stream(cut.url):
                cut.deliver(line)
                cut.content(line)
        return line
    """
    top = f"from contextlib import closing\nexec({client!r}, sdk := {{'toy': toy}})"
    result = kit.compare(kit.probe(top=top, body=body), endings="abort")
    assert changes(result)[:3] == ["changed" if leaks else "unchanged"] * 3
    assert ("open until the whole client is closed" in said(result)) == leaks
    assert ("That may be a leak" in said(result)) == leaks


def test_a_closing_item_that_only_has_less_text_does_not_tell_of_the_cut(kit):
    then = kit.either(
        'cut.deliver({"type": "end", "all": text})', 'cut.deliver({ type: "end", all: text });'
    )
    probe = kit.probe({"2.0.0": "silent"}, keys='terminal = ["end"]', then=then)
    assert verdicts(kit.sweep(probe, endings="clean")) == ["silent"] * 3 + ["intact"] * 2


def test_an_sdk_that_swallows_the_stop_in_a_callback_gets_the_rest(kit):
    body = kit.either(
        "return toy.each(toy.stream(cut.url, cut.timeout), lambda item: cut.deliver(item))",
        "return await toy.each(toy.stream(cut.url, cut.timeout), (item) => cut.deliver(item));",
    )
    assert set(verdicts(kit.sweep(kit.probe(body=body), endings="abort"))) == {"unjudged"}


def test_lost_reuse_of_a_connection_is_a_change(kit):
    result = kit.compare(probe(kit, "sound", "reconnects", asks=["a", "b", "c"]), endings="clean")
    whole = result.rows[-1]
    assert (whole.baseline.connections, whole.candidate.connections) == (1, 3)
    assert (whole.change, [row.costs for row in result.rows]) == (
        "changed",
        [()] * 4 + [("connections",)],
    )
    assert "3 connections" in said(result)
    assert result.exit_code == 0


@only("pypi")
def test_a_number_of_connections_that_varies_by_chance_is_no_change(kit):
    top = "from secrets import choice"
    body = PYTHON.replace("ASKS", "'ab'").replace("FAULT", "choice(['sound', 'reconnects'])")
    events = f"events = [{'{ text = 0 }, ' * 3}{{ end = true }}]".replace("0", "'a'")
    result = kit.compare(kit.probe(top=top, body=body, keys=events), cuts="splits")
    assert set(changes(result)) == {"unchanged"}
    assert any("number of connections differed" in remark for remark in result.remarks)


@only("pypi")
def test_further_calls_after_a_silent_cut_are_not_altered_items(kit):
    body = """
        for _ in range(2):
            for item in toy.stream(cut.url, 5, "silent"):
                cut.deliver(item)
    """
    assert "altered" not in verdicts(kit.sweep(kit.probe(body=body), endings="clean"))


def test_gzip_is_caught_where_a_client_asks_for_it_and_cannot_read_it(kit):
    result = kit.compare(probe(kit, "ignores-gzip", "sound"), spellings="gzip", endings="clean")
    spelled = rows(result, spelling="gzip")
    assert (spelled[-1].baseline.verdict, spelled[-1].change) == ("broken", "fixed")
    assert [row.candidate.verdict for row in spelled] == ["reported"] * 4 + ["intact"]
    assert result.plan.untried == ()


@only("pypi")
def test_gzip_is_not_claimed_as_tried_where_the_request_does_not_accept_it(kit):
    result = kit.sweep(probe(kit, "", "plain"), spellings="gzip", endings="clean")
    assert "did not accept gzip" in result.plan.untried[0]


@pytest.mark.parametrize("spelling", ["sized", "gzip+sized"])
def test_a_sound_client_has_no_defect_with_a_fixed_length(kit, spelling):
    result = kit.sweep(
        probe(kit, "", "sound"), spellings=spelling, endings="clean,drop,abort,error"
    )
    for ending in ("clean", "drop"):
        spelled = rows(result, spelling=spelling, ending=ending)
        assert [row.build.verdict for row in spelled] == ["reported"] * 4 + ["intact"]
        assert [row.build.delivered for row in spelled] == [TEXTS[:k] for k in range(5)]
    assert result.exit_code == 0


def test_a_large_event_shows_a_slow_parser_as_a_change_and_no_regression(kit):
    result = kit.compare(probe(kit, "sound", "rescans"), spellings="large", endings="clean")
    [row] = rows(result, spelling="large")
    assert (row.change, row.costs, result.exit_code) == ("changed", ("cpu_ms",), 0)
    assert row.candidate.cpu_ms > 3 * row.baseline.cpu_ms
    assert re.search(r"Changed: a call needs [\d,]+ ms of processor time", said(result))
    equal = kit.compare(probe(kit, "rescans", "rescans"), spellings="large", endings="clean")
    assert set(changes(equal)) == {"unchanged"}


def test_a_client_that_is_too_slow_for_a_large_event_has_no_defect(kit, monkeypatch):
    monkeypatch.setattr(case, "_TIMEOUT_WHEN_LARGE", 0)
    result = kit.sweep(probe(kit, "", "dawdles"), spellings="large", endings="clean")
    [row] = rows(result, spelling="large")
    assert (row.build.verdict, row.build.weak, result.exit_code) == ("unjudged", False, 0)
    assert "still reading" in row.build.reason


def test_refusing_a_large_event_is_a_weak_point(kit):
    result = kit.sweep(probe(kit, "", "caps"), spellings="large", endings="clean")
    [row] = rows(result, spelling="large")
    assert (row.build.verdict, row.build.weak, result.exit_code) == ("reported", True, 0)


@only("pypi")
def test_a_result_holds_a_large_event_as_a_recipe(kit):
    top = "from urllib.request import urlopen"
    body = "cut.content(urlopen(cut.url, timeout=cut.timeout).read().decode())"
    result = kit.sweep(kit.probe(top=top, body=body), spellings="large", only="large/4")
    diffcut.save(result, kit.folder / "result.json")
    assert (verdicts(result), result.rows[0].build.content) == (["intact"], STREAM)
    assert result.streams[-1].padding == (len("id: 1\ndata: {"), 9 * 2**20)
    assert (kit.folder / "result.json").stat().st_size < 10_000


@pytest.mark.parametrize(("times", "verdict"), [(2, "intact"), (3, None)])
def test_a_reply_is_given_so_many_times_in_each_cut(kit, times, verdict):
    keys = f"replies = [{{ when.method = 'POST', status = 429, times = {times} }}]"
    path = probe(kit, "", "sound", keys=keys)
    if verdict:
        assert verdicts(kit.sweep(path, endings="clean")) == ["reported"] * 4 + [verdict]
    else:
        with pytest.raises(diffcut.MeasureError, match="too many requests"):
            kit.sweep(path)


def turn(*texts):
    events = [*({"text": text} for text in texts), {"end": True}]
    return "POST", "/v1/chat", 200, "".join(f"data: {json.dumps(e)}\n\n" for e in events)


@pytest.fixture
def talk(kit):
    path = kit.folder / "talk.har"
    path.write_text(
        conversation(("POST", "/v1/chat", 429, "{}"), turn("a", "b"), turn("c", "東京"))
    )
    return path


@pytest.mark.parametrize("asks", [["one", "two"], ["same", "same"]])
def test_each_turn_of_a_conversation_is_cut_while_the_others_arrive_whole(kit, talk, asks):
    path = probe(kit, "", "swallows", asks=asks)
    result = kit.sweep(path, conversation=talk, endings="clean,error,abort")
    shown = {(row.stream, row.ending, row.k): row.build for row in result.rows}
    assert [shown["talk-1", "clean", k].content for k in (1, 3)] == ["a", "abc東京"]
    assert [shown["talk-2", "clean", k].content for k in (1, 3)] == ["abc", "abc東京"]
    assert (shown["talk-1", "error", 1].verdict, shown["talk-1", "error", 1].content) == (
        "swallowed", "ac東京",
    )  # fmt: skip
    assert verdicts(result, ending="abort") == ["reported"] * 4 + ["intact"]
    assert f"--conversation {talk.name}" in result.command.replace(f"{talk.parent}/", "")


@only("pypi")
def test_a_retry_gets_the_same_turn_and_not_the_next(kit, talk):
    body = """
        client = toy.Client(cut.url, 5, "sound")
        try:
            first = list(client.stream("one"))
        except EOFError:
            first = list(client.stream("one"))
        cut.content([first, list(client.stream("two"))])
    """
    result = kit.sweep(kit.probe(body=body, keys='later = "whole"'), conversation=talk)
    assert set(verdicts(result, stream="talk-1", ending="clean")) == {"intact"}


@only("pypi")
def test_a_request_that_the_conversation_cannot_answer_is_shown_with_what_was_recorded(kit, talk):
    message = (
        r'no response left for POST /chat with the body {"ask": "c"}.* POST /v1/chat \(3 times\)'
    )
    with pytest.raises(diffcut.MeasureError, match=message):
        kit.sweep(probe(kit, "", "sound", asks=[*"abc"]), conversation=talk)


@only("pypi")
def test_a_turn_that_the_probe_never_reaches_is_no_pass(kit, talk):
    result = kit.sweep(probe(kit, "", "sound"), conversation=talk, endings="clean")
    assert "before it came to this turn" in result.excluded[0].reason
    assert result.exit_code == 4


def test_a_file_holds_several_calls(kit):
    keys = "calls.first-only = { endings = ['drop'] }\ncalls.missing = {}"
    top = kit.either(
        "def replay_first_only(cut): cut.content(next(toy.stream(cut.url, 5)))",
        "export async function replay_first_only(cut) { cut.content((await toy.stream(cut.url, 5).next()).value); }",
    )
    path = kit.probe(keys=keys, top=top)
    result = kit.sweep(f"{path}:first-only")
    assert (result.probe.name, result.rows[-1].ending) == ("probe:first-only", "drop")
    assert result.rows[-1].build.content == TEXTS[0]
    with pytest.raises(diffcut.MeasureError, match=r"no function replay_missing\(cut\)"):
        kit.sweep(f"{path}:missing")


def test_equal_builds_show_no_change_under_any_new_fault(kit):
    path = probe(kit, "sound", "sound", asks=["a", "b"])
    result = kit.compare(path, endings="abort,error,trickle", spellings="sized,large,ids+comments")
    assert [row for row in result.rows if row.change != "unchanged"] == []
    assert (set(changes(result)), result.exit_code) == ({"unchanged"}, 0)


@only("pypi")
@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        ("f'/chat?from={len(got)}'", "unjudged"),
        ("'/chat', {}, {'offset': len(got)}", "unjudged"),
        ("'/chat'", "altered"),
        ("'/chat', {}, {'messages': ['Hello', *got]}", "altered"),
        ("'/chat', {}, {'key': uuid.uuid4().hex}", "altered"),
        ("'/chat', {}, {'jsonrpc': '2.0', 'id': attempt}", "altered"),
    ],
)
def test_a_client_that_names_its_position_is_not_blamed_for_getting_the_start(kit, asked, verdict):
    top = f"""
def resuming(cut):
    got = []
    for attempt in range(2):
        try:
            for event in events(cut, {asked}):
                got.append(event)
                yield event
            return
        except http.client.IncompleteRead:
            pass
"""
    path = probe_with(kit, source=("resuming(cut)", ""), top=(top, ""))
    assert kit.sweep(path, only="drop/1").rows[0].build.verdict == verdict
