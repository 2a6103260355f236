from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._model.result import Build, Control, Exclusion, Guard, Outcome, Package, PlanInfo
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


def sentence(result):
    return markdown([result]).split("**")[1]


def subject(**fields):
    return markdown([comparison(**fields)]).split("\n")[0].split("** `example-sdk` ")[1]


def mix(changes, **fields):
    return comparison([changed(change, k, 99) for k, change in enumerate(changes)], **fields)


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ("unchanged unchanged", "No change at 2 of 2 cuts."),
        ("changed unchanged", "Changed at 1 of 2 cuts, none fixed, none regressed."),
        ("fixed still-broken", "Fixed at 1 of 2 cuts, 1 still broken, none regressed."),
        ("fixed regressed", "Regressed at 1 of 2 cuts, 1 fixed."),
        ("still-broken", "Still broken at 1 of 1 cut, none fixed, none regressed."),
        ("unchanged unmeasured", "No change at 1 of 2 cuts; 1 unmeasured."),
        ("unmeasured", "No result from 1 cut; 1 unmeasured."),
        (
            "unchanged flaky",
            "No change at 1 of 2 cuts; 1 flaky (1 with a defect on the candidate alone).",
        ),
        ("", "No result: no cut was measured."),
    ],
)
def test_sentence_of_a_comparison(changes, text):
    assert sentence(mix(changes.split())) == text


@given(st.lists(st.sampled_from(list(SIDES_OF)), max_size=8))
def test_the_sentence_is_true_of_any_mix(changes):
    text, tally = sentence(mix(changes)), Counter(changes)
    assert text.startswith(f"Regressed at {tally['regressed']} ") == ("regressed" in tally)
    assert not ("none regressed" in text and "regressed" in tally)
    assert not ("none fixed" in text and "fixed" in tally)
    assert ("still broken" in text.lower()) == ("still-broken" in tally)
    for doubt in ("flaky", "unmeasured"):
        assert (f"{tally[doubt]} {doubt}" in text) == (doubt in tally)
    if text.startswith("No change"):
        assert set(tally) <= {"unchanged", "flaky", "unmeasured"}


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"plan": PlanInfo(size=10, complete=False)}, "9 more not run"),
        ({"plan": PlanInfo(complete=False)}, "run incomplete"),
        ({"plan": PlanInfo(size=1, only="x")}, "the rest not run"),
        ({"plan": PlanInfo(size=3, shard=(1, 3))}, "2 more not run"),
        ({"excluded": (Exclusion("a", "why"), Exclusion("b", "why"))}, "2 streams excluded"),
        (
            {"controls": (Control("call", INTACT, replace(INTACT, content="Goodbye")),)},
            "the content of 1 whole stream differs",
        ),
    ],
)
def test_no_change_comes_with_its_limits(fields, limit):
    assert sentence(mix(["unchanged"], **fields)) == f"No change at 1 of 1 cut; {limit}."


def test_an_unmeasured_third_column_is_owned_up_to():
    result = comparison([changed("unchanged", 0, release=UNMEASURED)])
    assert sentence(result).endswith("; 1 partly unmeasured.")


@pytest.mark.parametrize(
    ("outcomes", "text"),
    [
        ([INTACT, REPORTED], "No defect found at 2 of 2 cuts."),
        ([HUNG, SILENT, SILENT, INTACT], "A defect at 3 of 4 cuts (2 silent, 1 hung)."),
        (
            [Outcome("unjudged"), UNMEASURED],
            "No defect found at 1 of 2 cuts; 1 unmeasured, 1 unjudged.",
        ),
        ([UNSTEADY], "No result from 1 cut; 1 flaky (1 with a defect in some repeats)."),
    ],
)
def test_sentence_of_a_sweep(outcomes, text):
    assert sentence(sweep([row(k, build=outcome) for k, outcome in enumerate(outcomes)])) == text


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (Build("2.6.0"), "2.6.0 (latest); higher version"),
        (
            Build("2.6.0", patch="a.diff"),
            "2.6.0 + `a.diff` (higher version); the latest release is 2.6.0",
        ),
        (
            Build("2.6.0", published=False),
            "2.6.0 (unpublished); higher version; the latest release is 2.6.0",
        ),
        (
            Build("2.7.0", published=False, source="sdk", commit="c" * 40, dirty=True),
            "2.7.0 from `sdk` at `cccccccccc` with uncommitted edits (higher version); "
            "the latest release is 2.6.0",
        ),
    ],
)
def test_only_the_registrys_own_latest_is_called_latest(build, text):
    assert subject(candidate=build) == f"2.5.0 → {text}"


def test_names_the_line():
    assert "2.6.0 (latest within `<3`)" in subject(
        package=Package("npm", "example-sdk", "2.6.0", "<3")
    )


@pytest.mark.parametrize(
    "order", ["isolated", "contains-release", "newer-version", "unproven", None]
)
def test_only_an_isolated_change_is_credited_alone(order):
    text = subject(guard=Guard(order, evidence="this change alone"))
    assert ("this change alone" in text) == (order == "isolated")


def test_one_release_with_two_versions_of_a_dependency():
    text = subject(
        baseline=Build("2.6.0", dependencies={"sse": "0.4.1"}),
        candidate=Build("2.6.0", dependencies={"sse": "0.4.2"}),
        guard=Guard("newer-version", dependency="sse", releases_between=3),
    )
    assert text == "2.6.0 (latest) with `sse` 0.4.1 → 0.4.2 (higher version, 3 releases between)"
