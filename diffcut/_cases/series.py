"""The ways to cut a probe's streams: those that a user names, and those to try unasked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from diffcut._cases.transforms import TRANSFORMS
from diffcut._cases.wire_forms import (
    SPELLINGS,
    can_join,
    has_meaning,
    is_large,
    is_never_cut,
    spellings_for,
)
from diffcut._common.errors import UsageError
from diffcut._common.words import did_you_mean
from diffcut._model.endings import CLEAN, ENDINGS
from diffcut._model.records import AS_RECORDED, CUT_KINDS, CutKind, Ending
from diffcut._model.transport_traits import HTTP
from diffcut._probe.probe import Probe
from diffcut._streams.spellings import FRAGMENTS

_Name = TypeVar("_Name", bound=str)
_IN_PROCESS = [name for name, traits in ENDINGS.items() if traits.in_process]
_BY_DEFAULT = [name for name, traits in ENDINGS.items() if traits.by_default]
# These put a line end or a character astride two reads in a way that the recording may not.
_WORTH_SPLITTING = ("crlf", "bom", "raw-unicode", FRAGMENTS)
# A reader may keep the last id, and take a comment after it for an empty event. It may decode each
# fragment alone, or take a ping for the next fragment.
_WORTH_JOINING = ("ids+comments", "fragments+raw-unicode", "fragments+pings")
# A client may hold the length of the compressed bytes against those that it has unpacked.
_FOR_BODIES = "gzip+sized"


@dataclass(frozen=True)
class Series:
    """One way to cut, to be made at every k."""

    spelling: str
    cuts: CutKind
    ending: Ending
    is_as_it_came: bool = False
    """It has only the whole of each stream that was recorded with this spelling."""


def check_names(cuts: Sequence[str], endings: Sequence[str], spellings: Sequence[str]) -> None:
    """Refuse what would be wrong for any probe."""
    _known("--cuts", cuts, CUT_KINDS)
    _known("--endings", endings, [*ENDINGS])
    _spellings(spellings, SPELLINGS)


def meaningful(wanted: Sequence[Series], probe: Probe) -> list[Series]:
    return [each for each in dict.fromkeys(wanted) if has_meaning(each.spelling, probe.transport)]


def chosen_series(
    probe: Probe, cuts: Sequence[str], endings: Sequence[str], spellings: Sequence[str]
) -> list[Series]:
    kinds = _known("--cuts", cuts, CUT_KINDS) or ["events"]
    default = probe.endings or (_BY_DEFAULT if probe.wire else [CLEAN])
    ends = _known("--endings", endings or default, [*ENDINGS])
    lacking = ENDINGS.keys() - {*probe.transport.ending_names}
    if foreign := [name for name in endings or default if name in lacking]:
        raise UsageError(
            f"The transport {probe.transport.name} has no ending {foreign[0]}.",
            f"It needs the transport {' or '.join(ENDINGS[foreign[0]].only_on)}.",
        )
    ends = [name for name in ends if name not in lacking]
    names = [AS_RECORDED, *_spellings(spellings, spellings_for(HTTP, are_bodies(probe)))]
    if not probe.wire and (kinds != ["events"] or names[1:] or set(ends) - set(_IN_PROCESS)):
        raise UsageError(
            f"Probe {probe.name} has wire = false, so no bytes travel and no connection can fail.",
            f"Use event cuts, no spellings, and these endings: {', '.join(_IN_PROCESS)}.",
        )
    if kinds == ["bytes"] and all(ENDINGS[name].needs_whole_events for name in ends):
        raise UsageError(
            f"The {ends[0]} ending counts whole items, not bytes.", "Use it with --cuts events."
        )
    ways = [
        (kind, ending)
        for kind in kinds
        for ending in ([CLEAN] if kind == "splits" else ends)
        if kind == "events" or not ENDINGS[ending].needs_whole_events
    ]
    whole: list[tuple[CutKind, Ending]] = [("events", CLEAN)]
    chosen = [Series(n, *way) for n in names for way in (whole if is_never_cut(n) else ways)]
    # Where a message can come in fragments, that is another way to split it.
    return chosen + [Series(FRAGMENTS, "splits", CLEAN)] * ("splits" in kinds)


def _spellings(given: Sequence[str], usual: Sequence[str]) -> list[str]:
    """Those beside the recording, which always runs. `usual` are those of HTTP under `all`."""
    given = [name for name in given if name != AS_RECORDED]
    joined = [name for name in dict.fromkeys(given) if "+" in name]
    for name in joined:
        parts = name.split("+")
        known = _known("--spellings", parts, SPELLINGS)
        if "all" in parts or len(known) < len(parts) or not can_join(parts):
            raise UsageError(
                f"The parts of the spelling {name} cannot be joined.",
                "Join spellings of different kinds, as in ids+comments or gzip+sized.",
            )
    single = _known("--spellings", [name for name in given if name not in joined], SPELLINGS)
    implied = [
        it for it in single if not is_large(it) and (it in usual or not has_meaning(it, HTTP))
    ]
    return [*(name for name in single if name in {*given, *implied}), *joined]


def every_series(probe: Probe) -> list[Series]:
    if not probe.wire:
        return [Series(AS_RECORDED, "events", ending) for ending in _IN_PROCESS]
    of_bodies = ((name, it) for name, it in TRANSFORMS.items() if it.framings == ("body",))
    every = [
        *(Series(AS_RECORDED, "events", ending) for ending in probe.transport.ending_names),
        *(Series(AS_RECORDED, "bytes", ending) for ending in _BY_DEFAULT),
        *(Series(name, "events", CLEAN) for name in (*SPELLINGS, *_WORTH_JOINING, _FOR_BODIES)),
        *(Series(name, "events", end) for name, it in of_bodies for end in it.telling_endings),
        *(Series(name, "splits", CLEAN) for name in (AS_RECORDED, *_WORTH_SPLITTING)),
    ]
    return suitable(every, probe)


def suitable(among: Sequence[Series], probe: Probe) -> list[Series]:
    """To try unasked on the probe's kinds of stream."""
    kinds = are_bodies(probe)
    names = {AS_RECORDED, *spellings_for(probe.transport, kinds)}
    fitting = (
        each
        for each in among
        if (True in kinds if each.spelling == _FOR_BODIES else names >= {*each.spelling.split("+")})
    )
    return [each for each in fitting if kinds != {True} or not ENDINGS[each.ending].extra]


def are_bodies(probe: Probe) -> set[bool]:
    return {stream.is_body for stream in probe.streams}


def _known(flag: str, given: Sequence[str], known: Sequence[_Name]) -> list[_Name]:
    for name in given:
        if name != "all" and name not in known:
            raise UsageError(f"{flag} has no '{name}'.", did_you_mean(name, known))
    return [name for name in known if name in given or "all" in given]
