"""Which cuts a run makes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._cases.case import Case
from diffcut._cases.sample import first_cuts, of_a_body
from diffcut._cases.series import Series, are_bodies, chosen_series, every_series, meaningful
from diffcut._cases.wire_forms import (
    as_it_came,
    has_length,
    has_meaning,
    is_never_cut,
    respell,
    spellings_for,
    transforms_of,
)
from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import is_subsequence
from diffcut._common.words import count
from diffcut._model.endings import CLEAN, ENDINGS
from diffcut._model.records import AS_RECORDED, CUT_KINDS, CutPoint, edit_kind
from diffcut._model.transport_traits import HTTP
from diffcut._probe.probe import Probe
from diffcut._streams import framings
from diffcut._streams.stream import Stream

_ALL_OF_A_BODY = {"events": 32, "bytes": 4096, "splits": 4096}
"""By the kind of cut that was asked for, the size up to which a body is cut at every byte."""


class Untried(NamedTuple):
    """Something that was planned and not done."""

    text: str
    """What, and why not."""
    names: tuple[str, ...] = ()
    """The endings and spellings that it is about."""


@dataclass(frozen=True)
class Plan:
    probe: Probe
    series: tuple[Series, ...]
    streams: Mapping[tuple[str, str], Stream]
    """By stream and spelling, as recorded first."""
    sampled: bool = False
    searched: tuple[Series, ...] = ()
    """Those of the series that nobody asked for, of which `verify` tries a few cuts."""
    fills_in: bool = False
    """Whether time that is left after the search goes to the cuts that sampling skipped."""
    left_out: tuple[str, ...] = ()
    """Spellings that were asked for, and have no meaning on the probe's transport."""
    edits: bool = False
    """Whether to try edits too. Which there are depends on the controls."""

    @property
    def asked(self) -> list[Series]:
        return [series for series in self.series if series not in self.searched]

    def case(self, cut: CutPoint) -> Case:
        return Case(self.probe, self.streams[cut.stream, cut.spelling], cut)

    def untried(self) -> Iterator[Untried]:
        """What was asked for and cannot be done."""
        names = [stream.name for stream in self.probe.streams if not stream.is_added]
        lacking: dict[tuple[str, str, str], dict[str, None]] = {}
        for name, series in product(names, self.series):
            # A search is no promise to try a spelling of another format.
            is_needless = series in self.searched and (name, series.spelling) not in self.streams
            is_needless |= series.is_as_it_came
            if not is_needless and (obstacle := self._obstacle(name, series)):
                lacking.setdefault(obstacle, {})[name] = None
        alike: dict[tuple[str, str], list[str]] = {}
        for (name, what, why), streams in lacking.items():
            where = "" if len(streams) == len(names) else f" on {count(len(streams), 'stream')}"
            alike.setdefault((what, f"{where}, {why}"), []).append(name)
        for (what, rest), group in alike.items():
            yield Untried(what.format("s" * (len(group) > 1), ", ".join(group)) + rest, (*group,))
        bodies = (it for it in self.probe.streams if it.is_body)
        is_long = any(len(it.body) > _ALL_OF_A_BODY["bytes"] for it in bodies)
        if is_long and any(series.cuts != "events" for series in self.asked):
            yield Untried("most offsets in a body of more than 4 KiB")

    def cuts(self, items: Mapping[str, int]) -> Iterator[CutPoint]:
        """The cuts of the streams in `items`, which has the items that each control delivered."""
        for whole, ks in self.ranges(items, self.asked):
            if self.sampled:
                yield from first_cuts(self.streams[whole.stream, whole.spelling], whole, ks)
            else:
                yield from (replace(whole, k=k) for k in ks)

    def size(self, items: Mapping[str, int] | None = None) -> int:
        """With no cut left out. Before any control has run, each step is taken to be one item."""
        items = items or {name: len(stream.steps) for (name, _), stream in self.streams.items()}
        return sum(len(ks) for _, ks in self.ranges(items, self.series))

    def ranges(
        self, items: Mapping[str, int], among: Sequence[Series]
    ) -> Iterator[tuple[CutPoint, Sequence[int]]]:
        """For each stream and series, its last cut and every k that it has."""
        for ((name, spelling), stream), series in product(self.streams.items(), among):
            if name not in items or series.spelling != spelling or self._obstacle(name, series):
                continue
            if stream.is_added and series != Series(AS_RECORDED, "events", CLEAN):
                continue
            traits = ENDINGS[series.ending]
            of = len(stream.steps) if series.cuts == "events" else len(stream.body)
            if traits.counts_items:
                # Items are counted over a whole conversation, so one series covers all its turns.
                if self.probe.conversation and name != next(iter(items)):
                    continue
                of = items[name]
            whole = CutPoint(name, spelling, series.cuts, series.ending, of, of)
            # A body with a length ends with its last event, which leaves nothing to hold back.
            ends_early = traits.counts_items and has_length(spelling)
            ends_early |= traits.sends_error and not stream.transport.has_status
            is_split = series.cuts == "splits"
            ks = range(int(is_split), of + 1 - (is_split or ends_early))
            if series.is_as_it_came or is_never_cut(spelling):
                is_due = not series.is_as_it_came or spelling == as_it_came(stream)
                yield from [(whole, ks[-1:])] * is_due
            elif stream.is_body:
                yield from self._of_a_body(series, whole, ks, stream)
            else:
                yield whole, ks

    def _of_a_body(
        self, series: Series, whole: CutPoint, ks: range, stream: Stream
    ) -> Iterator[tuple[CutPoint, Sequence[int]]]:
        """It has no events, so it is cut at bytes in their place."""
        if series.cuts == "bytes" and series in self.searched:
            return
        if series.cuts == "events" and not whole.traits.counts_items:
            if Series(series.spelling, "bytes", series.ending) in self.asked:
                return
            yield from [(whole, ks[-1:])] * whole.traits.completes
            # The whole body has its row already, unless this ending follows it.
            ks = range((size := len(stream.body)) + 1)
            every = ks if size <= _ALL_OF_A_BODY["events"] else of_a_body(stream, "bytes", ks)
            whole = replace(whole, cuts="bytes", k=size, of=size)
            yield whole, every[:-1] if whole.traits.completes else every
        else:
            is_short = len(ks) <= _ALL_OF_A_BODY[series.cuts]
            yield whole, ks if is_short else of_a_body(stream, series.cuts, ks)

    def _obstacle(self, name: str, series: Series) -> tuple[str, str, str] | None:
        """The spelling or the ending that does not fit a stream, the words for such, and why."""
        spelling, ending = series.spelling, series.ending
        stream, traits = self.streams.get((name, spelling)), ENDINGS[ending]
        if stream is None:
            return spelling, "the spelling{} {}", "which this kind of stream does not have"
        if traits.extra and not framings.can_add(stream, traits.extra):
            why = f"as the probe's header has no {traits.extra.value}"
            return ending, "the ending{} {}", "as a body has no events" if stream.is_body else why
        rigid = [each for each in transforms_of(spelling) if not each.can_repeat]
        if traits.keeps_alive and rigid:
            what = "a fixed length" if rigid[0].has_length else rigid[0].phrase
            return ending, "the ending{} {} with " + what, "which has no room for it"
        return None


def make_plan(
    probe: Probe,
    cuts: Sequence[str] = (),
    endings: Sequence[str] = (),
    spellings: Sequence[str] = (),
    *,
    thorough: bool = False,
    sampled: bool = False,
) -> Plan:
    if thorough and (cuts or endings or spellings):
        raise UsageError(
            "--thorough chooses the cuts, endings and spellings itself.",
            "Drop either --thorough, or --cuts, --endings and --spellings.",
        )
    wanted = every_series(probe) if thorough else chosen_series(probe, cuts, endings, spellings)
    wanted = meaningful(wanted, probe)
    own = dict.fromkeys(filter(None, map(as_it_came, probe.streams * probe.wire)))
    unasked = (name for name in own if Series(name, "events", CLEAN) not in wanted)
    wanted += meaningful([Series(name, "events", CLEAN, True) for name in unasked], probe)
    # Whoever asks for all of them may expect those of HTTP.
    implied = spellings_for(HTTP, are_bodies(probe)) * (thorough or "all" in spellings)
    named = dict.fromkeys([*implied, *spellings])
    left_out = tuple(name for name in named if not has_meaning(name, probe.transport))
    # A hopeless plan is refused before any stream is respelled.
    recorded = {(each.name, AS_RECORDED): each for each in probe.streams}
    _check_size(Plan(probe, tuple(wanted), recorded, sampled))
    streams = spelled_streams(probe, wanted)
    plan = Plan(probe, tuple(wanted), streams, sampled, left_out=left_out)
    is_respelled = any(name not in (AS_RECORDED, *own) or name in spellings for _, name in streams)
    if {*spellings} - {AS_RECORDED, *left_out} and not is_respelled:
        raise UsageError(
            "None of these spellings applies to the probe's streams.",
            "Most spellings are ways to write server-sent events. Drop --spellings.",
        )
    if probe.streams and not plan.size():
        lacking = next(plan.untried(), Untried("other kinds of cut"))
        raise UsageError(
            f"No cut is left to make without {lacking.text}.",
            "Choose other --cuts or --endings."
            if are_bodies(probe) == {True}
            else "Add that to the probe's header, or choose other --cuts or --endings.",
        )
    _check_size(plan)
    return plan


def spelled_streams(probe: Probe, wanted: Sequence[Series]) -> dict[tuple[str, str], Stream]:
    names = dict.fromkeys([AS_RECORDED, *(series.spelling for series in wanted)])
    of_all = {series.spelling for series in wanted if not series.is_as_it_came}
    spelled = {
        (stream.name, name): stream if name == AS_RECORDED else respell(stream, name)
        for stream, name in product(probe.streams, names)
        if name == AS_RECORDED or (name in (*of_all, as_it_came(stream)) and not stream.is_added)
    }
    return {key: stream for key, stream in spelled.items() if stream}


def series_of(row: str) -> tuple[list[str], list[str], list[str]] | None:
    """The kind of cut, the ending and the spelling, if the text is a row's whole id."""
    match row.split("/"):
        case [_, *_, spelling, kind, ending, _] if kind in CUT_KINDS and ending in ENDINGS:
            return [kind], [ending], [spelling]
    return None


def edit_of(row: str) -> tuple[str, str, int] | None:
    """The stream, the edit's name and k, if the text is the whole id of an edit's row."""
    match row.rsplit("/", 4):
        case [stream, name, "events", _, k] if edit_kind(name) and k.isdecimal() and len(k) < 10:
            return stream, name, int(k)
    return None


def whole_cut(stream: Stream, spelling: str) -> CutPoint:
    """The whole of one spelling, ended cleanly. As recorded, that is the control."""
    return CutPoint(stream.name, spelling, "events", CLEAN, len(stream.steps), len(stream.steps))


def share(cuts: Sequence[CutPoint], index: int, count: int) -> list[CutPoint]:
    """Shard `index` of `count`, from 1. The endings of one offset stay together."""
    turns: dict[tuple[str, str, str, int], int] = {}
    return [
        cut
        for cut in cuts
        if turns.setdefault((cut.stream, cut.spelling, cut.cuts, cut.k), len(turns)) % count
        == index - 1
    ]


def select(cuts: Sequence[CutPoint], only: str) -> list[CutPoint]:
    """The one cut that a row's id names. Parts that only one cut could have may be left out."""
    found = [cut for cut in cuts if cut.id == only]
    series, _, k = only.rpartition("/")
    if not found and k.isdecimal() and len(k) < 10:  # A plan has only some bytes of a large body.
        alike = (cut for cut in cuts if cut.cuts != "events" and "/".join(cut.series) == series)
        found = [replace(cut, k=int(k)) for cut in alike if 0 < int(k) < cut.of][:1]
    if not found:
        parts = only.split("/")
        found = [cut for cut in cuts if is_subsequence(parts, cut.id.split("/"))]
        # Spellings only ever run beside the recording, so naming none means that one.
        found = [cut for cut in found if cut.spelling == AS_RECORDED] or found
    if len(found) != 1:
        count = f"{len(found)} rows" if found else "no row"
        example = (found or cuts)[0].id
        raise UsageError(
            f"--only {only} names {count} of this plan.",
            f"Write STREAM/SPELLING/CUTS/ENDING/K, such as {example}.",
        )
    return found


def _check_size(plan: Plan) -> None:
    if not plan.sampled and (size := plan.size()) > limits.CUTS:
        raise UsageError(
            f"This plan has {size:,} cuts or more; the limit is {limits.CUTS:,}.",
            "Give --sample, a shorter stream, or fewer kinds of cut, endings or spellings.",
        )
