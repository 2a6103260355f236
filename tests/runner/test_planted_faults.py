"""One suite for both workers: each fault is caught, and a sound client passes."""

import pytest

import diffcut
from support.kit import TEXTS, changes, only, rows, verdicts

pytestmark = pytest.mark.quick

CUT = ["reported"] * 4


def test_a_sound_client_has_no_defect_under_any_ending(kit):
    result = kit.with_fault("sound", endings="clean,drop,reset,stall", timeout=1)
    for ending in ("clean", "drop", "reset", "stall"):
        assert verdicts(result, ending=ending) == [*CUT, "intact"]
        assert [r.build.delivered for r in rows(result, ending=ending)] == [
            TEXTS[:k] for k in range(5)
        ]
    assert result.exit_code == 0


@pytest.mark.slow
def test_a_sound_client_has_no_defect_under_thorough(kit):
    said = []
    result = kit.with_fault(
        "sound",
        keys="error_event.error = 'Overloaded'",
        thorough=True,
        timeout=1,
        on_message=said.append,
    )
    judged = (row for row in result.rows if not (row.ending == "trickle" and row.build.weak))
    assert {row.build.verdict for row in judged} == {"reported", "intact"}
    assert {row.cuts for row in result.rows} == {"events", "bytes", "splits"}
    assert len({row.spelling for row in result.rows}) == 21
    assert result.plan.edits == {"variant": 5, "answer": 11}
    assert len({row.ending for row in result.rows}) == 7
    assert "The plan has about" in said[0]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("silent", ["silent", "silent", "silent", "intact", "intact"]),
        ("repeats", ["reported", "altered", "altered", "altered", "intact"]),
        ("exits", ["crashed"] * 4 + ["intact"]),
        ("waits", ["hung"] * 4 + ["intact"]),
        ("waits-wordlessly", ["hung"] * 4 + ["intact"]),
        ("reconnects", ["hung"] * 4 + ["intact"]),
    ],
)
def test_a_fault_gets_its_verdict(kit, fault, expected):
    result = kit.with_fault(fault, endings="clean", timeout=1)
    assert verdicts(result) == expected
    assert result.exit_code == 1


@pytest.mark.parametrize("fault", ["sleeps", "spins"])
@pytest.mark.slow
def test_a_client_that_never_returns_is_killed_and_keeps_what_it_observed(kit, fault):
    events = "events = [{ text = 'a' }, { end = true }]"
    result = kit.with_fault(fault, keys=events, endings="clean", timeout=0.5)
    assert verdicts(result) == ["hung", "hung", "intact"]
    killed = result.rows[1].build
    assert (killed.delivered, killed.content) == (["a"], "a")
    assert killed.reason == "it had to be killed"


def test_a_crash_says_how_the_process_ended(kit):
    result = kit.with_fault("exits", only="clean/2")
    assert result.rows[0].build.reason == "the process exited with status 7"
    assert result.rows[0].build.delivered == TEXTS[:2]


def test_an_error_that_only_speaks_of_a_timeout_is_no_hang(kit):
    assert verdicts(kit.with_fault("wordy", endings="drop")) == [*CUT, "intact"]


@pytest.mark.slow
def test_under_stall_a_kill_is_a_hang_only_if_the_probe_gave_a_timeout(kit):
    def stalled(timeout):
        body = kit.either(
            f"{timeout}\nreturn list(toy.stream(cut.url, 600))",
            f"{timeout};\nfor await (const _ of toy.stream(cut.url, 600));",
        )
        return verdicts(kit.sweep(kit.probe(body=body, timeout=0.2), endings="stall", only="1"))

    assert stalled("None" if kit.is_python else "") == ["unjudged"]
    assert stalled("cut.timeout") == ["hung"]


def test_a_violation_is_a_defect_even_in_the_control(kit):
    result = kit.sweep(kit.probe(then='cut.violate("out of order")'), endings="clean")
    assert verdicts(result) == [*CUT, "violated"]
    assert result.rows[-1].build.reason == "out of order"
    assert not result.excluded


def test_what_was_saved_must_be_what_was_shown(kit):
    faults = {"2.0.0": "silent"}
    lossy = kit.sweep(kit.probe(faults, then='cut.saved("Grüße aus 東京")'), endings="clean")
    assert verdicts(lossy) == ["unsaved"] * 3 + ["intact"] * 2
    assert "unsaved" not in verdicts(kit.sweep(kit.probe(faults, then="cut.saved(text)")))


def test_a_probe_that_declares_no_content_is_unjudged(kit):
    body = kit.either(
        "list(toy.stream(cut.url, 5, 'silent'))",
        "for await (const _ of toy.stream(cut.url, 5, 'silent'));",
    )
    assert set(verdicts(kit.sweep(kit.probe(body=body)))) == {"unjudged"}


@only("pypi")
def test_a_fix_and_a_regression_mirror_each_other(kit):
    fix = kit.between("silent", "sound", expect_fix=True)
    assert changes(fix, ending="drop") == ["fixed"] * 3 + ["changed", "unchanged"]
    assert fix.exit_code == 0
    regression = kit.between("sound", "silent")
    assert changes(regression, ending="drop") == ["regressed"] * 3 + ["changed", "unchanged"]
    assert regression.exit_code == 1


@only("pypi")
def test_expect_fix_fails_where_nothing_was_fixed(kit):
    result = kit.between("silent", "silent", expect_fix=True, endings="clean")
    assert changes(result) == ["still-broken"] * 3 + ["unchanged"] * 2
    assert result.exit_code == 1


def test_another_message_is_a_change_but_ports_paths_and_durations_are_not(kit):
    assert changes(kit.between("sound", "rephrased", endings="clean"))[0] == "changed"
    assert set(changes(kit.between("noisy", "noisy"))) == {"unchanged"}


@only("pypi")
def test_raising_after_the_answer_has_arrived_is_a_regression(kit):
    assert changes(kit.between("sound", "reads-on"), k=4) == ["unchanged", "regressed"]
    assert changes(kit.between("reads-on", "sound"), k=4) == ["unchanged", "fixed"]
    open_ended = kit.between("sound", "reads-on", keys="final_event = false")
    assert changes(open_ended, k=4) == ["unchanged", "changed"]


def test_a_random_id_hides_neither_a_fix_nor_a_regression(kit):
    result = kit.between("silent", "random-id", endings="clean")
    assert changes(result) == ["fixed"] * 3 + ["changed", "unchanged"]
    assert result.rows[0].candidate.error.message == "request <varies> was cut"
    assert result.exit_code == 0
    assert kit.between("random-id", "silent", endings="clean").exit_code == 1


@pytest.mark.slow
@only("pypi")
def test_noise_is_not_called_a_fix(kit):
    keys = f"events = [{'{ text = 0 }, ' * 15}{{ end = true }}]".replace("0", "'a'")
    result = kit.between("coin", "sound", keys=keys)
    assert "flaky" in changes(result)
    # Each cut passes thirteen runs by chance once in 8,192 times.
    assert changes(result).count("fixed") <= 1
    assert kit.between("sound", "coin", keys=keys).exit_code in (1, 4)


@only("pypi")
def test_a_control_that_fails_on_one_side_is_the_finding(kit):
    result = kit.between("raises", "silent", endings="drop")
    control = rows(result, ending="clean")
    assert [(r.k, r.baseline.verdict, r.change) for r in control] == [(4, "broken", "fixed")]
    # At k=0 the baseline has nothing to choke on, and raises for the cut. The candidate does not.
    assert changes(result, ending="drop") == ["regressed"] + ["changed"] * 4


def test_a_control_with_something_missing_is_broken(kit):
    result = kit.between("sound", "shortens", endings="clean")
    assert (result.rows[-1].candidate.verdict, result.rows[-1].change) == ("broken", "regressed")
    [finding] = result.findings
    assert finding.title == 'The answer is now `"Ga東"`, and was `"Grüße aus 東京"`'


def test_controls_that_fail_on_both_sides_never_read_as_no_change(kit):
    with pytest.raises(diffcut.MeasureError, match=r"no control passed[\s\S]*cannot parse"):
        kit.between("raises", "raises")


def test_a_control_that_differs_from_itself_is_excluded_by_field(kit):
    then = kit.either(
        "cut.note('bits', [it % 2 == 0 for it in __import__('os').urandom(40)])",
        "cut.note('bits', Array.from({ length: 40 }, () => Math.random() < 0.5))",
    )
    with pytest.raises(diffcut.MeasureError, match="differs from itself: notes"):
        kit.sweep(kit.probe(then=then))


@only("pypi")
def test_streams_are_excluded_one_by_one(kit):
    (kit.folder / "unfinished.jsonl").write_text('{"text": "a"}\n')
    (kit.folder / "fatal-one.jsonl").write_text("not JSON")
    keys = 'streams = ["*.sse", "*.jsonl"]\nexclude = ["fatal-*"]'
    result = kit.sweep(kit.probe(keys=keys))
    assert {row.stream for row in result.rows} == {"hello"}
    assert sorted(each.stream for each in result.excluded) == ["fatal-one", "unfinished"]


@only("pypi")
def test_mending_a_parser_is_a_fix_and_not_a_regression(kit):
    result = kit.between("lf-only", "silent", spellings="crlf", endings="clean")
    assert changes(result, spelling="crlf")[1:] == ["changed"] * 3 + ["fixed"]
    assert verdicts(result, "baseline", spelling="crlf")[-1] == "broken"


def test_a_split_inside_a_character_reaches_the_client_as_two_reads(kit):
    result = kit.with_fault("chunkwise", cuts="splits")
    broken = [row.where for row in result.rows if row.build.verdict == "broken"]
    # ü and ß have one inner offset each, 東 and 京 two.
    assert len(broken) == 6
    assert all("inside a UTF-8 character" in place for place in broken)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [("resumes", "intact"), ("resumes-from-the-start", "altered"), ("resumes-late", "altered")],
)
def test_a_resume_must_neither_repeat_nor_skip(kit, fault, expected):
    [row] = kit.with_fault(fault, keys='later = "resume"', only="drop/1").rows
    assert (row.build.verdict, row.build.requests) == (expected, 2)


def test_a_retry_gets_the_same_cut_or_the_whole_stream(kit):
    same = kit.with_fault("resumes", only="drop/0").rows[0].build
    whole = kit.with_fault("resumes", keys='later = "whole"', only="drop/0").rows[0].build
    assert [(o.verdict, o.requests) for o in (same, whole)] == [("reported", 2), ("intact", 2)]


def test_under_abort_the_consumer_stops_after_k_items(kit):
    result = kit.with_fault("sound", endings="abort")
    assert [row.build.delivered for row in result.rows] == [TEXTS[:k] for k in range(4)]
    assert result.exit_code == 0


def test_a_probe_that_stops_by_itself_is_not_silent(kit):
    body = kit.either(
        """
        for event in cut.events:
            if cut.aborted:
                break
            cut.deliver(event)
            cut.content(event)
        """,
        """
        const { signal } = cut;
        for (const event of cut.events) {
          if (signal.aborted || cut.aborted) break;
          cut.deliver(event);
          cut.content(event);
        }
        """,
    )
    result = kit.sweep(kit.probe(body=body, keys="wire = false"), endings="clean,abort")
    assert verdicts(result, ending="abort") == ["unjudged"] * 4 + ["intact"]
    assert verdicts(result, ending="clean") == ["silent"] * 4 + ["intact"]
    assert rows(result, ending="clean")[1].build.delivered == [{"text": TEXTS[0]}]


def test_a_probe_that_never_takes_the_stream_measures_nothing(kit):
    with pytest.raises(diffcut.MeasureError, match="neither requested the stream"):
        kit.compare(kit.probe(body="return 'finished'"))


def test_a_probe_that_breaks_on_one_side_before_its_request_is_unmeasured(kit):
    body = kit.either(
        "assert toy.VERSION == '2.0.0'\nreturn list(toy.stream(cut.url, 5))",
        "if (toy.VERSION !== '2.0.0') toy.gone();\nfor await (const _ of toy.stream(cut.url, 5));",
    )
    result = kit.compare(kit.probe(body=body))
    assert set(changes(result)) == {"unmeasured"}
    assert result.exit_code == 4


@pytest.mark.slow
def test_a_client_that_is_still_retrying_is_not_killed(kit):
    body = kit.either(
        """
        for pause in (1, 1, 1, 1, None):
            try:
                return list(toy.stream(cut.url, 5))
            except toy.TruncatedError:
                if pause is None:
                    raise
                __import__("time").sleep(pause)
        """,
        """
        for (const pause of [1, 1, 1, 1, null]) {
          try {
            for await (const _ of toy.stream(cut.url, 5));
            return;
          } catch (error) {
            if (pause === null) throw error;
            await new Promise((resolve) => setTimeout(resolve, pause * 1000));
          }
        }
        """,
    )
    [row] = kit.sweep(kit.probe(body=body, timeout=0.3), only="clean/1").rows
    assert (row.build.verdict, row.build.requests) == ("reported", 5)


@only("pypi")
def test_a_control_that_fails_by_chance_does_not_cover_for_a_regression(kit):
    tally = kit.folder / "tally"
    then = f"""
        if toy.VERSION == "1.0.0":
            with open({str(tally)!r}, "a") as file:
                file.write("x")
                assert file.tell() > 3, "the first three whole runs fail"
    """
    result = kit.compare(kit.probe({"2.0.0": "silent"}, then=then), endings="clean", sandbox=False)
    assert changes(result) == ["regressed"] * 3 + ["changed", "flaky"]


@only("npm")
def test_a_rejection_that_the_program_handles_is_no_crash(kit):
    top = "process.on('unhandledRejection', () => {});"
    result = kit.sweep(kit.probe(top=top, then="Promise.reject(new Error('x'));"), endings="clean")
    assert verdicts(result) == [*CUT, "intact"]


@only("pypi")
def test_delivering_everything_twice_is_not_called_a_fix(kit):
    result = kit.between("sound", "doubles", expect_fix=True)
    assert ("fixed" in changes(result), result.exit_code) == (False, 1)
    assert 'the answer is now `"Grüße Grüße aus aus 東京東京"`' in diffcut.render(
        result, "markdown"
    )
    assert changes(result, ending="clean")[-1] == "regressed"


@only("pypi")
@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("try: next(toy.stream(cut.url, 5)).typo\nexcept Exception: pass", "empty stream"),
        ("for item in toy.stream(cut.url, 5): return cut.content(item)", "first event"),
        ("for item in toy.stream(cut.url, 5): cut.content('')", "shows no content"),
    ],
)
def test_a_probe_that_sees_too_little_is_pointed_out(kit, body, warning):
    assert warning in kit.compare(kit.probe(body=body)).cautions[0]
    assert kit.compare().cautions == ()
