from itertools import product
from typing import get_args

import pytest

from diffcut._judge.changes import Pair, change, without_connections
from diffcut._judge.costs import within_noise
from diffcut._judge.results import Result
from diffcut._model.observed import Raised
from diffcut._model.records import CutPoint, Outcome, Package, Row
from diffcut._model.verdicts import Verdict
from support.results import changed

INNER = CutPoint("s", "crlf", "events", "drop", 1, 3)
WHOLE = CutPoint("s", "crlf", "events", "clean", 3, 3)
DROPPED_AFTER = CutPoint("s", "crlf", "events", "drop", 3, 3)
COIN = Outcome("silent", flaky=("verdict",), verdicts=("reported", "silent"))
RAISED = Outcome("reported", error=Raised("Cut"), told="raised")
WEAK = Outcome("reported", told="implied", weak=True)


def between(before, after, cut=INNER, **options):
    sides = (Outcome(side) if isinstance(side, str) else side for side in (before, after))
    return change(Pair(*sides, cut, **options))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("unmeasured", "intact", "unmeasured"),
        ("silent", "unmeasured", "unmeasured"),
        ("hung", "reported", "fixed"),
        ("intact", "altered", "regressed"),
        ("silent", "crashed", "regressed"),
        ("violated", "hung", "regressed"),
        ("hung", "silent", "still-broken"),
        ("hung", "crashed", "still-broken"),
        ("intact", "reported", "changed"),
        ("reported", "reported", "unchanged"),
    ],
)
def test_the_table(before, after, expected):
    assert between(before, after) == expected


def test_what_is_fixed_one_way_has_regressed_the_other():
    for before, after, cut in product(*[get_args(Verdict)] * 2, [INNER, WHOLE, DROPPED_AFTER]):
        assert between(before, before, cut) in ("unchanged", "still-broken", "unmeasured")
        if between(before, after, cut) == "fixed":
            assert between(after, before, cut) == "regressed"


@pytest.mark.parametrize(
    "seen",
    [{"error": Raised("E")}, {"settled": 0}, {"content": ""}, {"notes": {"n": 1}}, {"requests": 5}],
)
def test_anything_observed_is_a_change(seen):
    assert between("reported", Outcome("reported", **seen)) == "changed"


def test_durations_are_no_change_but_other_numbers_are():
    def raised(message):
        return Outcome("reported", error=Raised("E", message), elapsed_ms=len(message))

    assert between(raised("after 403 ms"), raised("after 1.2 seconds")) == "unchanged"
    assert between(raised("status 403"), raised("status 500")) == "changed"


def test_once_the_answer_has_arrived_a_report_is_the_fault():
    assert between("intact", "reported", DROPPED_AFTER) == "regressed"
    assert between("reported", "unjudged", DROPPED_AFTER) == "fixed"
    assert between("intact", "reported", DROPPED_AFTER, final_event=False) == "changed"
    assert between("reported", Outcome("unjudged", reason="killed"), DROPPED_AFTER) == "changed"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (RAISED, WEAK, "regressed"),
        (WEAK, RAISED, "fixed"),
        (WEAK, "intact", "fixed"),
        (WEAK, WEAK, "unchanged"),
        (WEAK, "silent", "regressed"),
        ("hung", WEAK, "fixed"),
        (WEAK, "unjudged", "changed"),
        (WEAK, Outcome("reported", flaky=("weak",)), "flaky"),
    ],
)
def test_a_weak_point_lies_between_a_report_and_a_defect(before, after, expected):
    assert between(before, after) == expected


def test_an_exception_from_half_a_frame_decides_nothing():
    clean = CutPoint("s", "crlf", "bytes", "clean", 1, 3)
    assert between(WEAK, RAISED, clean, inside_frame=True) == "changed"
    assert between(RAISED, WEAK, clean, inside_frame=True) == "changed"
    assert between(WEAK, RAISED, clean) == between(WEAK, RAISED, inside_frame=True) == "fixed"
    assert between(RAISED, "silent", clean, inside_frame=True) == "regressed"


def test_a_cut_is_left_to_its_whole_stream_only_if_it_fails_in_the_same_way():
    chokes = Outcome("reported", error=Raised("SyntaxError", "at 3"))
    failures = {"failures": (Outcome("broken", error=Raised("SyntaxError", "at 9")), None)}
    assert between(chokes, "silent", **failures) == "changed"
    assert between(RAISED, "silent", **failures) == "regressed"
    assert between("silent", "silent", **failures) == "still-broken"
    assert between(chokes, "hung", **failures) == between(chokes, "crashed", **failures)
    assert between(chokes, "hung", **failures) == "regressed"
    assert between("broken", "intact", WHOLE, **failures) == "fixed"


def test_a_baseline_that_garbles_the_text_can_still_have_raised_for_the_cut():
    failures = {"failures": (Outcome("broken", delivered=["a", "b"]), None)}
    garbled = Outcome("altered", delivered=["a"])
    assert between(garbled, "silent", **failures) == "changed"
    garbled = Outcome("altered", delivered=["a"], error=Raised("E"))
    assert between(garbled, "silent", **failures) == "regressed"
    assert between(garbled, RAISED, **failures) == "changed"


def test_a_side_with_some_defect_in_every_repeat_is_defective():
    either = Outcome("silent", flaky=("verdict",), verdicts=("crashed", "silent"))
    assert between("reported", either) == "regressed"
    assert between(either, "reported") == "fixed"
    assert between("silent", either) == "still-broken"
    assert between("crashed", COIN) == "flaky"


def test_only_stable_verdicts_decide():
    random_id = Outcome("reported", flaky=("error",))
    assert between("silent", random_id) == "fixed"
    assert between("reported", random_id) == between(COIN, "reported") == "flaky"


def exit_code(*pairs, **fields):
    rows = [
        Row(
            "s",
            "crlf",
            "events",
            "drop",
            1,
            3,
            baseline=a,
            candidate=b,
            change=change(Pair(a, b, INNER)),
        )
        for a, b in ([Outcome(x) if isinstance(x, str) else x for x in pair] for pair in pairs)
    ]
    return Result(package=Package("pypi", "toy", "1"), rows=rows, **fields).exit_code


def test_exit_codes():
    fixed, regressed, broken = ("silent", "reported"), ("reported", "silent"), ("silent", "silent")
    assert exit_code(fixed, broken) == exit_code(fixed, expect_fix=True) == 0
    assert exit_code(fixed, broken, expect_fix=True) == 1
    assert exit_code() == exit_code(fixed, ("intact", "unmeasured")) == 4
    assert (exit_code(("reported", COIN)), exit_code((COIN, "reported"))) == (4, 0)
    assert exit_code(regressed, ("intact", "unmeasured"), ("reported", COIN)) == 1
    assert exit_code(fixed, ("silent", COIN), expect_fix=True) == 1
    assert exit_code((RAISED, Outcome("reported", flaky=("weak",)))) == 4


def test_a_gap_in_connections_is_chance_unless_it_is_wider_or_far_commoner_than_the_noise():
    def opens(before, after):
        sides = [Outcome("intact", connections=number) for number in (before, after)]
        return changed("changed", 4, baseline=sides[0], candidate=sides[1], costs=("connections",))

    fewer, more, wide = opens(2, 1), opens(1, 2), opens(3, 1)
    assert within_noise([fewer, fewer, more, wide], [1]) == [fewer, fewer, more]
    assert within_noise([fewer] * 6 + [more], [1, 1]) == [more]
    assert within_noise([fewer] * 5, [1, 1]) == [fewer] * 5
    assert without_connections(fewer).change == "unchanged"


def test_how_far_two_killed_runs_got_is_no_change():
    def waiting(*items, reason="it was still waiting"):
        return Outcome("unjudged", reason=reason, delivered=[*items])

    assert change(Pair(waiting("a"), waiting(), INNER)) == "unchanged"
    assert change(Pair(waiting("a", reason=None), waiting(reason=None), INNER)) == "changed"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("bc", "", "regressed"),
        ("bc", "c", "regressed"),
        ("bc", "bc", "still-broken"),
        ("bc", "a", "still-broken"),
        ("", "bc", "still-broken"),
        ("aabbcc", "aabc", "still-broken"),
    ],
)
def test_a_broken_stream_that_loses_further_items_has_regressed(before, after, expected):
    sides = (Outcome("broken", delivered=[*items]) for items in (before, after))
    assert change(Pair(*sides, WHOLE, items=3)) == expected


def test_failing_on_a_keep_alive_is_no_fix_for_waiting_and_mending_that_is_no_regression():
    cut = CutPoint("s", "as-recorded", "events", "trickle", 1, 3)
    waits = Outcome("unjudged", reason="it was still waiting", weak=True, elapsed_ms=4_000)
    fails, gives_up = (
        Outcome("reported", error=Raised("Error"), told="raised", elapsed_ms=ms)
        for ms in (420, 2_000)
    )
    assert (change(Pair(waits, fails, cut)), change(Pair(fails, waits, cut))) == (
        "changed",
        "changed",
    )
    assert (change(Pair(waits, gives_up, cut)), change(Pair(gives_up, waits, cut))) == (
        "fixed",
        "regressed",
    )
