"""WebSocket and stdio on both workers: each fault is caught, and a sound client passes."""

import re

import pytest

import diffcut
from diffcut._model.transport_traits import FAILURE
from support.duplex import EVENTS, REPLIES, probe
from support.equal_builds import against_itself
from support.kit import TEXTS, changes, only, rows, verdicts

KEEP_ALIVE = 'keep_alive = { type = "ping" }'
SOUND = ["reported"] * 4 + ["intact"]


@pytest.fixture(params=["websocket", "stdio"])
def transport(request):
    return request.param


def said(result):
    return re.sub(r"[\\`]", "", diffcut.render(result, "markdown"))


def messages(result, ending):
    return {row.build.error.message.strip() for row in rows(result, ending=ending) if row.k < 4}


def test_a_sound_client_passes_under_every_ending(kit, transport):
    result = kit.sweep(probe(kit, transport, keys=KEEP_ALIVE + REPLIES, timeout=1), endings="all")
    for ending in ("clean", "drop", "reset", "stall", "trickle"):
        assert verdicts(result, ending=ending) == SOUND, ending
        assert [r.build.delivered for r in rows(result, ending=ending)][:4] == [
            TEXTS[:k] for k in range(4)
        ]
    assert verdicts(result, ending="abort") == ["reported"] * 3 + ["intact"]
    assert [(r.build.verdict, r.build.relayed) for r in rows(result, ending="error")] == [
        ("reported", True)
    ] * 4
    assert messages(result, "clean") == {"the stream was cut"}
    if transport == "stdio":
        assert [messages(result, each) for each in ("drop", "reset")] == [{"1:"}, {"-9:"}]
        assert messages(result, "error") == {f"1: {FAILURE}"}
    else:
        assert messages(result, "drop") == {"the connection dropped"}
        assert all("reset" in text.lower() for text in messages(result, "reset"))
        assert messages(result, "error") == {f"1011: {FAILURE}"}
    assert (result.exit_code, result.probe.transport, result.plan.untried) == (0, transport, ())


def test_a_client_that_takes_an_early_end_for_the_whole_is_caught(kit, transport):
    result = kit.compare(probe(kit, transport, "swallows"), endings="clean,drop,error")
    assert verdicts(result, "baseline", ending="drop") == ["silent"] * 3 + ["intact"] * 2
    assert verdicts(result, "baseline", ending="error") == ["swallowed"] * 4
    assert changes(result, ending="clean")[:3] == ["fixed"] * 3
    ends = "exit 1" if transport == "stdio" else "dropped"
    assert re.search(rf'after 0–2 of 4 events, up to text: "aus " \([^)]*{ends}\) ', said(result))
    assert '{"text": "Grüße "}\n{"text": "aus "}\n' in said(result)
    assert "response" not in said(result)


@only("pypi")
def test_a_client_that_waits_after_the_end_hangs(kit, transport):
    result = kit.compare(probe(kit, transport, "sound", "waits", timeout=0.5), endings="drop")
    assert verdicts(result, "candidate") == ["hung"] * 4 + ["intact"]
    assert result.exit_code == 1


@only("pypi")
def test_the_probes_own_error_event_is_sent_in_place_of_the_transports(kit, transport):
    keys = 'error_event = { error = "Overloaded {{request.json.id}}" }' + REPLIES
    result = kit.sweep(probe(kit, transport, keys=keys), endings="error")
    assert messages(result, "error") == {"Overloaded a long id"}


@only("pypi")
def test_a_close_code_that_is_handed_on_is_not_swallowed(kit):
    body = """
        try:
            cut.content(list(toy.listen(cut.url, 5, "sound")))
        except ConnectionError as error:
            return {"code": int(str(error)[:4]) if toy.VERSION == "2.0.0" else None}
        return {"code": 1000}
    """
    keys = 'transport = "websocket"\nevents = [{ text = "a" }, { end = true }]'
    result = kit.compare(kit.probe(body=body, keys=keys), endings="error")
    assert {(r.baseline.verdict, r.candidate.verdict) for r in result.rows} == {
        ("swallowed", "reported")
    }


def test_every_split_arrives_as_two_reads(kit, transport):
    events = [{"text": "é"}, {"end": True}]
    result = kit.compare(probe(kit, transport, "one-read", events=events), cuts="splits")
    plain = rows(result, spelling="as-recorded")
    inside = [row for row in plain if row.where.startswith("event ")]
    # The toy takes a frame's two first bytes before it looks for more.
    caught = [row for row in inside if row.change == "fixed"]
    assert len(inside) - len(caught) == (2 if transport == "websocket" else 0)
    assert len(caught) > 20
    assert set(verdicts(result, "candidate")) == {"intact"}
    assert {row.change for row in plain if row not in inside} == {"unchanged"}


def test_splits_on_a_websocket_include_fragments(kit):
    events = [{"text": "é"}, {"end": True}]
    result = kit.compare(probe(kit, "websocket", "by-frame", events=events), cuts="splits")
    assert set(changes(result, spelling="as-recorded")) == {"unchanged"}
    [finding] = result.findings
    assert finding.change == "fixed"
    assert finding.title.endswith("on a stream with a message in two fragments")


def test_byte_cuts_reach_a_sound_client_as_they_are(kit, transport):
    events = [{"text": "é {{request.json.id}}"}, {"end": True}]
    keys = "placeholders = true" + REPLIES
    result = kit.sweep(probe(kit, transport, keys=keys, events=events), cuts="bytes")
    first = result.streams[0].steps[0]
    for row in result.rows:
        assert row.build.delivered == ["é a long id"] * (row.k >= first), row.id
        assert row.build.verdict == ("intact" if row.is_whole else "reported"), row.id
    # Even inside a frame, the client gets the close as a close.
    clean = {row.build.error.message for row in rows(result, ending="clean")[:-1]}
    assert clean == {"the stream was cut"}


@only("pypi")
def test_every_spelling_gives_the_same_answer_and_the_others_are_left_out(kit, transport):
    events = [{"text": "é", "id": "{{request.json.id}}"}, {"end": True}]
    path = probe(kit, transport, keys=REPLIES, events=events)
    result = kit.sweep(path, spellings="all,large,fragments+pings", endings="clean")
    own = {"websocket": {"fragments", "pings", "fragments+pings"}, "stdio": {"lf", "crlf"}}
    whole = {row.spelling: row.build.verdict for row in result.rows if row.is_whole}
    assert whole == dict.fromkeys(
        {"as-recorded", "raw-unicode", "large", *own[transport]}, "intact"
    )
    [remark] = result.remarks
    assert f"no meaning on the transport {transport}" in remark
    assert re.search(r"\bbom, .*gzip, .*zstd, sized", remark)
    assert result.plan.untried == ()


@only("pypi")
def test_a_run_goes_on_without_its_only_spelling(kit, transport):
    result = kit.sweep(probe(kit, transport), spellings="gzip", endings="clean")
    assert verdicts(result) == SOUND
    assert "were left out: gzip." in said(result)


def test_a_socket_or_a_child_that_is_left_behind_is_a_leak(kit, transport):
    result = kit.compare(probe(kit, transport, "sound", "leaks", timeout=1), endings="abort")
    assert verdicts(result, "baseline") == ["reported"] * 3 + ["intact"]
    assert verdicts(result, "candidate") == ["leaked"] * 3 + ["intact"]
    left = "the child process running" if transport == "stdio" else "the socket open"
    assert result.findings[0].title == f"A call leaves {left} when the caller stops reading"
    assert f"| leaves {left}" in said(result)


def test_a_child_goes_on_when_its_input_has_ended_before_the_stream(kit):
    path = probe(kit, "stdio", "ends-input", "ends-input-and-leaks", keys=REPLIES, timeout=0.5)
    result = kit.compare(path, endings="stall,abort")
    assert {r.baseline.error.type for r in rows(result, ending="stall")[:4]} == {"TimeoutError"}
    assert changes(result, ending="abort")[:3] == ["regressed"] * 3


@only("pypi")
def test_a_client_that_reads_on_after_the_caller_has_stopped_hangs(kit, transport):
    result = kit.sweep(
        probe(kit, transport, "", "drains", timeout=0.5), endings="abort", only="abort/1"
    )
    assert verdicts(result) == ["hung"]


@only("pypi")
def test_a_client_gets_its_replies_while_the_stream_is_held(kit, transport):
    path = probe(kit, transport, "", "says-bye", keys=REPLIES, events=EVENTS[:1] * 9 + EVENTS)
    [row] = kit.sweep(path, endings="abort", only="abort/1").rows
    assert (row.build.verdict, row.build.settled) == ("reported", "aborted")


@only("pypi")
def test_waiting_for_as_long_as_keep_alives_come_is_a_weak_point(kit, transport):
    keys = KEEP_ALIVE * (transport == "stdio")
    path = probe(kit, transport, "patient", keys=keys, events=EVENTS[2:], timeout=0.5)
    result = kit.compare(path, endings="trickle")
    assert [(r.baseline.weak, r.change) for r in result.rows[:2]] == [(True, "fixed")] * 2


@only("pypi")
def test_stdio_has_no_keep_alive_of_its_own(kit):
    result = kit.sweep(probe(kit, "stdio"), endings="clean,trickle")
    assert result.plan.untried == ("the ending trickle, as the probe's header has no keep_alive",)


AGAIN = """
    for last_try in (False, False, False, True):
        try:
            cut.content(list(toy.listen(ADDRESS, cut.timeout, "sound")))
            return "finished"
        except (EOFError, ConnectionError, ValueError):
            if last_try:
                raise
"""


@only("pypi")
@pytest.mark.parametrize(
    ("later", "verdict", "tries"), [("same", "reported", 4), ("whole", "intact", 2)]
)
def test_a_client_may_connect_or_start_its_child_again(kit, transport, later, verdict, tries):
    body = AGAIN.replace("ADDRESS", "cut.command" if transport == "stdio" else "cut.url")
    keys = f'transport = "{transport}"\nlater = "{later}"\nevents = [{{text="a"}}, {{end=true}}]'
    [row] = kit.sweep(kit.probe(body=body, keys=keys), only="drop/1").rows
    assert (row.build.verdict, row.build.requests, row.build.connections) == (verdict, tries, tries)


@only("pypi")
def test_a_handshake_can_be_refused_and_greeted(kit):
    keys = """
        transport = "websocket"
        events = [{ text = "a" }, { end = true }]
        replies = [
          { when.path = "/live", status = 429, times = 2 },
          { when.method = "OPEN", json.text = "welcome to {{request.path}}" },
        ]
    """
    body = AGAIN.replace("ADDRESS", "cut.url")
    [row] = kit.sweep(kit.probe(body=body, keys=keys), only="clean/2").rows
    assert (row.build.content, row.build.connections) == (["welcome to /live", "a"], 3)


@only("pypi")
def test_verify_searches_the_faults_of_the_transport(own_kit, transport):
    kit = own_kit
    kit.publish("1.0.0", "one-read")
    kit.publish("2.0.0")
    path = probe(kit, transport, "one-read", events=EVENTS[2:], timeout=0.5)
    found = diffcut.verify("2.0.0", probes=[path], baseline="1.0.0", index_url=kit.registry.url)
    assert found.outcome == "fixed"
    assert any("two reads" in finding.title for finding in found.findings)
    assert "which this kind of stream does not have" not in said(found)
    assert "<html" in diffcut.render(found, "html")


@pytest.mark.full
def test_equal_builds_show_no_change_in_two_thousand_cuts_on_busy_cores(kit, transport):
    events = [*({"text": f"wörd {n}"} for n in range(23)), {"end": True}]
    path = probe(kit, transport, keys=REPLIES, events=events, timeout=2)
    options = {"cuts": "events,bytes,splits", "endings": "clean,drop,reset,error,abort"}
    [result] = against_itself(path, 1, index_url=kit.registry.url, **options)
    assert len(result.rows) > 2_000
    assert [row.id for row in result.rows if row.change != "unchanged"] == []
    assert not any(row.candidate.may_be_defect for row in result.rows)


@only("pypi")
@pytest.mark.parametrize(("codec", "verdict"), [("utf-8", "intact"), ("latin-1", "broken")])
def test_a_probe_that_shows_json_as_text_is_not_faulted_for_its_spelling(kit, codec, verdict):
    body = f"""
        link, shown = toy.Socket(cut.url, 5, ""), ""
        while message := link.receive():
            cut.deliver(text := message.encode().decode({codec!r}))
            cut.content(shown := shown + text)
        return text
    """
    keys = 'transport = "websocket"\nevents = [{ text = "é🌍" }, { text = "東京" }]'
    options = {"spellings": "raw-unicode", "only": "raw-unicode/clean/2"}
    assert verdicts(kit.sweep(kit.probe(body=body, keys=keys), **options)) == [verdict]


@only("pypi")
def test_a_stalled_server_does_not_answer_a_close(kit):
    body = """
        link = toy.Socket(cut.url, cut.timeout, FAULT)
        try:
            for text in toy._texts(link, cut.timeout, FAULT):
                cut.deliver(text)
        finally:
            link.send("", first=0x88)
            if FAULT == "awaits-the-close":
                link.socket.settimeout(None)
                link.socket.recv(1)
            link.close()
    """
    probe(kit, "websocket")  # For its stream.
    keys = 'transport = "websocket"\nstreams = ["hello.jsonl"]'
    path = kit.probe({"2.0.0": "awaits-the-close"}, body=body, keys=keys, timeout=0.5)
    [row] = kit.compare(path, endings="stall", only="stall/1").rows
    assert (row.baseline.verdict, row.candidate.verdict) == ("reported", "hung")
