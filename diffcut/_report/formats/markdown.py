"""A report as GitHub-flavoured Markdown that fits in one comment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tabulate import tabulate

from diffcut._common.words import count
from diffcut._judge.results import Saved
from diffcut._report import document as doc
from diffcut._report.report import report

LIMIT = 59_000
"""In UTF-8 bytes, so that it holds however characters are counted, with room for a marker."""

_CAPACITIES = (
    doc.Capacity(150, 60, 600),
    doc.Capacity(60, 15, 300),
    doc.Capacity(20, 3, 200),
    doc.Capacity(4, 1, 160),
)

# GitHub finds mentions, references, commits, emoji and math after it has parsed the Markdown, so a
# backslash does not stop it. It leaves code alone: a word that could act is set as code.
_ACTIVE = re.compile(r"[@#$<>&*_`|\\\[\]]|:\S|www\.|gh-\d|[0-9a-f]{7}|.~|~\D|~$", re.IGNORECASE)
_WORD = re.compile(r"(\(*)(.+?(?:\(\))?)([,.;)]*|:)")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown(results: Sequence[Saved]) -> str:
    blocks = report(results)
    for capacity in _CAPACITIES:
        text = _blocks(doc.fit(blocks, capacity))
        if len(text.encode()) < LIMIT:
            return text + "\n"
    return "\n\n".join(_as_much_as_fits(blocks)) + "\n"


def _as_much_as_fits(blocks: Sequence[doc.Block]) -> Iterator[str]:
    """For more reports or flips than even short tables leave room for."""
    space = LIMIT - 1_000
    for index, block in enumerate(blocks):
        text = _blocks(doc.fit([block], _CAPACITIES[-1]))
        space -= len(text.encode()) + 2
        if space < 0:
            yield _block(_the_rest(blocks[index:]))
            return
        if text:
            yield text


def _the_rest(blocks: Sequence[doc.Block]) -> doc.Block:
    tables = [block for block in blocks if isinstance(block, doc.Table) and block.rows]
    reports = sum(isinstance(block, doc.Headline) for block in blocks)
    alerts = sum(len(block.lines) for block in blocks if isinstance(block, doc.Alerts))
    what = f"{count(reports, 'more report')}, {count(alerts, 'warning')}, "
    what += f"{doc.findings_among(blocks)} and "
    rows = (row for table in tables for row in table.rows)
    return doc.left_out(what + count(len(tables), "table"), rows)


def _blocks(blocks: Iterable[doc.Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: doc.Block) -> str:
    match block:
        case doc.Headline(sentence, _, subject):
            return f"**{_inline(sentence)}** {_inline(subject)}"
        case doc.Heading(line):
            return f"#### {_inline(line)}"
        case doc.Title(line):
            return f"**{_inline(line)}**"
        case doc.Footnote(line):
            return f"<sub>{_inline(line)}</sub>"
        case doc.Listing(text, language):
            fence = "`" * max({2, *_backticks(text)}) + "`"
            return f"{fence}{language}\n{text}\n{fence}"
        case doc.Map():
            return ""
        case doc.Paragraph(line):
            return _paragraph(line)
        case doc.Alerts(lines):
            return "> [!WARNING]\n" + "\n>\n".join(f"> {_paragraph(line)}" for line in lines)
        case doc.Bullets(lines):
            return "\n".join(f"- {_paragraph(line)}" for line in lines)
        case doc.Table():
            return _table(block)
        case doc.Command(text):
            # One line can close a fence only by starting with it.
            fence = "~~~" if text.lstrip().startswith("`") else "```"
            return f"{fence}sh\n{text}\n{fence}"
        case doc.Collapsed(title, inner):
            return f"<details><summary>{title}</summary>\n\n{_blocks(inner)}\n\n</details>"
        case doc.Rule():
            return "---"


def _table(table: doc.Table) -> str:
    def cells(lines: Sequence[doc.Line]) -> list[str]:
        return [_inline(line).replace("|", "\\|") for line in lines]

    rows = [cells(table.header), ["---"] * len(table.header)]
    rows += [cells(row.cells) for row in table.rows]
    # No alignment, or one long cell pads every row. The rule is a row for the same reason.
    return tabulate(rows, tablefmt="orgtbl", disable_numparse=True, stralign=None)


def _paragraph(line: doc.Line) -> str:
    return _BLOCK_START.sub(r"\1\\", _inline(line))


def _inline(line: doc.Line) -> str:
    # Two code spans that touch would read as one run of backticks, so they are made one span.
    parts = []
    for is_code, group in groupby(_pieces(line), key=lambda span: isinstance(span, doc.Code)):
        text = "".join(map(doc.text_of, group))
        parts.append(_code(text) if is_code else re.sub(r"(?<! )~", r"\\~", text))
    return "".join(parts).strip()


def _pieces(line: doc.Line) -> Iterator[doc.Span]:
    for is_code, group in groupby(line, key=lambda span: isinstance(span, doc.Code)):
        if is_code:
            yield from group
            continue
        for word in re.findall(r" +|[^ ]+", "".join(map(doc.text_of, group))):
            if _ACTIVE.search(word) and (parts := _WORD.fullmatch(word)):
                yield from filter(None, (parts[1], doc.Code(parts[2]), parts[3]))
            else:
                yield word


def _code(text: str) -> str:
    # The shortest run of backticks that the text lacks: cmark opens no span with a very long one.
    runs = _backticks(text)
    fence = "`" * min(set(range(1, len(runs) + 2)) - runs)
    pad = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _backticks(text: str) -> set[int]:
    return {len(run) for run in re.findall("`+", text)}
