"""Judging one cut against the control."""

from collections import Counter
from collections.abc import Sequence

from diffcut._core.observation import Observation, differences
from diffcut._core.result import Cut, Outcome, Verdict
from diffcut._core.values import Json, is_empty, is_terminal, same

Judgement = tuple[Verdict, str | None]


def judge(seen: Observation, control: Observation, cut: Cut, terminal: Sequence[Json]) -> Judgement:
    """The first verdict that fits, with its reason where the observation does not show it."""
    if seen.unmeasured:
        return "unmeasured", seen.unmeasured
    if seen.crash:
        return "crashed", seen.crash
    if seen.killed and cut.ending == "stall" and not seen.read_timeout:
        return "unjudged", "it was still waiting, and the probe gave it no timeout"
    if seen.killed or (seen.waited_out and cut.ending != "stall"):
        return "hung", seen.killed
    if seen.violation is not None:
        return "violated", seen.violation
    if cut.is_whole and cut.ending == "clean" and (seen.error or _result_differs(seen, control)):
        return "broken", None
    added = seen.delivered[_shared_prefix(seen.delivered, control.delivered) :]
    if not all(is_terminal(item, terminal) for item in added):
        return "altered", None
    if _is_unsaved(seen, control, cut):
        return "unsaved", None
    announced = added and not (control.delivered and same(added[-1], control.delivered[-1]))
    if seen.error or announced or not same(seen.settled, control.settled):
        return "reported", None
    if control.content is None:
        return "unjudged", None
    if same(seen.content, control.content) or (seen.content is None and is_empty(control.content)):
        return "intact", None
    # A consumer that stopped of its own accord knows that it lacks the rest.
    return ("unjudged" if cut.ending == "abort" else "silent"), None


def conclude(runs: Sequence[Observation], judgements: Sequence[Judgement]) -> Outcome:
    """One side's outcome from all its runs of a cut: the usual verdict, and what varied."""
    verdicts = [verdict for verdict, _ in judgements]
    usual = verdicts.index(Counter(verdicts).most_common(1)[0][0])
    seen, (verdict, reason) = runs[usual], judgements[usual]
    varied = {name for other in runs for name in variation(seen, other)}
    unstable = len(set(verdicts)) > 1
    return Outcome(
        verdict=verdict,
        settled=seen.settled,
        error=seen.error,
        delivered=seen.delivered,
        content=seen.content,
        saved=seen.saved,
        notes=seen.notes,
        requests=seen.requests,
        elapsed_ms=seen.elapsed_ms,
        reason=reason,
        flaky=tuple(sorted(varied | {"verdict"} if unstable else varied)),
        verdicts=tuple(sorted(set(verdicts))) if unstable else (),
    )


def variation(one: Observation, other: Observation) -> tuple[str, ...]:
    """How two runs of the same cut disagree. How far a killed run had got is chance."""
    if one is other or (one.killed and other.killed):
        return ()
    ends = {
        "crash": bool(one.crash) != bool(other.crash),
        "hang": bool(one.killed or one.waited_out) != bool(other.killed or other.waited_out),
        "violation": (one.violation is None) != (other.violation is None),
    }
    return (*differences(one, other), *(name for name, differs in ends.items() if differs))


def _result_differs(seen: Observation, control: Observation) -> bool:
    return not {"settled", "delivered", "content"}.isdisjoint(differences(seen, control))


def _shared_prefix(items: Sequence[Json], others: Sequence[Json]) -> int:
    pairs = enumerate(zip(items, others, strict=False))
    return next((i for i, (a, b) in pairs if not same(a, b)), min(len(items), len(others)))


def _is_unsaved(seen: Observation, control: Observation, cut: Cut) -> bool:
    if control.content is None and seen.content is None:
        return False
    # An exception or an abort may skip the probe's own look at the store; a normal end does not.
    never_saved = control.declared_saved and not seen.error and cut.ending != "abort"
    if not (seen.declared_saved or never_saved):
        return False
    return not (same(seen.saved, seen.content) or (is_empty(seen.saved) and is_empty(seen.content)))
