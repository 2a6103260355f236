"""Putting the shards of a plan back together, and refusing any set that is not exactly one run."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice, pairwise
from typing import NamedTuple, TypeVar

from msgspec import structs

from diffcut._common.errors import UsageError
from diffcut._judge.results import Result, Results, Saved
from diffcut._model.endings import ENDINGS
from diffcut._model.records import CUT_KINDS, SIDES, Build, Coverage, CutPoint, Missed

T = TypeVar("T")

_OPTION = re.compile(r"\s+--shard(?:=|\s+)\d+/\d+(?!\S)")
_MOST_LISTED = 10
_RUN_ALIKE = "Run every shard with the same probe and options, on the same kind of machine."
_PIN = "Give every shard the same sources and the same --as-of, so that all resolve alike."


class _Shard(NamedTuple):
    name: str
    result: Result
    number: int
    total: int


def row_order(result: Result) -> Callable[[CutPoint], tuple[int, str, str, int, int, int]]:
    """The sort key that puts rows in the order of a whole run."""
    places = {(sent.stream, sent.spelling): place for place, sent in enumerate(result.streams)}

    def key(cut: CutPoint) -> tuple[int, str, str, int, int, int]:
        place = places.get((cut.stream, cut.spelling), len(result.streams))
        kind, ending = CUT_KINDS.index(cut.cuts), [*ENDINGS].index(cut.ending)
        return place, cut.stream, cut.spelling, kind, ending, cut.k

    return key


def merge(results: Sequence[tuple[str, Saved]]) -> list[Saved]:
    """The results in order, with the shards of each plan as one, in the place of the first."""
    runs: list[Saved | list[_Shard]] = []
    plans: list[list[_Shard]] = []
    for name, result in results:
        if isinstance(result, Results) or result.plan.shard is None:
            runs.append(result)
            continue
        shard = _Shard(name, result, *result.plan.shard)
        if plan := next((plan for plan in plans if not _mismatch(plan[0], shard)), None):
            plan.append(shard)
        else:
            plans.append([shard])
            runs.append(plans[-1])
    for plan in plans:
        _check_each(plan)
    _check_none_missing(plans)
    return [_join(run) if isinstance(run, list) else run for run in runs]


def _mismatch(one: _Shard, other: _Shard) -> tuple[str, str] | None:
    """Why two shards are not of one run, and what to do about it."""
    left, right = one.result, other.result
    if left.probe.sha256 != right.probe.sha256:
        return "were measured with different probes", _RUN_ALIKE
    for side in SIDES:
        if detail := _build_difference(getattr(left, side), getattr(right, side)):
            return f"were measured on different builds: `{side}` {detail}", _PIN
    if one.total != other.total:
        return f"are from different plans, of {one.total} and {other.total} shards", _RUN_ALIKE
    if apart := {item.stream for item in left.excluded} ^ {item.stream for item in right.excluded}:
        return (
            f"are from different plans: only one excludes the stream {min(apart)!r}",
            "Its control does not pass every time. Mend the probe or leave the stream out.",
        )
    if (left.plan.digest, _planned(left)) != (right.plan.digest, _planned(right)):
        return "are from different plans", _RUN_ALIKE
    return None


def _planned(shard: Result) -> int:
    """The first shard alone has the rows of edits."""
    return shard.plan.size - sum(bool(row.edit_kind) for row in shard.rows)


def _build_difference(left: Build | None, right: Build | None) -> str | None:
    if left is None or right is None:
        return None if left is right else "is in only one"
    if left.version != right.version:
        return f"is {left.version!r} in one and {right.version!r} in the other"
    if left.contents == right.contents:
        return None
    if apart := left.dependencies.items() ^ right.dependencies.items():
        return f"differs in its dependency {min(apart)[0]!r}"
    return "has different files"


def _check_each(plan: list[_Shard]) -> None:
    seen: dict[int, str] = {}
    for name, result, number, total in plan:
        if number in seen:
            raise UsageError(
                f"Shard {number}/{total} is given twice: {seen[number]} and {name}.",
                "Give each shard once.",
            )
        if not result.plan.complete:
            raise UsageError(
                f"{name} is incomplete: shard {number}/{total} was interrupted.",
                f"Run --shard {number}/{total} again.",
            )
        seen[number] = name


def _check_none_missing(plans: list[list[_Shard]]) -> None:
    short = [plan for plan in plans if len(plan) < plan[0].total]
    if not short:
        return
    first = short[0][0]
    # Two part sets are most likely one run whose shards disagree, above all with one probe.
    others = sorted(
        short[1:], key=lambda plan: plan[0].result.probe.name != first.result.probe.name
    )
    if others and (mismatch := _mismatch(first, others[0][0])):
        raise UsageError(f"{first.name} and {others[0][0].name} {mismatch[0]}.", mismatch[1])
    given = {shard.number for shard in short[0]}
    absent = (number for number in range(1, first.total + 1) if number not in given)
    listed = ", ".join(f"{number}/{first.total}" for number in islice(absent, _MOST_LISTED))
    count = first.total - len(given)
    if count > _MOST_LISTED:
        listed += f" and {count - _MOST_LISTED} more"
    raise UsageError(
        f"{first.name} is shard {first.number}/{first.total}, and {listed} "
        f"{'is' if count == 1 else 'are'} missing.",
        "Give the files of all shards together: a part of a plan is no result.",
    )


def _join(plan: list[_Shard]) -> Result:
    results = [shard.result for shard in sorted(plan, key=lambda shard: shard.number)]
    first = results[0]
    order = row_order(first)
    owned = [(row, shard.name) for shard in plan for row in shard.result.rows]
    owned.sort(key=lambda pair: order(pair[0]))
    for (row, name), (following, other) in pairwise(owned):
        if row.k == following.k and row.id == following.id:
            raise UsageError(f"{name} and {other} both hold the cut {row.id!r}.", _RUN_ALIKE)
    if len(owned) != first.plan.size:
        raise UsageError(
            f"{plan[0].name} and its fellow shards hold {len(owned)} rows, "
            f"but their plan has {first.plan.size}.",
            "A file was changed after its run. Run the shards again.",
        )
    return structs.replace(
        first,
        created=max(result.created for result in results),
        command=_OPTION.sub("", first.command),
        guard=structs.replace(first.guard, waivers=_united(r.guard.waivers for r in results)),
        sandbox=tuple(name for name in first.sandbox if all(name in r.sandbox for r in results)),
        cautions=_united(result.cautions for result in results),
        remarks=_united(result.remarks for result in results),
        expect_fix=any(result.expect_fix for result in results),
        expect_same=any(result.expect_same for result in results),
        accept={k: v for k, v in first.accept.items() if all(k in r.accept for r in results)},
        plan=structs.replace(
            first.plan,
            shard=None,
            untried=_united(r.plan.untried for r in results),
            untried_names=_united(r.plan.untried_names for r in results),
        ),
        coverage=_joined_coverage([result.coverage for result in results]),
        rows=[row for row, _ in owned],
    )


def _joined_coverage(shares: Sequence[Coverage | None]) -> Coverage | None:
    """A line was missed only if every shard missed it."""
    known = [share for share in shares if share]
    if len(known) < len(shares):
        return None
    lines = [{(m.path, m.removed, n) for m in share.missed for n in m.lines} for share in known]
    left, least = set.intersection(*lines), max(known, key=lambda share: share.ran)
    missed = [_only(m, [(m.path, m.removed, n) in left for n in m.lines]) for m in least.missed]
    return structs.replace(
        least,
        ran=max(least.changed - len(left), least.ran),
        missed=tuple(each for each in missed if each.lines),
        functions=tuple(
            f for f in least.functions if left and all(f in s.functions for s in known)
        ),
        untold=_united(share.untold for share in known),
    )


def _only(missed: Missed, kept: Sequence[bool]) -> Missed:
    lines, texts = tuple(compress(missed.lines, kept)), tuple(compress(missed.texts, kept))
    return structs.replace(missed, lines=lines, texts=texts)


def _united(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
