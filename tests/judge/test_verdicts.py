import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._judge.observation import Observation
from diffcut._judge.rows import fail_unlike
from diffcut._judge.verdicts import Judgement, judge, outcome_of
from diffcut._model.observed import Raised
from diffcut._model.reasons import Reason
from diffcut._model.records import CutPoint
from diffcut._model.verdicts import DEFECTS

CONTROL = Observation(settled="done", delivered=["a", "b", "END"], content="ab", requests=1)
ERROR = Raised("Error", "cut")
TERMINAL = ["END", "FAILED"]


def verdict(*control, **seen):
    return judged(*control, **seen).verdict


def judged(control=CONTROL, *, k=1, ending="clean", cuts="events", **seen):
    short = {"delivered": ["a"], "content": "a"} if k == 1 and cuts == "events" else {}
    cut = CutPoint("s", "as-recorded", cuts, ending, k, 3)
    return judge(replace(CONTROL, **{**short, **seen}), control, cut, TERMINAL)


LADDER = [
    ("unmeasured", {"unmeasured": "why"}),
    ("crashed", {"crash": Reason("signal", "why")}),
    ("hung", {"killed": Reason("killed")}),
    ("violated", {"violation": ""}),
    ("altered", {"delivered": ["b"]}),
    ("unsaved", {"declared_saved": True, "saved": "other"}),
    ("reported", {"error": ERROR}),
    ("silent", {}),
]


@pytest.mark.parametrize("rung", range(len(LADDER)))
def test_the_first_verdict_that_fits_wins(rung):
    seen = {key: value for _, fault in LADDER[rung:] for key, value in fault.items()}
    assert verdict(**seen) == LADDER[rung][0]


@pytest.mark.parametrize(
    "fault", [{"error": ERROR}, {"settled": "other"}, {"content": "a"}, {"delivered": ["a", "END"]}]
)
def test_only_a_whole_and_clean_stream_can_be_broken(fault):
    assert verdict(k=3, **fault) == verdict(cuts="splits", **fault) == "broken"
    assert verdict(k=3, ending="drop", **fault) != "broken"
    assert verdict(k=3) == verdict(cuts="splits") == "intact"


def test_another_settled_value_is_a_report():
    assert verdict(settled="length") == "reported"
    assert verdict(replace(CONTROL, settled=1), settled=True) == "reported"


@pytest.mark.parametrize(
    ("seen", "told", "weak"),
    [
        ({"error": ERROR, "settled": None}, "raised", False),
        ({"delivered": ["a", "FAILED"], "settled": None}, "announced", False),
        ({"settled": "error", "announced": True}, "announced", False),
        ({"settled": None}, "implied", True),
        ({"settled": None, "content": "ab"}, "implied", True),  # Only an item is lost.
        ({"settled": None, "ending": "abort"}, "implied", False),
        ({"settled": None, "k": 2}, "implied", False),  # Nothing is lost.
        ({}, None, False),
    ],
)
def test_how_the_caller_is_told(seen, told, weak):
    assert judged(**seen)[2:4] == (told, weak)


def test_a_weak_point_holds_only_if_every_repeat_has_it():
    weak, raised = Judgement("reported", None, "implied", True), Judgement("reported")
    assert outcome_of([CONTROL] * 2, [weak, weak]).weak
    mixed = outcome_of([CONTROL] * 2, [weak, raised])
    assert (mixed.weak, mixed.flaky) == (False, ("weak",))


def test_without_content_there_is_nothing_to_judge():
    assert verdict(replace(CONTROL, content=None), content=None) == "unjudged"


def test_a_terminal_item_that_the_client_added():
    assert verdict(delivered=["a", "FAILED"]) == "reported"
    assert verdict(delivered=["a", {"type": "FAILED", "why": "cut"}]) == "reported"
    assert verdict(delivered=["a", "END"]) == "silent"
    assert verdict(delivered=["a", "FAILED", "x"]) == "altered"


def test_a_terminal_item_of_the_stream_itself_announces_nothing():
    two_runs = replace(CONTROL, delivered=["a", "FAILED", "b", "END"])
    assert verdict(two_runs, delivered=["a", "FAILED"]) == "silent"


def test_under_stall_waiting_is_right():
    assert verdict(ending="stall", waited_out=True, error=ERROR) == "reported"
    assert verdict(ending="drop", waited_out=True, error=ERROR) == "hung"
    assert verdict(ending="stall", killed=Reason("killed")) == "unjudged"
    assert verdict(ending="stall", killed=Reason("killed"), read_timeout=True) == "hung"


def test_under_abort_nothing_is_silent_but_the_rest_applies():
    assert verdict(ending="abort") == "unjudged"
    assert verdict(ending="abort", declared_saved=True, saved="ab") == "unsaved"


def test_saving_nothing_of_what_was_shown_is_unsaved():
    saves = replace(CONTROL, declared_saved=True, saved="ab")
    assert verdict(saves) == "unsaved"
    assert verdict(saves, error=ERROR) == "reported"
    assert verdict(saves, delivered=[], content=None, declared_saved=True, saved=[]) == "silent"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("ab", max_size=2),
    st.lists,
    max_leaves=4,
)


@given(
    st.lists(VALUES),
    VALUES,
    VALUES,
    st.sampled_from(["clean", "drop", "stall", "abort"]),
    st.data(),
)
def test_a_sound_client_is_never_condemned(items, settled, content, ending, data):
    control = Observation(settled=settled, delivered=items, content=content)
    k = data.draw(st.integers(0, len(items)))
    seen = control if k == len(items) else Observation(error=ERROR, delivered=items[:k])
    assert (
        judge(seen, control, CutPoint("s", "lf", "events", ending, k, len(items)), [])[0]
        not in DEFECTS
    )


def test_repeats_give_the_usual_verdict_and_name_what_varied():
    runs = [replace(CONTROL, error=ERROR), CONTROL, CONTROL]
    outcome = outcome_of(runs, [*map(Judgement, ["reported", "intact", "intact"])])
    assert (outcome.verdict, outcome.error) == ("intact", None)
    assert (outcome.flaky, outcome.verdicts) == (("error", "verdict"), ("intact", "reported"))
    slower = outcome_of([CONTROL, replace(CONTROL, elapsed_ms=900)], [Judgement("intact")] * 2)
    assert (slower.flaky, slower.verdicts) == ((), ())


@pytest.mark.parametrize(
    ("after", "is_unlike"),
    [
        (Raised("APIError", 'Cannot read the event {"id": "abc", "te'), False),
        (Raised("APIError", 'The server is overloaded {"id": "abc"}'), True),
        (Raised("ParseError", 'Cannot read the event {"id": "abc"}'), True),
    ],
)
def test_two_errors_are_alike_whatever_data_they_quote(after, is_unlike):
    before = Raised("APIError", 'Cannot read the event {"id": "abc", "text": null}')
    runs = {"baseline": [Observation(error=before)], "candidate": [Observation(error=after)]}

    assert fail_unlike(runs) is is_unlike
