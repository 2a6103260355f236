"""The first line of a report: what the change did, and whatever casts doubt on that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._judge.standing import content_differs, standing
from diffcut._model.records import Coverage, Result, Row, is_unmeasured
from diffcut._report import faults_tried
from diffcut._report.document import Line, Tone
from diffcut._report.finding_sections import (
    Shown,
    gathered,
    news_and_old,
    open_and_accepted,
    without_notes,
)

_UNSURE = ("flaky", "unmeasured")


def of_comparison(
    results: Sequence[Result],
    shown: Sequence[Shown],
    coverage: Coverage | None,
    *,
    is_in_doubt: bool,
) -> tuple[Line, Tone]:
    news, old = news_and_old(shown)
    if news:
        return with_doubts(*_changes(news, is_in_doubt), results)
    claim, tone = _no_change(results, coverage, is_in_doubt)
    if old:
        claim, tone = f"{claim} Both builds have {count(len(old), 'problem')}.", "doubt"
    return with_doubts(claim, tone, results, found_nothing=True)


def of_sweep(*results: Result) -> tuple[Line, Tone]:
    shown, accepted = open_and_accepted(gathered(results))
    weak = sum(each.finding.weak for each in shown)
    problems, measured = len(shown) - weak, _measured(results)
    new = "new " * bool(accepted)
    cuts, weak_points = count(measured, "cut"), count(weak, "weak point")
    tone: Tone
    if problems:
        also = f" and {weak_points}" if weak else ""
        claim, tone = f"Found {count(problems, f'{new}problem')}{also} in {cuts}.", "bad"
    elif not measured:
        claim, tone = "No result.", "doubt"
    elif weak:
        claim, tone = f"No {new}defect found in {cuts}, only {weak_points}.", "plain"
    else:
        claim, tone = f"No {new}defect found in {cuts}.", "plain" if accepted else "good"
    if accepted:
        claim += (
            f" {count(len(accepted), 'known problem')} {'are' if accepted[1:] else 'is'} accepted."
        )
    if accepted and (varying := _with_varying_defects(results)):
        claim += f" At {count(varying, 'cut')} the repeats showed different defects."
        tone = "bad" if problems else "doubt"
    return with_doubts(claim, tone, results, found_nothing=not problems)


def with_doubts(
    claim: str, tone: Tone, results: Sequence[Result], *, found_nothing: bool = False
) -> tuple[Line, Tone]:
    """A claim that nothing was found also rests on the cuts that could not be judged."""
    doubts = [*_doubts_of_cuts(results), *_doubts_of_streams(results), *_doubts_of_plan(results)]
    if found_nothing and (blind := faults_tried.unjudged(results)):
        doubts.append(f"At {count(blind, 'cut')} a loss could go unseen.")
    if found_nothing and any(result.plan.out_of_time for result in results):
        doubts.append("The search ran out of time.")
    if doubts and tone != "bad":
        tone = "doubt"
    return (claim, *(f" {doubt}" for doubt in doubts)), tone


def _changes(news: Sequence[Shown], is_in_doubt: bool) -> tuple[str, Tone]:
    tally = Counter(each.finding.change for each in news)
    added, fixed = tally["regressed"], tally["fixed"]
    partial = sum(bool(each.finding.remaining) for each in news)
    in_part = ""
    if partial:
        in_part = " in part" if partial == fixed else f" ({partial:,} in part)"
    if added:
        fixes = f"{fixed:,}{in_part}" if fixed else "none"
        return f"Adds {count(added, 'problem')} and fixes {fixes}.", "bad"
    fixes = f"Fixes {count(fixed, 'problem')}{in_part}"
    changes = f"Changes behaviour in {count(len(news), 'way')}"
    if is_in_doubt:
        return f"{fixes if fixed else changes}. Cannot tell whether it adds a problem.", "doubt"
    if fixed:
        limits = ["Some probes still show it."] * any(each.unfixed_with for each in news)
        if others := len(without_notes(news)) - fixed:
            limits.append(f"It also changes behaviour in {count(others, 'way')}.")
        return " ".join(
            [f"{fixes} and adds none.", *limits]
        ), "doubt" if partial or limits else "good"
    return f"{changes}, but fixes no problem and adds none.", "plain"


def _no_change(
    results: Sequence[Result], coverage: Coverage | None, is_in_doubt: bool
) -> tuple[str, Tone]:
    measured = _measured(results)
    if not measured:
        return "No result.", "doubt"
    if is_in_doubt:
        return "Cannot tell whether anything changed.", "doubt"
    claim = f"No difference found in {count(measured, 'cut')}"
    if not coverage or coverage.ran:
        return f"{claim}.", "plain"
    if coverage.is_unreached and coverage.changed:
        return "Not tested: the replays ran no changed line.", "doubt"
    return f"{claim}, which may not test this change.", "doubt"


def _doubts_of_cuts(results: Sequence[Result]) -> Iterator[str]:
    rows = [row for result in results for row in result.rows]
    if flaky := [row for row in rows if _standing(row) == "flaky"]:
        suspects = sum(map(_is_suspect, flaky))
        who = "it" if flaky[0].build else "only the new build"
        hint = f", and at {suspects:,} {who} shows a problem in some repeats" if suspects else ""
        yield f"{count(len(flaky), 'cut')} gave no steady result{hint}."
    if unmeasured := sum(_standing(row) == "unmeasured" for row in rows):
        yield f"{count(unmeasured, 'cut')} could not be measured."
    third = (row for row in rows if row.release and _standing(row) != "unmeasured")
    if partly := sum(is_unmeasured(row.release) for row in third if row.release):
        yield f"The latest release could not be measured at {count(partly, 'cut')}."


def _doubts_of_streams(results: Sequence[Result]) -> Iterator[str]:
    excluded = [each for result in results for each in result.excluded]
    doubtful = {each.stream for each in excluded if each.in_doubt}
    if doubtful:
        yield f"{count(len(doubtful), 'stream')} could not be measured."
    if others := {each.stream for each in excluded} - doubtful:
        yield f"{count(len(others), 'stream')} {'was' if len(others) == 1 else 'were'} left out."
    if differing := sum(map(_unreported_answers, results)):
        yield f"The builds give different answers on {count(differing, 'complete stream')}."


def _doubts_of_plan(results: Sequence[Result]) -> Iterator[str]:
    plans = [result.plan for result in results]
    if not all(plan.complete for plan in plans):
        yield "The run was interrupted."
    elif any(plan.only is not None or (plan.shard and plan.shard[1] > 1) for plan in plans):
        yield "Only some of the cuts were run."


def _unreported_answers(result: Result) -> int:
    """The whole streams whose content differs, and which have no row to show that."""
    streams = {control.stream for control in result.controls if content_differs(control)}
    if streams:
        streams -= {r.stream for r in result.rows if r.is_control and r.change != "unchanged"}
    return len(streams)


def _with_varying_defects(results: Sequence[Result]) -> int:
    outcomes = (row.build for result in results for row in result.rows if row.build)
    return sum(each.is_defect and bool(each.verdicts) for each in outcomes)


def _is_suspect(row: Row) -> bool:
    """Whether the build under test showed a defect in some repeat, and the baseline in none."""
    own = row.candidate or row.build
    return bool(own and own.may_be_defect and not (row.baseline and row.baseline.may_be_defect))


def _standing(row: Row) -> str:
    return row.change or standing([row.build])


def _measured(results: Sequence[Result]) -> int:
    return sum(_standing(row) not in _UNSURE for result in results for row in result.rows)
