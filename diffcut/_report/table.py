"""A table of cuts: where the response stops, and what each build did."""

from collections.abc import Callable, Iterator, Sequence

from diffcut._judge.results import Result
from diffcut._report import cut_positions
from diffcut._report.cells import Wording
from diffcut._report.document import Line, Table, TableRow, Toned, text_of
from diffcut._report.grouping import CutGroup, fold
from diffcut._report.matrix import IN_WORDS, STATUSES, Entry, Matrix

_SHORT_CELL = 40


def table(matrix: Matrix, results: Sequence[Result], *, of_one_finding: bool = False) -> Table:
    """The gravest cuts first, each with its status. One finding's are in the stream's order."""
    streams, transport = [s for each in results for s in each.streams], results[0].probe.traits
    wording, places = Wording(matrix, transport), cut_positions.Positions(streams, transport)
    groups = fold(matrix, wording)
    if of_one_finding:
        groups.sort(key=_in_stream_order)
    names = {each.stream for each in streams} | {entry.row.stream for entry in matrix.entries}
    has_status = matrix.compared and not of_one_finding

    def row(group: CutGroup) -> TableRow:
        rows, status = [entry.row for entry in group.entries], group.entries[0].status
        said = IN_WORDS.get(status, status)
        cells = [places.describe(rows, name_stream=len(names) > 1)]
        outcomes = [_cell(group, at, wording) for at in range(len(matrix.columns))]
        cells += _shortened(outcomes, group, matrix)
        cells += [(Toned(said, STATUSES[status]),)] * has_status
        return TableRow(cells, {said: len(rows)})

    header: list[Line] = [
        (f"the {transport.noun} stops",),
        *(column.title for column in matrix.columns),
    ]
    return Table(header + [("change",)] * has_status, [*map(row, groups)])


def _shortened(cells: list[Line], group: CutGroup, matrix: Matrix) -> Iterator[Line]:
    """A reader should not have to compare two long sentences to see that they are equal."""
    is_alike = group.entries[0].status in ("unchanged", "still-broken") and not group.changes
    for at, line in enumerate(cells):
        is_long = sum(len(text_of(span)) for span in line) > _SHORT_CELL
        if not (matrix.compared and at and is_long):
            yield line
        elif line == cells[0] and (is_alike or at > 1):
            yield ("the same as ", *matrix.columns[0].title)
        else:
            yield ("the same as on the left",) if at > 1 and line == cells[at - 1] else line


def _in_stream_order(group: CutGroup) -> tuple[bool, int]:
    row = group.entries[0].row
    return row.is_control, row.k


def _cell(group: CutGroup, column: int, wording: Wording) -> Line:
    outcomes = [outcome for entry in group.entries if (outcome := entry.outcomes[column])]
    if not outcomes:
        return ("not run",)
    detail = _example(group, lambda entry: wording.detail(entry, column, group.changes))
    excerpt = _example(group, lambda entry: wording.excerpt(entry, column, group.changes))
    first = group.entries[0]
    timed = first.row.traits.stays_open or any(o and o.verdict == "hung" for o in first.outcomes)
    return wording.cell(outcomes, detail, excerpt, timed=timed)


def _example(group: CutGroup, describe: Callable[[Entry], Line]) -> Line:
    """What holds at all the cuts, or else what holds at one, saying which."""
    first = describe(group.entries[0])
    if all(describe(entry) == first for entry in group.entries[1:]):
        return first
    # The last cut is the nearest to the whole stream, so its loss is the shortest to show.
    entry = next(filter(describe, reversed(group.entries)))
    return (*describe(entry), f" ({cut_positions.one_cut(entry.row)}, for example)")
