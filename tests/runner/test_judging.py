"""Ordinary changes that are easy to misjudge, each in both workers."""

import pytest

import diffcut
from support.kit import changes, only, rows, verdicts

CLEAN = {"endings": "clean"}
FAILING = "events = [{ text = 'a' }, { error = 'it fell over' }]"


def with_finish_reason(kit, before, after, *, then="", **options):
    """A probe that returns the SDK's own sign of completion."""
    body = kit.either(
        f"""
        run, items = {{}}, []
        for item in toy.stream(cut.url, cut.timeout, FAULT, run):
            cut.deliver(item)
            items.append(item)
            cut.content(items)
        {then}
        return run.get("finish")
        """,
        f"""
        const [run, items] = [{{}}, []];
        for await (const item of toy.stream(cut.url, cut.timeout, FAULT, run)) {{
          cut.deliver(item);
          items.push(item);
          cut.content(items);
        }}
        {then}
        return run.finish;
        """,
    )
    return kit.probe({"1.0.0": before, "2.0.0": after}, body=body, **options)


@only("pypi")
def test_raising_outranks_a_missing_finish_reason(kit):
    fix = kit.compare(with_finish_reason(kit, "silent", "sound"), expect_fix=True, **CLEAN)
    assert (changes(fix), fix.exit_code) == (["fixed"] * 3 + ["changed", "unchanged"], 0)
    assert (fix.rows[0].baseline.told, fix.rows[0].candidate.told) == ("implied", "raised")
    assert fix.cautions == ()
    regression = kit.compare(with_finish_reason(kit, "sound", "silent"), endings="drop")
    assert (changes(regression)[:3], regression.exit_code) == (["regressed"] * 3, 1)


@only("pypi")
def test_a_sweep_names_a_weak_point_and_passes(kit):
    result = kit.sweep(with_finish_reason(kit, "", "silent"), **CLEAN)
    assert ([row.build.weak for row in result.rows], result.exit_code) == ([1, 1, 1, 0, 0], 0)
    report = diffcut.render(result)
    assert "No defect found in 5 cuts, only 1 weak point." in report
    assert "Weak point: a call loses part of the answer and raises nothing" in report
    assert "A weak point is not a defect" in report


def test_a_value_listed_under_failure_announces_the_cut(kit):
    probe = with_finish_reason(kit, "silent", "announces", keys='failure = ["error"]')
    result = kit.compare(probe, **CLEAN)
    assert changes(result)[:3] == ["fixed"] * 3
    assert (result.rows[0].candidate.told, result.probe.failure) == ("announced", ["error"])


@only("pypi")
def test_inside_a_frame_raising_is_only_a_change(kit):
    keys = "events = [{ text = 'a' }, { end = true }]"
    result = kit.compare(with_finish_reason(kit, "silent", "sound", keys=keys), cuts="bytes")
    assert changes(result, ending="clean")[:3] == ["fixed", "changed", "changed"]
    assert changes(result, ending="drop")[:3] == ["fixed"] * 3


@pytest.mark.parametrize(("fix", "told"), [("sound", "raised"), ("hands-on", "announced")])
def test_a_swallowed_error_event_is_a_defect(kit, fix, told):
    probe = with_finish_reason(kit, "swallows+silent", fix, keys=FAILING)
    result = kit.compare(probe, expect_fix=True, **CLEAN)
    assert verdicts(result, "baseline") == ["unjudged", "unjudged", "swallowed"]
    assert (changes(result), result.exit_code) == (["changed", "changed", "fixed"], 0)
    assert (result.rows[-1].candidate.told, result.streams[0].fails) == (told, True)


def test_a_stream_that_is_meant_to_fail_is_judged_under_any_plan(kit):
    assert kit.with_fault("sound", keys=FAILING, endings="clean,drop,abort").exit_code == 0
    assert verdicts(kit.with_fault("swallows", keys=FAILING, endings="abort"))[0] == "swallowed"
    assert changes(kit.between("sound", "exits", keys=FAILING, **CLEAN))[:2] == ["regressed"] * 2


@only("pypi")
def test_a_stream_can_be_named_as_meant_to_fail(kit):
    unnamed = kit.between("sound", "raises", **CLEAN)
    assert (changes(unnamed)[-1], unnamed.exit_code) == ("regressed", 1)
    assert "--fails hello" in unnamed.cautions[0]
    for how in ({"fails": "hel*"}, {"keys": 'fails = ["hello.sse"]'}):
        named = kit.between("sound", "raises", **how, **CLEAN)
        assert (changes(named)[-1], named.exit_code) == ("fixed", 0)
    with pytest.raises(diffcut.UsageError, match=r"--fails helo names no stream[\s\S]*'hello'"):
        kit.sweep(fails="helo")


@pytest.mark.parametrize(
    ("before", "after", "spelling"),
    [("raises", "exits", "as-recorded"), ("lf-only", "waits", "crlf")],
)
@only("pypi")
def test_mending_the_whole_stream_does_not_cover_for_a_new_crash_or_hang(
    kit, before, after, spelling
):
    result = kit.between(before, after, spellings=spelling, timeout=0.5, **CLEAN)
    assert changes(result, spelling=spelling) == ["regressed"] * 4 + ["fixed"]


@pytest.mark.parametrize(
    ("python", "javascript"),
    [
        ("txet", "txet"),
        ("toy.renamed.reason", "toy.renamed.reason"),
        ("run['finish']", "[].reduce(Math.max)"),
        ("__import__('json').loads(None)", "Buffer.from(undefined)"),
    ],
)
def test_a_failure_of_the_probe_is_unmeasured_with_its_line(kit, python, javascript):
    then = kit.either(f"if not run: {python}", f"if (!run.finish) {javascript};")
    probe = with_finish_reason(kit, "", "silent", then=then)
    [line] = [n for n, text in enumerate(probe.read_text().split("\n"), 1) if then in text]
    result = kit.sweep(probe, **CLEAN)
    assert (verdicts(result), result.exit_code) == (["unmeasured"] * 4 + ["intact"], 4)
    assert result.rows[0].build.reason.startswith(f"the probe failed at line {line}: ")


@only("pypi")
def test_an_attribute_that_the_candidate_renamed_is_no_fix(kit):
    # Models such as pydantic's raise from a `__getattr__` of their own.
    top = """
        exec("class Model:\\n def __getattr__(self, name): raise AttributeError(name)", vars(toy))
    """
    then = "if not run and toy.VERSION == '2.0.0': toy.Model().reason"
    result = kit.compare(with_finish_reason(kit, "silent", "silent", top=top, then=then), **CLEAN)
    assert (changes(result), result.exit_code) == (["unmeasured"] * 4 + ["unchanged"], 4)


def test_a_deliberate_raise_in_the_probe_is_the_clients_report(kit):
    then = kit.either(
        "if not run: raise TypeError('x')", "if (!run.finish) throw new TypeError('x');"
    )
    result = kit.sweep(with_finish_reason(kit, "", "silent", then=then), **CLEAN)
    assert [row.build.told for row in result.rows] == ["raised"] * 4 + [None]


@pytest.mark.parametrize("fault", ["recurses", "allocates", "misspells", "miscalls"])
def test_a_failure_of_the_clients_own_code_is_a_crash(kit, fault):
    [row] = kit.between("silent", fault, only="clean/1").rows
    assert (row.candidate.verdict, row.change) == ("crashed", "regressed")
    assert row.candidate.reason.startswith("its own code failed: ")


@pytest.mark.parametrize(
    ("returned", "warning"), [("'finished'", "returns a constant"), ("text", "returns the content")]
)
def test_a_probe_that_cannot_tell_is_pointed_out(kit, returned, warning):
    probe = kit.probe({"2.0.0": "silent"})
    probe.write_text(probe.read_text().replace('return "finished"', f"return {returned}"))
    [caution] = kit.sweep(probe, **CLEAN).cautions
    assert warning in caution
    assert "finish reason" in caution


@only("pypi")
def test_an_sdk_that_always_says_stop_is_no_fault_of_the_probe(kit):
    result = kit.sweep(
        with_finish_reason(kit, "", "silent", then="run['finish'] = 'stop'"), **CLEAN
    )
    assert (verdicts(result)[0], result.cautions) == ("silent", ())


def with_clock(kit, after, clock):
    probe = kit.probe({"2.0.0": after})
    probe.write_text(probe.read_text().replace('"finished"', f'{{"status": "ok", "at": {clock}}}'))
    return probe


@pytest.mark.parametrize("after", ["silent", "sound"])
def test_a_clock_is_named_and_decides_nothing(kit, after):
    clock = kit.either("int(__import__('time').time())", "Math.floor(Date.now() / 1000)")
    result = kit.compare(with_clock(kit, after, clock), **CLEAN)
    assert changes(result)[:3] == ["regressed" if after == "silent" else "unchanged"] * 3
    assert ["found in settled.at." in each for each in result.remarks] == [True]
    assert result.rows[-1].candidate.settled == {"status": "ok", "at": "<varies>"}


def tally(kit):
    """An expression that counts its own evaluations, across processes."""
    file = repr(str(kit.folder / "tally"))
    return f"[f := open({file}, 'ab', 0), f.write(b'x'), f.tell()][-1]"


@only("pypi")
def test_a_counter_hides_no_regression_and_one_on_the_candidate_alone_is_a_change(kit):
    result = kit.compare(with_clock(kit, "silent", tally(kit)), sandbox=False, **CLEAN)
    assert (changes(result)[:3], result.exit_code) == (["regressed"] * 3, 1)
    probe = with_clock(kit, "sound", f"toy.VERSION == '2.0.0' and {tally(kit)}")
    assert changes(kit.compare(probe, sandbox=False, **CLEAN))[-1] == "changed"


def test_the_wording_and_the_type_of_a_prompt_error_do_not_make_it_a_hang(kit):
    result = kit.between("silent", "pauses", timeout=2, only="clean/1")
    assert (verdicts(result, "candidate"), changes(result)) == (["reported"], ["fixed"])


@only("pypi")
def test_a_defect_that_varies_is_still_a_defect(kit):
    assert changes(kit.between("sound", "silent-or-exits", **CLEAN))[:3] == ["regressed"] * 3
    result = kit.between("silent", "silent-or-exits", expect_fix=True, only="clean/1")
    assert changes(result) in (["still-broken"], ["regressed"])
    assert result.exit_code == 1


@only("pypi")
def test_a_control_that_is_unstable_on_the_candidate_alone_leaves_doubt(kit):
    (kit.folder / "other.jsonl").write_text('{"text": "other"}\n{"end": true}\n')
    then = f"assert text != 'other' or toy.VERSION == '1.0.0' or {tally(kit)} % 2"
    result = kit.compare(
        kit.probe(keys='streams = ["hello.sse", "other.jsonl"]', then=then), sandbox=False
    )
    assert (set(changes(result)), result.exit_code) == ({"unchanged"}, 4)
    assert "could not be measured: its control differs" in diffcut.render(result)


def test_a_client_that_fails_before_its_request_has_a_broken_control(kit):
    result = kit.between("pool-is-full", "sound", timeout=0.5, expect_fix=True)
    [whole] = rows(result, ending="clean", k=4)
    assert (whole.baseline.verdict, whole.change, result.exit_code) == ("broken", "fixed", 0)
    assert whole.baseline.reason.startswith(
        "before it requested the stream, it raised TimeoutError"
    )
    # The other cuts cannot show anything more, so they all get the control's one observation.
    assert len({row.baseline.elapsed_ms for row in result.rows if row is not whole}) == 1
    assert changes(result).count("changed") == 9


def test_a_client_that_resumes_for_ever_is_hung(kit):
    result = kit.with_fault("reconnects-slowly", timeout=0.3, **CLEAN)
    assert (verdicts(result), result.remarks) == (["hung"] * 4 + ["intact"], ())
    assert max(row.build.requests for row in result.rows) < 30


@pytest.mark.parametrize("gap", ['data: {"text": "b"}\n\n', 'id: 7\n\ndata: {"text": "b"}\n\n'])
def test_an_event_without_an_id_is_not_sent_twice_on_a_resume(kit, gap):
    first, last = 'id: 1\ndata: {"text": "a"}\n\n', 'id: 9\ndata: {"end": true}\n\n'
    (kit.folder / "gap.sse").write_text(first + gap + last)
    keys = 'later = "resume"\nstreams = ["gap.sse"]'
    assert verdicts(kit.with_fault("resumes", keys=keys, endings="drop")) == ["intact"] * 4


@only("pypi")
def test_a_recording_that_quotes_a_template_is_sent_as_recorded(kit):
    texts = ["Use {{request.path}} or ", "{{request.user}}", " with {{request.headers.host}}."]
    lines = [f'{{"text": "{text}"}}' for text in texts]
    (kit.folder / "django.jsonl").write_text("\n".join([*lines, '{"end": true}']))
    result = kit.sweep(streams=kit.folder / "django.jsonl", only="clean/4")
    assert result.rows[0].build.delivered == texts
    assert "placeholders = true" in result.remarks[0]

    (kit.folder / "echo.jsonl").write_text(f'{lines[0]}\n{{"end": true}}')
    probe = kit.probe(keys='streams = ["echo.jsonl"]\nplaceholders = true')
    assert kit.sweep(probe, only="clean/2").rows[0].build.content == "Use /chat or "
