"""Where one build does worse than the other in a way that neither one's verdict shows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from diffcut._common.values import same, strings_in
from diffcut._judge.changes import Pair
from diffcut._judge.observation import Observation
from diffcut._model.records import Flaw, Outcome, severities


class Runs(NamedTuple):
    """One build at one cut."""

    outcome: Outcome
    runs: Sequence[Observation]
    control: Observation
    fails_whole: bool


def flaws(before: Runs, after: Runs, pair: Pair) -> tuple[Flaw | None, Flaw | None]:
    """Of the baseline and of the candidate, at most one of which has one."""
    if flaw := _stops_raising(before, after, pair):
        return None, flaw
    if flaw := _flaw_of(after, before, pair):
        return None, flaw
    # To stop raising is no fix, even if the server's message now stands among the items.
    has_stopped_raising = before.outcome.error and not after.outcome.error
    flaw = _flaw_of(before, after, pair)
    return None if flaw == Flaw("message") and has_stopped_raising else flaw, None


def _flaw_of(own: Runs, other: Runs, pair: Pair) -> Flaw | None:
    """A worse verdict says more, and a failure on the whole stream explains any lack."""
    if own.outcome.flaw or own.fails_whole or severities(own.outcome) > severities(other.outcome):
        return None
    return _is_late(own, other, pair) or _loses_the_message(own.outcome, other.outcome)


def _stops_raising(before: Runs, after: Runs, pair: Pair) -> Flaw | None:
    """Both fail on a whole stream, and the candidate no longer says so."""
    old, new = before.outcome, after.outcome
    if not (pair.cut.is_whole and pair.cut.traits.completes) or old.verdicts or new.verdicts:
        return None
    if new.verdict != "broken" or new.flaw or any(run.failure for run in after.runs):
        return None
    if all(run.is_client_mistake for run in before.runs):
        return Flaw("answer")
    return Flaw("unraised") if old.verdict == "broken" and old.error else None


def _loses_the_message(own: Outcome, other: Outcome) -> Flaw | None:
    is_lost = own.relayed is False and other.relayed and not (own.flaky or other.flaky)
    return Flaw("message") if is_lost else None


def _is_late(own: Runs, other: Runs, pair: Pair) -> Flaw | None:
    """Counts compare only if both builds give as much in the end."""
    runs = (*own.runs, *other.runs)
    if pair.inside_frame or any(run.while_open is None for run in runs):
        return None
    measures: list[Callable[[Observation], int]] = []
    if len(own.control.delivered) == len(other.control.delivered):
        measures.append(lambda run: run.while_open or 0)
    is_shown_alike = all(run.content_while_open is runs[0].content_while_open for run in runs)
    if not is_shown_alike and same(own.control.content, other.control.content):
        measures.append(lambda run: sum(map(len, strings_in(run.content_while_open))))
    is_late = any(max(map(it, own.runs)) < min(map(it, other.runs)) for it in measures)
    return Flaw("late") if is_late else None
