from dataclasses import replace

import pytest

from diffcut._core.controls import assess
from diffcut._core.observation import Observation
from diffcut._core.result import Exclusion, Raised
from diffcut._core.stream import Event, Stream

EVENTS = tuple(Event({"text": text}, 0) for text in ("ha", "ha", " hello"))
STREAM = Stream("s", "text/event-stream", "sse", b"", (0,), EVENTS)
GOOD = Observation(settled="done", content={"text": "hello", "calls": [1, 2]})
FAILS = [
    Observation(error=Raised("E")),
    Observation(killed="why"),
    Observation(crash="why"),
    replace(GOOD, waited_out=True),
]


def twice(**sides):
    return assess(STREAM, {side: [seen, seen] for side, seen in sides.items()})


def test_sound_controls_judge_their_own_side():
    other = replace(GOOD, settled="finished", violation="not failing")
    standards = twice(baseline=GOOD, candidate=other)
    assert (standards.against, standards.broken) == ({"baseline": GOOD, "candidate": other}, {})
    assert standards.caution is None


@pytest.mark.parametrize("failing", FAILS)
def test_a_failing_control(failing):
    assert isinstance(twice(build=failing), Exclusion)
    assert isinstance(twice(baseline=failing, candidate=failing, release=GOOD), Exclusion)
    standards = twice(baseline=GOOD, candidate=failing)
    assert ([*standards.broken], standards.against["candidate"]) == (["candidate"], GOOD)


@pytest.mark.parametrize(
    "content",
    [None, {"text": "hlo", "calls": [1, 2]}, {"text": "hello", "calls": [2]}, {"text": "hello"}],
)
def test_content_with_something_missing_is_broken(content):
    assert [*twice(baseline=replace(GOOD, content=content), candidate=GOOD).broken] == ["baseline"]


def test_any_other_difference_in_content_is_pointed_out():
    standards = twice(
        baseline=GOOD, candidate=replace(GOOD, content={"text": "hallo", "calls": [1, 2]})
    )
    assert standards.broken == {}
    assert "hello" in standards.caution
    assert "hallo" in standards.caution


def test_a_control_that_differs_from_itself_names_the_field():
    excluded = assess(
        STREAM, {"baseline": [GOOD, GOOD], "candidate": [GOOD, replace(GOOD, settled=1)]}
    )
    assert excluded.reason.endswith("on the candidate: settled")


def test_a_random_id_does_not_hide_a_control_that_fails():
    failures = [Observation(error=Raised("E", f"request {n}")) for n in (1, 2)]
    assert [*assess(STREAM, {"baseline": [GOOD, GOOD], "candidate": failures}).broken] == [
        "candidate"
    ]


def test_content_that_only_repeats_the_stream_does_not_condemn_the_other_side():
    right = Observation(content="haha hello", delivered=["ha", "ha", " hello"])
    for repeating in (
        Observation(content="haha hello hello"),
        Observation(content="haha hello!", delivered=right.delivered * 2),
    ):
        standards = twice(baseline=right, candidate=repeating)
        assert standards.broken == {}
        assert "different content" in standards.caution
    lost_one = Observation(content="ha hello", delivered=["ha", " hello"])
    assert [*twice(baseline=lost_one, candidate=right).broken] == ["baseline"]
