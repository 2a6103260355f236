"""Faults that only another stream or another answer shows, planted in a client of the probe's."""

import json

import pytest

import diffcut
from support import duplex
from support.kit import only, run
from support.observing import CHOICE_0, chat_probe, probe_with
from support.recordings import conversation


def compare(kit, probe, **options):
    return kit.compare(probe, edits=True, endings="clean", **options)


def news(result):
    return [(each.finding.change, each.finding.title) for each in result.conclusion.news]


def test_equal_builds_show_nothing_under_any_edit(kit):
    result = compare(
        kit, chat_probe(kit, ("event['run'] = uuid.uuid4().hex", "event.run = crypto.randomUUID()"))
    )
    assert (news(result), result.exit_code) == ([], 0)
    assert result.plan.edits.keys() == {"variant", "answer", "edit"}
    assert f" and {sum(result.plan.edits.values())} edits" in diffcut.render(result, "markdown")


@pytest.mark.quick
def test_a_crash_on_a_variant_is_one_regression_with_its_edit_and_its_cuts(kit):
    result = compare(kit, chat_probe(kit, CHOICE_0))
    error = kit.either("IndexError", "TypeError")
    regressions = [title for change, title in news(result) if change == "regressed"]
    assert regressions == [f"A call raises {error} when the last chunk has usage and no choice"]
    finding = result.findings[0]
    assert (finding.example, result.exit_code) == (
        "openai-chat/variant:usage-only/events/clean/7",
        1,
    )
    assert len(finding.consequences) == 7
    comment = diffcut.render(result, "markdown")
    assert '+ data: {"id":"chatcmpl-1"' in comment
    assert '"choices":[],"usage"' in comment
    assert "| after 6 of 7 events" in comment
    assert "an edit: the last chunk has usage and no choice" in diffcut.render(result, "html")
    diffcut.save(result, path := kit.folder / "result.json")
    assert diffcut.load(path).findings == result.findings


@only("pypi")
def test_a_sweep_finds_it_and_a_sound_build_passes(kit):
    found = kit.sweep(chat_probe(kit, CHOICE_0), edits=True, endings="clean")
    assert "variant-usage-only-broken-indexerror" in [each.id for each in found.findings]
    assert "edit" not in found.plan.edits
    sound = kit.sweep(chat_probe(kit), edits=True, endings="clean")
    assert not [each.title for each in sound.findings if "variant" in each.id]


@only("pypi")
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("text = text if text.strip() else ''", "white space"),
        ("text = '' if text == state.get('last') else text; state['last'] = text", "are equal"),
    ],
)
def test_text_that_is_lost_under_a_variant_is_a_regression(kit, fault, words):
    probe = chat_probe(kit, on_text=(f"if NEW: {fault}", ""))
    [(change, title)] = news(compare(kit, probe))[:1]
    assert (change, words in title) == ("regressed", True)
    found = kit.sweep(probe, edits=True, endings="clean").findings
    assert any(words in each.title and "loses part of" in each.title for each in found)


@only("pypi")
def test_to_leave_out_a_field_that_a_client_may_ignore_is_only_a_change(kit):
    result = compare(kit, chat_probe(kit, ("if NEW: event.pop('obfuscation', None)", "")))
    [(change, title)] = news(result)
    assert (change, "every chunk has `obfuscation`" in title) == ("changed", True)


@pytest.mark.parametrize(("dies", "change"), [("not NEW", "fixed"), ("NEW", "changed")])
@only("pypi")
def test_a_mechanical_edit_can_be_a_fix_and_is_never_a_regression(kit, dies, change):
    result = compare(kit, chat_probe(kit, (f"if {dies}: event.get('model', '') + ''", "")))
    assert news(result) == [
        (change, "A call raises TypeError when `model` is null in the first event")
    ]
    assert result.exit_code == 0


@only("pypi")
def test_a_difference_on_the_plain_stream_is_not_found_again_under_each_edit(kit):
    result = compare(kit, chat_probe(kit, ("if NEW: event['seen'] = True", "")))
    assert [each.finding.example.split("/")[1] for each in result.conclusion.news] == [
        "as-recorded"
    ]


def test_an_error_status_that_is_ignored_is_swallowed(kit):
    result = compare(kit, chat_probe(kit, checks_status=("not NEW", "!NEW")))
    title = "A call ends with no error when the server answers `POST /chat` with the status 500"
    assert news(result)[0] == ("regressed", title)
    row = next(row for row in result.rows if row.id == result.findings[0].example)
    assert (row.baseline.verdict, row.candidate.verdict) == ("reported", "swallowed")


@only("pypi")
def test_to_ask_again_after_an_error_is_sound_and_a_change(kit):
    result = compare(kit, chat_probe(kit, retries="NEW"))
    assert {change for change, _ in news(result)} == {"changed"}
    assert "no longer raises" in news(result)[0][1]


@pytest.mark.parametrize(("limit", "change"), [(6, "changed"), (2, "regressed")])
@only("pypi")
def test_a_client_that_gives_up_on_reconnections(kit, limit, change):
    body = f"""
        import json, urllib.request
        last, text = "", ""
        for _ in range({limit} if toy.VERSION == "2.0.0" else 20):
            asked = urllib.request.Request(cut.url, headers={{"last-event-id": last}})
            for line in urllib.request.urlopen(asked, timeout=cut.timeout):
                last = line[3:].strip() if line.startswith(b"id:") else last
                if line.startswith(b"data:"):
                    cut.deliver(event := json.loads(line[5:]))
                    if event.get("end"):
                        return "finished"
                    cut.content(text := text + (event.get("text") or ""))
        raise ConnectionError("gave up")
    """
    result = compare(kit, kit.probe(body=body, keys='later = "resume"', timeout=0.5))
    rows = {row.spelling: row for row in result.rows}
    empty = rows["answer:empty-reconnections"]
    assert (empty.change, empty.baseline.requests, empty.candidate.requests) == (
        "changed",
        9,
        limit,
    )
    assert ("answer:one-event-each" in rows) == (change == "regressed")
    assert news(result)[0][0] == change


@only("pypi")
def test_only_runs_one_edit_or_one_of_its_cuts(kit):
    probe, name = chat_probe(kit, CHOICE_0), "openai-chat/variant:usage-only/events/clean/"
    assert [(row.k, row.change) for row in kit.compare(probe, only=f"{name}7").rows] == [
        (7, "regressed")
    ]
    assert [row.k for row in kit.compare(probe, only=f"{name}2").rows] == [2, 7]
    for wrong in (f"{name}8", name.replace("usage-only", "nothing") + "7"):
        with pytest.raises(diffcut.UsageError, match="names no row"):
            kit.compare(probe, only=wrong)


@only("pypi")
def test_shards_with_edits_merge(kit):
    probe, paths = chat_probe(kit, CHOICE_0), [kit.folder / f"{n}.json" for n in (1, 2)]
    for number, path in enumerate(paths, 1):
        diffcut.save(compare(kit, probe, shard=f"{number}/2"), path)
    assert "when the last chunk has usage and no choice" in run("report", *paths).stdout


def verify_kept(kit, before, after):
    for version, line in (("1.0.0", before), ("2.0.0", after)):
        files = {kit.module("toy"): f"VERSION = FAULT = ''\ndef kept(event):\n    return {line}\n"}
        kit.registry.publish("toy", version, files)
    probe = chat_probe(kit, ("event = {**event, 'box': toy.kept(event)}", ""), timeout=0.5)
    return diffcut.verify("latest", probes=probe, index_url=kit.registry.url)


@only("pypi")
def test_a_sample_of_the_wrong_type_shows_nothing(own_kit):
    """The field is a list, and each build makes something else of a text or an object."""
    before, after = "event.get('marks', [])", "[*event.get('marks', [])]"
    assert verify_kept(own_kit, before, after).outcome == "no-change"


@only("pypi")
def test_verify_takes_a_field_from_the_diff_and_tries_the_rich_stream(own_kit):
    found = verify_kept(own_kit, "None", "event.get('container')")
    assert (found.outcome, len(found.conclusion.news)) == ("changed", 1)
    assert "`container` is added in the first event" in found.findings[0].title
    assert "openai-chat+rich" in {row.stream for row in found.results[0].rows}


@pytest.mark.parametrize("transport", ["websocket", "stdio"])
def test_the_other_transports_get_edits_and_answers(kit, transport):
    keys = duplex.REPLIES + 'error_event = { error = "Busy", id = "{{request.json.id}}" }'
    result = compare(kit, duplex.probe(kit, transport, keys=keys, timeout=0.5))
    assert (news(result), result.plan.edits["edit"] > 5) == ([], True)
    assert result.plan.edits["answer"] >= 2


@only("pypi")
def test_a_probe_with_no_wire_gets_edited_events(kit):
    body = """
        import types
        sdk = types.ModuleType("sdk")
        exec("def size(event, new): return len(event.get('text') or '' if new else event.get('text', ''))", vars(sdk))
        for event in cut.events:
            cut.deliver(sdk.size(event, toy.VERSION == "2.0.0"))
        cut.content(len(cut.events))
    """
    keys = f"wire = false\nevents = {json.dumps([{'text': 'a'}] * 2).replace(':', ' =')}"
    result = kit.compare(kit.probe(body=body, keys=keys), edits=True)
    assert news(result) == [
        ("fixed", "A call raises TypeError when `text` is null in the first event")
    ]
    assert result.plan.edits.keys() == {"edit"}


@only("pypi")
def test_an_edit_on_which_the_probe_itself_fails_is_no_finding(kit):
    result = compare(kit, probe_with(kit, ("event.get('text', '') + ''", "")))
    assert (news(result), result.exit_code) == ([], 0)
    assert result.plan.edits_failing


@only("pypi")
def test_a_variant_on_which_only_the_probe_now_fails_is_no_fix(kit):
    probe = chat_probe(kit, ("if not NEW: event['choices'][0]", ""))
    probe.write_text(probe.read_text().replace("cut.deliver)", "lambda it: it['choices'][0])"))
    result = kit.compare(probe, only="openai-chat/variant:usage-only/events/clean/7")
    assert [(row.change, row.candidate.verdict) for row in result.rows] == [
        ("unchanged", "reported")
    ]


@only("pypi")
def test_a_warning_that_only_a_variant_brings_out_is_a_change(kit):
    each = "if NEW and 'obfuscation' in event: print('padded')", ""
    [(change, title)] = news(compare(kit, chat_probe(kit, each)))
    assert (change, "`obfuscation`" in title, "prints `padded`" in title) == ("changed", True, True)


@pytest.mark.parametrize(
    ("message", "change"), [("e.message", "fixed"), ("'Bad model'", "changed")]
)
@only("npm")
def test_a_slip_in_a_class_of_the_clients_own_is_still_a_slip(kit, message, change):
    wrapped = f"Object.assign(new Error({message}), {{ cause: e }})"
    each = f"try {{ if (!NEW) event.model.length }} catch (e) {{ throw {wrapped} }}"
    found = news(compare(kit, chat_probe(kit, ("", each))))
    assert [it for it, title in found if "`model` is null" in title] == [change]


@only("pypi")
@pytest.mark.parametrize(("edits", "changes"), [("true", ["changed"]), ('"named"', [])])
def test_a_probe_may_leave_out_the_fields_that_the_change_does_not_name(kit, edits, changes):
    probe = chat_probe(kit, ("if NEW: event.get('model', '') + ''", ""))
    probe.write_text(probe.read_text().replace("# timeout", f"# edits = {edits}\n# timeout"))
    result = compare(kit, probe)
    assert [change for change, _ in news(result)] == changes
    assert ("does not name" in diffcut.render(result, "markdown")) == (not changes)


@only("pypi")
def test_a_later_turn_of_a_conversation_is_edited(kit):
    turns = ({"text": "a b"}, {"text": "c d", "usage": {"input": 412}})
    exchanges = (("POST", "/v1/chat", 200, f"data: {json.dumps(it)}\n\n") for it in turns)
    (path := kit.folder / "talk.har").write_text(conversation(*exchanges))
    client = "def read(event, new): return (event.get('usage') or {} if new else event.get('usage', {})).get('input')"
    body = """
        for question in (b"one", b"two"):
            for line in urlopen(f"{cut.url}/v1/chat", question, timeout=cut.timeout):
                if line.startswith(b"data: {"):
                    sdk["read"](event := json.loads(line[5:]), toy.VERSION == "2.0.0")
                    cut.deliver(event)
    """
    top = f"import json\nfrom urllib.request import urlopen\nexec({client!r}, sdk := {{}})"
    result = compare(kit, kit.probe(top=top, body=body), conversation=path)
    assert news(result) == [
        ("fixed", "A call raises AttributeError when `usage` is null in the first event")
    ]
    assert result.findings[0].example.startswith(result.controls[1].stream + "/")


@only("pypi")
def test_a_client_that_needs_the_charset(kit):
    exact = "NEW and ';' not in response.headers['content-type']"
    result = compare(kit, chat_probe(kit, (f"if {exact}: raise OSError('no stream')", "")))
    assert news(result) == [
        ("regressed", "A call raises OSError when the content type has no charset")
    ]
    assert "+ Content-Type: text/event-stream\n" in diffcut.render(result, "markdown")


@only("pypi")
@pytest.mark.parametrize("has_other_news", [False, True])
def test_another_error_where_both_builds_fail_shows_only_if_nothing_else_does(kit, has_other_news):
    each = "if event.get('model', '') is None: raise (OSError if NEW else EOFError)('no model')"
    other = f"text = text.upper() if NEW and {has_other_news} else text"
    found = news(compare(kit, chat_probe(kit, (each, ""), on_text=(other, ""))))
    title = "A call raises OSError in place of EOFError when `model` is null in the first event"
    assert found
    assert (("changed", title) in found) != has_other_news


@only("pypi")
def test_a_field_that_has_to_be_an_object_gets_one_once_a_text_has_failed(own_kit):
    before, after = "event.get('box', {}).get('id') and None", "event.get('box', {}).get('id')"
    found = verify_kept(own_kit, before, after)
    assert [each.finding.example.split("/")[1] for each in found.conclusion.news] == [
        "edit:add-object-box@1"
    ]


@only("pypi")
def test_a_field_that_is_now_kept_and_now_erased_is_two_changes(kit):
    each = (
        "answer['box'] = 'set' if event.get('id', 0) is None and NEW "
        "or event.get('model', 0) is None and not NEW else answer.get('box')"
    )
    titles = [title for _, title in news(compare(kit, chat_probe(kit, (each, ""))))]
    assert sorted("is now missing" in title for title in titles) == [False, True]


@only("pypi")
@pytest.mark.parametrize("hands_on_pings", [True, False])
def test_a_reader_of_plain_text_may_ignore_a_ping_or_hand_it_on(kit, hands_on_pings):
    body = f"""
        texts = []
        for block in urllib.request.urlopen(cut.url).read().decode().split("\\n\\n"):
            if (text := block.partition("data: ")[2]) and ({hands_on_pings} or "ping" not in block):
                cut.deliver(text)
                texts.append(text)
        cut.content(texts)
        return texts[-1:]
    """
    keys = 'events = ["Grüße aus ", "dem schönen ", "Köln am Rhein"]'
    probe = kit.probe(keys=keys, top="import urllib.request", body=body)
    [row] = kit.sweep(probe, only="probe/variant:named-ping/events/clean/4").rows
    assert row.build.verdict == "intact"
