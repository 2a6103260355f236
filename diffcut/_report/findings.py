"""Findings as a reader meets them: each with a title and a small table of its plainest cuts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from diffcut._model.result import AS_RECORDED, Change, Finding, Result, Row
from diffcut._model.words import count
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.grouping import gather
from diffcut._report.matrix import Entry, Matrix, matrix_of
from diffcut._report.table import table

_LABELS: dict[Change | None, tuple[str, doc.Tone]] = {
    "regressed": ("New problem", "bad"),
    None: ("Problem", "bad"),
    "fixed": ("Fixed", "good"),
    "changed": ("Changed", "plain"),
    "still-broken": ("There before and after", "doubt"),
}
_MOST_TABLES = 12
"""Past these, only titles are listed. A corpus of streams can have hundreds of findings."""
_WEAK_POINT = (
    "A weak point is no plain defect, but a better client avoids it. Examples are a loss that "
    "only a missing finish reason shows, and waiting for as long as keep-alives come."
)


@dataclass(frozen=True)
class Shown:
    """One finding, or the same one as several probes show it."""

    sightings: Sequence[tuple[Result, Finding]]

    @property
    def finding(self) -> Finding:
        return self.sightings[0][1]

    @property
    def result(self) -> Result:
        return self.sightings[0][0]


def gathered(results: Sequence[Result]) -> list[Shown]:
    """The gravest first."""
    pairs = [(result, finding) for result in results for finding in result.findings]
    groups = gather(pairs, lambda it: (it[0].package.name, it[1].change, it[1].id))
    # Where one probe shows that a fix is partial, its table is the one to see.
    shown = [Shown(sorted(group, key=lambda it: not it[1].remaining)) for group in groups]
    return sorted(shown, key=lambda it: ([*_LABELS].index(it.finding.change), it.finding.weak))


def news_and_old(shown: Sequence[Shown]) -> tuple[list[Shown], list[Shown]]:
    """What the change did, and the problems that it left alone."""
    news = [each for each in shown if each.finding.change != "still-broken"]
    # A defect that shows in another way is news only if nothing else accounts for that.
    news = news or [each for each in shown if any(found.differs for _, found in each.sightings)]
    return news, [each for each in shown if not any(each is other for other in news)]


def sections(shown: Sequence[Shown], *, name_probes: bool) -> Iterator[doc.Block]:
    matrices: dict[int, Matrix] = {}
    for number, each in enumerate(shown):
        yield title(each)
        if number < _MOST_TABLES:
            result = each.result
            if id(result) not in matrices:
                matrices[id(result)] = matrix_of(result)
            yield from _details(each, matrices[id(result)], name_probes)
    if any(each.finding.weak for each in shown):
        yield doc.Paragraph((_WEAK_POINT,))


def title(shown: Shown) -> doc.Title:
    finding = shown.finding
    label, tone = _LABELS[finding.change]
    if finding.remaining:
        label, tone = "Fixed in part", "doubt"
    elif finding.differs:
        label = "Still a problem, though not quite as before"
    elif finding.weak and finding.change != "fixed":
        label, tone = "New weak point" if finding.change else "Weak point", "doubt"
    text = finding.title
    start = text[0].lower() if text[1:2].islower() or text.startswith("A ") else text[0]
    cuts = [doc.Cuts(r.probe.name, f.example, f.rows, f.consequences) for r, f in shown.sightings]
    return doc.Title((f"{label}: {start}{text[1:]}.",), tone, cuts)


def _details(shown: Shown, matrix: Matrix, name_probes: bool) -> Iterator[doc.Block]:
    result, finding = shown.result, shown.finding
    own, left = set(finding.rows), set(finding.remaining)
    rows = [row for row in result.rows if row.id in own]
    example = next(row for row in rows if row.id == finding.example)
    plainest = {row.id for row in rows if _is_like(row, example)}
    kept = [row for row in result.rows if row.id in left]
    plainest |= {row.id for row in kept if _is_like(row, kept[0])}
    series = {row.series for row in rows if row.id in plainest and row.cuts == "events"}

    def is_contrast(entry: Entry) -> bool:
        """The whole stream, which shows what the call does when nothing goes wrong."""
        row = entry.row
        is_whole = row.is_control or (row.k == row.of and row.series in series)
        is_sound = entry.standing in ("unchanged", "changed", "with no defect")
        return is_whole and is_sound and row.stream == example.stream and row.cuts == "events"

    chosen = matrix.only(lambda entry: entry.row.id in plainest or is_contrast(entry))
    yield table(chosen, result.streams, of_one_finding=True)
    sentences = [_elsewhere([row for row in rows if row.id not in plainest], example)]
    if left:
        sentences.append((f"The problem remains at {count(len(left), 'cut')}.",))
    if name_probes:
        sentences.append(_probes(shown))
    if line := doc.join(" ", sentences):
        yield doc.Paragraph(line)


def _is_like(row: Row, example: Row) -> bool:
    is_spelled_alike = row.spelling == example.spelling or (
        row.is_complete and example.is_complete and example.spelling != AS_RECORDED
    )
    return (row.stream, row.cuts) == (example.stream, example.cuts) and is_spelled_alike


def _elsewhere(rows: Sequence[Row], example: Row) -> Line:
    ways = {
        "in other streams": any(row.stream != example.stream for row in rows),
        "in the middle of events": any(row.cuts == "bytes" != example.cuts for row in rows),
        "with the stream split in two reads": any(
            row.cuts == "splits" != example.cuts for row in rows
        ),
        "with the same events written in other ways": any(
            row.spelling != example.spelling for row in rows
        ),
    }
    where = ", and ".join(way for way, holds in ways.items() if holds)
    more = count(len(rows), "more cut")
    return (f"The same shows at {more}{f', {where}' * bool(where)}.",) if rows else ()


def _probes(shown: Shown) -> Line:
    first, *others = (result.probe for result, _ in shown.sightings)
    about = f" ({first.description[0].lower()}{first.description[1:]})" if first.description else ""
    also = doc.some([(Code(probe.name),) for probe in others], 8)
    line: Line = ("The table is from the probe ", Code(first.name), about, ".")
    return (*line, " It also shows with ", *also, ".") if others else line
