"""Comparing the two sides' outcomes at one cut."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._common.values import ValuePath, fingerprint, is_subsequence
from diffcut._model.observed import ANSWER_FIELDS, DATA_FIELDS, Raised, differences
from diffcut._model.records import Contrast, Cost, CutPoint, Outcome, Row, is_unmeasured, severities
from diffcut._model.verdicts import FATAL, VERDICTS, Change, Severity

Failures = tuple[Outcome | None, Outcome | None]
"""For the baseline and the candidate, its run of a spelling's whole stream, if that failed."""

_EARLY = 1 / 3
"""A waiting run ends at twice the timeout. The first keep-alive comes at a tenth of that."""
_OWN_DOING = {*FATAL, "violated", "swallowed"}
"""Verdicts that need no control."""
_UNSPECIFIC = ("Error", "Exception", "RuntimeError")


class Pair(NamedTuple):
    """The two sides' outcomes at one cut, with all else that bears on their comparison."""

    before: Outcome
    after: Outcome
    cut: CutPoint
    final_event: bool = True
    """Whether the stream's last event tells a client that the answer is complete."""
    inside_frame: bool = False
    failures: Failures = (None, None)
    items: int = 0
    """How many the whole stream delivers."""
    is_wrapped: bool = False
    """Whether the probe calls the SDK through local code."""
    costs: tuple[Cost, ...] = ()
    """Those in which the sides clearly differ."""
    contrasts: tuple[Contrast, ...] = ()
    controls_differ: bool = False
    unlike: Collection[str] = ()
    """The fields in which the controls of the stream as recorded differ."""
    has_wrong_control: bool = False
    """Whether one side's cuts are held against a control that has a wrong value."""

    @property
    def may_raise_by_accident(self) -> bool:
        """An exception from half a frame is mostly an accident of parsing. One that leaves a
        wrapper may have got past the handler that gave the other side's return value."""
        return self.is_wrapped or (self.inside_frame and self.cut.traits.completes)


def change(pair: Pair) -> Change:
    """The answer of the first of `_RULES` that has one."""
    return next(filter(None, (rule(pair) for rule in _RULES)))


def under_edit(
    pair: Pair, further: Callable[[Outcome, Outcome], ValuePath | None]
) -> tuple[Change, Pair]:
    """`further` gives a place at which the sides differ, and do not without the edit."""
    before, after, cut = pair.before, pair.after, pair.cut
    # On a whole variant, only a failure of the probe's own code is `reported`.
    is_judged = cut.is_complete and "reported" not in (before.verdict, after.verdict)
    if cut.edit_kind == "edit" or (cut.has_edited_events and not is_judged):
        before, after = replace(before, flaw=None), replace(after, flaw=None)
        pair = pair._replace(before=before, after=after)
        found = _unmeasured(pair) or _beyond_doubt(pair) or _by_difference(pair)
    else:
        found = change(pair)
    if found != "changed" or (cut.has_edited_events and not cut.is_complete):
        return found, pair
    if bool(before.error) != bool(after.error):
        return found, pair
    if path := further(before, after):
        return found, pair._replace(contrasts=(Contrast(path, path), *pair.contrasts))
    ends = {*differences(before, after)} - {*DATA_FIELDS, *pair.unlike}
    is_news = ends or pair.costs or pair.contrasts or FATAL & {before.verdict, after.verdict}
    return found if is_news or "violated" in (before.verdict, after.verdict) else "unchanged", pair


def _beyond_doubt(pair: Pair) -> Change | None:
    """The only moves that count where no build has to get through the stream."""
    before, after, cut = pair.before, pair.after, pair.cut
    if cut.is_complete:
        has_died = before.is_defect and before.verdict in ("broken", "crashed")
        return "fixed" if has_died and after.verdict == "intact" and not after.verdicts else None
    is_fatal = severities(after)[0] is Severity.FATAL and severities(before)[1] < Severity.FATAL
    return "regressed" if is_fatal and cut.edit_kind == "variant" else None


def _unmeasured(pair: Pair) -> Change | None:
    return "unmeasured" if is_unmeasured(pair.before) or is_unmeasured(pair.after) else None


def _by_flaw(pair: Pair) -> Change | None:
    before, after = pair.before, pair.after
    if after.flaw:
        return "fixed" if after.flaw.kind == "answer" else "regressed"
    return (_by_severity(pair) or "fixed") if before.flaw else None


def _by_the_controls_alone(pair: Pair) -> Change | None:
    """Both do the same, and their verdicts differ only as their controls do. That is no move."""
    before, after = pair.before, pair.after
    if before.verdicts or after.verdicts or {before.verdict, after.verdict} & _OWN_DOING:
        return None
    if before.was_killed or after.was_killed or not pair.controls_differ:
        return None
    fields = {*differences(before, after)}
    if pair.has_wrong_control and not (pair.cut.is_whole and pair.cut.traits.completes):
        fields -= {*ANSWER_FIELDS}
    if fields or (before.is_defect and after.is_defect):
        return None
    return _by_difference(pair._replace(before=replace(before, verdict=after.verdict)))


def _repeats_the_whole(pair: Pair) -> Change | None:
    if is_left_to_whole(pair.before, pair.after, pair.cut, pair.failures):
        return _stopped_raising(pair) or _by_difference(pair)
    return None


def _fails_on_a_keep_alive(pair: Pair) -> Change | None:
    """To raise at the first keep-alive is no better than to wait. A deadline strikes far later."""
    quick, slow = sorted((pair.before, pair.after), key=lambda each: each.elapsed_ms)
    waits = pair.cut.traits.keeps_alive and slow.verdict == "unjudged" and slow.weak
    fails = quick.verdict == "reported" and quick.elapsed_ms < slow.elapsed_ms * _EARLY
    return _by_difference(pair) if waits and fails else None


def _loses_more(pair: Pair) -> Change | None:
    """Both lose items of a whole stream with no error, and the candidate loses further ones."""
    before, after = pair.before, pair.after
    if not pair.cut.is_whole or any(
        each.verdict != "broken" or each.error or each.flaky for each in (before, after)
    ):
        return None
    is_part = is_subsequence(*(map(fingerprint, it.delivered) for it in (after, before)))
    is_less = len(after.delivered) < len(before.delivered) <= pair.items
    return "regressed" if is_part and is_less else None


def _by_severity(pair: Pair) -> Change | None:
    """Only what holds in every repeat decides, whichever defect each repeat showed."""
    before, after = pair.before, pair.after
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
    by_accident = pair.may_raise_by_accident and better.told == "raised"
    return None if by_accident or better.verdict == "unjudged" else found


def _after_the_answer(pair: Pair) -> Change | None:
    """The connection fails once the answer has arrived, so there is no failure to report."""
    before, after = pair.before, pair.after
    is_late = pair.final_event and pair.cut.is_whole and pair.cut.traits.fails_connection
    if not is_late or before.verdicts or after.verdicts:
        return None
    if _resolved(before) and after.verdict == "reported":
        return "regressed"
    return "fixed" if before.verdict == "reported" and _resolved(after) else None


def _by_difference(pair: Pair) -> Change:
    if pair.before.flaky or pair.after.flaky:
        return "flaky"
    is_changed = pair.costs or pair.contrasts or differ(pair.before, pair.after)
    return "changed" if is_changed else "unchanged"


_RULES: tuple[Callable[[Pair], Change | None], ...] = (
    _unmeasured,
    _by_flaw,
    _by_the_controls_alone,
    _repeats_the_whole,
    _fails_on_a_keep_alive,
    _loses_more,
    _by_severity,
    _after_the_answer,
    _by_difference,
)


def _resolved(outcome: Outcome) -> bool:
    return outcome.verdict in ("intact", "unjudged") and not outcome.was_killed


def _stopped_raising(pair: Pair) -> Change | None:
    """A baseline that garbles a stream can still raise for the cut. Losing that is new."""
    before, after, whole = pair.before, pair.after, pair.failures[0]
    raised_for_the_cut = before.error and not (whole and whole.error) and not before.verdicts
    if not raised_for_the_cut or before.verdict not in ("altered", "reported"):
        return None
    if after.verdict not in ("silent", "swallowed") and not after.weak:
        return None
    return _by_severity(pair._replace(before=replace(before, verdict="reported", told="raised")))


def failure(whole: Outcome | None) -> Outcome | None:
    """A run of a whole, cleanly ended stream, if it failed."""
    is_wrong_value = whole and whole.flaw and whole.flaw.path
    return whole if whole and VERDICTS[whole.verdict].fails_whole and not is_wrong_value else None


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
    is_other = rest or row.contrasts or not (before and after) or differ(before, after)
    is_same = row.change == "changed" and not is_other
    return replace(row, costs=rest, change="unchanged" if is_same else row.change)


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
