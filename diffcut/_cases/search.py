"""The faults that `verify` tries beyond a probe's own plan, cheapest first.

A few cuts stand for each kind of fault. Only where the two builds differ are the cuts around those
made too.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from diffcut._cases.plan import Plan, Untried, spelled_streams
from diffcut._cases.requests import Request
from diffcut._cases.sample import first_cuts, inside_characters
from diffcut._cases.series import Series, every_series, suitable
from diffcut._cases.transforms import TRANSFORMS
from diffcut._cases.wire_forms import is_large, transforms_of
from diffcut._edits.choice import with_rich_streams
from diffcut._model.endings import CLEAN, DROP
from diffcut._model.place import SPECIAL_PARTS, Place
from diffcut._model.records import AS_RECORDED, CutPoint, Row, is_unmeasured
from diffcut._model.verdicts import NEWS
from diffcut._streams.places import places
from diffcut._streams.stream import Stream

_LONGEST_OWN_PLAN = 200
"""A longer one is sampled, so that it leaves some of the budget to the other faults."""
_LONGEST_FILLED = 24
"""Events in a stream up to which every cut beside a difference is made. Longer ones are halved."""
_SCANNED_BYTES = 2_000
_ALTER_A_CUT = {**{name: it.telling_endings for name, it in TRANSFORMS.items()}, "ids": (DROP,)}
"""In these spellings a cut is another fault: half an archive, a short body, one to resume from."""
_LINE_IN_EVENT = "crlf+multiline-data"
"""A CR and an LF that are read as two line ends do harm only where the event goes on after them."""
_FIRST_OF_A_PLACE = 3


def with_search(own: Plan, *, large: bool = True, rich: bool = True) -> Plan:
    probe = with_rich_streams(own.probe) if rich and own.probe.edits else own.probe
    further = [series for series in every_series(probe) if large or not is_large(series.spelling)]
    if probe.wire:
        further += [
            Series(name, "events", ending) for name, ends in _ALTER_A_CUT.items() for ending in ends
        ]
        further += [Series(_LINE_IN_EVENT, kind, CLEAN) for kind in ("events", "splits")]
    searched = tuple(
        series for series in dict.fromkeys(suitable(further, probe)) if series not in own.series
    )
    return replace(
        own,
        probe=probe,
        edits=bool(probe.edits),
        series=(*own.series, *searched),
        streams=spelled_streams(probe, (*own.series, *searched)),
        sampled=own.sampled or own.size() > _LONGEST_OWN_PLAN,
        searched=searched,
        fills_in=not own.sampled,
    )


def without_unaccepted(plan: Plan, requests: Sequence[Request]) -> Plan:
    """A search leaves out the encodings that none of a client's requests accepts."""

    def is_accepted(series: Series) -> bool:
        encoded = (each for each in transforms_of(series.spelling) if each.encoding)
        return all(any(map(each.is_accepted, requests)) for each in encoded)

    searched = tuple(filter(is_accepted, plan.searched))
    return replace(plan, series=(*plan.asked, *searched), searched=searched)


def skipped(plan: Plan, items: Mapping[str, int], done: Container[CutPoint]) -> list[CutPoint]:
    """The rest of the probe's own plan. However few of them are made, those lie evenly."""
    every = (structs.replace(it, k=k) for it, ks in plan.ranges(items, plan.asked) for k in ks)
    return sorted((cut for cut in every if cut not in done), key=lambda cut: -(cut.k & -cut.k))


class Search:
    """The strategy. Its caller puts each batch's rows into `rows`, and may stop at any time."""

    def __init__(self, plan: Plan, items: Mapping[str, int], rows: dict[CutPoint, Row]) -> None:
        self._plan, self._items, self._rows = plan, items, rows
        self._stages = stages(plan, items)
        self.cuts_ahead = sum(map(len, self._stages))
        """Those of the stages that have not begun."""

    def batches(self, *, waiting: bool) -> Iterator[Sequence[CutPoint]]:
        """The cuts that wait for a timeout leave the cores free, so they run beside the others."""
        for cuts in (it for it in self._stages if it[0].traits.stays_open == waiting):
            self.cuts_ahead -= len(cuts)
            while cuts:
                yield cuts
                around = cuts_around(self._rows, self._plan, self._items)
                cuts = [cut for cut in around if cut.traits.stays_open == waiting]

    def missed(self) -> list[CutPoint]:
        planned = [cut for stage in self._stages for cut in stage if cut not in self._rows]
        return [*planned, *cuts_around(self._rows, self._plan, self._items)]

    def drop_unfit(self) -> list[Untried]:
        """A probe need not cope with a fault that it was not written for. That faults no build."""
        reasons: dict[_Fault, str | None] = {}
        searched = {
            whole.series for whole, _ in self._plan.ranges(self._items, self._plan.searched)
        }
        for row in [row for row in self._rows.values() if row.series in searched]:
            pair = [each for each in (row.baseline, row.candidate) if each and is_unmeasured(each)]
            if len(pair) == 2:
                reasons.setdefault(_fault(row), pair[0].reason)
                del self._rows[row.cut]
        return [
            Untried(f"some cuts with {fault}, where on both builds {why}", fault.names)
            for fault, why in reasons.items()
        ]


def stages(plan: Plan, items: Mapping[str, int]) -> list[list[CutPoint]]:
    """A spelling's whole stream comes in an earlier stage than its cuts, which it may explain."""
    by_cost: dict[int, list[CutPoint]] = defaultdict(list)
    for whole, ks in plan.ranges(items, plan.searched):
        stream = plan.streams[whole.stream, whole.spelling]
        for k in sorted(k for k in _chosen(whole, ks, stream) if k in ks):
            cut = structs.replace(whole, k=k)
            by_cost[_cost(cut)].append(cut)
    return [by_cost[cost] for cost in sorted(by_cost)]


def cuts_around(
    rows: Mapping[CutPoint, Row], plan: Plan, items: Mapping[str, int]
) -> Iterator[CutPoint]:
    """The cuts that would show how far a difference between the builds reaches."""
    by_series = defaultdict(list)
    for row in rows.values():
        by_series[row.series].append(row)
    for whole, ks in plan.ranges(items, plan.searched):
        known = sorted(by_series[whole.series], key=lambda row: row.k)
        if not any(row.change in NEWS for row in known):
            continue
        # Where the plain cuts under this ending differ too, they have shown how far that reaches.
        is_body = plan.streams[whole.stream, whole.spelling].is_body
        plain = whole.stream, AS_RECORDED, "bytes" if is_body else "events", whole.ending
        is_known = whole.series != plain and any(row.change in NEWS for row in by_series[plain])
        if whole.cuts == "events" and len(ks) <= _LONGEST_FILLED and not is_known:
            wanted: Sequence[int] = ks
        else:
            apart = ((a, b) for a, b in pairwise(known) if a.change != b.change and not is_known)
            halves = ((a.k + b.k) // 2 for a, b in apart if a.change in NEWS or b.change in NEWS)
            wanted = [k for half in halves for k in ks[bisect_left(ks, half) :][:1]]
        yield from (cut for k in wanted if (cut := structs.replace(whole, k=k)) not in rows)


class _Fault(NamedTuple):
    kind: str
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        plural = "s" * (len(self.names) > 1)
        return f"the {self.kind}{plural} {', '.join(self.names)}" if self.names else self.kind


def _fault(cut: CutPoint) -> _Fault:
    if cut.cuts == "splits" or (cut.cuts == "bytes" and cut.spelling == AS_RECORDED):
        return _Fault("splits" if cut.cuts == "splits" else "byte cuts")
    if cut.spelling == AS_RECORDED:
        return _Fault("ending", (cut.ending,))
    return _Fault("spelling", (cut.spelling,))


def untried(missed: Sequence[CutPoint], done: Iterable[CutPoint], why: str) -> list[Untried]:
    begun, faults = {*map(_fault, done)}, dict.fromkeys(map(_fault, missed))
    never = [each for each in faults if each not in begun and each.kind != "spelling"]
    spellings = [each.names[0] for each in faults if each not in begun and each.kind == "spelling"]
    never += [_Fault("spelling", tuple(spellings))] * bool(spellings)
    return [
        *(Untried(f"{each}, {why}", each.names) for each in never),
        *(Untried(f"some cuts with {it}, {why}", it.names) for it in faults if it in begun),
    ]


def _cost(cut: CutPoint) -> int:
    dearer: list[bool] = [
        cut.spelling != AS_RECORDED,
        cut.spelling != AS_RECORDED and not cut.is_complete,
        cut.cuts != "events",
        cut.traits.stays_open,  # It waits for the client's timeout.
        is_large(cut.spelling),
    ]
    return max((rank for rank, holds in enumerate(dearer, 1) if holds), default=0)


def _chosen(whole: CutPoint, ks: Sequence[int], stream: Stream) -> set[int]:
    middle, is_altered = whole.of // 2, whole.ending in _ALTER_A_CUT.get(whole.spelling, ())
    if stream.is_body and whole.cuts == "splits":
        return {*ks[:1], *ks[len(ks) // 2 :][:1], *ks[-1:], *inside_characters(stream.body)}
    if stream.is_body and whole.cuts == "bytes":
        # A client may keep only full blocks, and so has most to resume from at the last byte.
        some = {ks[len(ks) // 2], whole.of - 1}
        return some if whole.spelling == AS_RECORDED or is_altered else set()
    if whole.cuts != "events":
        return _offsets(whole, stream)
    if whole.spelling != AS_RECORDED:
        cuts = {middle} if is_altered else set()
        return cuts | ({whole.of} if whole.traits.completes else set())
    if whole.traits.stays_open:
        return {middle, whole.of}
    return {cut.k for cut in first_cuts(stream, whole, ks)}


def _offsets(whole: CutPoint, stream: Stream) -> set[int]:
    """One offset for each kind of place, in the first, the middle and the last event."""
    spans = [*pairwise([0, *stream.steps])]
    wide = next((span for span in spans if not stream.body[slice(*span)].isascii()), spans[0])
    middle = spans[len(spans) // 2]
    # To a client, a failed connection is the same wherever in an event it fails.
    chosen = {spans[0], middle, spans[-1], wide} if whole.traits.completes else {middle}
    place = places(stream)
    by_place: dict[Place, list[int]] = defaultdict(list)
    for start, end in sorted(chosen):
        inner = range(start + 1, end)
        for offset in sorted({*inner[:_SCANNED_BYTES], *inner[-_SCANNED_BYTES:]}):
            by_place[place(offset)].append(offset)
    if whole.spelling != AS_RECORDED:  # The other places are those of the recording.
        special: set[int] = set()
        for part in SPECIAL_PARTS:
            offsets = [at for each in by_place if each.part == part for at in by_place[each]]
            special.update(offsets[:_FIRST_OF_A_PLACE], offsets[-1:])
        return special
    return {offsets[len(offsets) // 2] for offsets in by_place.values()}
