"""A report as one self-contained page, with a map of the cuts."""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from diffcut._model.result import Result, Verification
from diffcut._report import document as doc
from diffcut._report.formats.cutmap import CutMaps
from diffcut._report.report import report
from diffcut._report.text import clip, one_line, without_commands

_SCRIPTS = ("data.js", "boxes.js", "inspector.js", "map.js")
"""Joined into one module, in this order, since a page that is one file cannot import."""

_CAPACITY = doc.Capacity(rows=500, collapsed_rows=500, characters=2_000, has_maps=True)


def html(results: Sequence[Result | Verification]) -> str:
    maps = CutMaps()
    blocks = (
        _map(block, maps) if isinstance(block, doc.Map) else _block(block)
        for block in doc.fit(report(results), _CAPACITY)
    )
    articles = ["<article>", *blocks, "</article>"]
    every = (
        r for each in results for r in (each.results if isinstance(each, Verification) else [each])
    )
    names = ", ".join(dict.fromkeys(result.package.name for result in every))
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    page = "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>diffcut: {escape(one_line(clip(names, 200)))}</title>",
            f"<style>{style}</style>\n</head>\n<body>",
            *articles,
            f'<script type="application/json" id="cuts">{maps.as_json()}</script>',
            f'<script type="module">{script}</script>\n</body>\n</html>\n',
        ]
    )
    return without_commands(page, mark="<wbr>")


def _map(block: doc.Map, maps: CutMaps) -> str:
    section = f'<section class="map" data-map="{maps.add(block.matrix, block.results)}">'
    note = "<noscript>The map needs JavaScript. The tables do not.</noscript>"
    return f"{_tag('h2', block.title)}{section}{note}</section>"


def _blocks(blocks: Iterable[doc.Block]) -> str:
    return "\n".join(map(_block, blocks))


def _block(block: doc.Block) -> str:
    match block:
        case doc.Headline(sentence, tone, subject):
            return f'<header class="{tone}">{_tag("h1", sentence)}{_tag("p", subject)}</header>'
        case doc.Heading(line):
            return _tag("h2", line)
        case doc.Title(line):
            return _tag("h2", line)
        case doc.Listing(text):
            return _tag("pre", (text,))
        case doc.Map():
            return ""
        case doc.Paragraph(line) | doc.Footnote(line):
            return _tag("p", line)
        case doc.Alerts(lines):
            return f'<ul class="alerts">{_tags("li", lines)}</ul>'
        case doc.Bullets(lines):
            return f"<ul>{_tags('li', lines)}</ul>"
        case doc.Table(header, rows):
            cells = "\n".join(f"<tr>{_tags('td', row.cells)}</tr>" for row in rows)
            table = f"<thead><tr>{_tags('th', header)}</tr></thead><tbody>{cells}</tbody>"
            return f'<div class="scroll"><table>{table}</table></div>'
        case doc.Command(text):
            return _tag("pre", (text,))
        case doc.Collapsed(title, inner):
            return f"<details>{_tag('summary', (title,))}{_blocks(inner)}</details>"
        case doc.Rule():
            return "<hr>"


def _tags(name: str, lines: Iterable[doc.Line]) -> str:
    return "".join(_tag(name, line) for line in lines)


def _tag(name: str, line: doc.Line) -> str:
    return f"<{name}>{''.join(map(_span, line))}</{name}>"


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
