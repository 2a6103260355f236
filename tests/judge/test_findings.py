"""One cause makes one finding, and two causes make two."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import diffcut
from diffcut._judge.changes import Pair, change
from diffcut._judge.first_difference import Mismatch, gap
from diffcut._model.observed import Raised
from diffcut._model.reasons import Reason
from diffcut._model.records import Control, Outcome
from support.results import HUNG, INTACT, REPORTED, SILENT, changed, comparison, row, sent, sweep

SAMPLES = Path(__file__).parents[1] / "samples" / "schema-1"
WHOLE = replace(INTACT, delivered=["a", "b", "c"], content=["a", "b", "c"])
LOSES_FIRST = replace(WHOLE, verdict="broken", delivered=["b", "c"], content=["b", "c"])
GARBLES = replace(WHOLE, verdict="broken", delivered=["a", "?", "c"], content=["a", "?", "c"])
WEAK = Outcome("reported", told="implied", weak=True)


def raising(name):
    return Outcome("broken", error=Raised(name, "cannot parse"))


def crashed(reason):
    return Outcome("crashed", reason=reason)


def swept(*rows, **fields):
    streams = dict.fromkeys(each.stream for each in rows)
    return sweep(rows, controls=tuple(Control(s, build=WHOLE) for s in streams), **fields).findings


def pair(k, before, after, of=4, **fields):
    made = row(k, of, baseline=before, candidate=after, **fields)
    return replace(made, change=change(Pair(before, after, made)))


def own_code(detail):
    cause = Reason("own-code", detail)
    return replace(crashed(str(cause)), cause=cause)


def split(k, outcome, where="event 1, inside its data", **fields):
    return row(k, 99, cuts="splits", where=where, build=outcome, **fields)


def ids(findings):
    return [each.id for each in findings]


def test_a_sound_build_has_no_finding():
    assert swept(row(1, build=REPORTED), row(4, build=WHOLE)) == ()
    assert comparison([changed("unchanged", k) for k in range(5)]).findings == ()


def test_one_symptom_under_every_early_end_is_one_finding():
    rows = [row(k, ending=e, build=HUNG) for e in ("clean", "drop", "reset") for k in range(4)]
    rows += [row(7, 99, cuts="bytes", build=HUNG), row(2, spelling="sized", build=HUNG)]
    [found] = swept(*rows)
    assert (found.id, found.change, len(found.rows)) == ("early-end-hung", None, 14)
    assert found.title == "A call waits out its timeout when the response ends early"
    assert found.example == "call/as-recorded/events/clean/1"


def test_silence_and_keep_alives_are_one_trigger_but_two_weak_points_are_two_symptoms():
    assert ids(swept(*(row(1, ending=e, build=HUNG) for e in ("stall", "trickle")))) == [
        "stall-hung"
    ]
    waits = Outcome("unjudged", reason="it was still waiting", weak=True)
    found = swept(row(1, ending="stall", build=WEAK), row(1, ending="trickle", build=waits))
    assert ids(found) == ["stall-weak", "trickle-weak-waiting"]


def test_an_id_survives_a_longer_recording_and_tells_the_ending():
    short, long = ([row(k, of, build=SILENT) for k in range(1, of)] for of in (4, 400))
    assert ids(swept(*short)) == ids(swept(*long)) == ["clean-silent"]
    assert ids(swept(row(1, ending="drop", build=SILENT))) == ["drop-silent"]


def test_splits_that_repeat_their_whole_streams_failure_join_it():
    rows = [row(4, spelling="bom", build=LOSES_FIRST)]
    rows += [split(k, LOSES_FIRST, spelling="bom") for k in range(1, 99)]
    rows += [row(2, spelling="bom", build=replace(LOSES_FIRST, verdict="altered"))]
    [found] = swept(*rows)
    assert (found.id, found.title) == ("bom-broken", "A byte order mark loses the first event")
    assert (found.example, len(found.rows)) == ("call/bom/events/clean/4", 100)


def test_a_failure_as_recorded_explains_the_same_failure_in_every_spelling():
    rows = [
        row(4, spelling=s, build=raising("Bad")) for s in ("as-recorded", "bom", "ids+comments")
    ]
    assert ids(swept(*rows)) == ["stream-call-broken-bad"]
    assert ids(swept(rows[2], row(4, spelling="ids", build=raising("Bad")))) == ["ids-broken-bad"]


def test_line_ends_that_fail_alike_are_one_finding():
    [found] = swept(*(row(4, spelling=s, build=raising("Bad")) for s in ("crlf", "cr")))
    assert found.title == "A call raises Bad on a stream with a CRLF line end or a CR line end"


UTF8, CRLF = "event 2, inside a UTF-8 character", "event 2, between CR and LF"
TWO_CAUSES = {
    "two spellings, one symptom": [
        row(4, spelling=s, build=raising("Bad")) for s in ("bom", "ids")
    ],
    "two line ends, two answers": [
        row(4, spelling="crlf", build=LOSES_FIRST),
        row(4, spelling="cr", build=GARBLES),
    ],
    "a spelling that fails in its own way": [
        row(4, build=GARBLES),
        row(4, spelling="bom", build=LOSES_FIRST),
    ],
    "two streams that fail whole": [row(4, stream=s, build=raising("Bad")) for s in "ab"],
    "two verdicts": [row(1, build=HUNG), row(2, build=SILENT)],
    "a timeout and a kill": [row(1, build=HUNG), row(2, build=replace(HUNG, reason="killed"))],
    "two unknown names": [
        row(k, build=own_code(f"NameError: name '{name}' is not defined"))
        for k, name in enumerate(("a", "b"))
    ],
    "two rules": [
        row(k, build=Outcome("violated", reason=why))
        for k, why in enumerate(("a group is open", "an id is used twice"))
    ],
    "two endings at other cuts": [row(1, build=SILENT), row(3, ending="drop", build=SILENT)],
    "an early end and an error event": [row(1, build=HUNG), row(1, ending="error", build=HUNG)],
    "a defect and a weak point": [row(1, build=SILENT), row(2, build=WEAK)],
    "two special places": [split(5, GARBLES, UTF8), split(9, GARBLES, CRLF, spelling="crlf")],
    "a split behind a broken whole stream": [
        row(4, spelling="bom", build=LOSES_FIRST),
        split(5, GARBLES, UTF8, spelling="bom"),
    ],
    "a hang behind a broken whole stream": [
        row(4, spelling="bom", build=LOSES_FIRST),
        row(2, spelling="bom", build=HUNG),
    ],
    "a cut that only one spelling fails at": [
        row(2, build=HUNG),
        row(2, spelling="ids", build=replace(SILENT, verdict="altered")),
    ],
}


@pytest.mark.parametrize("rows", TWO_CAUSES.values(), ids=TWO_CAUSES)
def test_two_causes_never_merge(rows):
    found = swept(*rows)
    assert sorted(each.rows for each in found) == sorted((each.id,) for each in rows)
    assert len(set(ids(found))) == 2


def test_a_reason_that_quotes_the_stream_is_still_one_cause():
    reasons = (
        f"uncaught exception: SyntaxError: bad token '{c}' at {n}" for n, c in enumerate("xyz")
    )
    assert len(swept(*(row(k, build=crashed(why)) for k, why in enumerate(reasons)))) == 1


def test_a_cut_that_the_plain_stream_fails_too_is_not_put_down_to_a_spelling():
    rows = [row(2, spelling=s, build=SILENT) for s in ("as-recorded", "bom")]
    cut, whole = swept(*rows, row(4, spelling="bom", build=LOSES_FIRST))
    assert (cut.id, len(cut.rows), whole.id, len(whole.rows)) == (
        "clean-silent",
        2,
        "bom-broken",
        1,
    )


def test_a_client_that_fails_at_any_split_has_one_problem():
    [found] = swept(
        split(3, GARBLES), split(5, GARBLES, UTF8), split(9, GARBLES, CRLF, spelling="crlf")
    )
    assert found.id == "split-broken"
    [found] = swept(split(5, GARBLES, UTF8), split(8, GARBLES, UTF8, spelling="bom"))
    assert found.title == (
        'Part 2 of the answer is `"?"` in place of `"b"` when the stream arrives in two reads, '
        "split inside a UTF-8 character"
    )


def test_a_title_names_the_character_at_which_the_data_breaks_off():
    short = replace(WHOLE, verdict="broken", content=["a", "b", "c1"], delivered=["a", "b", "c1"])
    control = Control("call", build=replace(WHOLE, content=["a", "b", "c1\u20282"]))
    spelled = sent("data: c1\u20282\n\n", spelling="raw-unicode")
    rows = [row(4, spelling="raw-unicode", build=short)]
    [found] = sweep(rows, controls=(control,), streams=(spelled,)).findings
    assert found.title == "A raw U+2028 cuts the data short"
    [found] = sweep(rows, controls=(control,)).findings
    assert found.title == "Unescaped Unicode loses part of the answer"


def test_a_weak_point_is_marked_and_comes_last():
    found = swept(row(1, build=WEAK), row(1, ending="drop", build=HUNG))
    assert [(each.id, each.weak) for each in found] == [("drop-hung", False), ("clean-weak", True)]
    assert comparison([pair(1, WEAK, WEAK)]).findings == ()


def test_what_the_change_did_comes_before_what_it_left_alone():
    rows = [
        pair(4, LOSES_FIRST, LOSES_FIRST, spelling="bom"),
        changed("changed", 2, ending="reset"),
        changed("fixed", 1),
        pair(1, REPORTED, SILENT, ending="drop"),
    ]
    found = comparison(rows).findings
    assert [each.change for each in found] == ["regressed", "fixed", "changed", "still-broken"]
    assert found[2].title == (
        "A call raises OtherError in place of CONNECTION_CLOSED when the connection is reset"
    )
    assert not any(each.remaining or each.differs for each in found)


@pytest.mark.parametrize(
    ("left", "remains"),
    [
        (pair(2, HUNG, HUNG), True),
        (pair(1, HUNG, HUNG, ending="drop"), True),
        (pair(2, HUNG, SILENT), True),
        (pair(2, HUNG, replace(REPORTED, verdicts=("hung", "reported"), flaky=("verdict",))), True),
        (pair(2, SILENT, SILENT), False),
        (pair(2, HUNG, HUNG, ending="error"), False),
        (pair(2, HUNG, WEAK), False),
    ],
)
def test_a_fix_is_partial_only_where_its_own_problem_stays(left, remains):
    found = comparison([pair(1, HUNG, REPORTED), left]).findings
    assert found[0].remaining == (left.id,) * remains
    assert len(set(ids(found))) == len(found)


def test_cuts_behind_a_mended_stream_are_no_finding_of_their_own():
    whole = pair(4, GARBLES, WHOLE, spelling="crlf")
    behind = changed(
        "changed", 2, spelling="crlf", baseline=replace(GARBLES, verdict="altered"), candidate=WEAK
    )
    [found] = comparison([whole, behind]).findings
    assert (found.rows, found.consequences, found.remaining) == ((whole.id,), (behind.id,), ())


def test_one_fix_of_a_loss_counts_once_however_the_loss_showed():
    [found] = comparison([pair(1, WEAK, REPORTED), pair(2, SILENT, REPORTED)]).findings
    assert (found.id, found.weak, len(found.rows)) == ("clean-silent", False, 2)
    apart = [pair(1, WEAK, REPORTED, ending="drop"), pair(2, SILENT, REPORTED)]
    assert ids(comparison(apart).findings) == ["clean-silent", "drop-weak"]


def test_what_a_fix_does_to_cuts_that_were_sound_is_part_of_it():
    rows = [pair(1, SILENT, REPORTED), pair(3, INTACT, REPORTED)]
    [found] = comparison(rows).findings
    assert (found.rows, found.side_effects) == ((rows[0].id,), (rows[1].id,))
    for other in (pair(3, INTACT, REPORTED, ending="drop"), changed("changed", 3)):
        assert [f.change for f in comparison([rows[0], other]).findings] == ["fixed", "changed"]


def test_a_defect_that_shows_in_another_way_is_marked():
    assert comparison([pair(1, SILENT, replace(SILENT, content="He"))]).findings[0].differs
    looping = (replace(HUNG, requests=n) for n in (20, 23))
    assert not comparison([pair(1, *looping)]).findings[0].differs


def test_what_differs_on_the_whole_stream_does_not_hide_what_differs_at_a_cut():
    noted = {"notes": {"fired": True}}
    rows = [pair(k, each, replace(each, **noted)) for k, each in ((4, WHOLE), (1, REPORTED))]
    rows.append(pair(2, REPORTED, replace(REPORTED, requests=2, **noted), ending="drop"))
    found = comparison(rows).findings
    assert [(each.id, len(each.rows)) for each in found] == [
        ("stream-call-changed-note-fired", 2),
        ("drop-changed-requests", 1),
    ]


def test_a_released_file_gets_findings():
    [found] = diffcut.load(SAMPLES / "compare.json").findings
    assert (found.id, found.change, len(found.rows)) == ("early-end-hung", "fixed", 8)


_OUTCOMES = st.sampled_from([WHOLE, REPORTED, WEAK, SILENT, HUNG, GARBLES, raising("Bad")])
_CUTS = st.tuples(
    st.integers(0, 4),
    st.sampled_from(["as-recorded", "bom", "crlf", "cr", "sized", "ids+comments"]),
    st.sampled_from(["clean", "drop", "reset", "error", "abort"]),
)


@given(st.dictionaries(_CUTS, st.tuples(_OUTCOMES, _OUTCOMES), max_size=25))
def test_every_row_with_news_is_in_exactly_one_finding(cuts):
    rows = [pair(k, *sides, spelling=s, ending=e) for (k, s, e), sides in cuts.items()]
    found, by_id = comparison(rows).findings, {each.id: each.change for each in rows}
    listed = [
        name for each in found for name in (*each.rows, *each.consequences, *each.side_effects)
    ]
    assert len(listed) == len(set(listed))
    assert {name for name, moved in by_id.items() if moved != "unchanged"} <= set(listed)
    assert all({by_id[name] for name in each.rows} == {each.change} for each in found)
    assert all(each.example in each.rows for each in found)
    assert len(set(ids(found))) == len(found)


@pytest.mark.parametrize(
    ("got", "wanted", "found"),
    [
        ([1], [1], None),
        ([True], [1], Mismatch("differs", (0,), True, 1)),
        ("Hel", "Hello", Mismatch("lacks", (), "", "lo")),
        ([2, 3], [1, 2, 3], Mismatch("lacks", (0,), [], [1], 1)),
        ([2], [1, 2, 3], Mismatch("lacks", (0,), [], [1], 1)),
        (None, [1, 2], Mismatch("lacks", (0,), [], [1, 2], 2)),
        ([1, 1, 2], [1, 2], Mismatch("adds", (1,), [1], [], 1)),
        ([{"a": {"b": "x"}}], [{"a": {"b": "y"}}], Mismatch("differs", (0, "a", "b"), "x", "y")),
        ({"a": 1, "b": None}, {"a": 1}, None),
    ],
)
def test_a_gap_is_the_first_place_at_which_two_values_part(got, wanted, found):
    assert gap(got, wanted) == found


def test_a_change_to_every_cut_does_not_make_an_old_problem_look_touched():
    rows = [pair(k, each, replace(each, notes={"a": 1})) for k, each in ((4, WHOLE), (1, SILENT))]
    assert [(f.change, f.differs) for f in comparison(rows).findings] == [
        ("changed", False),
        ("still-broken", False),
    ]


def test_cuts_that_differ_behind_a_stream_that_both_builds_fail_are_not_passed_over():
    wrong = replace(GARBLES, verdict="altered")
    behind = changed(
        "changed", 2, spelling="bom", baseline=wrong, candidate=replace(wrong, requests=2)
    )
    [found] = comparison([pair(4, GARBLES, GARBLES, spelling="bom"), behind]).findings
    assert (found.change, found.consequences, found.differs) == ("still-broken", (behind.id,), True)


@pytest.mark.parametrize(("said", "count"), [("it broke", 1), ("no room left", 2)])
def test_one_new_message_under_two_triggers_is_counted_once(said, count):
    def told(message):
        return replace(REPORTED, error=Raised("SdkError", message))

    rows = [
        pair(1, told("it broke"), told("it broke: reset"), ending="reset"),
        pair(2, told(said), told("it broke: bad gzip"), spelling="gzip"),
    ]
    result = comparison(rows)
    assert (len(result.findings), len(result.conclusion.news)) == (2, count)


@pytest.mark.parametrize(("opened", "count"), [(3, 1), (5, 2)])
def test_fewer_connections_under_two_triggers_are_counted_once(opened, count):
    def opening(k, now, **fields):
        before, after = (replace(REPORTED, connections=each) for each in (4, now))
        return changed(
            "changed", k, baseline=before, candidate=after, costs=("connections",), **fields
        )

    result = comparison([opening(1, 2, ending="drop"), opening(2, opened, ending="stall")])
    assert (len(result.findings), len(result.conclusion.news)) == (2, count)
