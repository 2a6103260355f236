"""Comparing the two sides' outcomes at one cut."""

import re

from msgspec.structs import replace

from diffcut._common.values import canonical
from diffcut._judge.observation import differences
from diffcut._model.records import (
    FATAL,
    Change,
    CutPoint,
    Outcome,
    Raised,
    Row,
    Severity,
    is_unmeasured,
    severities,
)

Failures = tuple[Outcome | None, Outcome | None]
"""For the baseline and the candidate, its run of a spelling's whole stream, if that failed."""

_FAILING = ("broken", "crashed", "hung", "swallowed")
_EARLY = 1 / 3
"""A waiting run ends at twice the timeout. The first keep-alive comes at a tenth of that."""
_UNSPECIFIC = ("Error", "Exception", "RuntimeError")


def change(
    baseline: Outcome,
    candidate: Outcome,
    cut: CutPoint,
    *,
    final_event: bool = True,
    inside_frame: bool = False,
    failures: Failures = (None, None),
    items: int = 0,
    is_wrapped: bool = False,
) -> Change:
    """`items` is how many the whole stream delivers.

    An SDK `is_wrapped` if the probe calls it through local code.
    """
    if is_unmeasured(baseline) or is_unmeasured(candidate):
        return "unmeasured"
    # An exception from half a frame is mostly an accident of parsing. One that leaves a wrapper
    # may have got past the handler that gave the other side's return value.
    may_raise_by_accident = is_wrapped or (inside_frame and cut.traits.completes)
    if is_left_to_whole(baseline, candidate, cut, failures):
        found = _stopped_raising(baseline, candidate, failures[0], may_raise_by_accident)
    else:
        found = _by_severity(baseline, candidate, may_raise_by_accident)
        if found == "still-broken" and cut.is_whole and _loses_more(baseline, candidate, items):
            found = "regressed"
        if cut.traits.keeps_alive and _fails_on_a_keep_alive(baseline, candidate):
            found = None
        if not found and final_event and cut.is_whole and cut.traits.fails_connection:
            found = _after_the_answer(baseline, candidate)
    if found:
        return found
    if baseline.flaky or candidate.flaky:
        return "flaky"
    return "changed" if differ(baseline, candidate) else "unchanged"


def failure(whole: Outcome | None) -> Outcome | None:
    """A run of a whole, cleanly ended stream, if it failed."""
    return whole if whole and whole.verdict in _FAILING else None


def differ(baseline: Outcome, candidate: Outcome) -> bool:
    if baseline.verdict != candidate.verdict:
        return True
    # A clock decides how far a killed run gets, and its repeats are not held to each other either.
    both_killed = baseline.was_killed and candidate.was_killed
    return not both_killed and bool(differences(baseline, candidate))


def without_connections(row: Row) -> Row:
    """The row as it would be if both sides had opened as many connections."""
    rest, before, after = (
        tuple(c for c in row.costs if c != "connections"),
        row.baseline,
        row.candidate,
    )
    is_same = row.change == "changed" and before and after and not (rest or differ(before, after))
    return replace(row, costs=rest, change="unchanged" if is_same else row.change)


def _by_severity(before: Outcome, after: Outcome, may_raise_by_accident: bool) -> Change | None:
    """Only what holds in every repeat decides, whichever defect each repeat showed."""
    (best_before, worst_before), (best_after, worst_after) = severities(before), severities(after)
    found: Change
    if best_after > worst_before:
        found, better = "regressed", before
    elif before.is_defect and after.is_defect:
        return "still-broken"
    elif worst_after < min(best_before, Severity.DEFECT):
        found, better = "fixed", after
    else:
        return None
    if max(worst_before, worst_after) > Severity.WEAK:
        return found
    # Only a weak point is at stake. An `unjudged` side may have lost as much without any sign.
    by_accident = may_raise_by_accident and better.told == "raised"
    return None if by_accident or better.verdict == "unjudged" else found


def _loses_more(before: Outcome, after: Outcome, items: int) -> bool:
    """Whether both lose items of a whole stream with no error, and the candidate further ones."""
    if any(each.verdict != "broken" or each.error or each.flaky for each in (before, after)):
        return False
    rest = map(canonical, before.delivered)
    is_part = all(canonical(item) in rest for item in after.delivered)
    return is_part and len(after.delivered) < len(before.delivered) <= items


def _fails_on_a_keep_alive(*sides: Outcome) -> bool:
    """To raise at the first keep-alive is no better than to wait. A deadline strikes far later."""
    quick, slow = sorted(sides, key=lambda each: each.elapsed_ms)
    waits = slow.verdict == "unjudged" and slow.weak
    return waits and quick.verdict == "reported" and quick.elapsed_ms < slow.elapsed_ms * _EARLY


def _after_the_answer(before: Outcome, after: Outcome) -> Change | None:
    """The answer has arrived, so there is no failure to report."""
    if before.verdicts or after.verdicts:
        return None
    if _resolved(before) and after.verdict == "reported":
        return "regressed"
    return "fixed" if before.verdict == "reported" and _resolved(after) else None


def _resolved(outcome: Outcome) -> bool:
    return outcome.verdict in ("intact", "unjudged") and not outcome.was_killed


def is_left_to_whole(before: Outcome, after: Outcome, cut: CutPoint, failures: Failures) -> bool:
    """Whether the cut only repeats a failure that the whole stream's row shows.

    Otherwise mending a parser would read as a regression, because its cuts no longer throw.
    """
    if cut.is_whole and cut.traits.completes:
        return False
    if FATAL.intersection(after.verdicts or [after.verdict]) - {before.verdict}:
        return False
    sides = zip(failures, (before, after), (after, before), strict=True)
    return any(whole and _repeats(whole, own, other, cut) for whole, own, other in sides)


def _repeats(whole: Outcome, own: Outcome, other: Outcome, cut: CutPoint) -> bool:
    if whole.verdict in FATAL or own.verdict in FATAL:
        return own.verdict == whole.verdict
    if whole.error:
        # An empty stream holds nothing that could trip a parser, so there the type proves little.
        return own.error is not None and _alike(own.error, whole.error, by_message=cut.k == 0)
    # It loses content with no error. That shows in what it has delivered so far.
    shown = {"delivered", "content"}
    is_stuck = shown.isdisjoint(differences(own, whole))
    return own.verdict == "altered" or is_stuck or not shown.isdisjoint(differences(own, other))


def _alike(one: Raised, other: Raised, *, by_message: bool) -> bool:
    if (one.type, one.code) != (other.type, other.code):
        return False
    if by_message or (one.type in _UNSPECIFIC and one.code is None):
        return re.sub(r"\d+", "", one.message) == re.sub(r"\d+", "", other.message)
    return True


def _stopped_raising(
    before: Outcome, after: Outcome, whole: Outcome | None, may_raise_by_accident: bool
) -> Change | None:
    """A baseline that garbles a stream can still raise for the cut. Losing that is new."""
    raised_for_the_cut = before.error and not (whole and whole.error) and not before.verdicts
    if not raised_for_the_cut or before.verdict not in ("altered", "reported"):
        return None
    if after.verdict != "silent" and not after.weak:
        return None
    return _by_severity(
        replace(before, verdict="reported", told="raised"), after, may_raise_by_accident
    )
