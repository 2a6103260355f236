"""The report of a bisection: at which releases outcomes flip, and how the latest behaves."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from diffcut._common.words import clip, count, some
from diffcut._judge.changes import differ
from diffcut._judge.results import Result
from diffcut._model.records import Flip, Outcome, is_unmeasured
from diffcut._model.verdicts import Change
from diffcut._report import appendix, faults_tried, finding_sections, notices
from diffcut._report import document as doc
from diffcut._report.build_names import is_latest, latest_release
from diffcut._report.document import Line
from diffcut._report.headline import with_doubts
from diffcut._report.matrix import Column, Entry, Matrix, comparison, matrix_of
from diffcut._report.table import table

_NAMED_FLIPS = 4
_DID: dict[Change, str] = {"regressed": "adds", "fixed": "fixes"}


def report(result: Result, flips: Sequence[Flip], subject: Line) -> Iterator[doc.Block]:
    ends, skipped = matrix_of(result), _skipped(result)
    pairs = [(flip, replace(result, rows=flip.rows, flips=None)) for flip in flips]
    yield _headline(result, pairs, ends, subject)
    yield notices.alerts(result)
    yield doc.Paragraph(_latest(result))
    if search := result.search:
        share = f"Measured {len(search.measured):,} of {count(search.releases, 'release')}."
        yield doc.Paragraph((f"{share} A change that a later release undid can go unseen.",))
    yield doc.Bullets(
        [(f"Skipped {name}", f": {why}" * bool(why)) for name, why in skipped.items()]
    )
    for flip, between in pairs:
        yield from _flip(flip, between)
    news = ends.only(_is_news)
    if news.entries and not _repeats_a_flip(result, flips):
        yield doc.Heading(("The two ends" + ", and the latest release" * (len(ends.columns) > 2),))
        yield from map(finding_sections.title, result.conclusion.findings)
        yield table(_telling(news, result), [result])
    yield from faults_tried.untried([result])
    yield from notices.exclusions([result])
    for flip in flips:
        yield doc.Map((f"Cuts of {flip.before} → {flip.after}",), _matrix(flip), [result])
    yield doc.Map(("Cuts of the two ends",), ends, [result])
    yield appendix.every_cut([result], [result])
    yield appendix.dependencies(result.dependencies)
    yield appendix.inputs([result], [result])
    yield appendix.method(result)


def _headline(
    result: Result, pairs: Sequence[tuple[Flip, Result]], ends: Matrix, subject: Line
) -> doc.Headline:
    named = [f"{_pair(flip)} ({_effect(between)})" for flip, between in pairs]
    claim = f"Behaviour changes at {some(named, _NAMED_FLIPS)}." if pairs else f"{_no_flip(ends)}."
    is_worse = [any(row.change == "regressed" for row in flip.rows) for flip, _ in pairs]
    if unnamed := sum(is_worse[_NAMED_FLIPS:]):
        claim += f" Of those not named, {unnamed:,} {'adds' if unnamed == 1 else 'add'} a problem."
    if skipped := _skipped(result):
        claim += f" {count(len(skipped), 'release')} could not be measured."
    tone: doc.Tone = "bad" if any(is_worse) else "doubt" if skipped else "plain"
    return with_doubts((claim,), tone, subject, result.conclusion, found_nothing=not pairs)


def _is_news(entry: Entry) -> bool:
    return entry.status != "unchanged" or len({o.verdict for o in entry.outcomes if o}) > 1


def _matrix(flip: Flip) -> Matrix:
    # The result's controls are those of the two ends, so they say nothing of these releases.
    matrix = comparison(flip.rows, {})
    releases = Column((flip.before,)), Column((flip.after,))
    return replace(matrix, columns=[*releases, *matrix.columns[2:]])


def _flip(flip: Flip, between: Result) -> Iterator[doc.Block]:
    yield doc.Heading((_pair(flip),))
    if flip.skipped:
        lead = "The change may lie in a release that could not be measured: "
        yield doc.Paragraph((lead, *doc.some([(version,) for version in flip.skipped], 8), "."))
    news = between.conclusion.news
    titled = finding_sections.without_notes(news)
    yield from map(finding_sections.title, titled or news)
    yield table(_telling(_matrix(flip), between), [between])
    yield from notices.changed_notes([between], is_all_the_news=not titled)
    yield appendix.dependencies(flip.dependencies)


def _telling(matrix: Matrix, result: Result) -> Matrix:
    """Without the cuts that only repeat the failure of their whole stream."""
    repeats = {name for finding in result.findings for name in finding.consequences}
    return matrix.only(lambda entry: entry.row.id not in repeats)


def _pair(flip: Flip) -> str:
    return f"{clip(flip.before, 40)} → {'… → ' * bool(flip.skipped)}{clip(flip.after, 40)}"


def _effect(between: Result) -> str:
    tally = Counter(finding.change for finding in between.findings)
    parts = [
        f"{verb} {count(tally[name], 'problem')}" for name, verb in _DID.items() if tally[name]
    ]
    return " and ".join(parts) or "neither fixes nor adds a problem"


def _no_flip(ends: Matrix) -> str:
    tally = ends.tally()
    if differing := tally["fixed"] + tally["regressed"] + tally["changed"]:
        regressed = f" ({tally['regressed']:,} for the worse)" if tally["regressed"] else ""
        cuts = count(differing, "cut") + regressed
        return f"The two ends differ at {cuts}, but the release that did it was not found"
    if not (tally["unchanged"] or tally["still-broken"]):
        return "No result: the two ends could not be compared"
    broken = f", {tally['still-broken']:,} broken at both" if tally["still-broken"] else ""
    return f"No change found: the two ends were compared at {count(tally.total(), 'cut')}{broken}"


def _skipped(result: Result) -> dict[str, str]:
    """Versions, each with its reason if that is known."""
    skipped = {version: "" for flip in result.flips or () for version in flip.skipped}
    with_reasons = result.search.skipped if result.search else ()
    return skipped | {each.version: each.reason for each in with_reasons}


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
