"""What reports need to know of a saved result, beyond its verdicts and changes."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from diffcut._common.values import same
from diffcut._model.records import SIDES, Change, Control, Outcome, Result, Side, is_unmeasured

Standing: TypeAlias = (
    Change | Literal["with a defect", "not compared", "differing", "with no defect"]
)


def standing(outcomes: Sequence[Outcome | None]) -> Standing:
    """The gravest that holds of one cut in one sweep or several."""
    found = [outcome for outcome in outcomes if outcome]
    if any(outcome.is_defect for outcome in found):
        return "with a defect"
    if any((each.verdicts or each.flaky) and not is_unmeasured(each) for each in found):
        return "flaky"
    if not found or any(map(is_unmeasured, found)):
        return "unmeasured"
    return "differing" if len({outcome.verdict for outcome in found}) > 1 else "with no defect"


def controls(result: Result, side: Side) -> dict[str, Outcome]:
    """By stream, the side's own control or, where that failed, another side's."""
    found = {}
    for control in result.controls:
        choices: Iterable[Outcome | None] = (getattr(control, name) for name in (side, *SIDES))
        if sound := next((choice for choice in choices if choice and _is_sound(choice)), None):
            found[control.stream] = sound
    return found


def content_differs(control: Control) -> bool:
    """A side that raised or was killed has less content for that reason, which its row shows."""
    before, after = control.baseline, control.candidate
    if not (before and after) or before.error or after.error:
        return False
    both_ended = (_is_sound(before) and _is_sound(after)) or same(before.settled, after.settled)
    return both_ended and not same(before.content, after.content)


def _is_sound(control: Outcome) -> bool:
    return not control.error and control.verdict not in ("unmeasured", "crashed", "hung", "broken")
