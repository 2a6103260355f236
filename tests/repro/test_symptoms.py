"""For each symptom, the script exits 1 on a build that has it, and 0 on a sound one."""

import json

import pytest

from support import duplex
from support.kit import only
from support.observing import CHOICE_0, LATE, chat_probe, probe_with
from support.recordings import conversation

ERROR = 'error_event = { error = "The server is overloaded" }'
PYTHON = """
client, text = toy.Client(cut.url, cut.timeout, FAULT), ""
for ask in ASKS:
    for item in client.stream(ask):
        cut.deliver(item)
        cut.content(text := text + item)
return "finished"
"""
JAVASCRIPT = """
let [client, text] = [new toy.Client(cut.url, cut.timeout, FAULT), ""];
for (const ask of ASKS) {
  for await (const item of client.stream(ask)) {
    cut.deliver(item);
    cut.content((text += item));
  }
}
return "finished";
"""


def live(kit, fault, *, after="sound", asks=("hello",), keys=ERROR, timeout=1):
    body = kit.either(PYTHON, JAVASCRIPT).replace("ASKS", json.dumps(asks))
    return kit.probe({"1.0.0": fault, "2.0.0": after}, body=body, keys=keys, timeout=timeout)


def case(fault, words, **options):
    name = "-".join([fault, *options.values()])
    return pytest.param(fault, options, words, id=name)


@pytest.mark.parametrize(
    ("fault", "options", "words"),
    [
        case("silent", "content: ?Grüße ?", endings="clean"),
        case("silent", "error: null", endings="drop"),
        case("silent", "error: null", endings="reset"),
        case("silent", "error: null", endings="clean", spellings="sized"),
        case("repeats", "items: [?Grüße ?,?Grüße ?]", endings="clean"),
        case("exits", "the process ended with 7", endings="clean"),
        case("misspells", "TruncatedEror", endings="clean"),
        case("waits", "seconds: 1", endings="drop", only="1"),
        case("reconnects", "requests: ", endings="clean", only="1"),
        case("sleeps", "still running", endings="clean", only="1"),
        case("spins", "Got: a ", endings="clean", only="1"),
        case("reads-on", "TruncatedError", endings="drop"),
        case("lf-only", "cannot parse", endings="clean", spellings="crlf"),
        case("chunkwise", "\ufffd", cuts="splits"),
    ],
)
def test_a_fault_of_a_plain_client(kit, scripts, fault, options, words):
    result = kit.between(fault, "sound", timeout=1, **options)
    said = scripts.show_a_fix(result).replace("None", "null").replace(", ", ",")
    assert words in said.replace("'", "?").replace('"', "?")


@pytest.mark.parametrize(
    ("fault", "options", "words"),
    [
        case("swallows", "that the server has reported one", endings="error"),
        case("leaks", "left_open: true", endings="abort"),
        case("drains", "ends promptly", endings="abort"),
        case("patient", "still running", endings="trickle", only="1"),
        case("ignores-gzip", "expected: no error", endings="clean", spellings="gzip"),
        case("caps", "too large", endings="clean", spellings="large"),
    ],
)
def test_a_fault_that_takes_a_live_server(kit, scripts, fault, options, words):
    assert words in scripts.show_a_fix(kit.compare(live(kit, fault), **options)).lower()


def test_a_missing_finish_reason_alone_is_shown_as_a_weak_point(kit, scripts):
    body = kit.either(
        "run = {}\ncut.content(list(toy.stream(cut.url, 5, FAULT, run)))\nreturn run.get('finish')",
        "const [run, all] = [{}, []];\n"
        "for await (const item of toy.stream(cut.url, 5, FAULT, run)) all.push(item);\n"
        "cut.content(all);\nreturn run.finish;",
    )
    result = kit.compare(kit.probe({"1.0.0": "silent"}, body=body), endings="clean")
    assert result.findings[0].weak
    assert "Expected: an error, as this is less" in scripts.show_a_fix(result)


@pytest.mark.parametrize(
    ("then", "words"),
    [('cut.saved("Grüße aus 東京")', "what is saved"), ('cut.violate("no end")', "no end")],
)
def test_a_rule_of_the_probes_own(kit, scripts, then, words):
    result = kit.compare(kit.probe({"1.0.0": "silent"}, then=then), only="clean/1")
    assert words in scripts.show_a_fix(result)


def test_a_client_that_resumes_is_sent_the_rest(kit, scripts):
    result = kit.between("resumes-from-the-start", "resumes", keys='later = "resume"')
    scripts.show_a_fix(result)
    assert "東京" in scripts.run("2.0.0").stdout.partition("Got:")[2]


@pytest.mark.quick
def test_scripted_replies_and_placeholders_are_served(kit, scripts):
    keys = """
        events = [{text = "for {{request.json.ask}}"}, {text = "{{request.method}}"}, {end = true}]
        error_event = { error = "No {{request.json.ask}}" }
        replies = [
          { when.path = "/c*", when.headers.Accept-Encoding = "gzip", status = 429, times = 2 },
          { when.json.ask = "hello", stream = true, headers.x-echo = "{{request.path}}" },
        ]
    """
    scripts.show_a_fix(kit.compare(live(kit, "swallows", keys=keys), endings="error", only="2"))
    after = scripts.run("2.0.0").stdout
    assert "for helloPOST" in after
    assert "No hello" in after


@pytest.mark.parametrize("cut", ["talk-1/error/1", "talk-2/error/1"])
def test_the_other_turns_of_a_conversation_arrive_whole(kit, scripts, cut):
    def turn(*texts):
        events = [*({"text": text} for text in texts), {"end": True}]
        return "POST", "/v1/chat", 200, "".join(f"data: {json.dumps(e)}\n\n" for e in events)

    talk = kit.folder / "talk.har"
    talk.write_text(conversation(("POST", "/v1/chat", 429, "{}"), turn("a", "b"), turn("c", "d")))
    probe = live(kit, "swallows", asks=["one", "two"])
    result = kit.compare(probe, conversation=talk, endings="error", only=cut)
    talk.unlink()
    assert ("acd" if cut.startswith("talk-1") else "abc") in scripts.show_a_fix(result)


def test_events_in_process_need_no_server(kit, scripts):
    body = kit.either(
        """
        cut.content([event["text"] for event in cut.events if "text" in event])
        return FAULT == "silent" or {"end": True} in cut.events
        """,
        """
        cut.content(cut.events.flatMap((event) => event.text ?? []));
        if (FAULT !== "silent" && !cut.events.some((event) => event.end)) throw new Error("no end");
        return true;
        """,
    )
    result = kit.compare(kit.probe({"1.0.0": "silent"}, body=body, keys="wire = false"))
    scripts.show_a_fix(result)
    assert "127.0.0.1" not in scripts.path.read_text(encoding="utf-8")


@pytest.mark.parametrize("transport", ["websocket", "stdio"])
@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("swallows", {"only": "clean/2"}),
        ("swallows", {"only": "drop/2"}),
        ("swallows", {"endings": "reset"}),
        ("swallows", {"endings": "error"}),
        ("swallows", {"cuts": "bytes", "only": "drop/30"}),
        ("one-read", {"cuts": "splits", "only": "30"}),
        ("leaks", {"endings": "abort"}),
        ("drains", {"endings": "abort"}),
        ("patient", {"endings": "trickle", "only": "1"}),
    ],
)
def test_a_fault_on_another_transport(kit, scripts, transport, fault, options):
    keys = duplex.REPLIES + "keep_alive = { ping = true }\n" * (transport == "stdio")
    events = [{"text": "for {{request.json.id}}"} if "cuts" not in options else {"text": "a"}]
    keys += "placeholders = true"
    probe = duplex.probe(kit, transport, fault, keys=keys, events=events + duplex.EVENTS, timeout=1)
    scripts.show_a_fix(kit.compare(probe, **options))


@pytest.mark.parametrize("transport", ["websocket", "stdio"])
def test_a_stream_that_starts_at_once(kit, scripts, transport):
    scripts.show_a_fix(kit.compare(duplex.probe(kit, transport, "swallows"), only="clean/1"))


def test_a_message_in_fragments(kit, scripts):
    probe = duplex.probe(kit, "websocket", "by-frame")
    scripts.show_a_fix(kit.compare(probe, spellings="fragments", endings="clean"))


def test_a_change_is_shown_against_the_baseline(kit, scripts):
    probe = live(kit, "sound", after="reconnects", asks=["a", "b"])
    scripts.write(kit.compare(probe, endings="clean"))
    before, after = scripts.run("1.0.0"), scripts.run("2.0.0")
    assert (before.returncode, after.returncode) == (0, 1)
    assert after.stdout.endswith("connections: 2\nIt differs from the baseline.\n")


@only("pypi")
def test_a_leak_is_looked_for_while_the_event_loop_runs(kit, scripts):
    top = """
        async def replay_async(cut):
            for item in toy.Client(cut.url, cut.timeout, FAULT).stream():
                cut.deliver(item)
    """
    probe = kit.probe({"1.0.0": "leaks"}, top=top, keys="calls.async = {}")
    scripts.show_a_fix(kit.compare(f"{probe}:async", endings="abort", only="1"))
    assert "def replay(" not in scripts.path.read_text(encoding="utf-8")


@only("npm")
def test_an_error_that_nothing_can_catch(kit, scripts):
    then = 'if (FAULT === "silent" && !text.endsWith("東京")) Promise.reject(new Error("lost"));'
    result = kit.compare(kit.probe({"1.0.0": "silent"}, then=then), endings="clean")
    assert "Error: lost" in scripts.show_a_fix(result)


@only("npm")
def test_a_leak_is_looked_for_before_the_clients_timeout_closes_it(kit, scripts):
    scripts.show_a_fix(kit.compare(live(kit, "leaks", timeout=0.8), endings="abort", only="1"))


@pytest.mark.parametrize(
    ("fault", "ending", "statuses"),
    [
        ("silent", "clean", {"sound": 0, "shortens+silent": 2}),
        ("repeats", "clean", {"sound": 0, "shortens": 2}),
        ("swallows", "error", {"sound": 0}),
    ],
)
def test_a_sweep_knows_a_sound_build_from_one_with_another_fault(
    kit, scripts, fault, ending, statuses
):
    scripts.write(kit.sweep(kit.probe({"2.0.0": fault}, keys=ERROR), only="1", endings=ending))
    assert scripts.run("2.0.0").returncode == 1
    for other, status in statuses.items():
        ran = scripts.run("3.0.0", kit.files("3.0.0", other))
        assert ran.returncode == status, ran.stdout


def test_a_call_that_outlasts_its_timeout_and_then_ends_has_the_problem(kit, scripts):
    body = kit.either(PYTHON, JAVASCRIPT).replace("ASKS", '["hello"]')
    timeout = kit.either('(7 if FAULT == "deaf" else 1)', '(FAULT === "deaf" ? 7 : 1)')
    body = body.replace("cut.timeout", f"cut.timeout * {timeout}")
    probe = kit.probe({"1.0.0": "deaf"}, body=body, timeout=1)
    scripts.show_a_fix(kit.compare(probe, endings="stall", only="1"))


@pytest.mark.parametrize(
    ("each", "endings", "words"),
    [
        (
            (
                "if not NEW and 'usage' in event: event['usage']['input'] = 0",
                "if (!NEW && event.usage) event.usage.input = 0",
            ),
            "clean",
            "412",
        ),
        (
            (
                "event['run'] = uuid.uuid4().hex; NEW or event.pop('role', None)",
                "event.run = crypto.randomUUID(); if (!NEW) delete event.role",
            ),
            "clean",
            "robot",
        ),
        (
            (
                "if not NEW and 'error' in event: raise OSError('failed')",
                "if (!NEW && event.error) throw new Error('failed')",
            ),
            "error",
            "failed",
        ),
        (
            (
                "if 'error' in event: NEW and cut.result(event); raise OSError('failed')",
                "if (event.error) { if (NEW) cut.result(event); throw new Error('failed'); }",
            ),
            "error",
            "failed",
        ),
    ],
    ids=["value", "value-beside-a-random-id", "message", "message-in-the-result"],
)
def test_a_wrong_value_or_message(kit, scripts, each, endings, words):
    assert words in scripts.show_a_fix(kit.compare(probe_with(kit, each), endings=endings))


def test_an_item_that_is_held_back(kit, scripts):
    source = "(events if NEW else late)(cut)", "(NEW ? events : late)(cut)"
    scripts.show_a_fix(kit.compare(probe_with(kit, source=source, top=LATE), endings="drop"))


def test_another_request(kit, scripts):
    source = "events(cut, '/talk' if NEW else '/chat')", "events(cut, NEW ? '/talk' : '/chat')"
    scripts.write(kit.compare(probe_with(kit, source=source), endings="clean"))
    before, after = scripts.run("1.0.0"), scripts.run("2.0.0")
    assert ("/chat" in before.stdout, "/talk" in after.stdout) == (True, True)
    assert {before.returncode, after.returncode} == {0, 1}


@pytest.mark.parametrize(
    ("fault", "row"),
    [
        (
            {"each": [it.replace("NEW", "NEW == 0") for it in CHOICE_0]},
            "variant:usage-only/events/clean/7",
        ),
        ({"checks_status": ("NEW", "NEW")}, "answer:500-post-chat/events/clean/6"),
    ],
    ids=["variant", "answer"],
)
def test_an_edit(kit, scripts, fault, row):
    scripts.show_a_fix(kit.compare(chat_probe(kit, **fault), only=f"openai-chat/{row}"))


def test_text_that_a_sweep_loses_under_a_variant(kit, scripts):
    strips = (
        "if not NEW: text = text if text.strip() else ''",
        "if (!NEW && !text.trim()) text = ''",
    )
    row = "openai-chat/variant:white-space/events/clean/11"
    probe = chat_probe(kit, on_text=strips)
    scripts.show_a_fix(kit.sweep(probe, build="1.0.0", allow_stale=True, only=row))


def test_one_event_on_each_connection(kit, scripts):
    row, keys = "hello/answer:one-event-each/events/clean/4", 'later = "resume"'
    body = kit.either(
        """
        import json, urllib.request
        events = []
        for _ in range(9 if toy.VERSION == "2.0.0" else 2):
            lines = urllib.request.urlopen(cut.url, timeout=cut.timeout)
            events += [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]
            cut.content(events)
            if events[-1].get("end"):
                return "finished"
        """,
        """
        const events = [];
        for (let n = 0; n < (toy.VERSION === "2.0.0" ? 9 : 2); n++) {
          const lines = (await (await fetch(cut.url)).text()).match(/(?<=data:).*/g);
          events.push(...lines.map((line) => JSON.parse(line)));
          cut.content(events);
          if (events.at(-1).end) return "finished";
        }
        """,
    )
    scripts.show_a_fix(kit.compare(kit.probe(body=body, keys=keys), only=row))
