"""Checking a stream's controls, and choosing the one against which each side is judged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from diffcut._common.values import same
from diffcut._judge import bodies, oracle, unparsed
from diffcut._judge.carried import Carried
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import variation
from diffcut._model.observed import differences
from diffcut._model.records import Contrast, Exclusion, Flaw
from diffcut._model.verdicts import Side
from diffcut._streams.stream import Stream, is_error


@dataclass(frozen=True)
class Standards:
    """What a stream's cuts are held to."""

    against: Mapping[Side, Observation]
    broken: Mapping[Side, str] = field(default_factory=dict)
    """The sides that fail on their own control, each with how."""
    flaws: Mapping[Side, Flaw] = field(default_factory=dict)
    """The sides whose control ends well, but which the stream shows to be wrong."""
    contrasts: tuple[Contrast, ...] = ()
    """What else has changed, where the candidate mends a wrong value."""
    cautions: tuple[str, ...] = ()
    error: ErrorSigns | None = None
    """For a stream that is meant to fail. Its cuts are held to this, and to no control."""
    is_cut: bool = True
    """False if no build takes the whole stream, which leaves nothing to hold a cut against."""
    is_unparsed: bool = False
    """Whether the probe only passes on the bytes of a stream that has events."""

    @cached_property
    def unlike(self) -> set[str]:
        """The fields in which the baseline's standard differs from the candidate's."""
        return {*differences(self.against["baseline"], self.against["candidate"])}


def assess(
    stream: Stream, controls: Mapping[Side, Sequence[Observation]], turns: Sequence[Stream] = ()
) -> Standards | Exclusion:
    """The `release` column is for information: it neither excludes a stream nor sets a standard.

    `turns` are those of the conversation to which the stream belongs.
    """
    first = {side: runs[0] for side, runs in controls.items()}
    compared = dict(controls)
    compared.pop("release", None)
    if unstable := _unstable(stream.name, compared):
        return unstable
    failures = {side: why for side, seen in first.items() if (why := _failure(seen, stream))}
    failing = [side for side in compared if side in failures]
    why = "; ".join(dict.fromkeys(failures[side] for side in failing))
    if failing and stream.incomplete:
        cause = f"its recording is incomplete, because {stream.incomplete}"
        return Exclusion(
            stream.name, f"{cause}, so a build may be right to fail on it: {why}", True
        )
    broken = {side: why for side, why in failures.items() if not first[side].unmeasured}
    if not (sound := [side for side in compared if side not in failures]):
        if any(first[side].is_client_mistake for side in compared) and len(broken) == len(first):
            return Standards(first, broken, is_cut=False)
        in_doubt = any(first[side].unmeasured for side in compared) or _is_newly_fatal(first)
        return Exclusion(stream.name, f"its control fails: {why}", in_doubt)

    against = {side: first[sound[0] if side in failures else side] for side in first}
    if stream.fails:  # How much a client shows before it raises is its own affair.
        return Standards(against, broken, error=ErrorSigns.of(stream))
    flaws: dict[Side, Flaw] = {}
    contrasts: tuple[Contrast, ...] = ()
    if "baseline" in first and stream.is_body:
        flaws = {} if failing else bodies.wrong_side(first["baseline"], first["candidate"])
    elif "baseline" in first and (failing or differences(first["baseline"], first["candidate"])):
        carried = Carried(turns or [stream] * max(1, min(it.requests for it in against.values())))
        flaws, contrasts = _ruling(first, failing, carried)
    cautions = tuple(_cautions(stream, first, against, bool(flaws)))
    if is_unparsed := unparsed.is_unparsed(stream, [first[side] for side in compared]):
        cautions += (unparsed.CAUTION.format(stream.name),)
    return Standards(against, broken, flaws, contrasts, cautions, is_unparsed=is_unparsed)


def _ruling(
    first: Mapping[Side, Observation], failing: Sequence[Side], carried: Carried
) -> tuple[dict[Side, Flaw], tuple[Contrast, ...]]:
    before, after, third = first["baseline"], first["candidate"], first.get("release")
    if failing:
        path = oracle.loses_the_answer(after, carried) if failing == ["baseline"] else None
        was_told = before.error and not before.is_client_mistake
        return {"candidate": Flaw("unraised" if was_told else "answer", path)} if path else {}, ()
    ruling = oracle.rule(before, after, carried)
    wrong: Side = "candidate" if ruling.wrong_after else "baseline"
    if not (path := ruling.wrong_after or ruling.wrong_before):
        return {}, ()
    flaws = {wrong: Flaw("value", path)}
    if third and not third.failure:
        right = before if ruling.wrong_after else after
        if own := oracle.rule(right, third, carried).wrong_after:
            flaws["release"] = Flaw("value", own)
    other = None if ruling.wrong_after else ruling.other_change
    return flaws, (Contrast(other, other),) * bool(other)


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


def _cautions(
    stream: Stream,
    first: Mapping[Side, Observation],
    against: Mapping[Side, Observation],
    is_ruled: bool,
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
    if not (is_ruled or same(against["baseline"].content, against["candidate"].content)):
        yield (
            f"The two sides show different content for the whole of stream {stream.name}, and "
            "diffcut cannot tell which is right. Each side's cuts are judged by its own."
        )
