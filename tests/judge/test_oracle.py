"""The stream says which of two builds is wrong. No key here is one that the code knows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._judge.carried import Carried
from diffcut._judge.oracle import rule
from diffcut._model.observed import Observed
from diffcut._streams.stream import Event, Stream


def carried(*payloads, copies=1):
    events = tuple(it if isinstance(it, Event) else Event(it, 0) for it in payloads)
    return Carried([Stream("s", "text/event-stream", "sse", b"", (0,), events)] * copies)


def wrong(before, after, stream, field="result"):
    ruling = rule(Observed(**{field: before}), Observed(**{field: after}), stream)
    return "after" if ruling.wrong_after else "before" if ruling.wrong_before else None


CHUNKS = [
    {"ref": "r-17", "who": "robot", "say": "The ferry ", "spent": {"asked": 412, "told": 1}},
    {"ref": "r-17", "say": "leaves at "},
    {"ref": "r-17", "say": "nine, Grüße."},
    {"ref": "r-17", "jobs": [{"index": 0, "verb": "pay", "json": '{"amount":10'}]},
    {"ref": "r-17", "jobs": [{"index": 1, "verb": "log", "json": "{}"}]},
    {"ref": "r-17", "jobs": [{"index": 0, "json": "00}"}]},
    {"ref": "r-17", "why": "job_calls", "spent": {"told": 37}},
]
STREAM = carried(*CHUNKS, {"type": "ping"}, "[DONE]")
FINAL = {
    "speaker": "robot",
    "text": "The ferry leaves at nine, Grüße.",
    "jobs": [{"verb": "pay", "input": {"amount": 1000}}, {"verb": "log"}],
    "why": "job_calls",
    "spent": {"asked": 412, "told": 37},
}


@pytest.mark.parametrize(
    "spoilt",
    [
        {"speaker": "user"},
        {"speaker": None},
        {"text": ""},
        {"text": "The ferry nine, Grüße."},
        {"text": "The ferry "},
        {"text": "leaves at The ferry nine, Grüße."},
        {"text": "The ferryleaves atnine, Grüße."},
        {"text": "The ferry leaves at nine, GrÃ¼Ã\x9fe."},
        {"text": FINAL["text"] * 2},
        {"text": FINAL["text"] + "[DONE]"},
        {"text": FINAL["text"] + "Error: list index out of range"},
        {"jobs": []},
        {"jobs": FINAL["jobs"][:1]},
        {"jobs": [{"verb": "pay", "input": {"amount": 10}}, {"verb": "log"}]},
        {"jobs": [{"verb": "", "input": {"amount": 1000}}, {"verb": "log"}]},
        {"why": "length"},
        {"spent": None},
        {"spent": {"asked": 0, "told": 37}},
        {"spent": {"asked": 37, "told": 412}},
        {"spent": {"asked": 412, "told": 1}},
        {"spent": {"asked": 412, "told": 38}},
    ],
    ids=str,
)
def test_a_lost_or_unsupported_value_faults_its_side_whichever_that_is(spoilt):
    assert wrong(FINAL, FINAL | spoilt, STREAM) == "after"
    assert wrong(FINAL | spoilt, FINAL, STREAM) == "before"


@pytest.mark.parametrize(
    "other",
    [
        {"audio": None},
        {"latency": 5},
        {"why": "job-calls"},
        {"why": "JOB_CALLS"},
        {"spent": {"asked": "412", "told": 37}},
        {"spent": {"input": 412, "output": 37}},
        {"text": None, "content": FINAL["text"]},
        {"text": {"$bytes": FINAL["text"]}},
        {"preview": FINAL["text"]},
    ],
    ids=str,
)
def test_a_new_moved_or_respelled_value_faults_neither(other):
    assert wrong(FINAL, FINAL | other, STREAM) is None


def test_a_new_field_is_a_fix_only_if_it_is_the_streams_own():
    assert wrong(FINAL, FINAL | {"ref": "r-17"}, STREAM) == "before"
    assert wrong(FINAL, FINAL | {"debug": CHUNKS}, STREAM) is None
    assert wrong(FINAL | {"debug": "r-17"}, FINAL, STREAM) == "after"


@pytest.mark.parametrize(
    ("items", "side"),
    [
        (CHUNKS[:-1], "after"),
        (CHUNKS[::-1], "after"),
        ([CHUNKS[0], *CHUNKS], "after"),
        ([*CHUNKS, {"ref": "r-17", "type": "summary"}], None),
        ([*CHUNKS, {"type": "ping"}], None),
        ([CHUNKS[0] | {"say": "The ferry leaves at "}, *CHUNKS[2:]], None),
    ],
)
def test_items(items, side):
    assert wrong(CHUNKS, items, STREAM, "delivered") == side


def test_the_text_so_far_in_place_of_each_piece_is_wrong():
    pieces = [it["say"] for it in CHUNKS[:3]]
    so_far = ["".join(pieces[: n + 1]) for n in range(3)]
    assert wrong(pieces, so_far, STREAM, "delivered") == "after"
    assert wrong(so_far, pieces, STREAM, "delivered") == "before"


def test_a_second_answer_between_the_pieces_of_the_first_is_no_fault():
    first = [it for it in CHUNKS if "log" not in str(it)]
    assert wrong(first, CHUNKS, STREAM, "delivered") == "before"


def test_a_name_that_leaks_into_later_events_is_never_a_fix():
    stream = carried(Event("one", 0, name="start"), Event("two", 0))
    right, leaked = ([{"event": "start"}, {"event": name}] for name in ("message", "start"))
    assert wrong(right, leaked, stream, "delivered") != "before"


def test_a_call_that_reads_the_stream_twice_must_have_it_twice():
    stream, text = carried(*CHUNKS, copies=2), FINAL["text"]
    assert wrong([text, text], [text, ""], stream, "content") == "after"


def test_pieces_are_found_inside_a_text_of_the_probes_own():
    shown = f"Bot: {FINAL['text']}"
    assert wrong(shown, shown.replace("leaves at ", ""), STREAM, "content") == "after"
    assert wrong(shown, shown.replace("Bot", "Assistant"), STREAM, "content") is None


def test_a_name_that_every_event_repeats_is_not_a_text_to_join():
    assert wrong({"ref": "r-17"}, {"ref": "r-17" * len(CHUNKS)}, STREAM) == "after"


_PIECES = st.lists(st.text("ab ", min_size=1, max_size=3), min_size=2, max_size=6)


@given(_PIECES.filter(lambda parts: len({*parts}) > 1), st.data())
def test_repeating_or_skipping_a_piece_is_never_a_fix(parts, data):
    stream = carried(*({"text": part} for part in parts))
    at = data.draw(st.integers(0, len(parts) - 1))
    for shown in (list, "".join):
        assert wrong(shown(parts), shown(parts[: at + 1] + parts[at:]), stream) != "before"
        assert wrong(shown(parts), shown(parts[:at] + parts[at + 1 :]), stream) == "after"


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a", "b c", "[1]", '{"a":2}']),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "a", "index"]), inner)
    ),
    max_leaves=8,
)


@given(st.lists(_JSON, max_size=3), _JSON)
def test_a_build_that_hands_over_just_what_was_sent_is_never_wrong(events, other):
    assert wrong(events, other, carried(*events), "content") != "before"
