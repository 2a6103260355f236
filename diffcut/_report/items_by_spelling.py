"""How many items each spelling delivered at each event cut."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._model.records import AS_RECORDED, Outcome, is_unmeasured
from diffcut._report import document as doc
from diffcut._report import ranges
from diffcut._report.document import Code, Line, Toned
from diffcut._report.matrix import Entry, Matrix, gather

_FIRST, _LAST = 9, 3
_MOST_STREAMS = 3

_Counts = dict[int, str]
"""By k."""
_Grid = dict[tuple[int, str, str], _Counts]
"""By column of the matrix, ending and spelling."""


def grids(matrix: Matrix) -> Iterator[doc.Block]:
    # Under abort, k is itself the number of items. An ending's own event may add one.
    entries = (
        e
        for e in matrix.entries
        if e.row.cuts == "events" and not e.row.traits.needs_whole_events
        if not e.row.edit_kind
    )
    spelled = gather(entries, lambda entry: (entry.row.stream, entry.row.spelling))
    with_cuts = (each for group in spelled if len(group) > 1 for each in group)
    by_stream = gather(with_cuts, lambda entry: entry.row.stream)
    found = [
        (group[0].row.stream, _grid(group))
        for group in by_stream
        if len({entry.row.spelling for entry in group}) > 1
    ]
    found.sort(key=lambda pair: not _has_difference(pair[1]))
    for stream, grid in found[:_MOST_STREAMS]:
        of = (" of ", Code(stream)) if len(by_stream) > 1 else ()
        yield doc.Heading(("Items delivered at each cut", *of))
        yield _table(grid, matrix)
    if rest := found[_MOST_STREAMS:]:
        differing = sum(_has_difference(grid) for _, grid in rest)
        what = f"the grids of {count(len(rest), 'more stream')}"
        yield doc.left_out(f"{what}, in {differing:,} of which the spellings differ")


def _grid(entries: Sequence[Entry]) -> _Grid:
    grid: _Grid = defaultdict(dict)
    for column in range(len(entries[0].outcomes)):
        for entry in entries:
            if outcome := entry.outcomes[column]:
                row = entry.row
                grid[column, row.ending, row.spelling][row.k] = _delivered(outcome)
    return dict(grid)


def _delivered(outcome: Outcome) -> str:
    unsure = is_unmeasured(outcome) or "delivered" in outcome.flaky
    return "?" if unsure else str(len(outcome.delivered))


def _unlike(grid: _Grid, key: tuple[int, str, str]) -> set[int]:
    """The cuts at which a spelling delivered another number than the stream as recorded."""
    recorded = grid.get((key[0], key[1], AS_RECORDED), {})
    pairs = ((k, {items, recorded.get(k, "?")}) for k, items in grid[key].items())
    return {k for k, pair in pairs if len(pair) > 1 and "?" not in pair}


def _has_difference(grid: _Grid) -> bool:
    return any(_unlike(grid, key) for key in grid)


def _table(grid: _Grid, matrix: Matrix) -> doc.Table:
    cuts = sorted({k for counts in grid.values() for k in counts})
    shown: list[int | None] = list(cuts)
    if len(cuts) > _FIRST + _LAST + 1:
        shown[_FIRST:-_LAST] = [None]
    several = len(matrix.columns) > 1
    header: list[Line] = [("measured",)] if several else []
    header += [("spelling",), ("ending",), *(("…" if k is None else f"k={k}",) for k in shown)]
    header += [("unlike as-recorded at",)] * (None in shown)
    rows = []
    for keys in gather(grid, lambda key: (key[0], key[2], *grid[key].items(), *_unlike(grid, key))):
        column, _, spelling = key = keys[0]
        unlike = _unlike(grid, key)
        cells = [matrix.columns[column].title] if several else []
        cells += [(spelling,), (", ".join(ending for _, ending, _ in keys),)]
        cells += [_cell(grid[key], k, unlike) for k in shown]
        cells += [(ranges.numbers(unlike, "cut"),)] * (None in shown)
        rows.append(doc.TableRow(cells))
    return doc.Table(header, rows)


def _cell(counts: _Counts, k: int | None, unlike: set[int]) -> Line:
    if k is None:
        return ("…",)
    return (Toned(counts.get(k, ""), "bad" if k in unlike else "plain"),)
