"""The report of a bisection: at which releases outcomes flip, and how the latest behaves."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from diffcut._judge.changes import differ
from diffcut._model.result import Flip, Outcome, Result, Row, is_unmeasured
from diffcut._model.words import count
from diffcut._report import document as doc
from diffcut._report import notices
from diffcut._report.builds import is_latest, latest_release
from diffcut._report.document import Line
from diffcut._report.headline import doubts, finish
from diffcut._report.matrix import STANDINGS, Column, Matrix, comparison
from diffcut._report.notices import changed_notes
from diffcut._report.table import Tables
from diffcut._report.text import clip

_NAMED_FLIPS = 4


def sentence(result: Result, flips: Sequence[Flip], ends: Matrix) -> tuple[Line, doc.Tone]:
    doubt = list(doubts(result, ends))
    if skipped := _skipped(result, flips):
        doubt.append(f"{count(len(skipped), 'release')} skipped")
    ending = finish("", result, doubt)
    ending = ending if ending == "." else f"; {ending}"
    if not flips:
        return (_no_flip(ends), ending), "doubt" if doubt else "plain"
    named = [(f"{_pair(flip)} ({_findings(flip.rows)})",) for flip in flips]
    line = ("Outcomes flip at ", *doc.some(named, _NAMED_FLIPS))
    unnamed = [row for flip in flips[_NAMED_FLIPS:] for row in flip.rows]
    if unnamed:
        line += (f" ({_findings(unnamed)})",)
    regressed = any(row.change == "regressed" for flip in flips for row in flip.rows)
    return (*line, ending), "bad" if regressed else "doubt" if doubt else "plain"


def body(result: Result, flips: Sequence[Flip], ends: Matrix) -> Iterator[doc.Block]:
    yield doc.Paragraph(_latest(result))
    for flip in flips:
        yield from _flip(flip, result.rows)
    yield from _search(result, flips)
    tables = Tables(ends)
    if tables.main.rows and not _repeats_a_flip(result, flips):
        yield doc.Heading(("The two ends" + ", and the latest release" * (len(ends.columns) > 2),))
        yield tables.main
    yield from notices.exclusions(result)
    yield notices.appendix(result, tables.rest)


def flip_matrix(flip: Flip) -> Matrix:
    # The result's controls are those of the two ends, so they say nothing of these releases.
    matrix = comparison(flip.rows, {})
    return replace(
        matrix, columns=[Column((flip.before,)), Column((flip.after,)), *matrix.columns[2:]]
    )


def _flip(flip: Flip, plan: Sequence[Row]) -> Iterator[doc.Block]:
    tables = Tables(flip_matrix(flip), plan)
    yield doc.Heading((_pair(flip),))
    if flip.skipped:
        names = doc.some([(version,) for version in flip.skipped], 8)
        yield doc.Paragraph(
            ("The flip may lie in a release that could not be measured: ", *names, ".")
        )
    yield doc.Table(tables.main.header, [*tables.main.rows, *tables.rest.rows])
    yield from changed_notes(flip.rows)
    if flip.dependencies:
        title = f"Dependencies that differ too ({len(flip.dependencies):,})"
        yield doc.Collapsed(title, [notices.dependencies(flip.dependencies)])


def _pair(flip: Flip) -> str:
    return f"{clip(flip.before, 40)} → {'… → ' * bool(flip.skipped)}{clip(flip.after, 40)}"


def _findings(rows: Sequence[Row]) -> str:
    tally = comparison(rows, {}).tally()
    parts = [f"{count(tally[name], 'cut')} {name}" for name in STANDINGS if tally[name]]
    return ", ".join(parts) or "no cut recorded"


def _no_flip(ends: Matrix) -> str:
    tally = ends.tally()
    if differing := tally["fixed"] + tally["regressed"] + tally["changed"]:
        regressed = f" ({tally['regressed']:,} regressed)" if tally["regressed"] else ""
        return (
            f"No flip was located, although the ends differ at {count(differing, 'cut')}{regressed}"
        )
    if not (tally["unchanged"] or tally["still-broken"]):
        return "No result: the two ends could not be compared"
    broken = f", {tally['still-broken']:,} broken at both" if tally["still-broken"] else ""
    return f"No flip found: the two ends were compared at {count(tally.total(), 'cut')}{broken}"


def _skipped(result: Result, flips: Sequence[Flip]) -> dict[str, str]:
    """Versions, each with its reason if that is known."""
    skipped = {version: "" for flip in flips for version in flip.skipped}
    return skipped | {
        each.version: each.reason for each in (result.search.skipped if result.search else ())
    }


def _search(result: Result, flips: Sequence[Flip]) -> Iterator[doc.Block]:
    if search := result.search:
        extent = f"Measured {len(search.measured):,} of {count(search.releases, 'release')}."
        blind = "A change that a later release undid can go unseen."
        yield doc.Paragraph((f"{extent} {blind}",))
    skipped = _skipped(result, flips).items()
    yield doc.Bullets([(f"Skipped {version}", f": {why}" * bool(why)) for version, why in skipped])


def _repeats_a_flip(result: Result, flips: Sequence[Flip]) -> bool:
    """Whether the ends are the one flip's own two releases, with no third column to add."""
    if not result.baseline or not result.candidate or any(row.release for row in result.rows):
        return False
    ends = result.baseline.version, result.candidate.version
    news = {row.id for row in result.rows if row.change != "unchanged"}
    return any(
        (flip.before, flip.after) == ends and news <= {row.id for row in flip.rows}
        for flip in flips
    )


def _latest(result: Result) -> Line:
    name = ("The ", *latest_release(result.package), f", {result.package.latest}, ")
    at_end = is_latest(result.candidate, result.package)
    pairs = [
        (row.candidate, latest)
        for row in result.rows
        if (latest := row.candidate if at_end else row.release) and not is_unmeasured(latest)
    ]
    if not pairs:
        return (*name, "was not measured.")
    state = _state([latest for _, latest in pairs])
    if at_end or result.candidate is None:
        return (*name, f"{state}.")
    unlike = sum(not end or differ(end, latest) for end, latest in pairs)
    likeness = "differs from {} at {:,} of them" if unlike else "behaves there as {} does"
    return (*name, f"{state}, and ", likeness.format(result.candidate.version, unlike), ".")


def _state(outcomes: Sequence[Outcome]) -> str:
    cuts = count(len(outcomes), "measured cut")
    if defects := sum(outcome.is_defect for outcome in outcomes):
        return f"has a defect at {defects:,} of {cuts}"
    if flaky := sum(outcome.may_be_defect for outcome in outcomes):
        return f"has a defect in some repeats at {flaky:,} of {cuts}"
    return f"has no defect at {cuts}"
