"""Which cuts a run makes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

from msgspec.structs import replace

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._model.result import AS_RECORDED, CUT_KINDS, Cut, CutKind, Ending
from diffcut._model.words import did_you_mean
from diffcut._probe.probe import Probe
from diffcut._scenario.endings import CLEAN, ENDINGS, Move
from diffcut._scenario.sample import first_cuts
from diffcut._streams.spellings import SPELLINGS, respell
from diffcut._streams.stream import Stream

_Name = TypeVar("_Name", bound=str)
_IN_PROCESS = [name for name, traits in ENDINGS.items() if traits.moves == (Move.FINISH,)]
_BY_DEFAULT = [name for name, traits in ENDINGS.items() if traits.by_default]
# These put a line end or a character astride two reads in a way that the recording may not.
_WORTH_SPLITTING = ("crlf", "bom", "raw-unicode")


@dataclass(frozen=True)
class Series:
    """One way to cut, to be made at every k."""

    spelling: str
    cuts: CutKind
    ending: Ending


@dataclass(frozen=True)
class Plan:
    series: tuple[Series, ...]
    streams: Mapping[tuple[str, str], Stream]
    """By stream and spelling, as recorded first."""
    sampled: bool = False

    def cuts(self, items: Mapping[str, int]) -> Iterator[Cut]:
        """The cuts of the streams in `items`, which has the items that each control delivered."""
        for whole, ks in self._ranges(items):
            if self.sampled:
                yield from first_cuts(self.streams[whole.stream, whole.spelling], whole, ks)
            else:
                yield from (replace(whole, k=k) for k in ks)

    def size(self, items: Mapping[str, int] | None = None) -> int:
        """With no cut left out. Before any control has run, each step is taken to be one item."""
        items = items or {name: len(stream.steps) for (name, _), stream in self.streams.items()}
        return sum(len(ks) for _, ks in self._ranges(items))

    def _ranges(self, items: Mapping[str, int]) -> Iterator[tuple[Cut, range]]:
        for ((name, spelling), stream), series in product(self.streams.items(), self.series):
            if name in items and series.spelling == spelling:
                of = len(stream.steps) if series.cuts == "events" else len(stream.body)
                of = items[name] if ENDINGS[series.ending].counts_items else of
                ks = range(1, of) if series.cuts == "splits" else range(of + 1)
                yield Cut(name, spelling, series.cuts, series.ending, of, of), ks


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
    wanted = _thorough(probe) if thorough else _chosen(probe, cuts, endings, spellings)
    names = dict.fromkeys([AS_RECORDED, *(series.spelling for series in wanted)])
    # A hopeless plan is refused before any stream is respelled.
    _check_size(Plan(tuple(wanted), {(s.name, AS_RECORDED): s for s in probe.streams}, sampled))
    spelled = {
        (stream.name, name): stream if name == AS_RECORDED else respell(stream, name)
        for stream, name in product(probe.streams, names)
    }
    plan = Plan(tuple(wanted), {key: stream for key, stream in spelled.items() if stream}, sampled)
    if spellings and len(names) > 1 and len(plan.streams) == len(probe.streams):
        raise UsageError(
            "None of these spellings applies to the probe's streams.",
            "Spellings are ways to write server-sent events. Drop --spellings.",
        )
    _check_size(plan)
    return plan


def whole_cut(stream: Stream, spelling: str) -> Cut:
    """The whole of one spelling, ended cleanly. As recorded, that is the control."""
    return Cut(stream.name, spelling, "events", CLEAN, len(stream.steps), len(stream.steps))


def share(cuts: Sequence[Cut], index: int, count: int) -> list[Cut]:
    """Shard `index` of `count`, from 1. The endings of one offset stay together."""
    turns: dict[tuple[str, str, str, int], int] = {}
    return [
        cut
        for cut in cuts
        if turns.setdefault((cut.stream, cut.spelling, cut.cuts, cut.k), len(turns)) % count
        == index - 1
    ]


def select(cuts: Sequence[Cut], only: str) -> list[Cut]:
    """The one cut that a row's id names. Parts that only one cut could have may be left out."""
    found = [cut for cut in cuts if cut.id == only]
    if not found:
        parts = only.split("/")
        found = [cut for cut in cuts if _in_order(parts, cut.id.split("/"))]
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


def _in_order(parts: Sequence[str], whole: Sequence[str]) -> bool:
    rest = iter(whole)
    return all(part in rest for part in parts)


def _chosen(
    probe: Probe, cuts: Sequence[str], endings: Sequence[str], spellings: Sequence[str]
) -> list[Series]:
    kinds = _known("--cuts", cuts, CUT_KINDS) or ["events"]
    default = probe.endings or (_BY_DEFAULT if probe.wire else [CLEAN])
    ends = _known("--endings", endings or default, [*ENDINGS])
    others = [name for name in spellings if name != AS_RECORDED]
    names = [AS_RECORDED, *_known("--spellings", others, tuple(SPELLINGS))]
    if not probe.wire and (kinds != ["events"] or names[1:] or set(ends) - set(_IN_PROCESS)):
        raise UsageError(
            f"Probe {probe.name} has wire = false, so no bytes travel and no connection can fail.",
            f"Use event cuts, the endings {' and '.join(_IN_PROCESS)}, and no spellings.",
        )
    if kinds == ["bytes"] and all(ENDINGS[name].counts_items for name in ends):
        raise UsageError(
            f"The {ends[0]} ending counts items, not bytes.", "Use it with --cuts events."
        )
    return [
        Series(name, kind, ending)
        for name, kind in product(names, kinds)
        for ending in ([CLEAN] if kind == "splits" else ends)
        if kind == "events" or not ENDINGS[ending].counts_items
    ]


def _thorough(probe: Probe) -> list[Series]:
    if not probe.wire:
        return [Series(AS_RECORDED, "events", ending) for ending in _IN_PROCESS]
    return [
        *(Series(AS_RECORDED, "events", ending) for ending in ENDINGS),
        *(Series(AS_RECORDED, "bytes", ending) for ending in _BY_DEFAULT),
        *(Series(name, "events", CLEAN) for name in SPELLINGS),
        *(Series(name, "splits", CLEAN) for name in (AS_RECORDED, *_WORTH_SPLITTING)),
    ]


def _known(flag: str, given: Sequence[str], known: Sequence[_Name]) -> list[_Name]:
    for name in given:
        if name != "all" and name not in known:
            raise UsageError(f"{flag} has no '{name}'.", did_you_mean(name, known))
    return [name for name in known if name in given or "all" in given]


def _check_size(plan: Plan) -> None:
    if not plan.sampled and (size := plan.size()) > limits.CUTS:
        raise UsageError(
            f"This plan has {size:,} cuts or more; the limit is {limits.CUTS:,}.",
            "Give --sample, a shorter stream, or fewer kinds of cut, endings or spellings.",
        )
