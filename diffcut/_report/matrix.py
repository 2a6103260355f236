"""Rows as every table sees them: a column for each build, and a status for each cut."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from diffcut._judge import cut_status
from diffcut._judge.cut_status import Status, controls, status
from diffcut._judge.results import Result
from diffcut._model.records import SIDES, CutPoint, Outcome, Row
from diffcut._model.verdicts import Side
from diffcut._report.document import Line, Tone

T = TypeVar("T")

STATUSES: dict[Status, Tone] = {
    "regressed": "bad",
    "with a defect": "bad",
    "fixed": "good",
    "still-broken": "bad",
    "flaky": "doubt",
    "unmeasured": "doubt",
    "not compared": "doubt",
    "changed": "plain",
    "differing": "plain",
    "unchanged": "plain",
    "with no defect": "plain",
}
"""In the order in which tables list them."""

RANK = {name: rank for rank, name in enumerate(STATUSES)}
IN_WORDS: dict[Status, str] = {
    "regressed": "worse",
    "still-broken": "still broken",
    "flaky": "not steady",
    "unmeasured": "not measured",
}
"""The statuses whose names a newcomer would not know."""

_TITLES: dict[Side, str] = {
    "baseline": "before",
    "candidate": "after",
    "release": "latest release",
    "build": "what happens",
}


class Column(Struct, frozen=True):
    title: Line
    controls: Mapping[str, Outcome] = {}
    """By stream, the whole run against which this build's cuts were judged."""


class Entry(Struct, frozen=True, gc=False):
    row: Row
    outcomes: tuple[Outcome | None, ...]
    """One for each column."""
    status: Status

    @property
    def fails_whole(self) -> bool:
        return cut_status.fails_whole(self.row, self.outcomes)

    @property
    def repeats_whole(self) -> bool:
        return cut_status.repeats_whole(self.row, self.status, self.outcomes[:2])

    @property
    def reports_needlessly(self) -> bool:
        return cut_status.reports_needlessly(self.row)


class Matrix(Struct, frozen=True):
    columns: Sequence[Column]
    entries: Sequence[Entry]
    compared: bool = False
    """Whether the first two columns are before and after, and each status is a change."""

    def tally(self) -> Counter[Status]:
        return Counter(entry.status for entry in self.entries)

    def only(self, wanted: Callable[[Entry], object]) -> "Matrix":
        return replace(self, entries=[*filter(wanted, self.entries)])


def is_sweep(result: Result) -> bool:
    if result.baseline or result.candidate or result.flips is not None:
        return False
    return not any(row.change or row.baseline or row.candidate for row in result.rows)


def matrix_of(result: Result) -> Matrix:
    if not is_sweep(result):
        return comparison(result.rows, {side: controls(result, side) for side in SIDES})
    entries = [Entry(row, (row.build,), status([row.build])) for row in result.rows]
    return Matrix([Column((_TITLES["build"],), controls(result, "build"))], entries)


def comparison(rows: Sequence[Row], whole: Mapping[Side, Mapping[str, Outcome]]) -> Matrix:
    sides = [*SIDES[:2], *(side for side in SIDES[2:] if any(getattr(row, side) for row in rows))]
    entries = [
        Entry(row, tuple(getattr(row, side) for side in sides), row.change or "not compared")
        for row in rows
    ]
    columns = [Column((_TITLES[side],), whole.get(side, {})) for side in sides]
    return Matrix(columns, entries, compared=True)


def beside(sweeps: Sequence[Result], titles: Sequence[Line]) -> Matrix:
    """Several sweeps, joined on the cut."""
    joined: dict[CutPoint, tuple[Row, list[Outcome | None]]] = {}
    for index, sweep in enumerate(sweeps):
        for row in sweep.rows:
            joined.setdefault(row.cut, (row, [None] * len(sweeps)))[1][index] = row.build
    columns = [
        Column(title, controls(sweep, "build")) for sweep, title in zip(sweeps, titles, strict=True)
    ]
    entries = [Entry(row, tuple(found), status(found)) for row, found in joined.values()]
    return Matrix(columns, entries)


def gather(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items with an equal key, in the order in which each key first comes."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
