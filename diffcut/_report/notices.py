"""What a reader must know beside the findings: warnings, and the probe's own notes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from diffcut._common.values import Json, same
from diffcut._common.words import clip, count
from diffcut._judge.results import Result, Saved, Verification
from diffcut._model.records import Outcome, is_unmeasured
from diffcut._report import document as doc
from diffcut._report.document import Block, Bullets, Code, Line, Paragraph, join
from diffcut._report.excerpts import against, by_identity
from diffcut._report.matrix import gather

_MOST_MOVES = 3
_EXPECT_FIX = Code("--expect-fix")
_UNMET: dict[str | None, str] = {
    "fixed": "a problem is fixed only in part",
    "regressed": "there is a new problem",
}


def alerts(saved: Saved) -> doc.Alerts:
    results = saved.conclusion.results
    lines = [line for result in results for line in (*_waivers(result), *_partial(result))]
    if isinstance(saved, Result):
        lines += _expectation(saved)
    else:
        lines += [(caution,) for caution in saved.cautions]
    if isinstance(saved, Verification):
        lines += _of_verification(saved)
    if saved.conclusion.expect_same and saved.conclusion.differs:
        lines.append((Code("--expect-same"), " is not met: the builds differ."))
    for each in (each for result in results for each in result.excluded if each.in_doubt):
        reason = each.reason.rstrip(".")
        lines.append(("Stream ", Code(each.stream), f" could not be measured: {reason}."))
    for caution in dict.fromkeys(text for result in results for text in result.cautions):
        whose = [result.probe.name for result in results if caution in result.cautions]
        only_with = ("With ", *doc.names(whose, 3), ": ") if len(whose) < len(results) else ()
        lines.append((*only_with, caution))
    return doc.Alerts([*dict.fromkeys(lines)])


def _of_verification(verification: Verification) -> Iterator[Line]:
    for same_reason in gather(verification.unfit, lambda each: each.reason):
        probes = doc.names((each.probe for each in same_reason), 4)
        yield ("Nothing was measured with ", *probes, f". {same_reason[0].reason}")
    if verification.expect_fix and not verification.conclusion.fix_confirmed:
        why = _UNMET.get(verification.outcome, "no fix was seen")
        yield (_EXPECT_FIX, f" is not met: {why}.")


def _expectation(result: Result) -> Iterator[Line]:
    if not result.expect_fix or result.conclusion.fix_confirmed:
        return
    if broken := result.conclusion.unfixed_cuts:
        yield (_EXPECT_FIX, f" is not met: a problem remains at {count(broken, 'cut')}.")
    elif result.plan.shard:
        yield (_EXPECT_FIX, " is undecided: no cut of this shard is fixed.")
    else:
        yield (_EXPECT_FIX, " is not met: no measured cut is fixed.")


def exclusions(results: Sequence[Result]) -> list[doc.Block]:
    excluded = [*dict.fromkeys(each for result in results for each in result.excluded)]
    lines = [
        (*doc.names((each.stream for each in group), 3), ": ", group[0].reason)
        for group in gather(excluded, lambda exclusion: exclusion.reason)
    ]
    total = count(len({exclusion.stream for exclusion in excluded}), "stream")
    return [Paragraph((f"{total} left out:",)), Bullets(lines)] if lines else []


def _waivers(result: Result) -> Iterator[Line]:
    if "allow-stale" in result.guard.waivers:
        risk = f"this may not hold for the latest release, {result.package.latest}."
        yield ("Run with ", Code("--allow-stale"), f": {risk}")
    if "allow-unproven-order" in result.guard.waivers:
        risk = "the second build may be no newer than the first."
        yield ("Run with ", Code("--allow-unproven-order"), f": {risk}")
    if "unpublished" in result.guard.waivers:
        lack = ", so no build was checked against a release."
        name = Code(result.package.name)
        yield ("Run with ", Code("--unpublished"), ": the registry does not have ", name, lack)


def _partial(result: Result) -> Iterator[Line]:
    plan = result.plan
    if not plan.complete:
        yield ("Incomplete: the run was interrupted, and this is what it had measured by then.",)
    if plan.shard:
        shard = f"Shard {plan.shard[0]} of {plan.shard[1]} alone: merge all shards with "
        yield (shard, Code("diffcut report"), " for the result.")
    if plan.only is not None:
        yield ("One cut alone, not the whole plan: ", Code(f"--only {plan.only}"), ".")


def changed_notes(results: Sequence[Result], *, is_all_the_news: bool = False) -> list[Block]:
    """The values that the probe notes and that differ. No table shows them."""
    lines = [*_changed_notes(results)]
    if len(lines) > 1:
        lead = "Changed" if is_all_the_news else "Also changed"
        return [Paragraph((f"{lead}, among the values that the probe notes:",)), Bullets(lines)]
    lead = "The" if is_all_the_news else "Also changed: the"
    return [Paragraph((f"{lead} probe's note ", *line)) for line in lines]


def _changed_notes(results: Sequence[Result]) -> Iterator[Line]:
    differences = by_identity(_differences)
    moves: dict[str, Counter[Line]] = defaultdict(Counter)
    totals: Counter[str] = Counter()
    for result in results:
        names = set()
        # A note that differs by a duration alone leaves its row unchanged.
        for row in (row for row in result.rows if row.change != "unchanged"):
            before, after = row.baseline, row.candidate
            if before and after and _is_steady(before) and _is_steady(after):
                for name, move in differences(before.notes, after.notes):
                    moves[name][move] += 1
                    names.add(name)
        totals.update(dict.fromkeys(names, len(result.rows)))
    for name, found in moves.items():
        yield _sentence(name, found, totals[name])


def _is_steady(outcome: Outcome) -> bool:
    return "notes" not in outcome.flaky and not is_unmeasured(outcome)


def _differences(before: dict[str, Json], after: dict[str, Json]) -> list[tuple[str, Line]]:
    return [
        (name, ("from ", *_value(name, before, after), " to ", *_value(name, after, before)))
        for name in before | after
        if not same(before.get(name), after.get(name))
    ]


def _value(name: str, own: dict[str, Json], other: dict[str, Json]) -> Line:
    return (against(own[name], other.get(name)),) if name in own else ("unset",)


def _sentence(name: str, moves: Counter[Line], total: int) -> Line:
    subject = Code(clip(name, 80))
    if len(moves) > _MOST_MOVES:
        share = _share_of(moves.total(), total)
        return (subject, f" differs at {share}, going for example ", *next(iter(moves)), ".")
    clauses = ((*move, f" at {_share_of(cuts, total)}") for move, cuts in moves.items())
    return (subject, " went ", *join(", and ", clauses), ".")


def _share_of(cuts: int, total: int) -> str:
    return "every cut" if cuts == total else f"{cuts:,} of {count(total, 'cut')}"
