"""What stands above and below the tables of every report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from diffcut._model.result import Difference, Outcome, Result, Row, is_unfixed, is_unmeasured
from diffcut._model.values import Json, same
from diffcut._model.words import count
from diffcut._report import document as doc
from diffcut._report import ranges
from diffcut._report.cells import lost_some
from diffcut._report.document import Block, Bullets, Code, Line, Paragraph, join
from diffcut._report.excerpts import against, by_identity
from diffcut._report.grouping import gather
from diffcut._report.text import clip

_MOST_MOVES = 3
_LOSS = (
    "At a weak point, part of the answer is lost and nothing is raised. Only the value that "
    "the call settles with, such as a missing finish reason, tells the caller."
)
_OTHER_WEAK_POINT = (
    "To wait for as long as keep-alives come, or to refuse a very large event, may be by design. "
    "So each counts as a weak point, and not as a defect."
)


def alerts(result: Result) -> doc.Alerts:
    cautions = [(caution,) for caution in result.cautions]
    lines = [*_waivers(result), *_coverage(result), *_expectation(result), *_doubts(result)]
    return doc.Alerts([*lines, *cautions])


def weak_points(result: Result) -> list[doc.Block]:
    """What the term means, if the first table uses it."""
    shown = (row for row in result.rows if row.change != "unchanged")
    weak = [outcome for row in shown for _, outcome in row.outcomes() if outcome.weak]
    meanings = (_LOSS if lost_some(outcome) else _OTHER_WEAK_POINT for outcome in weak)
    return [doc.Paragraph((meaning,)) for meaning in dict.fromkeys(meanings)]


def untried(result: Result) -> list[doc.Block]:
    lines: list[Line] = [(clip(text, 300) + ".",) for text in result.plan.untried]
    if len(lines) > 1:
        return [Paragraph(("Not tried:",)), Bullets(lines)]
    return [Paragraph(("Not tried: ", *line)) for line in lines]


def exclusions(result: Result) -> list[doc.Block]:
    if not result.excluded:
        return []
    lines = [
        (*doc.some([(Code(each.stream),) for each in group], 3), ": ", group[0].reason)
        for group in gather(result.excluded, lambda exclusion: exclusion.reason)
    ]
    total = len({exclusion.stream for exclusion in result.excluded})
    return [doc.Paragraph((f"{count(total, 'stream')} excluded:",)), doc.Bullets(lines)]


def appendix(result: Result, rest: doc.Table | None = None) -> doc.Collapsed:
    """The rows that hold no news, and all that it takes to run this again."""
    topics: list[str] = []
    blocks: list[doc.Block] = []
    if rest and rest.rows:
        topics.append(extent(rest))
        blocks.append(rest)
    if result.dependencies:
        topics.append(f"dependencies that differ ({len(result.dependencies):,})")
        blocks.append(dependencies(result.dependencies))
    topics.append("how this was run")
    blocks.append(doc.Bullets([*_setting(result), *((remark,) for remark in result.remarks)]))
    if result.command:
        blocks.append(doc.Command(result.command))
    title = ", ".join(topics)
    return doc.Collapsed(title[0].upper() + title[1:], blocks)


def extent(table: doc.Table) -> str:
    """Such as "12 cuts unchanged", of a table whose rows have one finding."""
    cuts = sum(number for row in table.rows for number in row.tally.values())
    return f"{count(cuts, 'cut')} {next(iter(table.rows[0].tally))}"


def dependencies(differences: Sequence[Difference]) -> doc.Table:
    rows = [
        doc.TableRow(
            [(Code(each.name),), (each.baseline or "absent",), (each.candidate or "absent",)]
        )
        for each in differences
    ]
    return doc.Table([("dependency",), ("before",), ("after",)], rows)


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


def _coverage(result: Result) -> Iterator[Line]:
    plan = result.plan
    if not plan.complete:
        yield ("Incomplete: the run was interrupted, and this is what it had measured by then.",)
    if plan.shard:
        shard = f"Shard {plan.shard[0]} of {plan.shard[1]} alone: merge all shards with "
        yield (shard, Code("diffcut report"), " for the result.")
    if plan.only is not None:
        yield ("One cut alone, not the whole plan: ", Code(f"--only {plan.only}"), ".")


def _expectation(result: Result) -> Iterator[Line]:
    if not result.expect_fix or result.fix_confirmed:
        return
    if broken := sum(map(is_unfixed, result.rows)):
        yield (Code("--expect-fix"), f" is not met: {count(broken, 'cut')} still broken.")
    elif result.plan.shard:
        yield (Code("--expect-fix"), " is undecided: no cut of this shard is fixed.")
    else:
        yield (Code("--expect-fix"), " is not met: no measured cut is fixed.")


def _setting(result: Result) -> Iterator[Line]:
    probe, runtime = result.probe, result.runtime
    if probe.name:
        streams = list(dict.fromkeys(row.stream for row in result.rows))
        on = (Code(streams[0]),) if len(streams) == 1 else (count(len(streams), "stream"),)
        timeout = f", timeout {probe.timeout:g} s" if probe.timeout else ""
        yield ("Probe ", Code(probe.name), " on ", *on, timeout)
    facts = (
        f"{runtime.name} {runtime.version}".strip(),
        runtime.platform,
        runtime.installer and f"installed with {runtime.installer}",
        runtime.as_of and f"dependencies as of {runtime.as_of}",
    )
    if any(facts):
        yield (", ".join(filter(None, facts)),)
    yield (", ".join(filter(None, (f"diffcut {result.diffcut}".strip(), result.created))),)
    yield from _archives(result)


def _archives(result: Result) -> Iterator[Line]:
    """A file or a URL can change under its name, so the hash of what was installed is given."""
    for build in (result.baseline, result.candidate, result.build):
        if build and build.sha256 and build.source and not build.commit:
            yield (Code(build.source), " has the SHA-256 ", Code(build.sha256))


def changed_notes(rows: Sequence[Row]) -> list[Block]:
    differences = by_identity(_differences)
    moves: dict[str, dict[Line, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        before, after = row.baseline, row.candidate
        # A note that differs by a duration alone leaves its row unchanged.
        if (
            row.change != "unchanged"
            and before
            and after
            and _is_steady(before)
            and _is_steady(after)
        ):
            for name, move in differences(before.notes, after.notes):
                moves[name][move].append(row)
    lines = [_sentence(name, found, len(rows)) for name, found in moves.items()]
    if len(lines) > 1:
        return [Paragraph(("Also changed:",)), Bullets(lines)]
    return [Paragraph(("Also changed: ", *line)) for line in lines]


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
        return (subject, f" differs at {_extent(rows, total)}, e.g. ", *next(iter(moves)), ".")
    return (subject, " went ", *join(", and ", _clauses(moves, total)), ".")


def _clauses(moves: dict[Line, list[Row]], total: int) -> Iterator[Line]:
    for move, rows in moves.items():
        yield (*move, f" at {_extent(rows, total)}")


def _extent(rows: Sequence[Row], total: int) -> str:
    if len(rows) == total:
        return "every cut"
    extent = f"{len(rows):,} of {count(total, 'cut')}"
    strips = gather(rows, lambda row: row.series)
    if len(strips) == 1:
        return f"{extent} ({rows[0].ending}: {ranges.cuts(rows)})"
    return extent
