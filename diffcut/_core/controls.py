"""Checking a stream's controls, and choosing the one against which each side is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from diffcut._core.observation import Observation
from diffcut._core.result import Exclusion, Side
from diffcut._core.stream import Stream
from diffcut._core.values import canonical, is_part_of, same, strings_in
from diffcut._core.verdicts import variation

_GLIMPSE = 60
_PIECES = 200


@dataclass(frozen=True)
class Standards:
    """What a stream's cuts are held to."""

    against: Mapping[Side, Observation]
    broken: Mapping[Side, str]
    """The sides whose own control is not sound, each with why."""
    caution: str | None = None


def assess(stream: Stream, controls: Mapping[Side, Sequence[Observation]]) -> Standards | Exclusion:
    """The `release` column is for information: it neither excludes a stream nor sets a standard."""
    first = {side: runs[0] for side, runs in controls.items()}
    compared: list[Side] = [side for side in controls if side != "release"]
    for side in compared:
        if fields := unstable_fields(controls[side]):
            whose = f" on the {side}" if len(compared) > 1 else ""
            return Exclusion(
                stream.name, f"its control differs from itself{whose}: {', '.join(fields)}"
            )
    sound = {side: first[side] for side in compared if not first[side].failure}
    if not sound:
        failures = dict.fromkeys(str(first[side].failure) for side in compared)
        return Exclusion(stream.name, f"its control fails: {'; '.join(failures)}")

    against: dict[Side, Observation] = {}
    broken: dict[Side, str] = {}
    for side, own in first.items():
        better = next((other for other in sound if _falls_short(own, sound[other], stream)), None)
        against[side] = own if better is None else sound[better]
        if better is not None and not own.unmeasured:
            broken[side] = own.failure or f"its content is the {better}'s with something missing"
    return Standards(against, broken, _other_difference(stream.name, against))


def unstable_fields(runs: Sequence[Observation]) -> tuple[str, ...]:
    """A control that fails every time is failing, even if a random id varies its message."""
    if all(run.failure for run in runs):
        return ()
    fields = dict.fromkeys(name for run in runs for name in variation(runs[0], run))
    return tuple(fields) or (("whether it ran",) if any(run.failure for run in runs) else ())


def _falls_short(own: Observation, other: Observation, stream: Stream) -> bool:
    if own.failure:
        return True
    has_less = not same(own.content, other.content) and is_part_of(own.content, other.content)
    return has_less and not _repeats(other, own, stream)


def _repeats(longer: Observation, shorter: Observation, stream: Stream) -> bool:
    """Whether the longer content may be the faulty one: it has more than the stream sends."""
    if len(longer.delivered) > max(len(shorter.delivered), len(stream.events)):
        known = set(map(canonical, shorter.delivered))
        if known.issuperset(map(canonical, longer.delivered)):
            return True
    pieces = [*strings_in([event.payload for event in stream.events])]
    sent = "".join(pieces)
    more, less = ("".join(strings_in(seen.content)) for seen in (longer, shorter))
    telling = sorted(set(filter(None, pieces)), key=lambda piece: (-len(piece), piece))[:_PIECES]
    return any(
        piece in less and more.count(piece) > max(less.count(piece), sent.count(piece))
        for piece in telling
    )


def _other_difference(stream: str, against: Mapping[Side, Observation]) -> str | None:
    if "baseline" not in against:
        return None
    before, after = (
        canonical(against[side].content).decode() for side in ("baseline", "candidate")
    )
    if before == after:
        return None
    first = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    start = max(0, first - _GLIMPSE // 2)
    return (
        f"The two sides show different content for the whole of stream {stream}: "
        f"{_glimpse(before, start)} before, {_glimpse(after, start)} after."
    )


def _glimpse(text: str, start: int) -> str:
    end = start + _GLIMPSE
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
