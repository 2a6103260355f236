import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._judge.controls import assess
from diffcut._judge.observation import Observation
from diffcut._model.observed import Raised
from diffcut._model.reasons import Reason
from diffcut._model.records import Exclusion
from diffcut._streams.stream import Event, Stream

EVENTS = tuple(Event({"text": text}, 0) for text in ("ha", "ha", " hello", "pay"))
STREAM = Stream("s", "text/event-stream", "sse", b"", (0,), EVENTS)
GOOD = Observation(settled="done", content={"text": "haha hello", "calls": ["pay"]})
FAILS = [
    Observation(error=Raised("E")),
    Observation(killed=Reason("killed")),
    Observation(crash=Reason("signal", "why")),
    replace(GOOD, waited_out=True),
    replace(GOOD, announced=True),
]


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


@pytest.mark.parametrize(
    "content",
    [
        None,
        {"text": "haha hlo", "calls": ["pay"]},
        {"text": "ha hello", "calls": ["pay"], "new": None},
        {"text": "haha hello", "calls": []},
        {"text": None, "calls": ["pay"]},
    ],
)
def test_content_with_something_missing_is_broken(content):
    assert [*twice(baseline=replace(GOOD, content=content), candidate=GOOD).broken] == ["baseline"]


def test_any_other_difference_in_content_is_pointed_out():
    standards = twice(
        baseline=GOOD, candidate=replace(GOOD, content={"text": "haha hallo", "calls": ["pay"]})
    )
    assert standards.broken == {}
    assert "different content" in standards.cautions[0]


@pytest.mark.parametrize(
    "more",
    [
        {"audio": None},
        {"audio": {}},
        {"preview": "haha hello"},
        {"calls": ["pay", ""]},
        {"calls": ["pay", None]},
        {"calls": ["pay", "[DONE]"]},
        {"text": "haha hello[DONE]"},
        {"text": "haha hello\n"},
        {"text": "haha hello [1]"},
    ],
)
def test_what_the_stream_did_not_carry_as_content_makes_nothing_a_fix(more):
    assert twice(baseline=GOOD, candidate=replace(GOOD, content=GOOD.content | more)).broken == {}


def test_a_new_field_is_no_fix_but_dropping_one_with_content_is_a_loss():
    less = replace(GOOD, content={"text": "haha hello"})
    assert twice(baseline=less, candidate=GOOD).broken == {}
    assert [*twice(baseline=GOOD, candidate=less).broken] == ["candidate"]
    described = replace(GOOD, content=GOOD.content | {"model": "pay"})
    assert twice(baseline=described, candidate=GOOD).broken == {}


@given(st.lists(st.text("ab ", min_size=1, max_size=3), min_size=2, max_size=6), st.data())
def test_repeating_a_piece_is_never_a_fix_and_skipping_one_never_faults_the_other_side(parts, data):
    stream = dataclasses.replace(STREAM, events=tuple(Event({"text": part}, 0) for part in parts))
    at = data.draw(st.integers(0, len(parts) - 1))
    for wrong in (parts[: at + 1] + parts[at:], parts[:at] + parts[at + 1 :]):
        for shown in (list, "".join):
            sides = {"baseline": parts, "candidate": wrong}
            runs = {side: [Observation(content=shown(each))] * 2 for side, each in sides.items()}
            assert "baseline" not in assess(stream, runs).broken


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


def test_content_that_only_repeats_the_stream_does_not_condemn_the_other_side():
    right = Observation(content="haha hello", delivered=["ha", "ha", " hello"])
    for repeating in ("haha hello hello", "hahahaha hello hello", "haha hello[DONE]"):
        assert [*twice(baseline=right, candidate=Observation(content=repeating)).broken] == [
            "candidate"
        ]
    standards = twice(baseline=right, candidate=Observation(content="haha hello!"))
    assert standards.broken == {}
    assert "different content" in standards.cautions[0]
    lost_one = Observation(content="ha hello", delivered=["ha", " hello"])
    assert [*twice(baseline=lost_one, candidate=right).broken] == ["baseline"]


def test_garbled_characters_are_a_fault_of_the_side_that_differs_from_the_stream():
    stream = dataclasses.replace(
        STREAM, events=(Event({"text": "Grü"}, 0), Event({"text": "ße"}, 0))
    )
    for garbled in ("GrÃ¼Ã\x9fe", "Gr\ufffd\ufffde"):
        right, wrong = ([Observation(content=[text])] * 2 for text in ("Grüße", garbled))
        assert [*assess(stream, {"baseline": right, "candidate": wrong}).broken] == ["candidate"]
        assert [*assess(stream, {"baseline": wrong, "candidate": right}).broken] == ["baseline"]


def test_a_candidate_that_loses_the_finish_reason_of_a_whole_stream_is_broken():
    with_reason, without = replace(GOOD, settled="pay"), replace(GOOD, settled=None)
    assert [*twice(baseline=with_reason, candidate=without).broken] == ["candidate"]
    assert twice(baseline=without, candidate=with_reason).broken == {}
