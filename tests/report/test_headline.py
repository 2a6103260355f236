import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._model.records import Build, Control, Exclusion, Guard, Outcome, Package, PlanInfo
from diffcut._report.formats.markdown import markdown
from support.results import (
    HUNG,
    INTACT,
    REPORTED,
    SIDES_OF,
    SILENT,
    UNMEASURED,
    UNSTEADY,
    changed,
    comparison,
    row,
    sweep,
)

WEAK = replace(SILENT, verdict="reported", settled=None, told="implied", weak=True)

RAISES = "a call raises OtherError in place of `CONNECTION_CLOSED`"


def sentence(result):
    return markdown([result]).split("**")[1]


def subject(**fields):
    return markdown([comparison(**fields)]).split("\n")[0].split("** `example-sdk` ")[1]


def mix(changes, **fields):
    return comparison([changed(change, k, 99) for k, change in enumerate(changes)], **fields)


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ("unchanged unchanged", "No difference found in 2 cuts."),
        (
            "changed unchanged",
            f"Changes behaviour: {RAISES} when the server closes the response early.",
        ),
        ("fixed fixed", "Fixes 1 problem and adds none."),
        ("fixed still-broken", "Fixes 1 problem in part and adds none."),
        ("regressed", "Adds 1 problem and fixes none."),
        ("fixed regressed", "Adds 1 problem and fixes 1."),
        ("still-broken", "No difference found in 1 cut."),
        (
            "unchanged unmeasured",
            "Cannot tell whether anything changed. 1 cut could not be measured.",
        ),
        (
            "fixed unmeasured",
            "Fixes 1 problem. Cannot tell whether it adds a problem. 1 cut could not be measured.",
        ),
        ("unmeasured", "No result. 1 cut could not be measured."),
        (
            "unchanged flaky",
            "Cannot tell whether anything changed. 1 cut gave no steady result, "
            "and at 1 only the new build shows a problem in some repeats.",
        ),
        ("", "No result."),
    ],
)
def test_sentence_of_a_comparison(changes, text):
    assert sentence(mix(changes.split())) == text


@given(st.lists(st.sampled_from(list(SIDES_OF)), max_size=8))
def test_the_sentence_is_true_of_any_mix(changes):
    result, tally = mix(changes), Counter(changes)
    text = sentence(result)
    assert text.startswith("Adds ") == ("regressed" in tally)
    assert bool(re.search(r"[Ff]ixes \d", text)) == ("fixed" in tally)
    assert ("in part" in text) == ({"fixed", "still-broken"} <= set(tally))
    for change, doubt in (("flaky", "gave no steady"), ("unmeasured", "could not be measured")):
        assert bool(re.search(f"{tally[change]} cuts? {doubt}", text)) == (change in tally)
    if "adds none" in text or "No difference" in text:
        assert result.exit_code == 0
    if "No difference" in text:
        assert set(tally) <= {"unchanged", "still-broken"}


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"plan": PlanInfo(size=10, complete=False)}, "The run was interrupted."),
        ({"plan": PlanInfo(size=1, only="x")}, "Only some of the cuts were run."),
        ({"plan": PlanInfo(size=3, shard=(1, 3))}, "Only some of the cuts were run."),
        ({"excluded": (Exclusion("a", "why"), Exclusion("b", "why"))}, "2 streams were left out."),
        ({"excluded": (Exclusion("a", "why", True),)}, "1 stream could not be measured."),
        (
            {"controls": (Control("call", INTACT, replace(INTACT, content="Goodbye")),)},
            "The builds give different answers on 1 complete stream.",
        ),
    ],
)
@pytest.mark.parametrize("change", ["unchanged", "fixed"])
def test_a_claim_comes_with_its_limits(change, fields, limit):
    assert sentence(mix([change], **fields)).endswith(f". {limit}")


def test_an_unmeasured_third_column_is_owned_up_to():
    result = comparison([changed("unchanged", 0, release=UNMEASURED)])
    assert sentence(result).endswith(". The latest release could not be measured at 1 cut.")


def test_cuts_that_differ_behind_a_stream_that_both_fail_are_not_called_the_same():
    broken = replace(REPORTED, verdict="broken")
    rows = [changed("changed", 1), changed("still-broken", 4, baseline=broken, candidate=broken)]
    assert sentence(comparison(rows)).startswith("Changes behaviour: a call raises")


def test_no_difference_does_not_rest_on_cuts_that_show_nothing():
    blind = Outcome("unjudged")
    result = comparison([changed("unchanged", 1, baseline=blind, candidate=blind)])
    assert sentence(result) == "No difference found in 1 cut. At 1 cut a loss could go unseen."


@pytest.mark.parametrize(
    ("outcomes", "text"),
    [
        ([INTACT, REPORTED], "No defect found in 2 cuts."),
        ([HUNG, SILENT, SILENT, INTACT], "Found 2 problems in 4 cuts."),
        ([WEAK, INTACT], "No defect found in 2 cuts, only 1 weak point."),
        ([WEAK, HUNG], "Found 1 problem and 1 weak point in 2 cuts."),
        (
            [Outcome("unjudged"), UNMEASURED],
            "No defect found in 1 cut. 1 cut could not be measured. "
            "At 1 cut a loss could go unseen.",
        ),
        (
            [UNSTEADY],
            "No result. 1 cut gave no steady result, and at 1 it shows a problem in some repeats.",
        ),
    ],
)
def test_sentence_of_a_sweep(outcomes, text):
    assert sentence(sweep([row(k, build=outcome) for k, outcome in enumerate(outcomes)])) == text


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (Build("2.6.0"), "2.6.0 (latest)"),
        (Build("2.6.0", patch="a.diff"), "2.6.0 + `a.diff`; the latest release is 2.6.0"),
        (Build("2.6.0", published=False), "2.6.0 (unpublished); the latest release is 2.6.0"),
        (
            Build("2.7.0", published=False, source="sdk", commit="c" * 40, dirty=True),
            "2.7.0 from `sdk` at `cccccccccc` with uncommitted edits; the latest release is 2.6.0",
        ),
    ],
)
def test_only_the_registrys_own_latest_is_called_latest(build, text):
    assert subject(candidate=build) == f"2.5.0 → {text}"


@pytest.mark.parametrize("order", ["isolated", "newer-version"])
@pytest.mark.parametrize("path", ["/home/ada/sdk", "../ada/sdk", "C:\\ada\\sdk", "~/ada/a.whl"])
@pytest.mark.parametrize("field", ["source", "patch"])
def test_a_path_is_kept_out_of_the_first_line_and_given_below(order, path, field):
    build = Build("2.7.0", published=False, **{field: path})
    first, rest = markdown([comparison(candidate=build, guard=Guard(order))]).split("\n", 1)
    assert ("ada" in first, path in rest) == (False, True)


def test_names_the_line():
    assert "2.6.0 (latest within `<3`)" in subject(
        package=Package("npm", "example-sdk", "2.6.0", "<3")
    )


@pytest.mark.parametrize(
    "order", ["isolated", "contains-release", "newer-version", "unproven", None]
)
def test_only_an_isolated_change_is_credited_alone(order):
    text = markdown([comparison(guard=Guard(order))])
    assert ("this change alone" in text) == (order == "isolated")


def test_one_release_with_two_versions_of_a_dependency():
    text = markdown(
        [
            comparison(
                baseline=Build("2.6.0", dependencies={"sse": "0.4.1"}),
                candidate=Build("2.6.0", dependencies={"sse": "0.4.2"}),
                guard=Guard("newer-version", dependency="sse", releases_between=3),
            )
        ]
    )
    assert text.partition("\n")[0].endswith("2.6.0 (latest) with `sse` 0.4.1 → 0.4.2")
    assert "higher version, 3 releases between" in text


def test_a_fix_does_not_keep_quiet_about_what_else_changed():
    result = comparison([changed("fixed", 1), changed("changed", 2, ending="drop")])
    assert sentence(result) == (
        f"Fixes 1 problem. It also changes behaviour: {RAISES} when the connection drops."
    )


def test_to_find_nothing_in_too_little_time_is_owned_up_to():
    rows, plan = [changed("unchanged", 1)], PlanInfo(out_of_time=True)
    assert sentence(comparison(rows, plan=plan)).endswith("The search ran out of time.")
