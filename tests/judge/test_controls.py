import dataclasses

import pytest
from msgspec.structs import replace

from diffcut._judge.blame import Blame
from diffcut._judge.controls import assess
from diffcut._judge.observation import Observation
from diffcut._model.observed import Raised
from diffcut._model.reasons import Reason
from diffcut._model.records import Exclusion, Flaw
from diffcut._streams.stream import Event, Stream

EVENTS = tuple(Event({"text": text}, 0) for text in ("ha", "ha", " hello"))
EVENTS += (Event({"tool": "pay"}, 0),)
STREAM = Stream("s", "text/event-stream", "sse", b"", (0,), EVENTS)
GOOD = Observation(settled="done", content={"text": "haha hello", "calls": ["pay"]})
FAILS = [
    Observation(error=Raised("E")),
    Observation(killed=Reason("killed")),
    replace(GOOD, waited_out=True),
    replace(GOOD, announced=True),
]
MISTAKE = Observation(error=Raised("TypeError"), blame=Blame(is_mistake=True))


def twice(**sides):
    return assess(STREAM, {side: [seen, seen] for side, seen in sides.items()})


def test_sound_controls_judge_their_own_side():
    other = replace(GOOD, settled="finished", violation="not failing")
    standards = twice(baseline=GOOD, candidate=other)
    assert (standards.against, standards.broken) == ({"baseline": GOOD, "candidate": other}, {})
    assert standards.cautions == ()


@pytest.mark.parametrize("failing", FAILS)
def test_a_failing_control(failing):
    assert isinstance(twice(build=failing), Exclusion)
    assert isinstance(twice(baseline=failing, candidate=failing, release=GOOD), Exclusion)
    standards = twice(baseline=GOOD, candidate=failing)
    assert ([*standards.broken], standards.against["candidate"]) == (["candidate"], GOOD)


def test_a_programming_error_on_every_build_is_a_finding_and_leaves_nothing_to_cut():
    for seen in (MISTAKE, Observation(crash=Reason("signal", "why"))):
        standards = twice(baseline=seen, candidate=seen)
        assert ([*standards.broken], standards.is_cut) == (["baseline", "candidate"], False)
    assert isinstance(twice(build=replace(MISTAKE, before_request=True)), Exclusion)


def test_a_wrong_value_is_a_flaw_and_the_cuts_are_still_held_to_their_own_build():
    less = replace(GOOD, content={"text": "ha hello", "calls": ["pay"]})
    standards = twice(baseline=GOOD, candidate=less, release=less)
    assert standards.flaws == dict.fromkeys(
        ("candidate", "release"), Flaw("value", ("content", "text"))
    )
    assert (standards.against["candidate"], standards.cautions) == (less, ())


def test_a_difference_that_faults_neither_side_is_pointed_out():
    standards = twice(baseline=GOOD, candidate=replace(GOOD, content=GOOD.content | {"new": 5}))
    assert standards.flaws == {}
    assert "different content" in standards.cautions[0]


def test_a_fix_does_not_hide_what_else_changed():
    before = replace(GOOD, content={"text": "ha hello", "mood": "calm"})
    standards = twice(baseline=before, candidate=replace(GOOD, content={"text": "haha hello"}))
    assert [*standards.flaws] == ["baseline"]
    assert [each.candidate for each in standards.contrasts] == [("content", "mood")]


@pytest.mark.parametrize(
    "lost", [{"content": ""}, {"content": "ha hello"}, {"result": {"out": []}}]
)
def test_to_stop_failing_and_lose_the_answer_is_no_whole_fix(lost):
    after = replace(GOOD, **lost)
    assert twice(baseline=MISTAKE, candidate=after).flaws["candidate"].kind == "answer"
    assert twice(baseline=FAILS[0], candidate=after).flaws["candidate"].kind == "unraised"
    assert twice(baseline=MISTAKE, candidate=replace(GOOD, result={"tokens": 3})).flaws == {}


def test_a_build_may_be_right_to_fail_on_an_incomplete_recording():
    stream = dataclasses.replace(STREAM, incomplete="the client hung up")
    excluded = assess(stream, {"baseline": [GOOD] * 2, "candidate": [FAILS[0]] * 2})
    assert excluded.reason.startswith("its recording is incomplete, because the client hung up")
    assert excluded.in_doubt
    assert assess(stream, {"baseline": [GOOD] * 2, "candidate": [GOOD] * 2}).is_cut


def test_a_control_that_differs_from_itself_names_the_field():
    excluded = assess(
        STREAM, {"baseline": [GOOD, GOOD], "candidate": [GOOD, replace(GOOD, settled=1)]}
    )
    assert excluded.reason.endswith("on the candidate: settled")
    assert excluded.in_doubt
    unsteady = [GOOD, replace(GOOD, settled=1)]
    assert not assess(STREAM, {"baseline": unsteady, "candidate": unsteady}).in_doubt
    assert assess(STREAM, {"build": [GOOD, FAILS[0]]}).in_doubt


def test_a_random_id_does_not_hide_a_control_that_fails():
    failures = [Observation(error=Raised("E", f"request {n}")) for n in (1, 2)]
    assert [*assess(STREAM, {"baseline": [GOOD, GOOD], "candidate": failures}).broken] == [
        "candidate"
    ]
