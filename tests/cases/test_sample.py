"""`--sample`, run against a stand-in for the runner that has a fault at chosen cuts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from diffcut._cases.plan import make_plan
from diffcut._cases.sample import further_cuts
from diffcut._model.records import Outcome, Row
from diffcut._probe.loading import load_probe
from support.inputs import write_probe

TEXT = {"type": "delta", "text": "word", "call": None}
KINDS = [
    {"type": "ping"},
    {**TEXT, "type": "thinking"},
    {**TEXT, "text": ""},
    {**TEXT, "text": "東京"},
    {**TEXT, "call": {"name": "pay"}},
    {**TEXT, "usage": 3},
    "[DONE]",
]


@pytest.fixture(scope="module")
def plan_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")

    def plan(events, cuts="events"):
        (folder / "s.json").write_text(json.dumps(events))
        probe = load_probe(write_probe(folder), [folder / "s.json"])
        return make_plan(probe, [cuts], ["clean"], sampled=True)

    return plan


def measured(plan, is_faulty):
    rows, cuts = {}, [*plan.cuts({"s": 0})]
    while cuts:
        for cut in cuts:
            rows[cut.k] = Row(
                **asdict(cut), build=Outcome("silent" if is_faulty(cut.k) else "reported")
            )
        cuts = [*further_cuts(rows.values())]
    return rows


@given(kind=st.sampled_from(KINDS), at=st.integers(0, 200), is_before=st.booleans())
def test_a_fault_beside_one_event_of_any_kind_is_found(plan_of, kind, at, is_before):
    k = at if is_before else at + 1
    rows = measured(plan_of([TEXT] * at + [kind] + [TEXT] * (200 - at)), lambda cut: cut == k)
    assert rows[k].build.is_defect
    assert len(rows) < 25


def test_a_fault_from_any_threshold_on_is_found_exactly(plan_of):
    plan = plan_of([TEXT] * 300)
    for threshold in range(1, 301):
        rows = measured(plan, lambda k, threshold=threshold: k >= threshold)
        assert {threshold - 1, threshold} <= rows.keys()
        assert len(rows) < 20


def test_shapes_that_take_turns_are_sampled_too(plan_of):
    rows = measured(plan_of([TEXT, KINDS[0]] * 1_500), lambda k: False)
    assert len(rows) < 30
    assert {k % 2 for k in rows if 10 < k < 2_990} == {0, 1}


def test_byte_cuts_reach_every_part_of_an_event(plan_of):
    plan = plan_of([TEXT] * 3_000 + [KINDS[0]], "bytes")
    rows, size = measured(plan, lambda k: False), plan.streams["s", "as-recorded"].steps[0]
    assert {0, 1, size - 2, size - 1, size} <= rows.keys()
    assert len(rows) < 100 < 100_000 < plan.size()
