"""What holds of one saved cut or control, beyond its verdicts and its change."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from diffcut._common.values import same
from diffcut._model.records import SIDES, Control, Outcome, ResultRecord, Row, is_unmeasured
from diffcut._model.verdicts import Change, Side

Status: TypeAlias = Change | Literal["with a defect", "not compared", "differing", "with no defect"]


def status(outcomes: Sequence[Outcome | None]) -> Status:
    """The gravest that holds of one cut in one sweep or several."""
    found = [outcome for outcome in outcomes if outcome]
    if any(outcome.is_defect for outcome in found):
        return "with a defect"
    if any((each.verdicts or each.flaky) and not is_unmeasured(each) for each in found):
        return "flaky"
    if not found or any(map(is_unmeasured, found)):
        return "unmeasured"
    return "differing" if len({outcome.verdict for outcome in found}) > 1 else "with no defect"


def status_of(row: Row) -> Status:
    return row.change or status([row.build])


def is_unfixed(row: Row) -> bool:
    """Whether the candidate keeps a defect of the baseline's, if only in some repeats."""
    if row.change != "flaky" or row.baseline is None or row.candidate is None:
        is_in_part = row.change == "fixed" and row.candidate and row.candidate.flaw
        return row.change == "still-broken" or bool(is_in_part)
    return row.baseline.may_be_defect and row.candidate.may_be_defect


def is_fixed_in_release(row: Row) -> bool:
    before, after, release = row.baseline, row.candidate, row.release
    if not (before and after and release) or release.weak or release.flaky:
        return False
    return before.verdict != release.verdict == after.verdict


def is_unlike_release(row: Row) -> bool:
    """Whether the change leaves the cut alone, and users of the release see something else."""
    if row.change != "unchanged" or not (row.release and row.candidate):
        return False
    return row.release.verdict != row.candidate.verdict


def reports_needlessly(row: Row) -> bool:
    """The one case in which a report counts against a build: it follows a complete answer."""
    worse = {"regressed": row.candidate, "fixed": row.baseline}.get(row.change or "")
    if worse is None or worse.weak or worse.flaw or row.k != row.of:
        return False
    return {worse.verdict, *worse.verdicts} == {"reported"}


def fails_whole(row: Row, outcomes: Sequence[Outcome | None]) -> bool:
    """Whether a build has a defect although the whole stream arrives at once and ends properly."""
    return row.is_complete and row.cuts != "splits" and _may_have_defect(outcomes)


def repeats_whole(row: Row, status: Status, compared: Sequence[Outcome | None]) -> bool:
    """Whether a cut of a stream that `fails_whole` has a defect that is counted only there."""
    has_to_succeed = row.is_whole and row.traits.completes
    return status in ("changed", "unchanged") and not has_to_succeed and _may_have_defect(compared)


def _may_have_defect(outcomes: Sequence[Outcome | None]) -> bool:
    return any(each and each.may_be_defect for each in outcomes)


def controls(result: ResultRecord, side: Side) -> dict[str, Outcome]:
    """By `content_name`, the side's own whole run or, where that failed, another side's."""
    found = {}
    wholes: dict[str, Control | Row] = {control.stream: control for control in result.controls}
    wholes |= {it.content_name: it for it in result.rows if it.is_complete and it.has_edited_events}
    for whole, control in wholes.items():
        choices: Iterable[Outcome | None] = (getattr(control, name) for name in (side, *SIDES))
        if sound := next((choice for choice in choices if choice and _is_sound(choice)), None):
            found[whole] = sound
    return found


def content_differs(control: Control) -> bool:
    """A side that raised or was killed has less content for that reason, which its row shows."""
    before, after = control.baseline, control.candidate
    if not (before and after) or before.error or after.error:
        return False
    both_ended = (_is_sound(before) and _is_sound(after)) or same(before.settled, after.settled)
    return both_ended and not same(before.content, after.content)


def _is_sound(control: Outcome) -> bool:
    """Its cuts were held against it, even if a value in it is wrong."""
    has_ended = control.verdict not in ("unmeasured", "crashed", "hung", "broken")
    return not control.error and (has_ended or bool(control.flaw and control.flaw.path))
