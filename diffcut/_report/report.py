"""From results to a document: what each kind of report says, and in which order."""

import shlex
from collections.abc import Iterator, Sequence

from diffcut._model.result import Coverage, Result, Verification
from diffcut._model.words import count
from diffcut._report import appendix, bisection, builds, extent, findings, headline, notices
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.figures import figures
from diffcut._report.grid import grids
from diffcut._report.matrix import beside, is_sweep, matrix_of
from diffcut._report.table import table


def report(saved: Sequence[Result | Verification], *, rerun_hint: bool = False) -> list[doc.Block]:
    sweeps = [each for each in saved if isinstance(each, Result) and is_sweep(each)]
    if len(sweeps) == len(saved) > 1 and _share_streams(sweeps):
        return [*_side_by_side(sweeps)]
    blocks: list[doc.Block] = []
    for each in saved:
        blocks += [doc.Rule()] if blocks else []
        if isinstance(each, Verification):
            blocks += _verification(each)
            continue
        probe = ("; probe ", Code(each.probe.name)) if len(saved) > 1 and each.probe.name else ()
        subject = (*builds.subject(each), *probe)
        if each.flips is not None:
            blocks += bisection.report(each, each.flips, subject)
        else:
            blocks += _sweep(each, subject) if is_sweep(each) else _comparison(each, subject)
        if rerun_hint and each.flips is None and each.findings and each.plan.only is None:
            option = Code(f"--only {shlex.quote(each.findings[0].example)}")
            blocks.append(doc.Paragraph(("For one cut with the SDK's logs, add ", option)))
    return blocks


def _comparison(result: Result, subject: Line) -> Iterator[doc.Block]:
    results, shown = [result], findings.gathered([result])
    yield doc.Headline(*headline.of_comparison(results, shown, result.coverage), subject)
    yield notices.alerts(results, *notices.expectation(result))
    has_news = bool(findings.news_and_old(shown)[0])
    gaps = extent.untried(results, all_faults=not has_news)
    yield from _changes(results, shown, result.coverage, result.command, in_view=gaps)


def _verification(verification: Verification) -> Iterator[doc.Block]:
    results, coverage = verification.results, verification.coverage
    remarks = doc.Bullets([(remark,) for remark in verification.remarks])
    shown = findings.gathered(results)
    if not results:
        yield doc.Headline(("Nothing to measure:",), "plain", ("this change ships nothing new.",))
        yield from (notices.of_verification(verification), remarks)
        yield doc.Collapsed("How to repeat this", [doc.Command(verification.command)])
        return
    subject = doc.join("; ", dict.fromkeys(map(builds.subject, results)))
    yield doc.Headline(*headline.of_comparison(results, shown, coverage), subject)
    yield notices.of_verification(verification)
    gaps = [*extent.untried(results, all_faults=False), remarks]
    yield from _changes(results, shown, coverage, verification.command, folded=gaps)


def _changes(
    results: Sequence[Result],
    shown: Sequence[findings.Shown],
    coverage: Coverage | None,
    command: str,
    *,
    in_view: Sequence[doc.Block] = (),
    folded: Sequence[doc.Block] = (),
) -> Iterator[doc.Block]:
    """What the change did comes first, then how far that can be trusted, then all the rest."""
    (news, old), several = findings.news_and_old(shown), len(results) > 1
    yield from findings.sections(news, name_probes=several)
    yield from notices.changed_notes(results)
    yield from _doubtful(results)
    missed = [*extent.lines_missed(coverage)] if coverage else []
    if coverage:
        yield doc.Paragraph(extent.lines_run(coverage))
    if not news:
        yield from missed
        yield doc.Paragraph(("The change may well do something that these replays do not show.",))
    yield from in_view
    yield from notices.exclusions(results)
    for result in results:
        of = (" with the probe ", Code(result.probe.name)) if several else ()
        yield doc.Map(("Map of the cuts", *of), matrix_of(result), [result])
    if old:
        title = (
            f"{count(len(old), 'problem')} that {'was' if len(old) == 1 else 'were'} there before"
        )
        blocks = [*findings.sections(old, name_probes=several)]
        yield doc.Collapsed(title, blocks, [*map(findings.title, old)] if several else None)
    leading = [r for r in results if any(r is each.result for each in news)] or results[:1]
    yield appendix.every_cut(leading, name_probes=several)
    yield appendix.dependencies(each for result in results for each in result.dependencies)
    yield appendix.inputs(results, leading)
    yield appendix.method(
        results, command, *folded, *extent.unchecked(results), *(missed if news else ())
    )
    yield appendix.footnote(results)


def _sweep(result: Result, subject: Line) -> Iterator[doc.Block]:
    results, matrix = [result], matrix_of(result)
    yield doc.Headline(*headline.of_sweep(result), subject)
    yield notices.alerts(results)
    yield from findings.sections(findings.gathered(results), name_probes=False)
    yield from _doubtful(results)
    yield from figures(result)
    yield from extent.unchecked(results)
    yield from extent.untried(results, all_faults=False)
    yield from notices.exclusions(results)
    yield doc.Map(("Map of the cuts",), matrix, results)
    yield appendix.every_cut(results, name_probes=False)
    yield doc.Collapsed("Items handed on, for each way to write the events", [*grids(matrix)])
    yield appendix.inputs(results, results)
    yield appendix.method(results, result.command)
    yield appendix.footnote(results)


def _side_by_side(sweeps: Sequence[Result]) -> Iterator[doc.Block]:
    for sweep in sweeps:
        probe = ("; probe ", Code(sweep.probe.name)) if sweep.probe.name else ()
        yield doc.Headline(*headline.of_sweep(sweep), (*builds.subject(sweep), *probe))
        yield notices.alerts([sweep])
        yield from map(findings.title, findings.gathered([sweep]))
    matrix = beside(sweeps, _titles(sweeps))
    yield table(matrix, [sent for sweep in sweeps for sent in sweep.streams])
    yield from grids(matrix)
    yield doc.Map(("Map of the cuts",), matrix, sweeps)
    for sweep, column in zip(sweeps, matrix.columns, strict=True):
        yield doc.Heading(column.title)
        yield from figures(sweep)
        yield from extent.untried([sweep], all_faults=False)
        yield from notices.exclusions([sweep])
        yield appendix.inputs([sweep], [sweep])
        yield appendix.method([sweep], sweep.command)


def _doubtful(results: Sequence[Result]) -> Iterator[doc.Block]:
    for result in results:
        matrix = matrix_of(result).only(lambda entry: entry.standing in ("flaky", "unmeasured"))
        if ids := [entry.row.id for entry in matrix.entries]:
            of = (" with the probe ", Code(result.probe.name)) if len(results) > 1 else ()
            line = (f"No sure result at {count(len(ids), 'cut')}", *of, ".")
            yield doc.Title(line, "doubt", [doc.Cuts(result.probe.name, ids[0], ids)])
            yield table(matrix, result.streams)


def _titles(sweeps: Sequence[Result]) -> list[Line]:
    """What tells the sweeps apart: their probes, else their builds, else numbers."""
    probes: list[Line] = [(Code(sweep.probe.name or sweep.package.name),) for sweep in sweeps]
    both = [
        (*probe, " on ", *builds.describe(sweep.build, sweep.package))
        for probe, sweep in zip(probes, sweeps, strict=True)
    ]
    for titles in (probes, both):
        if len(set(titles)) == len(sweeps):
            return titles
    return [(*title, f" (sweep {number})") for number, title in enumerate(both, start=1)]


def _share_streams(sweeps: Sequence[Result]) -> bool:
    """Whether the sweeps have a stream in common, and mean the same bytes by every shared name."""
    known: dict[object, object] = {}
    for sweep in sweeps:
        facts: list[tuple[object, object]] = [
            ((sent.stream, sent.spelling), (sent.body, sent.steps)) for sent in sweep.streams
        ]
        # Under abort a stream's length is in items, which each probe counts in its own way.
        rows = (row for row in sweep.rows if not row.traits.counts_items)
        facts += {((row.stream, row.spelling, row.cuts), row.of) for row in rows}
        if any(known.setdefault(name, fact) != fact for name, fact in facts):
            return False
    return bool(set.intersection(*({row.stream for row in sweep.rows} for sweep in sweeps)))
