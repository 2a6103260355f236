"""A report as one self-contained page, on which each finding leads to its cuts in a map."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import chain, groupby, repeat

from diffcut._common.words import clip
from diffcut._judge.results import Saved
from diffcut._report import document as doc
from diffcut._report.formats.cutmap import CutMaps
from diffcut._report.formats.terms import ABOUT, GLOSSARY
from diffcut._report.report import report
from diffcut._report.text import without_commands

_STYLES = ("page.css", "map.css")
_SCRIPTS = (
    "data.js",
    "words.js",
    "boxes.js",
    "legend.js",
    "difference.js",
    "observations.js",
    "wire.js",
    "inspector.js",
    "moves.js",
    "map.js",
    "page.js",
)
"""Joined into one module, in this order, since a page that is one file cannot import."""

_CAPACITY = doc.Capacity(rows=500, collapsed_rows=500, characters=2_000, has_maps=True)
_LONG_CELL = 24
_PHONE_LINE = 36
"""The characters that fit across a phone."""


def html(saved: Sequence[Saved]) -> str:
    fitted = list(doc.fit(report(saved), _CAPACITY))
    maps = CutMaps()
    reports = (list(group) for _, group in groupby(fitted, lambda b: isinstance(b, doc.Rule)))
    content = [_Layout(blocks, maps).blocks(blocks) for blocks in reports]
    style, script = ("\n".join(map(_asset, names)) for names in (_STYLES, _SCRIPTS))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    text = "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>diffcut: {escape(_title(fitted))}</title>",
            f"<style>{style}</style>\n</head>\n<body>\n<main>",
            _tag("p", (ABOUT,), ' class="hint about"'),
            *content,
            _glossary(),
            f'</main>\n<script type="application/json" id="cuts">{maps.as_json()}</script>',
            f'<script type="module">{script}</script>\n</body>\n</html>\n',
        ]
    )
    return without_commands(text, mark="<wbr>")


class _Layout:
    """One of a page's reports. Its findings lead to its own maps, which may come later."""

    def __init__(self, blocks: Sequence[doc.Block], maps: CutMaps) -> None:
        self._maps = maps
        self._own = list(_maps_in(blocks))
        self._headings = 0
        for block in self._own:
            maps.add(block)

    def blocks(self, blocks: Iterable[doc.Block]) -> str:
        return "\n".join(map(self._block, blocks))

    def _block(self, block: doc.Block) -> str:
        match block:
            case doc.Headline(sentence, tone, subject):
                return f'<header class="{tone}">{_tag("h1", sentence)}{_tag("p", subject)}</header>'
            case doc.Heading(line):
                self._headings += 1
                return _tag("h2", line)
            case doc.Title():
                return self._finding(block)
            case doc.Map(title):
                number = self._maps.number(block)
                return (
                    f'{_tag("h2", title)}<section class="map" data-map="{number}">'
                    "<noscript>The map needs JavaScript. The tables do not.</noscript></section>"
                )
            case doc.Paragraph(line):
                return _tag("p", line)
            case doc.Footnote(line):
                return _tag("p", line, ' class="hint"')
            case doc.Alerts(lines):
                return f'<ul class="alerts">{_tags("li", lines)}</ul>'
            case doc.Bullets(lines):
                return f"<ul>{_tags('li', lines)}</ul>"
            case doc.Table():
                return _table(block)
            case doc.Command(text) | doc.Listing(text):
                return _tag("pre", (text,), ' class="listing"')
            case doc.Collapsed(title, inner):
                summary = _tag("summary", (title,))
                return f"<details>{summary}{self.blocks(inner)}</details>"
            case doc.Rule():
                return "<hr>"

    def _maps_here(self) -> Sequence[doc.Map]:
        """A bisection's maps share their row ids. It has a heading for each, in the same order."""
        flips = self._own[0].results[0].flips if self._own else None
        if flips is not None and len(self._own) == len(flips) + 1:
            return self._own[self._headings - 1 : self._headings]
        return self._own

    def _finding(self, title: doc.Title) -> str:
        number, links = self._maps.add_finding(title, self._maps_here())
        attributes = f' class="finding {title.tone}" id="finding-{number}" tabindex="-1"'
        anchors = []
        for link in links:
            probe = (" with ", doc.Code(link.probe)) if len(title.cuts) > 1 else ()
            cuts = "cut" if link.cuts == 1 else f"{link.cuts:,} cuts"
            line = (f"Show its {cuts}", *probe, " on the map")
            target = f' href="{escape(link.fragment)}" data-finding="{number}"'
            anchors.append(_tag("a", line, target))
        return f'{_tag("h2", title.line, attributes)}<p class="to-cuts">{"".join(anchors)}</p>'


def _maps_in(blocks: Iterable[doc.Block]) -> Iterator[doc.Map]:
    for block in blocks:
        if isinstance(block, doc.Map):
            yield block
        elif isinstance(block, doc.Collapsed):
            yield from _maps_in(block.blocks)


def _title(blocks: Sequence[doc.Block]) -> str:
    """What was measured, as the first headline has it."""
    first = next((block for block in blocks if isinstance(block, doc.Headline)), None)
    return clip(doc.plain(first.subject), 200) if first else ""


def _table(table: doc.Table) -> str:
    """On a phone, a wordy table has a line for each cell. One of numbers stays a table."""
    titles = [doc.plain(cell) for cell in table.header]
    lengths = [[len(doc.plain(cell)) for cell in row.cells] for row in table.rows]
    is_wordy = any(sum(row) > _PHONE_LINE and sum(row) > 4 * len(row) for row in lengths)
    rows = ("".join(map(_cell, row.cells, chain(titles, repeat("")))) for row in table.rows)
    head = f"<thead><tr>{_tags('th', table.header)}</tr></thead>"
    cells = "\n".join(f"<tr>{row}</tr>" for row in rows)
    kind = ' class="wordy"' * is_wordy
    return f'<div class="scroll"><table{kind}>{head}<tbody>{cells}</tbody></table></div>'


def _cell(line: doc.Line, title: str) -> str:
    attributes = f' data-title="{escape(title)}"' if title else ""
    return _tag("td", line, attributes + ' class="long"' * (len(doc.plain(line)) > _LONG_CELL))


def _glossary() -> str:
    entries = (_tag("dt", (term,)) + _tag("dd", (meaning,)) for term, meaning in GLOSSARY.items())
    summary = "<summary>The words that this page uses</summary>"
    return f'<details class="glossary">{summary}<dl>{"".join(entries)}</dl></details>'


def _tags(name: str, lines: Iterable[doc.Line]) -> str:
    return "".join(_tag(name, line) for line in lines)


def _tag(name: str, line: doc.Line, attributes: str = "") -> str:
    return f"<{name}{attributes}>{''.join(map(_span, line))}</{name}>"


def _span(span: doc.Span) -> str:
    match span:
        case doc.Code(text):
            return f"<code>{escape(text)}</code>"
        case doc.Toned(text, tone):
            return f'<span class="{tone}">{escape(text)}</span>'
    return escape(span)


def _asset(name: str) -> str:
    return (files("diffcut._report.formats") / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(source.encode()).digest()).decode()
