"""Cuts that read alike, gathered so that each lot takes one row of a table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from diffcut._render.cells import Wording, gist
from diffcut._render.sheet import RANK, Entry, Sheet

T = TypeVar("T")

_MOST_VARIANTS = 3
"""More details than this under one verdict hold an offset or an id: one stands for them all."""


class Lot(Struct, frozen=True):
    entries: list[Entry]
    changes: tuple[str, ...]
    """The fields in which before and after differ, where the finding is just `changed`."""
    likeness: Hashable
    """Equal for lots whose cells say the same."""


def fold(sheet: Sheet, wording: Wording) -> list[Lot]:
    """The gravest findings first, and within one finding, the order of the plan."""
    strips = gather(sheet.entries, strip_of)
    lots = [lot for strip in strips for lot in _within_strip(strip, wording)]
    lots = _merge(lots, lambda lot: lot.entries[0].row.spelling)
    lots = _merge(lots, lambda lot: frozenset(entry.row.ending for entry in lot.entries))
    return sorted(lots, key=lambda lot: RANK[lot.entries[0].finding])


def strip_of(entry: Entry) -> tuple[str, str, str, str]:
    row = entry.row
    return row.stream, row.spelling, row.cuts, row.ending


def gather(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _within_strip(entries: list[Entry], wording: Wording) -> Iterator[Lot]:
    alike = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.row.k):
        gists = entry.finding, *map(gist, entry.outcomes)
        alike[_changes(entry, wording), gists].append(entry)
    for (changes, gists), group in alike.items():
        for variant, members in _variants(group, changes, wording).items():
            yield Lot(members, changes, (changes, gists, variant))


def _changes(entry: Entry, wording: Wording) -> tuple[str, ...]:
    if entry.finding != "changed":
        return ()
    before, after = entry.outcomes[:2]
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


def _merge(lots: list[Lot], apart: Callable[[Lot], Hashable]) -> list[Lot]:
    """Joins lots that say the same of the same cuts of one stream, unless `apart` differs."""

    def key(lot: Lot) -> Hashable:
        row = lot.entries[0].row
        cuts = frozenset(entry.row.k for entry in lot.entries)
        return row.stream, row.cuts, row.of, cuts, lot.likeness, apart(lot)

    return [
        Lot([entry for lot in group for entry in lot.entries], group[0].changes, group[0].likeness)
        for group in gather(lots, key)
    ]
