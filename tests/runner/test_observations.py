"""All that a caller gets, in both languages: each fault is caught, and a sound build passes."""

import json

import pytest

import diffcut
from support import duplex
from support.kit import changes, only, rows
from support.observing import LATE, probe_with
from support.recordings import conversation


def titles(result):
    return [(each.finding.change, each.finding.title) for each in result.conclusion.news]


def first_line(result):
    return diffcut.render(result, "markdown").partition("** ")[0].removeprefix("**")


@pytest.mark.parametrize("is_new", [True, False])
def test_a_lost_value_is_a_regression_and_to_mend_it_is_a_fix(kit, is_new):
    each = (
        f"if NEW == {is_new} and 'usage' in event: event['usage']['input'] = 0",
        f"if (NEW === {str(is_new).lower()} && event.usage) event.usage.input = 0",
    )
    result = kit.compare(probe_with(kit, each))
    now, was = ("0", "412") if is_new else ("412", "0")
    change = "regressed" if is_new else "fixed"
    assert titles(result) == [(change, f"The final `usage.input` is now `{now}`, and was `{was}`")]
    assert result.exit_code == is_new


def test_a_fixed_value_does_not_cover_for_a_new_problem_at_a_cut(kit):
    each = (
        "if NEW and 'error' in event: break\n    if not NEW: event.pop('role', None)",
        "if (NEW && event.error) break; if (!NEW) delete event.role",
    )
    result = kit.compare(probe_with(kit, each), endings="clean,error")
    assert [change for change, _ in titles(result)] == ["regressed", "fixed"]


def test_a_new_field_is_a_change_which_the_first_line_names(kit):
    each = ("if NEW: event['mood'] = 'calm'", "if (NEW) event.mood = 'calm'")
    result = kit.compare(probe_with(kit, each))
    assert first_line(result) == (
        'Changes behaviour: `mood` in item 1 is now `"calm"`, and was missing.'
    )
    assert (result.exit_code, kit.compare(probe_with(kit, each), expect_same=True).exit_code) == (
        0,
        1,
    )


def test_text_and_bytes_differ_and_an_item_is_copied_at_once(kit):
    each = (
        "cut.deliver(held := {'data': b'ab' if NEW else 'ab'}); held.clear()",
        "const held = { data: NEW ? Buffer.from('ab') : 'ab' }; cut.deliver(held); delete held.data",
    )
    [(_, title)] = titles(kit.compare(probe_with(kit, each), endings="clean"))
    assert title == '`data` in item 1 is now the bytes `"ab"`, and was `"ab"`'


def test_an_object_shows_its_public_fields(kit):
    top = (
        "class Event:\n    def __init__(self): self._data, self._own = 'a', NEW\n"
        "    data = property(lambda self: self._data)\n"
        "class Node:\n    def __init__(self): self.name, self._own = 'n', NEW\n",
        "class Event { #data = 'a'; _own = NEW; get data() { return this.#data; } }\n"
        "class Node { name = 'n'; _own = NEW; }",
    )
    each = ("cut.deliver([Event(), Node()])", "cut.deliver([new Event(), new Node()])")
    result = kit.compare(probe_with(kit, each, top=top), endings="clean", expect_same=True)
    assert result.rows[-1].candidate.delivered[0] == [{"data": "a"}, {"name": "n"}]
    assert result.exit_code == 0


def test_nulls_versions_clocks_and_random_ids_raise_no_alarm(kit):
    top = (
        "from datetime import datetime, timedelta\nCLIENT = uuid.uuid4().hex\n",
        "const CLIENT = crypto.randomUUID();",
    )
    source = (
        "events(cut, headers={'user-agent': f'toy/{toy.VERSION}', 'x-client': CLIENT, "
        "'idempotency-key': uuid.uuid4().hex, 'x-sent': str(int(time.time()))})",
        "events(cut, '/chat', { 'user-agent': `toy/${toy.VERSION}`, 'x-client': CLIENT, "
        "'idempotency-key': crypto.randomUUID(), 'x-sent': Math.floor(Date.now() / 1000) })",
    )
    each = (
        "event |= {'run': uuid.uuid4().hex, 'at': int(time.time()), 'by': toy.VERSION}; "
        "event |= {'now': datetime.now(), 'took': timedelta(seconds=time.time() % 2)}; "
        "event |= {'audio': None} if NEW else {}; print('got one at', time.time(), uuid.uuid4())",
        "event = { ...event, run: crypto.randomUUID(), at: new Date(), by: toy.VERSION }; "
        "if (NEW) event.audio = null; console.log('got one at', Date.now(), crypto.randomUUID())",
    )
    result = kit.compare(probe_with(kit, each, source, top), expect_same=True)
    assert (set(changes(result)), result.exit_code) == ({"unchanged"}, 0)
    assert result.rows[-1].candidate.delivered[0]["run"] == "<varies>"


def test_a_checksum_that_differs_between_the_builds_is_not_taken_for_an_id(kit):
    top = (
        "import hashlib\nCLIENT = uuid.uuid4().hex",
        "import { createHash } from 'node:crypto';\nconst CLIENT = crypto.randomUUID();",
    )
    each = (
        "event |= {'by': CLIENT, 'sum': hashlib.sha256(toy.VERSION.encode()).hexdigest()}",
        "event.by = CLIENT; event.sum = createHash('sha256').update(toy.VERSION).digest('hex')",
    )
    result = kit.compare(probe_with(kit, each, top=top), expect_same=True)

    first = result.controls[0].candidate.delivered[0]
    assert (first["by"], len(first["sum"]), result.exit_code) == ("<varies>", 64, 1)


def test_a_probe_whose_items_all_look_the_same_is_warned(kit):
    body = kit.either(
        "for event in events(cut): cut.deliver(object()), cut.content([object()])",
        "for await (const event of events(cut)) cut.deliver({ n: 1 }), cut.content([{ n: 1 }]);",
    )
    path = probe_with(kit)
    start = kit.either("    final = {}", "let final = {};")
    end = kit.either(f"    {body}\n    return\n", f"{body} return;\n")
    path.write_text(path.read_text().replace(start, end + start))
    assert "looks the same" in kit.sweep(path, endings="drop").cautions[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("'/talk'", "A call now sends `POST /talk` in place of `POST /chat`"),
        ("'/chat?beta=1'", 'The parameter `beta` of `POST /chat` is now `"1"`, and was missing'),
        (
            "'/chat', {'x-tag': 'a'}",
            'The header `x-tag` of `POST /chat` is now `"a"`, and was missing',
        ),
        (
            "'/chat', {}, {'model': 'n'}",
            '`model` in the body of `POST /chat` is now `"n"`, and was `"m"`',
        ),
    ],
)
def test_another_request_is_a_change(kit, arguments, words):
    new = f"events(cut, {arguments})"
    source = f"({new} if NEW else events(cut))", f"(NEW ? {new} : events(cut))"
    assert titles(kit.compare(probe_with(kit, source=source), endings="clean")) == [
        ("changed", words)
    ]


def test_a_credential_is_compared_and_never_shown(kit):
    source = (
        "events(cut, headers={'authorization': 'Bearer ' + 'ab'[NEW] * 3 + 'hunter'})",
        "events(cut, '/chat', { authorization: 'Bearer ' + 'ab'[+NEW].repeat(3) + 'hunter' })",
    )
    result = kit.compare(probe_with(kit, source=source), endings="clean")
    [(change, title)] = titles(result)
    assert (change, title[:26]) == ("changed", "The header `authorization`")
    for format in ("json", "markdown", "html"):
        text = diffcut.render(result, format)
        assert "aaahunter" not in text
        assert "bbbhunter" not in text


def test_a_clearly_longer_pause_between_requests_is_a_change(kit):
    top = (
        "def twice(cut):\n    [*events(cut)]\n    time.sleep(0.8 if NEW else 0.01)\n"
        "    yield from events(cut)\n",
        "async function* twice(cut) { for await (const _ of events(cut)); "
        "await sleep(NEW ? 800 : 10); yield* events(cut); }",
    )
    probe = probe_with(kit, source=("twice(cut)", "twice(cut)"), top=top)
    [(change, title)] = titles(kit.compare(probe, only="clean/3"))
    assert (change, "ms before its next request" in title) == ("changed", True)


@pytest.mark.parametrize(
    ("each", "top", "line"),
    [
        (("if NEW: print('debug')", "if (NEW) console.log('debug')"), ("", ""), "debug"),
        (("", ""), ("if NEW: print('hello')\n", "if (NEW) console.error('hello');"), "hello"),
        (
            (
                "if NEW: warnings.warn('old', DeprecationWarning)",
                "if (NEW && !globalThis.told) console.warn((globalThis.told = 'DeprecationWarning: old'))",
            ),
            ("", ""),
            "DeprecationWarning: old",
        ),
    ],
)
def test_what_is_printed_is_a_change_even_if_it_comes_once(kit, each, top, line):
    result = kit.compare(probe_with(kit, each, top=top), cuts="events,bytes", endings="clean")
    assert titles(result) == [("changed", f"A call now prints `{line}`")]


def test_what_both_builds_print_once_or_by_chance_is_no_change(kit):
    each = (
        "if not hasattr(toy, 'told'): print(setattr(toy, 'told', 1))\n"
        "    if os.urandom(1)[0] < 80: print('a race')",
        "if (!globalThis.told) console.log((globalThis.told = 'once')); "
        "if (Math.random() < 0.3) console.log('a race')",
    )
    result = kit.compare(probe_with(kit, each), cuts="events,bytes", endings="clean")
    assert (set(changes(result)), result.remarks) == ({"unchanged"}, ())


@pytest.mark.parametrize("is_new", [True, False])
def test_to_hold_an_item_back_is_a_regression_although_all_arrive_in_the_end(kit, is_new):
    source = (
        f"(late if NEW == {is_new} else events)(cut)",
        f"(NEW == {int(is_new)} ? late : events)(cut)",
    )
    result = kit.compare(probe_with(kit, source=source, top=LATE), endings="clean,drop,reset,error")
    change = "regressed" if is_new else "fixed"
    assert titles(result) == [
        (change, "A call holds back what has already arrived while the stream is open")
    ]
    [row] = rows(result, ending="drop", k=2)
    assert sorted([row.baseline.while_open, row.candidate.while_open]) == [1, 2]


def test_to_lose_the_servers_message_is_a_regression(kit):
    each = (
        "if NEW and 'error' in event: raise OSError('failed')",
        "if (NEW && event.error) throw new Error('failed')",
    )
    result = kit.compare(probe_with(kit, each), endings="error")
    assert [(each.change, each.id) for each in result.findings] == [
        ("regressed", "error-message-lost")
    ]


REFUSAL = (
    "class Refusal(Exception):\n    def __init__(self, text, **fields):\n"
    "        super().__init__(text); vars(self).update(fields)\n",
    "const refusal = (text, fields) => Object.assign(new Error(text), fields);",
)


@pytest.mark.parametrize("drops", [True, False])
def test_a_field_that_an_error_loses_is_a_change_and_what_varies_in_it_is_none(kit, drops):
    each = (
        "if 'error' in event: raise Refusal(event['error'], at=time.time(), url=cut.url, "
        "port=int(cut.url.split(':')[2]), by=toy.VERSION, link=object(), "
        f"data={{'id': uuid.uuid4().hex, 'status': None if NEW and {drops} else 529}})",
        "if (event.error) throw refusal(event.error, { at: Date.now(), url: cut.url, "
        "port: +new URL(cut.url).port, by: toy.VERSION, link: new AbortController(), "
        f"data: {{ id: crypto.randomUUID(), status: NEW && {int(drops)} ? null : 529 }} }})",
    )
    result = kit.compare(probe_with(kit, each, top=REFUSAL), endings="error", expect_same=True)
    words = "`data.status` in the error is now missing, and was `529`"
    assert [(change, title[-len(words) :]) for change, title in titles(result)] == [
        ("changed", words)
    ] * drops
    assert result.exit_code == drops


def test_an_error_that_loses_its_cause_is_a_change(kit):
    each = (
        "if 'error' in event: raise OSError(event['error']) from (None if NEW else KeyError())",
        "if (event.error) throw new Error(event.error, NEW ? {} : { cause: new URIError() })",
    )
    [(change, title)] = titles(kit.compare(probe_with(kit, each), endings="error"))
    assert (change, "`cause` in the error is now missing" in title) == ("changed", True)


@only("npm")
def test_a_field_of_an_error_is_not_missing_because_it_is_hidden_or_a_function(kit):
    each = (
        "",
        "if (event.error) throw Object.defineProperty(refusal(event.error, { retry: NEW ? () => 1 "
        ": new AbortController() }), 'status', { value: 529, enumerable: NEW })",
    )
    result = kit.compare(probe_with(kit, each, top=REFUSAL), endings="error")
    assert titles(result) == []
    assert result.rows[0].baseline.error_fields == {"retry": "<object>", "status": 529}


@only("npm")
def test_a_client_that_hands_on_the_responses_headers_is_not_faulted_for_a_spelling(kit):
    body = """
        const response = await fetch(cut.url);
        await response.arrayBuffer();
        cut.result({ headers: response.headers });
    """
    spellings = "sized,chunk-splits"
    result = kit.sweep(kit.probe(body=body), spellings=spellings, endings="clean")
    wholes = [row.build for row in result.rows if row.is_whole]
    assert {each.verdict for each in wholes} == {"intact"}
    assert any("connection" in each.result["headers"] for each in wholes)


def test_one_swallowed_exception_is_one_problem(kit):
    top = (
        "def quiet(cut):\n    try:\n        yield from events(cut)\n"
        "    except (OSError, http.client.HTTPException):\n        if not NEW: raise\n",
        "async function* quiet(cut) { try { yield* events(cut); } catch (e) { if (!NEW) throw e; } }",
    )
    result = kit.compare(probe_with(kit, source=("quiet(cut)",) * 2, top=top), endings="drop,reset")
    assert {"regressed", "fixed"} <= set(changes(result))
    assert first_line(result) == "Adds 1 problem and fixes none."


def test_a_programming_error_on_a_whole_stream_is_a_finding_on_every_build(kit):
    with pytest.raises(diffcut.MeasureError):  # This one raises on purpose.
        kit.with_fault("raises")
    probe = kit.probe({"1.0.0": "miscalls", "2.0.0": "miscalls"}, keys="events = [{ other = 1 }]")
    swept, compared = kit.sweep(probe), kit.compare(probe)
    [finding] = swept.findings
    assert kit.either("KeyError", "TypeError") in finding.title
    assert (swept.exit_code, changes(compared), compared.exit_code) == (1, ["still-broken"], 0)
    assert "as no build takes the whole of it" in compared.plan.untried[0]


def test_a_crash_at_the_first_event_is_one_problem_under_every_fault(kit):
    top = (
        "exec('def read(event): return event.is_building', sdk := {})",
        "const sdk = await import('data:text/javascript,export const read = (it) => it.isBuilding()');",
    )
    each = ("if NEW: sdk['read'](sdk['read'])", "if (NEW) sdk.read(event)")
    faults = {"endings": "clean,drop,error", "spellings": "crlf", "cuts": "events,splits"}
    result = kit.compare(probe_with(kit, each, top=top), sample=True, **faults)
    assert first_line(result) == "Adds 1 problem and fixes none."


def test_one_cut_alone_names_the_cause_that_the_full_run_does(kit):
    full = kit.with_fault("lf-only", spellings="crlf", cuts="splits")
    alone = kit.with_fault("lf-only", spellings="crlf", cuts="splits", only="crlf/splits/clean/9")
    assert [each.title for each in alone.findings] == [each.title for each in full.findings]


@only("pypi")
def test_time_that_is_left_goes_to_the_cuts_that_sampling_skipped(own_kit):
    kit, events = own_kit, ", ".join(['{ text = "a" }'] * 149)
    kit.publish("1.0.0")
    kit.publish("2.0.0", "silent")
    then = "if len(text) not in (64, 128, 149): raise toy.TruncatedError('the stream was cut')"
    keys = f'events = [{events}, {{ end = true }}]\nendings = ["clean", "drop"]'
    probe = kit.probe(keys=keys, then=then, timeout=0.5)
    [found] = diffcut.verify("latest", probes=probe, index_url=kit.registry.url).results
    lost = rows(found, change="regressed", ending="clean", cuts="events", spelling="as-recorded")
    assert {64, 128} <= {row.k for row in lost} <= {64, 128, 149}


@pytest.mark.parametrize("transport", ["websocket", "stdio"])
@pytest.mark.parametrize(
    ("fault", "news"),
    [
        ("sound", []),
        ("holds", [("regressed", "holds back what has already arrived")]),
        ("renames", [("changed", "`id` in ")]),
    ],
)
def test_messages_and_lateness_are_seen_on_the_other_transports(kit, transport, fault, news):
    probe = duplex.probe(kit, transport, after=fault, keys=duplex.REPLIES)
    found = titles(kit.compare(probe, endings="clean,drop"))
    assert len(found) == len(news), found
    assert all(
        a == b and words in title for (a, title), (b, words) in zip(found, news, strict=True)
    )


@only("pypi")
def test_a_fix_is_not_faulted_for_raising_on_a_recording_that_is_incomplete(kit):
    har = json.loads(conversation(("POST", "/chat", 200, 'data: {"text": "a"}\n\n')))
    har["log"]["entries"][0]["response"]["_incomplete"] = "the recording was stopped"
    (path := kit.folder / "cut.har").write_text(json.dumps(har))
    probe = kit.probe({"1.0.0": "silent"})
    done = kit.run("compare", probe, "--baseline=1.0.0", "--candidate=latest", "--stream", path)
    assert (done.returncode, done.stdout) == (4, "")
    assert "incomplete, because the recording was stopped" in done.stderr
