"""Checking a stream's controls, and choosing the one against which each side is judged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from diffcut._common.values import same, strings_in
from diffcut._judge.content import is_garbled, surplus
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import variation
from diffcut._model.records import Exclusion
from diffcut._model.verdicts import Side
from diffcut._streams.stream import Stream, is_error

_EXCESS = {
    "repeated": "its content repeats text that the stream sends once",
    "end mark": "its content holds the stream's end mark, [DONE]",
}


@dataclass(frozen=True)
class Standards:
    """What a stream's cuts are held to."""

    against: Mapping[Side, Observation]
    broken: Mapping[Side, str]
    """The sides whose own control is not sound, each with why."""
    cautions: tuple[str, ...] = ()
    error: ErrorSigns | None = None
    """For a stream that is meant to fail. Its cuts are held to this, and to no control."""


def assess(stream: Stream, controls: Mapping[Side, Sequence[Observation]]) -> Standards | Exclusion:
    """The `release` column is for information: it neither excludes a stream nor sets a standard."""
    first = {side: runs[0] for side, runs in controls.items()}
    compared = dict(controls)
    compared.pop("release", None)
    if unstable := _unstable(stream.name, compared):
        return unstable
    failures = {side: _failure(seen, stream) for side, seen in first.items()}
    sound = [side for side in compared if not failures[side]]
    if not sound:
        why = "; ".join(dict.fromkeys(str(failures[side]) for side in compared))
        in_doubt = any(first[side].unmeasured for side in compared) or _is_newly_fatal(first)
        return Exclusion(stream.name, f"its control fails: {why}", in_doubt)

    against = dict(first)
    broken: dict[Side, str] = {}
    for side, own in first.items():
        for other in sound:
            if fault := failures[side] or _wrong_content(side, other, first, stream):
                against[side] = first[other]
                broken |= {} if own.unmeasured else {side: fault}
                break
    if stream.fails:
        return Standards(against, broken, error=ErrorSigns.of(stream))
    return Standards(against, broken, tuple(_cautions(stream, first, against)))


def _failure(seen: Observation, stream: Stream) -> str | None:
    """On a stream that is meant to fail, any end is a result once the client has come to it."""
    return seen.failure if not stream.fails or seen.unmeasured or seen.before_request else None


def _unstable(stream: str, controls: Mapping[Side, Sequence[Observation]]) -> Exclusion | None:
    unstable = {side: fields for side, runs in controls.items() if (fields := _varying(runs))}
    if not unstable:
        return None
    side, fields = next(reversed(unstable.items()))
    failing = [side for side, runs in controls.items() if any(run.failure for run in runs)]
    in_doubt = [*unstable] == ["candidate"] or failing in (["candidate"], ["build"])
    whose = f" on the {side}" if len(unstable) < len(controls) else ""
    return Exclusion(
        stream, f"its control differs from itself{whose}: {', '.join(fields)}", in_doubt
    )


def _varying(runs: Sequence[Observation]) -> tuple[str, ...]:
    """A control that fails every time is failing, even if a random id varies its message."""
    if all(run.failure for run in runs):
        return ()
    fields = dict.fromkeys(name for run in runs for name in variation(runs[0], run))
    return tuple(fields) or (("whether it ran",) if any(run.failure for run in runs) else ())


def _is_newly_fatal(first: Mapping[Side, Observation]) -> bool:
    fatal = {side for side, seen in first.items() if seen.crash or seen.hung}
    return "candidate" in fatal and "baseline" not in fatal


def _wrong_content(
    side: Side, other: Side, first: Mapping[Side, Observation], stream: Stream
) -> str | None:
    if stream.fails:  # How much a client shows before it raises is its own affair.
        return None
    own, theirs = first[side].content, first[other].content
    # A field that the candidate adds is a feature. One with content that it drops is a loss.
    if surplus(own, theirs, stream, new_fields=side == "candidate") == "lost":
        return f"its content is the {other}'s with something missing"
    if is_garbled(own, theirs, stream):
        return "its content has other characters than the stream"
    if _lost_the_end(first[side], first[other], stream, is_candidate=side == "candidate"):
        return f"it settles with nothing, where the {other} has {first[other].settled!r}"
    return _EXCESS.get(surplus(theirs, own, stream, new_fields=False) or "")


def _lost_the_end(own: Observation, other: Observation, stream: Stream, is_candidate: bool) -> bool:
    """Whether it lacks the stream's finish reason. For a baseline, that may be a new field."""
    if own.settled is not None or not (is_candidate or len(own.delivered) < len(other.delivered)):
        return False
    return other.settled in strings_in([event.payload for event in stream.events])


def _cautions(
    stream: Stream, first: Mapping[Side, Observation], against: Mapping[Side, Observation]
) -> Iterator[str]:
    if "baseline" not in first:
        return
    raising = [
        side
        for side in ("baseline", "candidate")
        if (first[side].error or first[side].announced)
        and not (first[side].unmeasured or first[side].crash or first[side].before_request)
    ]
    if raising == ["candidate"] or (raising and any(map(is_error, stream.events))):
        yield (
            f"Only the {raising[0]} fails on the whole of stream {stream.name}. If an error is the "
            f"right outcome of that stream, give --fails {stream.name}, or list it under `fails` "
            "in the probe's header."
        )
    if not same(against["baseline"].content, against["candidate"].content):
        yield (
            f"The two sides show different content for the whole of stream {stream.name}, and "
            "diffcut cannot tell which is right. Each side's cuts are judged by its own."
        )
