"""A report as text for a terminal or a log."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

from tabulate import tabulate

from diffcut._judge.results import Saved
from diffcut._report import document as doc
from diffcut._report.report import report
from diffcut._report.text import without_commands

_CAPACITY = doc.Capacity(rows=100, collapsed_rows=20, characters=600, can_fold=False)
_TONES: dict[doc.Tone, str] = {"bad": "31", "good": "32", "doubt": "33", "plain": ""}
_BOLD, _CODE = "1", "36"
_GAP = 2
_NARROWEST = 12
_BLANK = "\u200b"
"""Holds an empty line open, which tabulate would drop. No text of a report has it."""

_Piece = tuple[str, str]
"""Text, and the SGR parameters with which to paint it."""


def terminal(results: Sequence[Saved], *, colour: bool = False, width: int = 100) -> str:
    blocks = doc.fit(report(results, rerun_hint=True), _CAPACITY)
    text = _Screen(colour, max(width, 20)).blocks(blocks)
    return without_commands(text) + "\n"


@dataclass(frozen=True)
class _Screen:
    colour: bool
    width: int

    def blocks(self, blocks: Iterable[doc.Block]) -> str:
        return "\n\n".join(map(self._block, blocks))

    def _block(self, block: doc.Block) -> str:
        match block:
            case doc.Headline(sentence, tone, subject):
                style = f"{_BOLD};{_TONES[tone]}".rstrip(";")
                return f"{self._text(sentence, style)}\n{self._text(subject)}"
            case doc.Heading(line):
                return self._text(line, _BOLD)
            case doc.Title(line, tone):
                return self._text(line, f"{_BOLD};{_TONES[tone]}".rstrip(";"))
            case doc.Listing(text):
                return "\n".join(f"    {line}".rstrip() for line in text.split("\n"))
            case doc.Map():
                return ""
            case doc.Paragraph(line) | doc.Footnote(line):
                return self._text(line)
            case doc.Alerts(lines):
                return "\n".join(self._text(line, _TONES["doubt"], "! ") for line in lines)
            case doc.Bullets(lines):
                return "\n".join(self._text(line, mark="- ") for line in lines)
            case doc.Table():
                return self._table(block)
            case doc.Command(text):
                return f"  $ {text}"  # Never wrapped, so that it can be copied.
            case doc.Collapsed(title, inner):
                return f"{self._text((title,), _BOLD)}\n{self.blocks(inner)}"
            case doc.Rule():
                return "=" * self.width

    def _text(self, line: doc.Line, style: str = "", mark: str = "") -> str:
        lines = self._wrap(self._pieces(line, style), self.width - len(mark))
        return self._paint((mark, style)) + f"\n{' ' * len(mark)}".join(lines)

    def _table(self, table: doc.Table) -> str:
        rows = [[self._pieces(cell, _BOLD) for cell in table.header]]
        rows += [[self._pieces(cell) for cell in row.cells] for row in table.rows]
        widths = _share(
            [max(map(_length, column)) for column in zip(*rows, strict=True)], self.width
        )
        header, *body = [
            ["\n".join(self._wrap(cell, width)) for cell, width in zip(row, widths, strict=True)]
            for row in rows
        ]
        rule = ["-" * width for width in widths]
        if any("\n" in cell for row in body for cell in row):  # Or the rows would run together.
            body = [each for row in body for each in (row, [_BLANK] * len(row))][:-1]
        text = tabulate([header, rule, *body], tablefmt="plain", disable_numparse=True)
        return "\n".join(line.rstrip() for line in text.replace(_BLANK, "").split("\n"))

    def _pieces(self, line: doc.Line, style: str = "") -> list[_Piece]:
        pieces = []
        for span in line:
            match span:
                case doc.Code(text):
                    pieces.append((text, style or _CODE))
                case doc.Toned(text, tone):
                    pieces.append((text, _TONES[tone] or style))
                case _:
                    pieces.append((span, style))
        return pieces

    def _wrap(self, pieces: Sequence[_Piece], width: int) -> list[str]:
        """Lines are broken in the bare text and painted afterwards, so no colour spills over."""
        bare = "".join(text for text, _ in pieces)
        width = max(width, 1)
        lines = []
        for found in re.finditer(rf"\S.{{0,{width - 1}}}(?<! )(?= |$)|\S{{{width}}}", bare):
            start, end = found.span()
            painted = []
            for text, style in pieces:
                painted.append(self._paint((text[max(start, 0) : max(end, 0)], style)))
                start, end = start - len(text), end - len(text)
            lines.append("".join(painted))
        return lines

    def _paint(self, piece: _Piece) -> str:
        text, style = piece
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text


def _length(pieces: Sequence[_Piece]) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for text, _ in pieces for char in text)


def _share(wanted: Sequence[int], width: int) -> list[int]:
    """Column widths that fit the screen, taken from the widest columns first."""
    space = width - _GAP * (len(wanted) - 1)
    cap = min(max(wanted), width)
    while cap > _NARROWEST and sum(min(want, cap) for want in wanted) > space:
        cap -= 1
    return [min(want, cap) for want in wanted]
