"""Finding the releases between which outcomes flip, with few measurements."""

from collections.abc import Callable, Mapping, Sequence

from diffcut._model.observed import differences
from diffcut._model.records import CutPoint, Outcome

Outcomes = Mapping[CutPoint, Outcome]
Measure = Callable[[str, Sequence[CutPoint]], Outcomes | None]
"""One release's outcomes at some cuts, or None if it cannot be measured."""


def flips(before: Outcome, after: Outcome) -> bool:
    """Whether two outcomes differ by more than their own noise."""
    if not (is_reliable(before) and is_reliable(after)):
        return False
    noise = {*before.flaky, *after.flaky}
    is_moved = before.verdict != after.verdict or (
        before.weak != after.weak and "weak" not in noise
    )
    return is_moved or not noise.issuperset(differences(before, after))


def is_reliable(outcome: Outcome) -> bool:
    return outcome.verdict != "unmeasured" and not outcome.verdicts


def find_pairs(
    versions: Sequence[str], first: Outcomes, last: Outcomes, measure: Measure
) -> list[tuple[str, str]]:
    """Pairs with no measurable release between them, lowest first.

    Each half is searched for the cuts that differ across it, so cuts may flip at different
    releases. A cut that flips and flips back between two measured releases is not seen.
    """
    cuts = [cut for cut in first if flips(first[cut], last[cut])]
    if not cuts:
        return []
    remaining = [*versions]
    while len(remaining) > 2:
        at = len(remaining) // 2
        if (middle := measure(remaining[at], cuts)) is not None:
            lower = find_pairs(remaining[: at + 1], {c: first[c] for c in cuts}, middle, measure)
            return lower + find_pairs(remaining[at:], {c: middle[c] for c in cuts}, last, measure)
        del remaining[at]
    return [(remaining[0], remaining[1])]
