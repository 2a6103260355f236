"""A table of cuts: where the response stops, and what each build did. Like cuts share a row."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from diffcut._judge.results import Result
from diffcut._model.verdicts import FATAL
from diffcut._report import cut_positions
from diffcut._report.cells import Wording, gist
from diffcut._report.document import Line, Table, TableRow, Toned, plain
from diffcut._report.matrix import IN_WORDS, RANK, STATUSES, Entry, Matrix, gather
from diffcut._streams.stock import RICH

_SHORT_CELL = 40
_MOST_VARIANTS = 3
"""More details than this under one verdict hold an offset or an id: one stands for them all."""


class _Group(NamedTuple):
    entries: list[Entry]
    changes: tuple[str, ...]
    """The fields in which before and after differ, where that is all the news."""
    likeness: Hashable
    """Equal for groups whose cells say the same."""


def table(matrix: Matrix, results: Sequence[Result], *, of_one_finding: bool = False) -> Table:
    """The gravest cuts first, each with its status. One finding's are in the stream's order."""
    streams, transport = [s for each in results for s in each.streams], results[0].probe.traits
    wording, places = Wording(matrix, transport), cut_positions.Positions(streams, transport)
    groups = _fold(matrix, wording)
    if of_one_finding:
        groups.sort(key=lambda group: (group.entries[0].row.is_control, group.entries[0].row.k))
    names = {each.stream for each in streams if not each.stream.endswith(RICH)}
    names |= {entry.row.stream for entry in matrix.entries}
    has_status = matrix.compared and not of_one_finding

    def row(group: _Group) -> TableRow:
        rows, status = [entry.row for entry in group.entries], group.entries[0].status
        said = IN_WORDS.get(status, status)
        cells = [places.describe(rows, name_stream=len(names) > 1, name_edit=not of_one_finding)]
        outcomes = [_cell(group, at, wording) for at in range(len(matrix.columns))]
        cells += _shortened(outcomes, group, matrix)
        cells += [(Toned(said, STATUSES[status]),)] * has_status
        return TableRow(cells, {said: len(rows)})

    header = [(f"the {transport.noun} stops",), *(column.title for column in matrix.columns)]
    return Table(header + [("change",)] * has_status, [*map(row, groups)])


def _shortened(cells: list[Line], group: _Group, matrix: Matrix) -> Iterator[Line]:
    """A reader should not have to compare two long sentences to see that they are equal."""
    is_alike = group.entries[0].status in ("unchanged", "still-broken") and not group.changes
    for at, line in enumerate(cells):
        is_long = len(plain(line)) > _SHORT_CELL
        if not (matrix.compared and at and is_long):
            yield line
        elif line == cells[0] and (is_alike or at > 1):
            yield ("the same as ", *matrix.columns[0].title)
        else:
            yield ("the same as on the left",) if at > 1 and line == cells[at - 1] else line


def _cell(group: _Group, column: int, wording: Wording) -> Line:
    outcomes = [outcome for entry in group.entries if (outcome := entry.outcomes[column])]
    if not outcomes:
        return ("not run",)
    detail = _example(group, lambda entry: wording.detail(entry, column, group.changes))
    excerpt = _example(group, lambda entry: wording.excerpt(entry, column, group.changes))
    first = group.entries[0]
    timed = first.row.traits.stays_open or any(o and o.verdict == "hung" for o in first.outcomes)
    return wording.cell(outcomes, detail, excerpt, timed=timed)


def _example(group: _Group, describe: Callable[[Entry], Line]) -> Line:
    """What holds at all the cuts, or else what holds at one, saying which."""
    first = describe(group.entries[0])
    if all(describe(entry) == first for entry in group.entries[1:]):
        return first
    # The last cut is the nearest to the whole stream, so its loss is the shortest to show.
    entry = next(filter(describe, reversed(group.entries)))
    return (*describe(entry), f" ({cut_positions.one_cut(entry.row)}, for example)")


def _fold(matrix: Matrix, wording: Wording) -> list[_Group]:
    """The gravest statuses first, and within one, the order of the plan."""
    strips = gather(matrix.entries, lambda entry: entry.row.series)
    groups = [group for strip in strips for group in _within_strip(strip, wording)]
    groups = _merge(groups, lambda group: group.entries[0].row.spelling)
    groups = _merge(groups, lambda group: frozenset(entry.row.ending for entry in group.entries))
    return sorted(groups, key=lambda group: RANK[group.entries[0].status])


def _within_strip(entries: list[Entry], wording: Wording) -> Iterator[_Group]:
    alike = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.row.k):
        gists = entry.status, entry.row.costs, *map(gist, entry.outcomes)
        alike[_changes(entry, wording), gists].append(entry)
    for (changes, gists), members in alike.items():
        for variant, some in _variants(members, changes, wording).items():
            yield _Group(some, changes, (changes, gists, variant))


def _changes(entry: Entry, wording: Wording) -> tuple[str, ...]:
    if entry.status not in ("changed", "still-broken"):
        return ()
    before, after = entry.outcomes[:2]
    if not (before and after) or FATAL.intersection((before.verdict, after.verdict)):
        return ()
    # Under an edit, that only one build raises is the news, and what it then lacks is none.
    is_clear = entry.row.edit_kind and bool(before.error) != bool(after.error)
    return () if is_clear else wording.changes(before, after)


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


def _merge(groups: list[_Group], apart: Callable[[_Group], Hashable]) -> list[_Group]:
    """Joins groups that say the same of the same cuts of one stream, unless `apart` differs."""

    def key(group: _Group) -> Hashable:
        row = group.entries[0].row
        cuts = frozenset(entry.row.k for entry in group.entries)
        edit = row.edit_kind and row.spelling
        return row.stream, edit, row.cuts, row.of, cuts, group.likeness, apart(group)

    return [
        alike[0]._replace(entries=[entry for group in alike for entry in group.entries])
        for alike in gather(groups, key)
    ]
