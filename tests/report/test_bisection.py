import pytest

from diffcut._model.records import Build, Difference, Flip, Search, Skipped
from diffcut._report.formats.markdown import markdown
from support.results import HUNG, REPORTED, UNMEASURED, changed, comparison


def bisection(flips, rows=None, **fields):
    rows = [changed("fixed", 0)] if rows is None else rows
    return markdown([comparison(rows, baseline=Build("1.0"), flips=flips, **fields)])


def test_each_flip_has_its_table():
    text = bisection(
        [
            Flip("1.9", "1.10", [changed("fixed", 0), changed("fixed", 1)]),
            Flip("2.0", "2.1", [changed("regressed", 1)], (Difference("h11", "0.9", None),)),
        ]
    )
    assert text.startswith(
        "**Behaviour changes at 1.9 → 1.10 (fixes 1 problem), 2.0 → 2.1 (adds 1 problem).** "
        "`example-sdk` 1.0 → 2.6.0 (latest)\n"
    )
    assert "| the response stops | 1.9 | 1.10 | change |" in text
    assert "| the response stops | 2.0 | 2.1 | change |" in text
    assert "| `h11` | 0.9 | absent |" in text
    assert "The latest release, 2.6.0, has no defect at 1 measured cut." in text


def test_skipped_releases_are_named():
    text = bisection(
        [Flip("1.1", "1.3", [changed("fixed", 0)], skipped=("1.2",))],
        search=Search(30, ("1.0", "1.1"), (Skipped("1.2", "it does not install"),)),
    )
    assert "at 1.1 → … → 1.3 (fixes 1 problem). 1 release could not be measured.**" in text
    assert "may lie in a release that could not be measured: 1.2." in text
    assert "- Skipped 1.2: it does not install" in text
    assert "Measured 2 of 30 releases." in text


def test_a_regression_among_many_flips_is_in_the_sentence():
    flips = [Flip(f"1.{n}", f"1.{n + 1}", [changed("changed", 0)]) for n in range(5)]
    text = bisection([*flips, Flip("2.0", "2.1", [changed("regressed", 0)])])
    assert "and 2 more. Of those not named, 1 adds a problem.**" in text


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ("unchanged", "No change found: the two ends were compared at 1 cut."),
        ("still-broken", "No change found: the two ends were compared at 1 cut, 1 broken at both."),
        (
            "regressed",
            "The two ends differ at 1 cut (1 for the worse), "
            "but the release that did it was not found.",
        ),
        (
            "unmeasured",
            "No result: the two ends could not be compared. 1 cut could not be measured.",
        ),
    ],
)
def test_no_flips(change, sentence):
    assert bisection([], [changed(change, 0)]).startswith(f"**{sentence}**")


@pytest.mark.parametrize(
    ("latest", "text"),
    [
        (REPORTED, "has no defect at 1 measured cut, and behaves there as 2.0 does."),
        (HUNG, "has a defect at 1 of 1 measured cut, and differs from 2.0 at 1 of them."),
        (UNMEASURED, "was not measured."),
    ],
)
def test_says_how_the_latest_release_behaves(latest, text):
    rows = [changed("fixed", 0, release=latest)]
    report = bisection([], rows, candidate=Build("2.0"), release=Build("2.6.0"))
    assert f"The latest release, 2.6.0, {text}" in report
    assert "| before | after | latest release |" in report
