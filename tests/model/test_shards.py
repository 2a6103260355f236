from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._common.errors import UsageError
from diffcut._judge.results import Result
from diffcut._model.records import (
    CUT_KINDS,
    ENDINGS,
    Build,
    Exclusion,
    Guard,
    Outcome,
    Package,
    PlanInfo,
    ProbeInfo,
    Row,
    Sent,
)
from diffcut._results.shards import merge, row_order

STREAMS = (Sent("z", "as-recorded"), Sent("z", "bom"), Sent("a", "as-recorded"))
SIDES = {"baseline": Outcome("intact"), "candidate": Outcome("intact"), "change": "unchanged"}
ROWS = [
    Row(sent.stream, sent.spelling, cuts, ending, k, 10, **SIDES)
    for sent, cuts, ending, k in product(STREAMS, CUT_KINDS, ENDINGS, (2, 10))
]
WHOLE = Result(
    command="diffcut compare chat --candidate '../my sdk' --expect-fix",
    package=Package("pypi", "sdk", "1.0"),
    probe=ProbeInfo("chat", "p1"),
    baseline=Build("1.0", contents="c1"),
    candidate=Build("1.1", contents="c2", dependencies={"h11": "0.16"}),
    plan=PlanInfo(len(ROWS), "d1"),
    streams=STREAMS,
    rows=ROWS,
)


def shard(number, total=2, whole=WHOLE, **changes):
    part = replace(
        whole,
        command=whole.command.replace(" --expect", f" --shard {number}/{total} --expect"),
        plan=replace(whole.plan, shard=(number, total)),
        rows=whole.rows[number - 1 :: total],
    )
    return f"{number}.json", replace(part, **changes)


@given(st.permutations(ROWS))
def test_rows_sort_by_stream_kind_ending_and_k(rows):
    assert sorted(rows, key=row_order(WHOLE)) == ROWS


@given(st.sampled_from([1, 2, 7, 100]).flatmap(lambda n: st.permutations(range(1, n + 1))))
def test_shards_in_any_order_make_the_whole_run(numbers):
    assert merge([shard(number, len(numbers)) for number in numbers]) == [WHOLE]


def test_other_results_and_other_plans_keep_their_places():
    other = replace(WHOLE, probe=ProbeInfo("tools", "p2"))
    stopped = replace(WHOLE, plan=PlanInfo(complete=False))
    given = [shard(2), ("x", stopped), shard(1, whole=other), shard(1), shard(2, whole=other)]
    assert merge([*given, ("y", WHOLE)]) == [WHOLE, stopped, other, WHOLE]


def test_what_any_shard_warns_of_is_kept():
    one = shard(1, cautions=("a", "b"), remarks=("r",), command="diffcut sweep --shard=1/2")
    two = shard(2, cautions=("b", "c"), guard=Guard(waivers=("allow-stale",)), expect_fix=True)
    [merged] = merge([two, one])
    assert (merged.cautions, merged.remarks) == (("a", "b", "c"), ("r",))
    assert merged.guard.waivers == ("allow-stale",)
    assert merged.expect_fix
    assert merged.command == "diffcut sweep"


def candidate(**changes):
    return shard(2, candidate=replace(WHOLE.candidate, **changes))


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([], "1.json is shard 1/2, and 2/2 is missing"),
        ([shard(2), ("copy.json", shard(2)[1])], "2/2 is given twice: 2.json and copy.json"),
        (
            [shard(2, plan=PlanInfo(len(ROWS), "d1", (2, 2), complete=False))],
            "2.json is incomplete",
        ),
        ([shard(2, probe=ProbeInfo("chat", "p2"))], "1.json and 2.json .* different probes"),
        ([candidate(version="1.2")], "`candidate` is '1.1' in one and '1.2' in the other"),
        ([candidate(contents="c3")], "`candidate` has different files"),
        ([candidate(contents="c3", dependencies={"h11": "0.17"})], "dependency 'h11'.*\n.*--as-of"),
        ([shard(2, release=Build("1.0"))], "`release` is in only one"),
        ([shard(2, 3)], "different plans, of 2 and 3 shards"),
        ([shard(2, excluded=(Exclusion("b", "flaky"),))], "only one excludes the stream 'b'"),
        ([shard(2, plan=PlanInfo(len(ROWS), "d2", (2, 2)))], "are from different plans"),
        ([shard(2, plan=PlanInfo(91, "d1", (2, 2)))], "are from different plans"),
        ([shard(2, rows=ROWS[1::2][1:])], f"hold {len(ROWS) - 1} rows, but their plan has"),
        ([shard(2, rows=ROWS[::2])], "both hold the cut 'z/as-recorded/events/clean/2'"),
    ],
)
def test_a_set_that_is_not_one_run_is_refused(others, message):
    with pytest.raises(UsageError, match=message):
        merge([shard(1), *others])


def test_two_probes_that_each_lack_a_shard_are_refused():
    other = replace(WHOLE, probe=ProbeInfo("tools", "p2"))
    with pytest.raises(UsageError, match="different probes"):
        merge([shard(1), shard(2, whole=other)])


def test_a_long_list_of_missing_shards_is_cut_short():
    with pytest.raises(UsageError, match=r"and 1/\d+, 3/.* and \d+ more are missing"):
        merge([shard(2, 2**53)])
