"""The report of `diffcut verify`."""

import pytest
from msgspec.structs import replace

from diffcut._judge.results import Verification
from diffcut._model.records import (
    Build,
    Coverage,
    Guard,
    Missed,
    Outcome,
    PlanInfo,
    ProbeInfo,
    Unfit,
    Untold,
)
from diffcut._report.formats.html import html
from diffcut._report.formats.markdown import markdown
from diffcut._report.formats.terminal import terminal
from support.results import changed, comparison, in_view, sent

MOST = Coverage(
    18, 16, (Missed("sdk/read.py", (7, 8), texts=("close()", "return")),), ("Reader.close",)
)
NONE = Coverage(
    3,
    0,
    (Missed("sdk/read.py", (7, 8)), Missed("sdk/old.py", (3,), removed=True)),
    ("Reader.close", "retry"),
)


def result(*changes, probe="chat", **fields):
    usual = {
        "baseline": Build("2.6.0"),
        "candidate": Build("2.6.0", published=False, source="owner/sdk#7"),
        "guard": Guard("isolated"),
        "probe": ProbeInfo(probe, text=f"# The code of {probe}"),
    }
    return comparison([changed(each, k) for k, each in enumerate(changes)], **usual | fields)


def verified(*results, coverage=MOST, **fields):
    command = "diffcut verify owner/sdk#7"
    return Verification(results=[*results], coverage=coverage, command=command, **fields)


def shown(*results, **fields):
    return in_view(markdown([verified(*results, **fields)]))


OUTCOMES = {
    "regressed": (verified(result("regressed")), "Adds 1 problem and fixes none."),
    "fixed": (verified(result("fixed")), "Fixes 1 problem and adds none."),
    "changed": (verified(result("changed")), "Changes behaviour: a call raises OtherError"),
    "no-change": (verified(result("unchanged")), "No difference found in 1 cut."),
    "not-reached": (
        verified(result("unchanged"), coverage=NONE),
        "Not tested: the replays ran no changed line.",
    ),
    "nothing-shipped": (verified(coverage=None), "Nothing to measure."),
    None: (verified(result("unchanged", "unmeasured")), "Cannot tell whether anything changed."),
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_each_outcome_opens_with_its_own_sentence(outcome):
    verification, sentence = OUTCOMES[outcome]
    assert verification.outcome == outcome
    assert markdown([verification]).startswith(f"**{sentence}")
    assert terminal([verification]).startswith(sentence)
    assert sentence in html([verification])
    assert f"```sh\n{verification.command}\n```" in markdown([verification])


def test_a_fix_says_how_many_lines_ran_and_folds_the_others_away():
    text = markdown([verified(result("fixed", plan=PlanInfo(size=9, sampled=True)))])
    assert text.partition("\n")[0].endswith(
        "`example-sdk` 2.6.0 (latest) → this pull request alone"
    )
    assert in_view(text).endswith(
        "16 of the 18 changed lines. The others are in `sdk/read.py`.\n\n"
    )
    assert "`sdk/read.py`: lines 7–8\n\n```\n    7  close()\n    8  return\n```" in text
    assert "Not tried: 8 more cuts" in text


def test_where_nothing_was_learned_the_comment_is_short_and_folds_the_rest():
    plan = PlanInfo(untried=("splits, as time ran out",))
    text = markdown([verified(result("unchanged", "still-broken", plan=plan))])
    first, second = in_view(text).split("\n\n")[:-1]
    assert first.startswith("**No difference found in 2 cuts.** ")
    assert second == (
        "The replays ran 16 of the 18 changed lines. The others are in `sdk/read.py`. The builds "
        "may still differ in ways that these replays do not show. Both builds have 1 problem."
    )
    assert "<summary>2 changed lines that did not run</summary>" in text
    assert "These lines are in `Reader.close`." in text
    assert "Not tried:\n\n- splits, as time ran out.\n- any call or stream other than" in text


def test_a_change_that_was_not_reached_gives_the_next_step():
    text = markdown([verified(result("unchanged"), coverage=NONE)])
    assert "ran none of the 3 changed lines. Most of them are in `sdk/read.py`." in in_view(text)
    assert "`sdk/old.py`: removed line 3\n" in text
    assert "in `Reader.close`, `retry`. To test them takes a stream or a probe that leads" in text


def test_a_few_lines_of_many_are_no_test():
    text = shown(result("unchanged"), coverage=Coverage(190, 4))
    assert text.startswith("**Not tested: the replays ran 4 of the 190 changed lines.**")


@pytest.mark.parametrize(
    ("plan", "limit"),
    [
        (PlanInfo(out_of_time=True), "The search ran out of time."),
        (PlanInfo(skipped=7), "No time was left for 7 cuts."),
    ],
)
def test_a_search_that_was_cut_short_does_not_say_that_a_fix_adds_no_problem(plan, limit):
    assert shown(result("fixed", plan=plan)).startswith(f"**Fixes 1 problem. {limit}**")


@pytest.mark.parametrize(
    ("change", "exit_code"),
    [("unchanged", 0), ("still-broken", 0), ("changed", 1), ("fixed", 1), ("flaky", 4)],
)
def test_expect_same_fails_on_any_difference(change, exit_code):
    verification = verified(result("unchanged", change), expect_same=True)
    assert verification.exit_code == exit_code
    assert ("`--expect-same` is not met" in markdown([verification])) == (exit_code == 1)


@pytest.mark.parametrize(
    ("coverage", "text"),
    [
        (Coverage(1, 1), "The replays ran the one changed line."),
        (Coverage(1, 0), "The replays did not run the one changed line."),
        (Coverage(2, 2), "The replays ran both changed lines."),
        (Coverage(3, 3), "The replays ran all 3 changed lines."),
        (Coverage(2, 2, on_import=1), "Not counted: 1 changed line that runs on import"),
        (Coverage(other_files=("py.typed",)), "Changed, but with no code to trace: `py.typed`."),
        (None, "It is not known whether the replays ran any changed line."),
    ],
)
def test_what_ran(coverage, text):
    assert text in markdown([verified(result("unchanged"), coverage=coverage)])


@pytest.mark.parametrize(
    "coverage", [Coverage(on_import=2), Coverage(untold=(Untold("fast.so", "it is compiled"),))]
)
def test_lines_that_cannot_be_seen_to_run_are_called_neither_tested_nor_untested(coverage):
    text = shown(result("unchanged"), coverage=coverage)
    assert text.startswith("**No difference found in 1 cut, which may not test this change.**")


def test_a_file_that_cannot_be_traced_is_named_with_why():
    coverage = Coverage(2, 2, untold=(Untold("a.so", "compiled"),))
    text = markdown([verified(result("unchanged"), coverage=coverage)])
    assert "diffcut cannot tell which changed lines of `a.so` ran." in in_view(text)
    assert "- `a.so`: compiled\n" in text


def test_no_change_is_not_claimed_without_knowing_what_ran():
    assert shown(result("unchanged"), coverage=None).startswith("**Cannot tell whether anything")


def test_a_problem_that_several_probes_show_is_one_problem():
    probes = [result("unchanged", probe="a"), *(result("fixed", probe=name) for name in "bc")]
    text = markdown([verified(*probes)])
    assert text.startswith("**Fixes 1 problem and adds none.**")
    assert in_view(text).count("| the response stops |") == 1
    assert "Seen with the probe `b`, and also with `c`." in in_view(text)
    assert [f"- `{name}` on the stream" in text for name in "abc"] == [True] * 3
    assert ("The code of b" in text, "The code of a" in text) == (True, False)


def test_a_fix_that_another_probe_does_not_get_says_so():
    text = shown(result("fixed", probe="sync"), result("still-broken", probe="async"))
    assert text.startswith("**Fixes 1 problem, but `async` still has it.**")


def test_a_partial_fix_shows_what_remains_whichever_probe_sees_it():
    probes = result("fixed", "fixed", probe="a"), result("fixed", "still-broken", probe="b")
    text = shown(*probes, expect_fix=True)
    assert text.startswith("**Fixes 1 problem in part and adds none.**")
    assert "`--expect-fix` is not met: a problem is fixed only in part." in text
    assert "**Fixed in part: a call waits out its timeout" in text
    assert (
        "| after 1 of 4 events (closed) | hangs for 403 ms, then `REQUEST_TIMEOUT` | hangs" in text
    )
    assert "The problem remains at 1 cut." in text


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_an_expected_fix_that_did_not_come_is_a_warning(outcome):
    text = markdown([replace(OUTCOMES[outcome][0], expect_fix=True)])
    assert ("> `--expect-fix` is not met" in text) == (outcome != "fixed")


def test_warnings_name_the_probes_that_they_are_about():
    unfit = tuple(Unfit(name, "It needs a newer API.") for name in "xy")
    probes = result("fixed", probe="a", cautions=("Mind it.",)), result("fixed", probe="b")
    text = shown(*probes, unfit=unfit, cautions=("It also touches another package.",))
    assert "> It also touches another package.\n" in text
    assert "> Nothing was measured with `x`, `y`. It needs a newer API.\n" in text
    assert "> With `a`: Mind it.\n" in text


def test_probes_that_could_not_run_do_not_mean_that_nothing_is_shipped():
    assert shown(unfit=(Unfit("x", "It fails."),), coverage=None).startswith("**No result.**")


def test_a_remark_is_not_listed_among_what_was_not_tried():
    plan = PlanInfo(untried=("one thing", "another"))
    text = markdown([verified(result("fixed", plan=plan), remarks=("A remark.",))])
    assert text.index("How this was run:") < text.index("- A remark.")


def test_the_first_line_holds_no_local_path():
    folder = Build("2.6.0", published=False, source="/home/ada/sdk", commit="c" * 40, dirty=True)
    first = shown(result("fixed", candidate=folder)).partition("\n")[0]
    assert first.endswith("2.6.0 (latest) → this change alone (`ccccccc` with uncommitted edits)")


def test_many_probes_fit_in_one_comment_with_its_end():
    def noisy(number):
        name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        wrong = Outcome("violated", reason=f"rule {name} " * 40)
        return replace(
            result(),
            rows=[changed("regressed", k, candidate=wrong) for k in range(4)],
            probe=ProbeInfo(name, text=f"{name * 50}\n" * 500),
            streams=(sent(*[f"data: {name * 500}\n\n"] * 4),),
        )

    text = markdown([verified(*map(noisy, range(40)))])
    assert len(text.encode()) < 60_000
    assert text.startswith("**Adds 40 problems and fixes none.**")
    assert "The replays ran 16 of the 18 changed lines." in in_view(text)
    assert "diffcut verify owner/sdk#7" in text


def test_the_terminal_says_which_probe_has_an_old_problem():
    text = terminal([verified(result("regressed"), result("still-broken", probe="tail"))])
    assert "Seen with tail." in " ".join(text.split()).partition("Already there")[2]
