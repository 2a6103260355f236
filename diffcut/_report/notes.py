"""The probe's notes that differ between before and after."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diffcut._model.result import Outcome, Row, is_unmeasured
from diffcut._model.values import Json, same
from diffcut._model.words import count
from diffcut._report import ranges
from diffcut._report.document import Block, Bullets, Code, Line, Paragraph, join
from diffcut._report.excerpts import against
from diffcut._report.grouping import gather
from diffcut._report.memo import by_identity
from diffcut._report.text import clip

_MOST_MOVES = 3


def changed_notes(rows: Sequence[Row]) -> list[Block]:
    differences = by_identity(_differences)
    moves: dict[str, dict[Line, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        before, after = row.baseline, row.candidate
        # A note that differs by a duration alone leaves its row unchanged.
        if (
            row.change != "unchanged"
            and before
            and after
            and _is_steady(before)
            and _is_steady(after)
        ):
            for name, move in differences(before.notes, after.notes):
                moves[name][move].append(row)
    lines = [_sentence(name, found, len(rows)) for name, found in moves.items()]
    if len(lines) > 1:
        return [Paragraph(("Also changed:",)), Bullets(lines)]
    return [Paragraph(("Also changed: ", *line)) for line in lines]


def _is_steady(outcome: Outcome) -> bool:
    return "notes" not in outcome.flaky and not is_unmeasured(outcome)


def _differences(before: dict[str, Json], after: dict[str, Json]) -> list[tuple[str, Line]]:
    return [
        (name, ("from ", *_value(name, before, after), " to ", *_value(name, after, before)))
        for name in before | after
        if (name in before) != (name in after) or not same(before[name], after[name])
    ]


def _value(name: str, own: dict[str, Json], other: dict[str, Json]) -> Line:
    return (against(own[name], other.get(name)),) if name in own else ("unset",)


def _sentence(name: str, moves: dict[Line, list[Row]], total: int) -> Line:
    subject = Code(clip(name, 80))
    if len(moves) > _MOST_MOVES:
        rows = [row for rows in moves.values() for row in rows]
        return (subject, f" differs at {_extent(rows, total)}, e.g. ", *next(iter(moves)), ".")
    return (subject, " went ", *join(", and ", _clauses(moves, total)), ".")


def _clauses(moves: dict[Line, list[Row]], total: int) -> Iterator[Line]:
    for move, rows in moves.items():
        yield (*move, f" at {_extent(rows, total)}")


def _extent(rows: Sequence[Row], total: int) -> str:
    if len(rows) == total:
        return "every cut"
    extent = f"{len(rows):,} of {count(total, 'cut')}"
    strips = gather(rows, lambda row: row.series)
    if len(strips) == 1:
        return f"{extent} ({rows[0].ending}: {ranges.cuts(rows)})"
    return extent
