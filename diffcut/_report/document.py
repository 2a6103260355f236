"""What a report says, apart from how it looks. Every string in it is raw and untrusted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from diffcut._common.words import clip, count
from diffcut._report.text import one_line, printable

if TYPE_CHECKING:
    from diffcut._judge.results import Result
    from diffcut._report.matrix import Matrix

Tone: TypeAlias = Literal["bad", "good", "doubt", "plain"]


class Code(Struct, frozen=True):
    """A name or a value, shown exactly."""

    text: str


class Toned(Struct, frozen=True):
    """Prose that is coloured where there is colour."""

    text: str
    tone: Tone


Span: TypeAlias = str | Code | Toned
Line: TypeAlias = tuple[Span, ...]


class Headline(Struct, frozen=True):
    """The result in one sentence, then what was measured."""

    sentence: Line
    tone: Tone
    subject: Line


class Heading(Struct, frozen=True):
    line: Line


class Cuts(Struct, frozen=True):
    """Some cuts of one probe, by their ids."""

    probe: str
    example: str
    rows: Sequence[str]
    consequences: Sequence[str] = ()
    """Further cuts, which only repeat the failure of their whole stream."""


class Title(Struct, frozen=True):
    """What one finding is. A format that draws the cuts can lead from here to them."""

    line: Line
    tone: Tone
    cuts: Sequence[Cuts]
    kind: str = ""
    """Such as "new problem". Findings that are left out are counted by it."""


class Paragraph(Struct, frozen=True):
    line: Line


class Alerts(Struct, frozen=True):
    """What a reader must see before believing the table."""

    lines: Sequence[Line]


class Bullets(Struct, frozen=True):
    lines: Sequence[Line]


class TableRow(Struct, frozen=True):
    cells: Sequence[Line]
    tally: Mapping[str, int] = {}
    """The cuts that it stands for, by status. They are counted aloud if the row is left out."""


class Table(Struct, frozen=True):
    header: Sequence[Line]
    rows: Sequence[TableRow]


class Command(Struct, frozen=True):
    text: str


class Listing(Struct, frozen=True):
    """A file, with its line breaks."""

    text: str
    language: str = ""


class Map(Struct, frozen=True):
    """The place for a drawing of the cuts. Only a page has one."""

    title: Line
    matrix: "Matrix"
    results: "Sequence[Result]"


class Footnote(Struct, frozen=True):
    line: Line


class Collapsed(Struct, frozen=True):
    title: str
    """diffcut's own words, with nothing from a result but numbers."""
    blocks: "Sequence[Block]"
    brief: "Sequence[Block] | None" = None
    """What a format that cannot fold anything away shows instead, where the blocks are bulky."""


class Rule(Struct, frozen=True):
    """The line between two reports."""


Block: TypeAlias = (
    Headline
    | Heading
    | Title
    | Paragraph
    | Alerts
    | Bullets
    | Table
    | Command
    | Listing
    | Map
    | Footnote
    | Collapsed
    | Rule
)


class Capacity(Struct, frozen=True):
    """How much a format can hold."""

    rows: int
    """In a table or a list."""
    collapsed_rows: int
    characters: int
    """In one span."""
    has_maps: bool = False
    can_fold: bool = True


_TOP = Capacity(rows=20, collapsed_rows=0, characters=600)
"""The headline and the alerts keep their capacity, however little the rest has."""

TITLES_WITH_TABLES = 12
"""Past these, findings have a title alone. A corpus of streams can have hundreds."""

_LEAST_BULLETS = 8
_LINES_PER_ROW = 2
"""A line of a listing takes less room than a row of a table."""


def text_of(span: Span) -> str:
    return span if isinstance(span, str) else span.text


def plain(line: Line) -> str:
    return "".join(map(text_of, line))


def join(separator: str, lines: Iterable[Line]) -> Line:
    """The lines that are not empty, as one."""
    spans = [span for line in lines if line for span in (separator, *line)]
    return tuple(spans[1:])


def with_code(text: str) -> Line:
    """For the judge's words, which set names and values off with backticks."""
    parts = re.split("`([^`]+)`", text)
    return tuple(Code(part) if at % 2 else part for at, part in enumerate(parts) if part)


def some(lines: Sequence[Line], most: int) -> Line:
    """The first few, and how many more there are."""
    shown = join(", ", lines[:most])
    return (*shown, f" and {len(lines) - most:,} more") if len(lines) > most else shown


def names(texts: Iterable[str], most: int) -> Line:
    """As `some`, with each set as code."""
    return some([(Code(text),) for text in texts], most)


def fit(blocks: Iterable[Block], capacity: Capacity) -> Iterator[Block]:
    """The blocks with all text printable and on one line, and with what does not fit counted."""
    for block in _with_fewer_titles(blocks, max(capacity.rows, TITLES_WITH_TABLES)):
        match block:
            case Headline(sentence, tone, subject):
                yield Headline(_fit_line(sentence, _TOP), tone, _fit_line(subject, _TOP))
            case Heading(line) | Title(line) | Paragraph(line) | Footnote(line):
                yield replace(block, line=_fit_line(line, capacity))
            case Listing(text, language):
                yield Listing(_fit_listing(text, capacity), language)
            case Map(title, matrix, results) if capacity.has_maps and matrix.entries:
                yield Map(_fit_line(title, capacity), matrix, results)
            case Alerts(lines) if lines:
                yield Alerts(_fit_list(lines, _TOP))
            case Bullets(lines) if lines:
                yield Bullets(_fit_list(lines, capacity))
            case Table(_, rows) if rows:
                yield from _fit_table(block, capacity)
            case Command(text):
                yield Command(one_line(clip(text, 10 * capacity.characters)))
            case Collapsed(title, inner, brief):
                less = replace(capacity, rows=capacity.collapsed_rows)
                if shown := list(fit(inner if capacity.can_fold or brief is None else brief, less)):
                    yield Collapsed(title, shown)
            case Rule():
                yield block


def left_out(what: str, rows: Iterable[TableRow] = ()) -> Paragraph:
    """Says what a report has no room for."""
    tally: Counter[str] = Counter()
    for row in rows:
        tally.update(row.tally)
    cuts = ", ".join(f"{count(number, 'cut')} {name}" for name, number in tally.items())
    detail = f" ({cuts})" if cuts else ""
    return Paragraph((f"Not shown: {what}{detail}. The result file has them all.",))


def findings_among(blocks: Iterable[Block]) -> str:
    """Such as "3 more findings (new problem: 2, fixed: 1)"."""
    tally = Counter(block.kind for block in blocks if isinstance(block, Title) and block.kind)
    kinds = ", ".join(f"{kind}: {number:,}" for kind, number in tally.items())
    return count(tally.total(), "more finding") + (f" ({kinds})" if kinds else "")


def _with_fewer_titles(blocks: Iterable[Block], most: int) -> Iterator[Block]:
    for are_findings, run in groupby(blocks, lambda it: isinstance(it, Title) and bool(it.kind)):
        members = [*run]
        if are_findings and len(members) > most:
            members[most:] = [left_out(findings_among(members[most:]))]
        yield from members


def _fit_table(table: Table, capacity: Capacity) -> Iterator[Block]:
    shown, rest = table.rows[: capacity.rows], table.rows[capacity.rows :]
    yield Table(
        [_fit_line(cell, capacity) for cell in table.header],
        [TableRow([_fit_line(cell, capacity) for cell in row.cells], row.tally) for row in shown],
    )
    if rest:
        yield left_out(count(len(rest), "more row"), rest)


def _fit_list(lines: Sequence[Line], capacity: Capacity) -> list[Line]:
    most = max(capacity.rows, _LEAST_BULLETS)
    shown = [_fit_line(line, capacity) for line in lines[:most]]
    if len(lines) > most:
        shown.append((f"And {len(lines) - most:,} more, in the result file.",))
    return shown


def _fit_listing(text: str, capacity: Capacity) -> str:
    lines, most = text.rstrip("\n").split("\n"), _LINES_PER_ROW * capacity.rows
    shown = [
        clip(printable(line[: capacity.characters + 1]), capacity.characters)
        for line in lines[:most]
    ]
    if len(lines) > most:
        shown.append(f"… and {count(len(lines) - most, 'more line')}, in the result file")
    return "\n".join(shown)


def _fit_line(line: Line, capacity: Capacity) -> Line:
    return tuple(_fit_span(span, capacity.characters) for span in line)


def _fit_span(span: Span, length: int) -> Span:
    # Spelling characters out makes text longer, so it is clipped on both sides of that.
    text = clip(one_line(text_of(span)[: length + 1]), length)
    match span:
        case Code():
            return Code(text if text.strip() else f'"{text}"')
        case Toned(_, tone):
            return Toned(text, tone)
    return text
