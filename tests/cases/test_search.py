"""Which faults `verify` tries, in which order, and where it looks more closely."""

import pytest
from msgspec.structs import asdict

from diffcut._cases import search
from diffcut._cases.plan import make_plan, series_of
from diffcut._model.place import SPECIAL_PARTS
from diffcut._model.records import Row
from diffcut._probe.loading import load_probe
from diffcut._streams.places import places
from support.streams import HTTP_ENDINGS, HTTP_SPELLINGS


def planned(name, *streams):
    probe = load_probe(name, streams)
    plan = search.with_search(make_plan(probe))
    items = {stream.name: len(stream.steps) for stream in probe.streams}
    return plan, items, search.stages(plan, items)


@pytest.fixture
def long_answer(tmp_path):
    (path := tmp_path / "long.jsonl").write_text('{"text":"word"}\n' * 3_000)
    return path


def test_every_kind_of_fault_is_tried_once_and_in_few_cuts():
    plan, items, stages = planned("openai")
    cuts = [*plan.cuts(items), *(cut for stage in stages for cut in stage)]
    assert len(cuts) == len(set(cuts)) < 120
    assert {cut.ending for cut in cuts} == set(HTTP_ENDINGS)
    assert {cut.spelling for cut in cuts if cut.is_complete} >= set(HTTP_SPELLINGS)
    where = [places(plan.case(c).stream)(c.k) for c in cuts if c.cuts == "splits"]
    assert {place.part for place in where} >= {*SPECIAL_PARTS}
    assert stages == planned("openai")[2]


def test_cheap_faults_come_first_and_a_whole_stream_before_its_cuts():
    *_, stages = planned("openai")
    assert {cut.ending for cut in stages[0]} == {"reset", "abort", "error"}
    assert {cut.ending for cut in stages[-2]} == {"stall", "trickle"}
    assert [cut.spelling for cut in stages[-1]] == ["large"]
    known = {"as-recorded"}
    for stage in stages:
        assert {cut.spelling for cut in stage if not cut.is_complete} <= known
        known |= {cut.spelling for cut in stage if cut.is_complete}


def test_a_probe_with_no_wire_gets_only_the_endings_that_need_none():
    *_, stages = planned("langgraph")
    assert {(c.spelling, c.cuts, c.ending) for s in stages for c in s} == {
        ("as-recorded", "events", "clean"),
        ("as-recorded", "events", "error"),
    }


def test_a_long_stream_is_sampled_and_a_short_one_is_not(long_answer):
    plan, items, stages = planned("httpx-sse", long_answer)
    assert len([*plan.cuts(items)]) + sum(map(len, stages)) < 150
    plan, items, _ = planned("httpx-sse")
    assert [cut.k for cut in plan.cuts(items)] == [*range(6)] * 2


def searched(plan, items, stages, is_fixed):
    rows, cuts = {}, [cut for stage in stages for cut in stage]
    while cuts:
        rows |= {c: Row(**asdict(c), change="fixed" if is_fixed(c) else "unchanged") for c in cuts}
        cuts = [*search.cuts_around(rows, plan, items)]
    return rows


def test_nothing_is_filled_in_where_nothing_differs():
    plan, items, stages = planned("openai")
    assert len(searched(plan, items, stages, lambda _: False)) == sum(map(len, stages))


def test_bytes_are_halved_only_for_a_difference_that_whole_events_do_not_show():
    plan, items, stages = planned("openai")
    first = sum(map(len, stages))
    assert len(searched(plan, items, stages, lambda c: c.cuts == "bytes" and c.k > 200)) > first
    own = {cut: Row(**asdict(cut), change="fixed") for cut in plan.cuts(items)}
    rows = {
        c: Row(**asdict(c), change="fixed" if c.k > 200 else "unchanged") for s in stages for c in s
    }
    assert [*search.cuts_around(own | rows, plan, items)] == []


def test_a_difference_in_a_short_stream_is_measured_at_every_cut():
    rows = searched(*planned("openai"), lambda cut: cut.ending == "stall")
    assert sorted(cut.k for cut in rows if cut.ending == "stall") == [*range(6)]


def test_in_a_long_stream_the_place_where_a_difference_begins_is_found(long_answer):
    rows = searched(
        *planned("httpx-sse", long_answer), lambda c: c.ending == "reset" and c.k >= 1234
    )
    ks = {cut.k for cut in rows if cut.ending == "reset"}
    assert {1233, 1234} <= ks
    assert len(ks) < 30


def test_what_the_budget_left_out_is_named():
    *_, stages = planned("openai")
    done, missed = [*stages[0][:-1]], [stages[0][-1], *stages[1], *stages[-2]]
    lines = [each.text for each in search.untried(missed, done, "for want of time")]
    assert lines[:2] == [f"the ending {name}, for want of time" for name in ("stall", "trickle")]
    assert lines[2].startswith("the spellings lf, crlf, ")
    assert lines[3:] == ["some cuts with the ending error, for want of time"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("run/bom/splits/clean/7", (["splits"], ["clean"], ["bom"])),
        ("a/b/as-recorded/events/stall/0", (["events"], ["stall"], ["as-recorded"])),
        ("drop/2", None),
        ("run/bom/words/clean/7", None),
    ],
)
def test_a_rows_whole_id_names_its_series(name, found):
    assert series_of(name) == found


def test_a_crlf_is_split_where_its_event_goes_on():
    plan, _, stages = planned("httpx-sse")
    splits = (cut for stage in stages for cut in stage if cut.cuts == "splits")
    around = [plan.streams[c.stream, c.spelling].body[c.k - 3 : c.k + 6] for c in splits]
    assert b" {\r\ndata:" in around
