"""Findings as a reader meets them: each with a title and a small table of its plainest cuts."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from diffcut._common.words import count
from diffcut._judge.conclusion import JointFinding
from diffcut._judge.cut_status import is_fixed_in_release
from diffcut._judge.results import Result
from diffcut._model.records import AS_RECORDED, Finding, Row
from diffcut._model.verdicts import Change
from diffcut._report import document as doc
from diffcut._report import edits
from diffcut._report.document import Code, Line, with_code
from diffcut._report.matrix import Matrix, matrix_of
from diffcut._report.table import table

_LABELS: dict[Change | None, tuple[str, doc.Tone]] = {
    "regressed": ("New problem", "bad"),
    None: ("Problem", "bad"),
    "fixed": ("Fixed", "good"),
    "changed": ("Changed", "plain"),
    "still-broken": ("Already there", "doubt"),
}
_MOST_PROBES = 8
_WEAK_POINT = (
    "A weak point is not a defect, but a better client avoids it. Examples are a loss that "
    "only the returned value shows, and waiting for as long as keep-alives come."
)


def sections(shown: Sequence[JointFinding], *, name_probes: bool) -> Iterator[doc.Block]:
    indexes: dict[int, _Index] = {}
    has_weak_point = any(each.finding.weak for each in shown)
    for each in shown[: doc.TITLES_WITH_TABLES]:
        if id(each.result) not in indexes:
            indexes[id(each.result)] = _Index(each.result)
        index = indexes[id(each.result)]
        yield title(each)
        yield from edits.shown(each.result, index.row(each.finding.example))
        chosen = index.like_example(each.finding)
        if each.is_in_cells:
            yield table(chosen, [each.result], of_one_finding=True)
            has_weak_point |= any(o and o.weak for e in chosen.entries for o in e.outcomes)
        if line := doc.join(" ", _sentences(each, index, chosen, name_probes)):
            yield doc.Paragraph(line)
    yield from map(title, shown[doc.TITLES_WITH_TABLES :])
    if has_weak_point:
        yield doc.Paragraph((_WEAK_POINT,))


def in_brief(shown: Sequence[JointFinding]) -> Iterator[doc.Title]:
    """Titles alone. Each names its probes, as another probe may have the same problem anew."""
    for each in shown:
        own, names = title(each), _names([result for result, _ in each.sightings])
        yield replace(own, line=(*own.line, " Seen with ", *names, "."))


def without_notes(news: Sequence[JointFinding]) -> list[JointFinding]:
    """Beside other news, a note of the probe's that differs takes a sentence and no title."""
    return [each for each in news if not each.is_of_notes]


def title(shown: JointFinding) -> doc.Title:
    finding = shown.finding
    label, tone = _LABELS[finding.change]
    if finding.accepted:
        label, tone = "Accepted", "plain"
    elif finding.remaining:
        label, tone = "Fixed in part", "doubt"
    elif finding.differs:
        label = "Still a problem, but in another way"
    elif finding.weak and finding.change in (None, "regressed"):
        label, tone = "New weak point" if finding.change else "Weak point", "doubt"
    cuts = [doc.Cuts(r.probe.name, f.example, f.rows, f.consequences) for r, f in shown.sightings]
    line = with_code(f"{label}: {in_mid_sentence(finding.title)}.")
    return doc.Title(line, tone, cuts, label.lower())


class _Index:
    """A result's cuts by id, so that a finding costs its own size and not the result's."""

    def __init__(self, result: Result) -> None:
        self._matrix = matrix_of(result)
        self._entries = {entry.row.id: entry for entry in self._matrix.entries}
        self._sound_wholes = [
            entry
            for entry in self._matrix.entries
            if entry.row.k == entry.row.of and entry.row.cuts == "events"
            if entry.status in ("unchanged", "changed", "with no defect")
        ]

    def row(self, name: str) -> Row:
        return self._entries[name].row

    def like_example(self, finding: Finding) -> Matrix:
        """The cuts like the example, and the whole stream to show what should happen."""
        example = self.row(finding.example)
        own = (
            *finding.rows,
            *finding.side_effects,
            *finding.consequences * bool(example.edit_kind),
        )
        names = [name for name in own if _is_like(self.row(name), example)]
        if (
            example.is_complete and not example.edit_kind
        ):  # The shorter cuts only show the same thing again.
            names = [name for name in names if self.row(name).is_complete]
        series = {self.row(name).series for name in names}
        if finding.remaining:
            first = self.row(finding.remaining[0])
            names += [name for name in finding.remaining if _is_like(self.row(name), first)]
        names += [
            entry.row.id
            for entry in self._sound_wholes
            if entry.row.stream == example.stream
            if entry.row.is_control or entry.row.series in series
        ]
        return replace(self._matrix, entries=[self._entries[name] for name in dict.fromkeys(names)])


def _is_like(row: Row, example: Row) -> bool:
    if row.edit_kind or example.edit_kind:
        return row.series == example.series
    is_spelled_alike = row.spelling == example.spelling or (
        row.is_complete and example.is_complete and example.spelling != AS_RECORDED
    )
    return (row.stream, row.cuts) == (example.stream, example.cuts) and is_spelled_alike


def _sentences(
    shown: JointFinding, index: _Index, chosen: Matrix, name_probes: bool
) -> Iterator[Line]:
    finding = shown.finding
    rows, in_table = [*map(index.row, finding.rows)], {id(each.row) for each in chosen.entries}
    plain, effects = (
        [row for row in rows if not row.edit_kind],
        [*map(index.row, finding.side_effects)],
    )
    if not shown.is_in_cells:
        yield (f"This shows at {count(len(plain), 'cut')}.",)
    elif others := [row for row in plain if id(row) not in in_table]:
        yield (_elsewhere(others, index.row(finding.example)),)
    edited = [row for row in (*rows, *effects) if row.edit_kind and id(row) not in in_table]
    yield edits.others(shown.result, edited, index.row(finding.example))
    for other in shown.related:
        lead = "Likewise" if other.finding.change == finding.change else "It also ends this"
        yield with_code(f"{lead}: {in_mid_sentence(other.finding.title)}.")
    if number := sum(not row.edit_kind for row in effects):
        cuts = count(number, "other cut")
        yield (f"It also changes {cuts}, which diffcut counts as neither better nor worse.",)
    if finding.remaining:
        yield (f"The problem remains at {count(len(finding.remaining), 'cut')}.",)
    if finding.change == "fixed" and all(map(is_fixed_in_release, rows)):
        yield ("The latest release does not have this problem.",)
    if name_probes:
        yield from _probes(shown)
    if finding.change is None:
        yield ("The id of this finding is ", Code(finding.id), ".")


def _elsewhere(rows: Sequence[Row], example: Row) -> str:
    kinds = {row.cuts for row in rows} - {example.cuts}
    ways = {
        "in other streams": any(row.stream != example.stream for row in rows),
        "in the middle of events": "bytes" in kinds and any(row.where for row in rows),
        "with the stream split in two reads": "splits" in kinds,
        "with the stream sent in other ways": any(r.spelling != example.spelling for r in rows),
    }
    *others, last = [way for way, holds in ways.items() if holds] or [""]
    where = f"{', '.join(others)} and {last}" if others else last
    return f"The same shows at {count(len(rows), 'more cut')}{f', {where}' if where else ''}."


def _probes(shown: JointFinding) -> Iterator[Line]:
    first, *others = {id(result): result for result, _ in shown.sightings}.values()
    probe = first.probe
    about = f" ({in_mid_sentence(probe.description)})" if probe.description else ""
    also = (", and also with ", *_names(others)) if others else ()
    yield ("Seen with the probe ", Code(probe.name), about, *also, ".")
    if shown.unfixed_with:
        yield ("With ", *_names(shown.unfixed_with), " it is not fixed.")


def _names(results: Sequence[Result]) -> Line:
    return doc.names((result.probe.name for result in results), _MOST_PROBES)


def in_mid_sentence(text: str) -> str:
    """A name such as "MCP" or "OpenAI" keeps its capital."""
    word = text.partition(" ")[0]
    return text[0].lower() + text[1:] if word == "A" or word[1:].islower() else text
