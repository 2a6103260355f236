"""From results to a document: what each kind of report says, and in which order."""

import shlex
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._judge.conclusion import Conclusion, JointFinding
from diffcut._judge.results import ProjectSweep, Result, Saved, Verification
from diffcut._report import (
    appendix,
    build_names,
    changed_lines,
    faults_tried,
    finding_sections,
    flips,
    headline,
    next_steps,
    notices,
)
from diffcut._report import document as doc
from diffcut._report.corpus_totals import figures
from diffcut._report.document import Code, Line
from diffcut._report.items_by_spelling import grids
from diffcut._report.matrix import beside, is_sweep, matrix_of
from diffcut._report.table import table

_UNSURE = ("flaky", "unmeasured", "not compared")
_NO_PROOF = "The builds may still differ in ways that these replays do not show."


def report(saved: Sequence[Saved], *, rerun_hint: bool = False) -> list[doc.Block]:
    sweeps = [each for each in saved if isinstance(each, Result) and is_sweep(each)]
    if len(sweeps) == len(saved) > 1 and _share_streams(sweeps):
        return [*_side_by_side(sweeps)]
    blocks: list[doc.Block] = []
    for each in saved:
        blocks += [doc.Rule()] if blocks else []
        if isinstance(each, Verification):
            blocks += _verification(each)
            continue
        if isinstance(each, ProjectSweep):
            blocks += _project_sweep(each)
            continue
        probe = ("; probe ", Code(each.probe.name)) if len(saved) > 1 and each.probe.name else ()
        subject = (*build_names.subject(each), *probe)
        if each.flips is not None:
            blocks += flips.report(each, each.flips, subject)
        else:
            blocks += _sweep(each, subject) if is_sweep(each) else _comparison(each, subject)
        if rerun_hint and each.flips is None and each.findings and each.plan.only is None:
            option = Code(f"--only {shlex.quote(each.findings[0].example)}")
            blocks.append(doc.Paragraph(("For one cut with the SDK's logs, add ", option)))
    return blocks


def _comparison(result: Result, subject: Line) -> Iterator[doc.Block]:
    results, conclusion = [result], result.conclusion
    yield doc.Headline(*headline.of_comparison(conclusion), subject)
    yield notices.alerts(results, *notices.expectation(result))
    if conclusion.news:
        yield from _news(conclusion)
        yield from faults_tried.untried(results)
    else:
        yield from _no_news(conclusion, *faults_tried.unasked(result))
    method = appendix.method(
        results, result.command, _limits(conclusion) if conclusion.news else ()
    )
    yield from notices.exclusions(results)
    yield from _rest(results, conclusion.news, conclusion.known, method)


def _verification(verification: Verification) -> Iterator[doc.Block]:
    results, conclusion = verification.results, verification.conclusion
    if not results:
        yield from _nothing_measured(verification)
        return
    subject = doc.join("; ", dict.fromkeys(map(build_names.subject, results)))
    yield doc.Headline(*headline.of_comparison(conclusion), subject)
    yield notices.of_verification(verification)
    if not conclusion.news and conclusion.coverage is None:
        yield doc.Paragraph(("It is not known whether the replays ran any changed line.",))
    yield from _news(conclusion) if conclusion.news else _no_news(conclusion)
    # A search always leaves cuts out, so beside a finding that is no news.
    limits = [*faults_tried.untried(results), *_limits(conclusion)] if conclusion.news else []
    method = appendix.method(results, verification.command, limits, verification.remarks)
    yield from notices.exclusions(results)
    yield from _rest(results, conclusion.news, conclusion.known, method)


def _nothing_measured(verification: Verification) -> Iterator[doc.Block]:
    if verification.unfit:
        yield doc.Headline(("No result.",), "doubt", ("No probe could be run.",))
    else:
        yield doc.Headline(("Nothing to measure.",), "plain", ("No installed file changes.",))
    yield notices.of_verification(verification)
    yield doc.Bullets([(remark,) for remark in verification.remarks])
    if verification.command:
        yield doc.Collapsed("How to repeat this", [doc.Command(verification.command)])


def _news(conclusion: Conclusion) -> Iterator[doc.Block]:
    """What the change did, and then how far that can be trusted."""
    results, titled = conclusion.results, finding_sections.without_notes(conclusion.news)
    yield from finding_sections.sections(titled or conclusion.news, name_probes=len(results) > 1)
    yield from notices.changed_notes(results, is_all_the_news=not titled)
    yield from _doubtful(results)
    if conclusion.coverage:
        yield doc.Paragraph(changed_lines.lines_run(conclusion.coverage))


def _no_news(conclusion: Conclusion, *unasked: Line) -> Iterator[doc.Block]:
    """To find nothing proves little, so all that was not looked at stays in view."""
    results, coverage = conclusion.results, conclusion.coverage
    yield from notices.changed_notes(results)
    yield from _doubtful(results)
    ran = changed_lines.lines_run(coverage) if coverage else ()
    yield doc.Paragraph(doc.join(" ", [ran, (_NO_PROOF,)]))
    yield from _limits(conclusion)
    yield from faults_tried.untried(results, *unasked, faults_tried.other_calls(results))


def _limits(conclusion: Conclusion) -> Iterator[doc.Block]:
    if conclusion.coverage:
        yield from changed_lines.lines_missed(conclusion.coverage)
    yield from faults_tried.unchecked(conclusion)


def _rest(
    results: Sequence[Result],
    news: Sequence[JointFinding],
    old: Sequence[JointFinding],
    method: doc.Block,
) -> Iterator[doc.Block]:
    several = len(results) > 1
    with_news = {id(each.result) for each in news}
    leading = [result for result in results if id(result) in with_news] or results[:1]
    maps = {
        id(each): doc.Map(("Map of the cuts", *_with_probe(each, results)), matrix_of(each), [each])
        for each in results
    }
    yield from [maps.pop(id(result)) for result in leading]
    if old:
        were = "was" if len(old) == 1 else "were"
        title = f"{count(len(old), 'problem')} that {were} there before"
        blocks = [*finding_sections.sections(old, name_probes=several)]
        yield doc.Collapsed(title, blocks, [*finding_sections.in_brief(old)] if several else None)
    yield appendix.release_differs(results)
    yield doc.Collapsed("The maps of the other probes", [*maps.values()])
    yield appendix.every_cut(results, leading)
    yield appendix.dependencies(each for result in results for each in result.dependencies)
    yield appendix.inputs(results, leading)
    yield method
    yield from appendix.footnote(results)


def _sweep(result: Result, subject: Line) -> Iterator[doc.Block]:
    results, matrix = [result], matrix_of(result)
    yield doc.Headline(*headline.of_sweep(result.conclusion), subject)
    yield notices.alerts(results, *notices.expectation(result))
    yield from _swept(result.conclusion)
    yield doc.Map(("Map of the cuts",), matrix, results)
    yield appendix.every_cut(results, results)
    yield doc.Collapsed("Items handed on, for each way of writing the events", [*grids(matrix)])
    yield appendix.inputs(results, results)
    yield appendix.method(results, result.command)
    yield from appendix.footnote(results)


def _project_sweep(sweep: ProjectSweep) -> Iterator[doc.Block]:
    results = sweep.results
    subject = doc.join("; ", dict.fromkeys(map(build_names.subject, results)))
    yield doc.Headline(
        *headline.of_sweep(sweep.conclusion), (*subject, f"; {count(len(results), 'probe')}")
    )
    yield notices.alerts(results, *((caution,) for caution in sweep.cautions))
    if sweep.remarks:
        yield doc.Paragraph((" ".join(sweep.remarks),))
    if not results:
        return
    yield from _swept(sweep.conclusion)
    shown = sweep.conclusion.findings
    yield from _rest(results, shown, [], appendix.method(results, sweep.command))


def _swept(conclusion: Conclusion) -> Iterator[doc.Block]:
    """The findings and their limits. Then what to do, of which a part is folded away."""
    results = conclusion.results
    yield from finding_sections.sections(conclusion.news, name_probes=len(results) > 1)
    yield from _doubtful(results)
    yield from figures(results[0]) if len(results) == 1 else ()
    yield from faults_tried.unchecked(conclusion)
    yield from faults_tried.untried(results)
    yield from notices.exclusions(results)
    yield from next_steps.unseen(results)
    yield from next_steps.accepted(results, conclusion.known)
    yield from next_steps.for_problems(results, [*conclusion.news, *conclusion.known])


def _side_by_side(sweeps: Sequence[Result]) -> Iterator[doc.Block]:
    for sweep in sweeps:
        probe = ("; probe ", Code(sweep.probe.name)) if sweep.probe.name else ()
        yield doc.Headline(
            *headline.of_sweep(sweep.conclusion), (*build_names.subject(sweep), *probe)
        )
        yield notices.alerts([sweep], *notices.expectation(sweep))
        yield from map(finding_sections.title, sweep.conclusion.news)
        yield from next_steps.accepted([sweep], sweep.conclusion.known)
    matrix = beside(sweeps, _titles(sweeps))
    yield table(matrix, sweeps)
    yield from grids(matrix)
    yield doc.Map(("Map of the cuts",), matrix, sweeps)
    for sweep, column in zip(sweeps, matrix.columns, strict=True):
        yield doc.Heading(column.title)
        yield from figures(sweep)
        yield from faults_tried.unchecked(sweep.conclusion)
        yield from faults_tried.untried([sweep])
        yield from notices.exclusions([sweep])
        yield appendix.inputs([sweep], [sweep])
        yield appendix.method([sweep], sweep.command)


def _doubtful(results: Sequence[Result]) -> Iterator[doc.Block]:
    for result in results:
        matrix = matrix_of(result).only(lambda entry: entry.status in _UNSURE)
        if ids := [entry.row.id for entry in matrix.entries]:
            cuts = count(len(ids), "cut")
            line = (f"No sure result at {cuts}", *_with_probe(result, results), ".")
            yield doc.Title(line, "doubt", [doc.Cuts(result.probe.name, ids[0], ids)])
            yield table(matrix, [result])


def _with_probe(result: Result, results: Sequence[Result]) -> Line:
    return (" with the probe ", Code(result.probe.name)) if len(results) > 1 else ()


def _titles(sweeps: Sequence[Result]) -> list[Line]:
    """What tells the sweeps apart: their probes, else their builds, else numbers."""
    probes: list[Line] = [(Code(sweep.probe.name or sweep.package.name),) for sweep in sweeps]
    both = [
        (*probe, " on ", *build_names.describe(sweep.build, sweep.package))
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
