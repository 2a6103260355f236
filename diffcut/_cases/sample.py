"""`--sample`: the cuts of a long stream that are likely to differ from their neighbours."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import TypeVar

from msgspec.structs import replace

from diffcut._common.values import Json
from diffcut._model.records import CutKind, CutPoint, Row
from diffcut._streams.places import places
from diffcut._streams.stream import DONE, Stream

_T = TypeVar("_T")
_NAMING_KEYS = ("type", "event", "object", "method", "kind", "role", "status", "finish_reason")
_BUFFERS = (1 << 10, 1 << 13, 1 << 14, 1 << 16, 1 << 20)
_WORTH_SPLITTING = (rb"\r(?=\n)", rb"[\xc2-\xf4](?=[\x80-\xbf])", rb"[\xf0-\xf4][\x80-\xbf]{2}")
_FEW = 4
"""Cuts inside one run of like events, and runs taken from those that have like neighbours."""


def of_a_body(stream: Stream, cuts: CutKind, ks: range) -> list[int]:
    """Its ends, some offsets in between, and those at which a client's buffer may be just full."""
    buffers = (ks[size] for size in _BUFFERS if size < len(ks))
    special = inside_characters(stream.body) if cuts == "splits" else ()
    spread = _spread(ks, 2 * _FEW + 1)
    return sorted({*ks[:2], *ks[-2:], *spread, *buffers, *(k for k in special if k in ks)})


@lru_cache(maxsize=4)
def inside_characters(body: bytes) -> list[int]:
    """The offsets within the first CRLF, and the first character of two bytes or more, or four."""
    return [found.end() for it in _WORTH_SPLITTING if (found := re.search(it, body))]


def first_cuts(stream: Stream, whole: CutPoint, ks: Sequence[int]) -> list[CutPoint]:
    """The cuts to begin with. `whole` is any cut of the series, and `ks` all that it has."""
    if stream.is_body:
        some = of_a_body(stream, whole.cuts, ks) if isinstance(ks, range) else ks
        return [replace(whole, k=k) for k in some]
    shapes: list[list[Hashable]] = [[] for _ in stream.steps]
    for event in stream.events:
        step = bisect_right(stream.steps, event.end - 1)
        shapes[step].append((event.name, _shape(event.payload)))
    chosen = _edges([tuple(each) for each in shapes])
    if whole.cuts != "events":  # Then the same again, among the bytes of each chosen step.
        place, steps, chosen = places(stream), chosen - {len(stream.steps)}, set()
        for start, end in ((stream.offset(k), stream.offset(k + 1)) for k in steps):
            chosen |= {start + at for at in _edges([*map(place, range(start, end))], inner=1)}
    return [replace(whole, k=k) for k in sorted({*chosen, *ks[:1], *ks[-2:]}) if k in ks]


def refining(rows: Mapping[CutPoint, Row]) -> Iterator[list[CutPoint]]:
    """The strategy that follows the first cuts. Each batch has to be in `rows` before the next."""
    while cuts := [*further_cuts(rows.values())]:
        yield cuts


def further_cuts(rows: Iterable[Row]) -> Iterator[CutPoint]:
    """The cut halfway between each two neighbouring rows whose outcomes differ in kind."""
    for left, right in pairwise(sorted(rows, key=lambda row: (row.series, row.k))):
        if left.series == right.series and right.k - left.k > 1 and _kind(left) != _kind(right):
            yield replace(left.cut, k=(left.k + right.k) // 2)


def _edges(labels: Sequence[Hashable], inner: int = _FEW) -> set[int]:
    """The positions at and beside which the label changes, and a few within each run."""
    runs, start = [], 0
    for label, members in groupby(labels):
        runs.append((label, start, start := start + len([*members])))
    # Where two shapes take turns, every event is a run of its own. Those are sampled too.
    alike = defaultdict(list)
    for at, (_, start, end) in enumerate(runs):
        alike[tuple(label for label, _, _ in runs[max(at - 1, 0) : at + 2])].append((start, end))
    spans = (span for each in alike.values() for span in _spread(each, _FEW))
    return {k for a, b in spans for k in (a, b, *_spread(range(a + 1, b), inner))}


def _spread(items: Sequence[_T], count: int) -> list[_T]:
    """Evenly spaced, with the first and the last among them."""
    steps = max(count - 1, 1)
    return [items[n * (len(items) - 1) // steps] for n in range(count) if items]


def _shape(value: Json, key: str = "") -> Hashable:
    if isinstance(value, dict):
        return tuple((name, _shape(item, name)) for name, item in value.items())
    if isinstance(value, list):
        return frozenset(map(_shape, value))
    if isinstance(value, str):
        return value if key in _NAMING_KEYS or value in ("", DONE) else (str, value.isascii())
    return value if value is None or isinstance(value, bool) else float


def _kind(row: Row) -> Hashable:
    outcomes = (outcome for _, outcome in row.outcomes())
    return row.change, *((o.verdict, o.told, o.weak, o.error and o.error.type) for o in outcomes)
