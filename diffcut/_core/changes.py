"""Comparing the two sides' outcomes at one cut."""

from diffcut._core.observation import differences
from diffcut._core.result import Change, Cut, Outcome, is_unmeasured

_SEVERE = ("crashed", "hung")
_LOST_CONNECTION = ("drop", "reset", "stall")


def change(
    baseline: Outcome,
    candidate: Outcome,
    cut: Cut,
    *,
    final_event: bool = True,
    spelling_broken: bool = False,
) -> Change:
    """`spelling_broken` is whether either side fails on this spelling's whole, clean stream."""
    if is_unmeasured(baseline) or is_unmeasured(candidate):
        return "unmeasured"
    # The whole stream's row is then the finding. Otherwise mending a parser would read as a
    # regression, because its cuts no longer throw.
    covered = spelling_broken and not (cut.is_whole and cut.ending == "clean")
    stable = not (baseline.verdicts or candidate.verdicts)
    if stable and not covered and (found := _by_verdict(baseline, candidate, cut, final_event)):
        return found
    if baseline.flaky or candidate.flaky:
        return "flaky"
    return "changed" if differ(baseline, candidate) else "unchanged"


def differ(baseline: Outcome, candidate: Outcome) -> bool:
    return baseline.verdict != candidate.verdict or bool(differences(baseline, candidate))


def _by_verdict(before: Outcome, after: Outcome, cut: Cut, final_event: bool) -> Change | None:
    if before.is_defect and after.is_defect:
        worse = after.verdict in _SEVERE and before.verdict not in _SEVERE
        return "regressed" if worse else "still-broken"
    if before.is_defect or after.is_defect:
        return "fixed" if before.is_defect else "regressed"
    if final_event and cut.is_whole and cut.ending in _LOST_CONNECTION:
        # The answer has arrived, so there is no failure to report.
        if _resolved(before) and after.verdict == "reported":
            return "regressed"
        if before.verdict == "reported" and _resolved(after):
            return "fixed"
    return None


def _resolved(outcome: Outcome) -> bool:
    """An `unjudged` cut has a reason only if it was killed."""
    return outcome.verdict in ("intact", "unjudged") and outcome.reason is None
