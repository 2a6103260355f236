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
    own_tests,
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
        subject = _subject(each, name_probe=len(saved) > 1)
        if isinstance(each, Result) and each.flips is not None:
            blocks += flips.report(each, each.flips, subject)
            continue
        if isinstance(each, Verification):
            blocks += _comparison(each, subject) if each.results else _nothing_measured(each)
        elif isinstance(each, ProjectSweep) or is_sweep(each):
            blocks += _sweep(each, subject)
        else:
            blocks += _comparison(each, subject)
        if rerun_hint and isinstance(each, Result) and each.findings and each.plan.only is None:
            option = Code(f"--only {shlex.quote(each.findings[0].example)}")
            blocks.append(doc.Paragraph(("For one cut with the SDK's logs, add ", option)))
    return blocks


def _subject(saved: Saved, *, name_probe: bool) -> Line:
    builds = doc.join("; ", dict.fromkeys(map(build_names.subject, saved.conclusion.results)))
    if isinstance(saved, ProjectSweep):
        return (*builds, f"; {count(len(saved.results), 'probe')}")
    if isinstance(saved, Result) and name_probe and saved.probe.name:
        return (*builds, "; probe ", Code(saved.probe.name))
    return builds


def _comparison(saved: Result | Verification, subject: Line) -> Iterator[doc.Block]:
    conclusion = saved.conclusion
    results, coverage = conclusion.results, conclusion.coverage
    yield headline.of_comparison(conclusion, subject)
    yield notices.alerts(saved)
    yield from own_tests.summary(conclusion.tests)
    if conclusion.news:
        yield from _news(conclusion)
        untried = faults_tried.untried(results)
    else:
        yield from notices.changed_notes(results)
        unasked = () if conclusion.is_search else faults_tried.unasked(results[0])
        whose = "the probe's" if len(results) == 1 else "the probes'"
        others = (f"any call or stream other than {whose}.",)
        untried = faults_tried.untried(results, *unasked, others)
    yield from _doubtful(results)
    yield from notices.exclusions(results)
    if line := doc.join(" ", _limits(conclusion)):
        yield doc.Paragraph(line)
    # A search always leaves cuts out, and a report that has no news should be short.
    folded = [*faults_tried.unchecked(conclusion)]
    if conclusion.news and not conclusion.is_search:
        yield from untried
    else:
        folded = [*untried, *folded]
    yield from own_tests.details(conclusion.tests)
    yield from [changed_lines.lines_missed(coverage)] if coverage else ()
    yield from _rest(saved, conclusion.news, conclusion.known, folded)


def _nothing_measured(verification: Verification) -> Iterator[doc.Block]:
    tests, unprobed = verification.tests, verification.unprobed
    claim: tuple[str, doc.Tone] = "Nothing to measure.", "plain"
    subject: Line = ("No installed file changes.",)
    if unprobed:
        claim = "Not tested: nothing was replayed.", "doubt"
        subject = ("No probe loads ", *doc.names(unprobed.packages, 3), ".")
    elif verification.unfit:
        claim, subject = ("No result.", "doubt"), ("No probe could be run.",)
    if shown := own_tests.in_headline(tests):
        claim = f"{shown[0]} Nothing was replayed.", shown[1]
    yield doc.Headline(claim[:1], claim[1], subject)
    yield notices.alerts(verification)
    yield from own_tests.summary(tests)
    yield from own_tests.details(tests)
    if unprobed and unprobed.command:
        about = (
            "A probe is a short file that calls the SDK. To write one, run this, and give it as "
        )
        how = doc.Paragraph((about, Code("--probe"), ":")), doc.Command(unprobed.command)
        yield doc.Collapsed("How to replay a stream through this change", how)
    yield doc.Bullets([(remark,) for remark in verification.remarks])
    if verification.command:
        yield doc.Collapsed("How to repeat this", [doc.Command(verification.command)])


def _news(conclusion: Conclusion) -> Iterator[doc.Block]:
    results, titled = conclusion.results, finding_sections.without_notes(conclusion.news)
    yield from finding_sections.sections(titled or conclusion.news, name_probes=len(results) > 1)
    yield from notices.changed_notes(results, is_all_the_news=not titled)


def _limits(conclusion: Conclusion) -> Iterator[Line]:
    """How far the first line can be trusted, and what it leaves unsaid."""
    if conclusion.coverage:
        yield changed_lines.lines_run(conclusion.coverage)
    elif conclusion.is_search and not conclusion.news:
        yield ("It is not known whether the replays ran any changed line.",)
    if not conclusion.news:
        yield (_NO_PROOF,)
    if old := conclusion.known:
        yield (f"Both builds have {count(len(old), 'problem')}.",)


def _rest(
    saved: Saved,
    news: Sequence[JointFinding],
    old: Sequence[JointFinding] = (),
    limits: Sequence[doc.Block] = (),
) -> Iterator[doc.Block]:
    """The maps of the probes that show the `news`, and then all that is folded away."""
    results = saved.conclusion.results
    several = len(results) > 1
    with_news = {id(each.result) for each in news}
    leading = [result for result in results if id(result) in with_news] or results[:1]
    maps = {
        id(each): doc.Map(("Map of the cuts", *_with_probe(each, results)), matrix_of(each), [each])
        for each in results
    }
    yield from [maps.pop(id(result)) for result in leading]
    if old:
        title = f"{count(len(old), 'problem')} that both builds have"
        blocks = [*finding_sections.sections(old, name_probes=several)]
        yield doc.Collapsed(title, blocks, [*finding_sections.in_brief(old)] if several else None)
    yield appendix.release_differs(results)
    yield doc.Collapsed("The maps of the other probes", [*maps.values()])
    yield appendix.every_cut(results, leading)
    if isinstance(saved, Result) and is_sweep(saved):
        title = "Items handed on, for each way of writing the events"
        yield doc.Collapsed(title, [*grids(matrix_of(saved))])
    yield appendix.dependencies(each for result in results for each in result.dependencies)
    yield appendix.inputs(results, leading)
    yield appendix.method(saved, limits)
    yield from appendix.footnote(results)


def _sweep(saved: Result | ProjectSweep, subject: Line) -> Iterator[doc.Block]:
    """The findings and their limits. Then what to do, of which a part is folded away."""
    conclusion, results = saved.conclusion, saved.conclusion.results
    yield headline.of_sweep(conclusion, subject)
    yield notices.alerts(saved)
    if isinstance(saved, ProjectSweep) and saved.remarks:
        yield doc.Paragraph((" ".join(saved.remarks),))
    if not results:
        return
    yield from finding_sections.sections(conclusion.news, name_probes=len(results) > 1)
    yield from _doubtful(results)
    yield from figures(results[0]) if len(results) == 1 else ()
    yield from faults_tried.unchecked(conclusion)
    yield from faults_tried.untried(results)
    yield from notices.exclusions(results)
    yield from next_steps.unseen(results)
    yield from next_steps.accepted(results, conclusion.known)
    yield from next_steps.for_problems(results, [*conclusion.news, *conclusion.known])
    yield from _rest(saved, conclusion.findings)


def _side_by_side(sweeps: Sequence[Result]) -> Iterator[doc.Block]:
    for sweep in sweeps:
        yield headline.of_sweep(sweep.conclusion, _subject(sweep, name_probe=True))
        yield notices.alerts(sweep)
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
        yield appendix.method(sweep)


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
