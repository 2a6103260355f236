"""What a reader must know beside the findings: warnings, and the probe's own notes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diffcut._model.result import Outcome, Result, Row, Verification, is_unfixed, is_unmeasured
from diffcut._model.values import Json, same
from diffcut._model.words import count
from diffcut._report import document as doc
from diffcut._report.document import Block, Bullets, Code, Line, Paragraph, join
from diffcut._report.excerpts import against, by_identity
from diffcut._report.grouping import gather
from diffcut._report.text import clip

_MOST_MOVES = 3
_EXPECT_FIX = Code("--expect-fix")


def alerts(results: Sequence[Result], *more: Line) -> doc.Alerts:
    lines = [line for result in results for line in (*_waivers(result), *_share(result))]
    lines += [*more, *(line for result in results for line in _doubts(result))]
    for caution in dict.fromkeys(text for result in results for text in result.cautions):
        whose = [(Code(result.probe.name),) for result in results if caution in result.cautions]
        lines.append(
            ("With ", *doc.some(whose, 3), f": {caution}")
            if len(whose) < len(results)
            else (caution,)
        )
    return doc.Alerts([*dict.fromkeys(lines)])


def of_verification(verification: Verification) -> doc.Alerts:
    lines: list[Line] = [(caution,) for caution in verification.cautions]
    for same_reason in gather(verification.unfit, lambda each: each.reason):
        probes = doc.some([(Code(each.probe),) for each in same_reason], 4)
        lines.append(("Nothing was measured with ", *probes, f". {same_reason[0].reason}"))
    if verification.expect_fix and not verification.fix_confirmed:
        why = {"fixed": "a problem is fixed only in part", "regressed": "there is a new problem"}
        lines.append(
            (_EXPECT_FIX, f" is not met: {why.get(str(verification.outcome), 'no fix was seen')}.")
        )
    return alerts(verification.results, *lines)


def expectation(result: Result) -> Iterator[Line]:
    if not result.expect_fix or result.fix_confirmed:
        return
    if broken := sum(map(is_unfixed, result.rows)):
        yield (_EXPECT_FIX, f" is not met: {count(broken, 'cut')} still broken.")
    elif result.plan.shard:
        yield (_EXPECT_FIX, " is undecided: no cut of this shard is fixed.")
    else:
        yield (_EXPECT_FIX, " is not met: no measured cut is fixed.")


def exclusions(results: Sequence[Result]) -> list[doc.Block]:
    excluded = [*dict.fromkeys(each for result in results for each in result.excluded)]
    lines = [
        (*doc.some([(Code(each.stream),) for each in group], 3), ": ", group[0].reason)
        for group in gather(excluded, lambda exclusion: exclusion.reason)
    ]
    total = count(len({exclusion.stream for exclusion in excluded}), "stream")
    return [Paragraph((f"{total} excluded:",)), Bullets(lines)] if lines else []


def _waivers(result: Result) -> Iterator[Line]:
    if "allow-stale" in result.guard.waivers:
        risk = f"this may not hold for the latest release, {result.package.latest}."
        yield ("Run with ", Code("--allow-stale"), f": {risk}")
    if "allow-unproven-order" in result.guard.waivers:
        risk = "the candidate may be no newer than the baseline."
        yield ("Run with ", Code("--allow-unproven-order"), f": {risk}")


def _doubts(result: Result) -> Iterator[Line]:
    for each in result.excluded:
        if each.in_doubt:
            yield ("Stream ", Code(each.stream), f" could not be measured: {each.reason}.")


def _share(result: Result) -> Iterator[Line]:
    plan = result.plan
    if not plan.complete:
        yield ("Incomplete: the run was interrupted, and this is what it had measured by then.",)
    if plan.shard:
        shard = f"Shard {plan.shard[0]} of {plan.shard[1]} alone: merge all shards with "
        yield (shard, Code("diffcut report"), " for the result.")
    if plan.only is not None:
        yield ("One cut alone, not the whole plan: ", Code(f"--only {plan.only}"), ".")


def changed_notes(results: Sequence[Result]) -> list[Block]:
    """The notes that differ only where something graver does, and so have no finding."""
    lines = [line for result in results for line in _changed_notes(result)]
    if len(lines := [*dict.fromkeys(lines)]) > 1:
        return [Paragraph(("Also changed, among what the probe notes:",)), Bullets(lines)]
    return [Paragraph(("Also changed: the probe's note ", *line)) for line in lines]


def _changed_notes(result: Result) -> Iterator[Line]:
    differences = by_identity(_differences)
    moves: dict[str, dict[Line, list[Row]]] = defaultdict(lambda: defaultdict(list))
    # A note that differs by a duration alone leaves its row unchanged.
    for row in (row for row in result.rows if row.change != "unchanged"):
        before, after = row.baseline, row.candidate
        if before and after and _is_steady(before) and _is_steady(after):
            for name, move in differences(before.notes, after.notes):
                moves[name][move].append(row)
    titled = [each for each in result.findings if each.change == "changed" and "-note-" in each.id]
    for name, found in moves.items():
        if not any(f" {name} " in finding.title for finding in titled):
            yield _sentence(name, found, len(result.rows))


def _is_steady(outcome: Outcome) -> bool:
    return "notes" not in outcome.flaky and not is_unmeasured(outcome)


def _differences(before: dict[str, Json], after: dict[str, Json]) -> list[tuple[str, Line]]:
    return [
        (name, ("from ", *_value(name, before, after), " to ", *_value(name, after, before)))
        for name in before | after
        if (name in before) != (name in after) or not same(before[name], after[name])
    ]


def _value(name: str, own: dict[str, Json], other: dict[str, Json]) -> Line:
    return (against(own[name], other.get(name)),) if name in own else ("unset",)


def _sentence(name: str, moves: dict[Line, list[Row]], total: int) -> Line:
    subject = Code(clip(name, 80))
    if len(moves) > _MOST_MOVES:
        rows = [row for rows in moves.values() for row in rows]
        return (subject, f" differs at {_extent(rows, total)}, such as ", *next(iter(moves)), ".")
    return (subject, " went ", *join(", and ", _clauses(moves, total)), ".")


def _clauses(moves: dict[Line, list[Row]], total: int) -> Iterator[Line]:
    for move, rows in moves.items():
        yield (*move, f" at {_extent(rows, total)}")


def _extent(rows: Sequence[Row], total: int) -> str:
    return "every cut" if len(rows) == total else f"{len(rows):,} of {count(total, 'cut')}"
