"""The table of cuts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from diffcut._model.result import AS_RECORDED, Row
from diffcut._report import ranges
from diffcut._report.cells import Wording, cell
from diffcut._report.document import Code, Line, Table, TableRow, Toned, some
from diffcut._report.grouping import CutGroup, fold
from diffcut._report.matrix import STANDINGS, Entry, Matrix, is_weak
from diffcut._report.text import clip

_CUT_TITLES = {"events": "cut", "bytes": "cut at byte", "splits": "split at byte"}
_SHORT = 12
"""Rows up to which a sweep's whole table is shown."""

_Axis = tuple[str, Callable[[Sequence[Row]], Line]]
"""A column that says which cuts a row is about: its title, and its cell for some cuts."""

_WHERE: _Axis = ("where", lambda rows: (ranges.places(rows),))


class Tables:
    """A matrix as two tables: what a reader must see, and the rest."""

    def __init__(self, matrix: Matrix, among: Sequence[Row] = ()) -> None:
        """`among` is the larger plan that these rows were picked from."""
        self._matrix = matrix
        self._wording = Wording(matrix)
        self._axes = _axes([entry.row for entry in matrix.entries], among)
        groups = fold(matrix, self._wording)
        everything = not matrix.compared and len(groups) <= _SHORT
        self.main = self._table(
            group for group in groups if everything or _is_news(group.entries[0])
        )
        self.rest = self._table(
            group for group in groups if not (everything or _is_news(group.entries[0]))
        )
        self.first = groups[0].entries[0].row if groups else None

    def _table(self, groups: Iterable[CutGroup]) -> Table:
        groups = list(groups)
        placed = any(entry.row.where for group in groups for entry in group.entries)
        axes = [axis for axis in self._axes if placed or axis is not _WHERE]
        header: list[Line] = [(title,) for title, _ in axes]
        header += [column.title for column in self._matrix.columns]
        return Table(
            header + [()] * self._matrix.compared, [self._row(group, axes) for group in groups]
        )

    def _row(self, group: CutGroup, axes: Sequence[_Axis]) -> TableRow:
        rows = [entry.row for entry in group.entries]
        finding = group.entries[0].standing
        cells = [describe(rows) for _, describe in axes]
        cells += [self._cell(group, column) for column in range(len(self._matrix.columns))]
        if self._matrix.compared:
            cells.append((Toned(finding, STANDINGS[finding]),))
        return TableRow(cells, {finding: len(rows)})

    def _cell(self, group: CutGroup, column: int) -> Line:
        outcomes = [outcome for entry in group.entries if (outcome := entry.outcomes[column])]
        if not outcomes:
            return ("not run",)
        detail = _example(group, lambda entry: self._wording.detail(entry, column, group.changes))
        excerpt = _example(group, lambda entry: self._wording.excerpt(entry, column, group.changes))
        return cell(outcomes, detail, excerpt)


def _is_news(entry: Entry) -> bool:
    if entry.standing != "unchanged":
        return entry.standing != "with no defect" or is_weak(entry)
    # The latest release, in a third column, may behave unlike both sides.
    return len({outcome.verdict for outcome in entry.outcomes if outcome}) > 1


def _example(group: CutGroup, describe: Callable[[Entry], Line]) -> Line:
    """What holds at all the cuts, or else what holds at one, saying which."""
    first = describe(group.entries[0])
    if all(describe(entry) == first for entry in group.entries[1:]):
        return first
    # The last cut is the nearest to the whole stream, so its loss is the shortest to show.
    entry = next(filter(describe, reversed(group.entries)))
    return (f"e.g. at {entry.row.k} ", *describe(entry))


def _axes(rows: Sequence[Row], among: Sequence[Row]) -> list[_Axis]:
    kinds = {row.cuts for row in rows}
    spellings = {row.spelling for row in rows}
    axes: list[_Axis] = []
    if len({row.stream for row in chain(rows, among)}) > 1:
        axes.append(("stream", lambda rows: (Code(clip(rows[0].stream, 80)),)))
    if spellings - {AS_RECORDED}:
        axes.append(("spelling", lambda rows: _spellings(rows, len(spellings))))
    if len(kinds) > 1:
        axes.append(("kind", lambda rows: (rows[0].cuts,)))
    title = _CUT_TITLES[kinds.pop()] if len(kinds) == 1 else "cut"
    axes.append((title, lambda rows: (ranges.cuts(rows),)))
    axes.append(_WHERE)
    axes.append(("ending", lambda rows: (", ".join(dict.fromkeys(row.ending for row in rows)),)))
    return axes


def _spellings(rows: Sequence[Row], total: int) -> Line:
    names = dict.fromkeys(row.spelling for row in rows)
    if len(names) == total > 2:
        return (f"all {total}",)
    return some([(clip(name, 30),) for name in names], 12)
