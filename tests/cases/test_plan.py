import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._cases import requests
from diffcut._cases.case import Case
from diffcut._cases.plan import make_plan, select, share
from diffcut._model.endings import Move
from diffcut._model.records import CutPoint
from diffcut._probe.loading import load_probe
from support.inputs import refusal, write_probe

EVENTS = "events = [{ id = '{{request.json.id}}' }, { text = 'é', again = '{{request.json.id}}' }]"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return load_probe(write_probe(tmp_path_factory.mktemp("probe"), EVENTS))


def cuts_of(probe, *choices, items=2):
    return [*make_plan(probe, *choices).cuts({"probe": items})]


def test_the_default_is_every_event_cut_ended_cleanly_and_dropped(probe):
    assert [(c.ending, c.k) for c in cuts_of(probe)] == [
        (e, k) for e in ("clean", "drop") for k in range(3)
    ]


def test_bytes_run_from_none_to_all_and_splits_lie_between(probe):
    size = len(probe.streams[0].body)
    assert [c.k for c in cuts_of(probe, ["bytes"], ["drop"])] == [*range(size + 1)]
    assert [(c.k, c.ending) for c in cuts_of(probe, ["splits"])] == [
        (k, "clean") for k in range(1, size)
    ]


def test_abort_counts_the_items_that_the_control_delivered(probe):
    assert [(c.k, c.of) for c in cuts_of(probe, [], ["abort"], items=1)] == [(0, 1), (1, 1)]


def test_the_recording_always_runs_beside_a_spelling(probe):
    assert {c.spelling for c in cuts_of(probe, [], [], ["bom"])} == {"as-recorded", "bom"}


def test_what_needs_a_wire_is_refused_without_one(tmp_path):
    probe = load_probe(write_probe(tmp_path, f"{EVENTS}\nwire = false"))
    assert {c.ending for c in cuts_of(probe)} == {"clean"}
    for choices in ([["bytes"]], [[], ["drop"]], [[], [], ["bom"]]):
        assert "wire = false" in refusal(make_plan, probe, *choices)


def test_a_plan_past_the_limit_is_refused(tmp_path):
    probe = load_probe(write_probe(tmp_path, f"events = ['{'x' * 300_000}']"))
    assert make_plan(probe, ["bytes"], ["clean"]).size() > 300_000
    assert "the limit is 500,000" in refusal(make_plan, probe, ["bytes"])


@given(count=st.integers(1, 200))
def test_shards_divide_a_plan_evenly_and_wholly(probe, count):
    cuts = cuts_of(probe, ["events", "bytes"])
    shards = [share(cuts, index, count) for index in range(1, count + 1)]
    assert sorted(c.id for shard in shards for c in shard) == sorted(c.id for c in cuts)
    assert max(map(len, shards)) - min(map(len, shards)) <= 2


def test_every_row_can_be_named(probe):
    cuts = cuts_of(probe, ["events"], [], ["bom"])
    assert [select(cuts, cut.id)[0] for cut in cuts] == cuts
    assert select(cuts, "drop/1")[0].id == "probe/as-recorded/events/drop/1"
    assert select(cuts, "bom/drop/1")[0].spelling == "bom"
    assert "no row" in refusal(select, cuts, "drop/9")


@given(request_id=st.integers(0, 10**30))
def test_byte_cuts_of_an_echoed_stream_are_growing_prefixes(probe, request_id):
    [stream] = probe.streams
    request = requests.Request("POST", "/", {}, b'{"id": %d}' % request_id)
    whole, size = requests.fill(stream.body, request), len(stream.body)

    def writes(cuts, k):
        steps = Case(probe, stream, CutPoint("s", "lf", cuts, "clean", k, size)).respond(request)[1]
        return tuple(step for step in steps if isinstance(step, bytes))

    sent = [writes("bytes", k)[0] for k in range(size + 1)]
    assert sent == sorted(sent, key=len)
    assert all(whole.startswith(prefix) for prefix in sent)
    assert (sent[0], sent[-1]) == (b"", whole)
    assert writes("events", 1) == (b'data: {"id":%d}\n\n' % request_id,)
    assert {b"".join(writes("splits", k)) for k in range(1, size)} == {whole}


@pytest.mark.parametrize(
    ("ending", "moves"),
    [
        ("clean", [Move.FINISH]),
        ("drop", [Move.WAIT_FOR_CONSUMER, Move.CLOSE]),
        ("reset", [Move.WAIT_FOR_CONSUMER, Move.RESET]),
        ("stall", [Move.HOLD]),
    ],
)
def test_a_cut_compiles_to_its_bytes_and_its_endings_moves(probe, ending, moves):
    case = Case(probe, probe.streams[0], CutPoint("s", "lf", "events", ending, 1, 2))
    request = requests.Request("POST", "/", {}, b'{"id": 7}')
    assert case.respond(request)[:2] == ({}, [b'data: {"id":7}\n\n', *moves])
    assert case.events_sent == 1
