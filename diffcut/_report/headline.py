"""The first line of a report: what the change did, and whatever casts doubt on that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._judge.standing import standing
from diffcut._model.result import Coverage, Result, Row
from diffcut._model.words import count
from diffcut._report.document import Line, Tone
from diffcut._report.findings import Shown, news_and_old


def of_comparison(
    results: Sequence[Result], shown: Sequence[Shown], coverage: Coverage | None
) -> tuple[Line, Tone]:
    news, old = news_and_old(shown)
    claim, tone = _changes(news) if news else _no_change(results, coverage)
    if old and not news:
        claim += f" Both builds have {count(len(old), 'problem')}."
    return with_doubts(claim, tone, results)


def of_sweep(result: Result) -> tuple[Line, Tone]:
    weak = sum(finding.weak for finding in result.findings)
    problems, cuts = len(result.findings) - weak, count(_measured([result]), "cut")
    tone: Tone = "bad" if problems else "plain" if weak else "good"
    if problems:
        also = f" and {count(weak, 'weak point')}" * bool(weak)
        claim = f"Found {count(problems, 'problem')}{also} in {cuts}."
    elif _measured([result]):
        claim = (
            f"No defect found in {cuts}" + f", but {count(weak, 'weak point')}" * bool(weak) + "."
        )
    else:
        claim, tone = "No result.", "doubt"
    return with_doubts(claim, tone, [result])


def with_doubts(claim: str, tone: Tone, results: Sequence[Result]) -> tuple[Line, Tone]:
    if not (text := ", and ".join(_doubts(results))):
        return (claim,), tone
    return (claim, f" {text[0].upper()}{text[1:]}."), "bad" if tone == "bad" else "doubt"


def _changes(news: Sequence[Shown]) -> tuple[str, Tone]:
    tally = Counter(each.finding.change for each in news)
    partial = sum(bool(each.finding.remaining) for each in news)
    in_part = (
        ""
        if not partial
        else " in part"
        if partial == tally["fixed"]
        else f" ({partial:,} in part)"
    )
    if tally["regressed"]:
        fixed = f"{tally['fixed']:,}{in_part}" if tally["fixed"] else "none"
        return f"Adds {count(tally['regressed'], 'problem')} and fixes {fixed}.", "bad"
    if tally["fixed"]:
        claim = f"Fixes {count(tally['fixed'], 'problem')}{in_part} and adds none."
        return claim, "doubt" if partial else "good"
    return (
        f"Changes behaviour in {count(len(news), 'way')}; fixes no problem and adds none.",
        "plain",
    )


def _no_change(results: Sequence[Result], coverage: Coverage | None) -> tuple[str, Tone]:
    cuts = _measured(results)
    if not cuts:
        return "No result.", "doubt"
    if any(result.is_in_doubt for result in results):
        return "Cannot tell whether anything changed.", "doubt"
    if coverage and coverage.is_unreached:
        return "Not tested: the replays ran no changed line.", "doubt"
    return f"No difference found in {count(cuts, 'cut')}.", "plain"


def _doubts(results: Sequence[Result]) -> Iterator[str]:
    tally = Counter(_standing(row) for result in results for row in result.rows)
    if tally["flaky"]:
        yield f"{count(tally['flaky'], 'cut')} gave no steady result"
    if tally["unmeasured"]:
        yield f"{count(tally['unmeasured'], 'cut')} could not be measured"
    if doubtful := sum(each.in_doubt for result in results for each in result.excluded):
        yield f"{count(doubtful, 'stream')} could not be measured"
    if any(not result.plan.complete for result in results):
        yield "the run was interrupted"
    elif any(r.plan.only is not None or (r.plan.shard or (1, 1))[1] > 1 for r in results):
        yield "only a part of the plan was run"


def _standing(row: Row) -> str:
    return row.change or standing([row.build])


def _measured(results: Sequence[Result]) -> int:
    rows = (row for result in results for row in result.rows)
    return sum(_standing(row) not in ("flaky", "unmeasured") for row in rows)
