"""The result in one sentence, which owns up to everything that the run does not know."""

from collections import Counter
from collections.abc import Iterator

from diffcut._judge.standing import Standing, content_differs
from diffcut._model.result import Result, is_unmeasured
from diffcut._model.words import count
from diffcut._report.document import Tone
from diffcut._report.matrix import Entry, Matrix, is_weak


def sentence(result: Result, matrix: Matrix) -> tuple[str, Tone]:
    tally = matrix.tally()
    claim, tone = _changes(tally) if matrix.compared else _defects(tally, matrix)
    doubt = list(doubts(result, matrix))
    if any("cpu_ms" in row.costs for row in result.rows):
        claim += f"; {_processor_time(result)}"
    if doubt and tone != "bad":
        tone = "doubt"
    return finish(claim, result, doubt), tone


def finish(claim: str, result: Result, doubt: list[str]) -> str:
    """A claim, followed by what limits it."""
    limits = list(doubt)
    if excluded := {exclusion.stream for exclusion in result.excluded}:
        limits.append(f"{count(len(excluded), 'stream')} excluded")
    clauses = [claim, ", ".join(limits)]
    if differing := sum(map(content_differs, result.controls)):
        clauses.append(f"the content of {count(differing, 'whole stream')} differs")
    return "; ".join(filter(None, clauses)) + "."


def doubts(result: Result, matrix: Matrix) -> Iterator[str]:
    tally = matrix.tally()
    if tally["flaky"]:
        suspects = sum(_is_suspect(entry) for entry in matrix.entries if entry.standing == "flaky")
        where = "on the candidate alone" if matrix.compared else "in some repeats"
        yield f"{tally['flaky']:,} flaky" + (
            f" ({suspects:,} with a defect {where})" * bool(suspects)
        )
    for finding in ("unmeasured", "not compared"):
        if tally[finding]:
            yield f"{tally[finding]:,} {finding}"
    if partly := sum(map(_is_partly_unmeasured, matrix.entries)):
        yield f"{partly:,} partly unmeasured"
    if unjudged := sum(map(_is_unjudged, matrix.entries)):
        yield f"{unjudged:,} unjudged"
    yield from _not_run(result)


def _changes(tally: Counter[Standing]) -> tuple[str, Tone]:
    total = tally.total()
    fixed = f"{tally['fixed']:,} fixed" if tally["fixed"] else "none fixed"
    broken = f", {tally['still-broken']:,} still broken" if tally["still-broken"] else ""
    if tally["regressed"]:
        also = f", {fixed}" if tally["fixed"] else ""
        return f"Regressed at {_share(tally['regressed'], total)}{also}{broken}", "bad"
    if tally["fixed"]:
        tone: Tone = "doubt" if broken else "good"
        return f"Fixed at {_share(tally['fixed'], total)}{broken}, none regressed", tone
    if tally["still-broken"]:
        also = f", {tally['changed']:,} changed" if tally["changed"] else ""
        share = _share(tally["still-broken"], total)
        return f"Still broken at {share}{also}, none fixed, none regressed", "doubt"
    if tally["changed"]:
        return f"Changed at {_share(tally['changed'], total)}, none fixed, none regressed", "plain"
    if tally["unchanged"]:
        return f"No change at {_share(tally['unchanged'], total)}", "plain"
    return _nothing(total)


def _processor_time(result: Result) -> str:
    """At the cut where the two sides are furthest apart."""
    pairs = (
        (row.baseline.cpu_ms or 0, row.candidate.cpu_ms or 0)
        for row in result.rows
        if "cpu_ms" in row.costs and row.baseline and row.candidate
    )
    before, after = max(pairs, key=lambda pair: abs(pair[0] - pair[1]), default=(0, 0))
    return f"the processor time of one cut went from {before:,} ms to {after:,} ms"


def _defects(tally: Counter[Standing], matrix: Matrix) -> tuple[str, Tone]:
    total = tally.total()
    weak = sum(map(is_weak, matrix.entries))
    if tally["with a defect"]:
        outcomes = (entry.outcomes[0] for entry in matrix.entries)
        kinds = Counter(outcome.verdict for outcome in outcomes if outcome and outcome.is_defect)
        which = ", ".join(f"{number:,} {verdict}" for verdict, number in kinds.most_common())
        also = f", and a weak point at {weak:,}" if weak else ""
        return f"A defect at {_share(tally['with a defect'], total)} ({which}){also}", "bad"
    if tally["with no defect"]:
        claim = f"No defect found at {_share(tally['with no defect'], total)}"
        return (f"{claim}, but a weak point at {weak:,}", "plain") if weak else (claim, "good")
    return _nothing(total)


def _nothing(total: int) -> tuple[str, Tone]:
    claim = f"No result from {count(total, 'cut')}" if total else "No result: no cut was measured"
    return claim, "doubt"


def _share(part: int, total: int) -> str:
    return f"{part:,} of {count(total, 'cut')}"


def _not_run(result: Result) -> Iterator[str]:
    plan = result.plan
    if plan.size > len(result.rows):
        why = "left out by --sample" if plan.sampled and plan.complete else "not run"
        yield f"{plan.size - len(result.rows):,} more {why}"
    elif not plan.complete:
        yield "run incomplete"
    elif plan.only is not None or (plan.shard and plan.shard[1] != 1):
        yield "the rest not run"


def _is_suspect(entry: Entry) -> bool:
    """Whether the build under test showed a defect in some repeat, and the baseline in none."""
    shown = [bool(outcome and outcome.may_be_defect) for outcome in entry.outcomes[:2]]
    return shown in ([True], [False, True])


def _is_partly_unmeasured(entry: Entry) -> bool:
    """Whether a cut has a finding although a repeat, or the third column, could not be run."""
    return entry.standing != "unmeasured" and any(map(is_unmeasured, filter(None, entry.outcomes)))


def _is_unjudged(entry: Entry) -> bool:
    """Whether a cut reads as fine although its content could not be checked."""
    verdicts = {outcome and outcome.verdict for outcome in entry.outcomes[:2]}
    is_fine = entry.standing in ("with no defect", "unchanged") and not is_weak(entry)
    return is_fine and verdicts == {"unjudged"}
