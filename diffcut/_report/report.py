"""From results to a document: what each kind of report says, and in which order."""

import shlex
from collections.abc import Iterator, Sequence

from diffcut._model.result import Result
from diffcut._report import bisection, builds, headline, notices
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.figures import figures
from diffcut._report.grid import grids
from diffcut._report.matrix import Matrix, beside, is_sweep, matrix_of
from diffcut._report.notices import changed_notes
from diffcut._report.table import Tables


def report(results: Sequence[Result], *, rerun_hint: bool = False) -> list[doc.Block]:
    blocks: list[doc.Block] = []
    for part in parts(results):
        blocks += [doc.Rule()] if blocks else []
        blocks += top(part, name_probe=len(results) > 1)
        blocks += body(part, rerun_hint=rerun_hint)
    return blocks


def parts(results: Sequence[Result]) -> list[Sequence[Result]]:
    """The results that share one table, as sweeps of the same streams do."""
    if len(results) > 1 and all(map(is_sweep, results)) and _share_streams(results):
        return [results]
    return [[result] for result in results]


def top(part: Sequence[Result], *, name_probe: bool) -> Iterator[doc.Block]:
    for result in part:
        matrix = matrix_of(result)
        if result.flips is None:
            text, tone = headline.sentence(result, matrix)
            sentence: Line = (text,)
        else:
            sentence, tone = bisection.sentence(result, result.flips, matrix)
        probe = ("; probe ", Code(result.probe.name)) if name_probe and result.probe.name else ()
        yield doc.Headline(sentence, tone, (*builds.subject(result), *probe))
        yield notices.alerts(result)


def body(part: Sequence[Result], *, rerun_hint: bool = False) -> Iterator[doc.Block]:
    result, matrix = part[0], shared_matrix(part)
    if len(part) > 1:
        yield from _side_by_side(part, matrix)
    elif result.flips is not None:
        yield from bisection.body(result, result.flips, matrix)
    else:
        yield from _single(result, matrix, rerun_hint)


def shared_matrix(part: Sequence[Result]) -> Matrix:
    return beside(part, _titles(part)) if len(part) > 1 else matrix_of(part[0])


def _single(result: Result, matrix: Matrix, rerun_hint: bool) -> Iterator[doc.Block]:
    tables = Tables(matrix)
    if matrix.compared:
        yield tables.main
        yield from notices.weak_points(result)
        yield from changed_notes(result.rows)
    else:
        yield from figures(result)
        yield tables.main
        yield from notices.weak_points(result)
        yield from grids(matrix)
    yield from notices.untried(result)
    yield from notices.exclusions(result)
    yield notices.appendix(result, tables.rest)
    if rerun_hint and tables.first and result.plan.only is None:
        option = Code(f"--only {shlex.quote(tables.first.id)}")
        yield doc.Paragraph(("For one cut with the SDK's logs, add ", option))


def _side_by_side(sweeps: Sequence[Result], matrix: Matrix) -> Iterator[doc.Block]:
    tables = Tables(matrix)
    yield tables.main
    yield from grids(matrix)
    if tables.rest.rows:
        yield doc.Collapsed(notices.extent(tables.rest), [tables.rest])
    for sweep, column in zip(sweeps, matrix.columns, strict=True):
        yield doc.Heading(column.title)
        yield from figures(sweep)
        yield from notices.untried(sweep)
        yield from notices.exclusions(sweep)
        yield notices.appendix(sweep)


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
