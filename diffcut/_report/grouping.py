"""Cuts that read alike, gathered so that each group takes one row of a table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from diffcut._model.verdicts import FATAL
from diffcut._report.cells import Wording, gist
from diffcut._report.matrix import RANK, Entry, Matrix

T = TypeVar("T")

_MOST_VARIANTS = 3
"""More details than this under one verdict hold an offset or an id: one stands for them all."""


class CutGroup(Struct, frozen=True):
    entries: list[Entry]
    changes: tuple[str, ...]
    """The fields in which before and after differ, where that is all the news."""
    likeness: Hashable
    """Equal for groups whose cells say the same."""


def fold(matrix: Matrix, wording: Wording) -> list[CutGroup]:
    """The gravest statuses first, and within one, the order of the plan."""
    strips = gather(matrix.entries, lambda entry: entry.row.series)
    groups = [group for strip in strips for group in _within_strip(strip, wording)]
    groups = _merge(groups, lambda group: group.entries[0].row.spelling)
    groups = _merge(groups, lambda group: frozenset(entry.row.ending for entry in group.entries))
    return sorted(groups, key=lambda group: RANK[group.entries[0].status])


def gather(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _within_strip(entries: list[Entry], wording: Wording) -> Iterator[CutGroup]:
    alike = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.row.k):
        gists = entry.status, entry.row.costs, *map(gist, entry.outcomes)
        alike[_changes(entry, wording), gists].append(entry)
    for (changes, gists), members in alike.items():
        for variant, some in _variants(members, changes, wording).items():
            yield CutGroup(some, changes, (changes, gists, variant))


def _changes(entry: Entry, wording: Wording) -> tuple[str, ...]:
    if entry.status not in ("changed", "still-broken"):
        return ()
    before, after = entry.outcomes[:2]
    if before and after and FATAL.intersection((before.verdict, after.verdict)):
        return ()
    return wording.changes(before, after) if before and after else ()


def _variants(
    entries: list[Entry], changes: Sequence[str], wording: Wording
) -> dict[Hashable, list[Entry]]:
    variants: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        columns = range(len(entry.outcomes))
        variants[tuple(wording.detail(entry, at, changes) for at in columns)].append(entry)
        if len(variants) > _MOST_VARIANTS:
            return {None: entries}
    return variants


def _merge(groups: list[CutGroup], apart: Callable[[CutGroup], Hashable]) -> list[CutGroup]:
    """Joins groups that say the same of the same cuts of one stream, unless `apart` differs."""

    def key(group: CutGroup) -> Hashable:
        row = group.entries[0].row
        cuts = frozenset(entry.row.k for entry in group.entries)
        return row.stream, row.cuts, row.of, cuts, group.likeness, apart(group)

    return [
        CutGroup(
            [entry for group in members for entry in group.entries],
            members[0].changes,
            members[0].likeness,
        )
        for members in gather(groups, key)
    ]
