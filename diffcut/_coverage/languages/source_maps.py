"""Source maps: which line of which source each piece of a built file came from."""

import base64
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from diffcut._coverage.language import UntoldError

_LINK = re.compile(r"/[/*][#@] sourceMappingURL=([^\s*]+)\s*(?:\*/\s*)?(?://.*\s*)*\Z")
_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class _Document(msgspec.Struct, rename="camel"):
    sources: list[str] = []
    mappings: str = ""
    sources_content: list[str | None] | None = None
    source_root: str | None = None
    sections: "list[_Section]" = []
    """An index map has these in place of the other fields."""


class _Offset(msgspec.Struct):
    line: int = 0
    column: int = 0


class _Section(msgspec.Struct):
    offset: _Offset
    map: _Document


class Segment(NamedTuple):
    """Lines and columns count from 0."""

    line: int
    column: int
    end: int | None
    """The column of the next segment on the line."""
    source: int
    source_line: int
    source_column: int


@dataclass(frozen=True)
class SourceMap:
    paths: list[str]
    texts: list[str | None]
    sections: list[_Section]

    def segments(self) -> Iterator[Segment]:
        first = 0
        for section in self.sections:
            yield from _segments(section, first)
            first += len(section.map.sources)


def _segments(section: _Section, first: int) -> Iterator[Segment]:
    """`first` is the number of the section's first source among those of all sections."""
    source = source_line = source_column = 0
    for line, text in enumerate(section.map.mappings.split(";"), section.offset.line):
        column = section.offset.column * (line == section.offset.line)
        steps = [_numbers(each) for each in text.split(",") if each]
        for at, step in enumerate(steps, 1):
            column += step[0]
            if len(step) >= 4:
                source += step[1]
                source_line += step[2]
                source_column += step[3]
                if not 0 <= source < len(section.map.sources):
                    raise UntoldError("its source map is damaged")
                end = column + steps[at][0] if at < len(steps) else None
                yield Segment(line, column, end, first + source, source_line, source_column)


def find_map(root: Path, path: str, text: str) -> SourceMap | None:
    """The map that a file links to, if the package ships it and it can be read."""
    link = _LINK.search(text, max(0, text.rfind("sourceMappingURL=") - 4))
    if not link:
        return None
    url, folder = link[1], posixpath.dirname(path)
    try:
        if url.startswith("data:"):
            head, _, body = url.partition(",")
            data = base64.b64decode(body) if head.endswith(";base64") else unquote(body).encode()
        else:
            place = posixpath.normpath(posixpath.join(folder, unquote(urlsplit(url).path)))
            data, folder = _shipped(root, place) or b"", posixpath.dirname(place)
        document = msgspec.json.decode(data, type=_Document)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    paths, texts = [], []
    sections = document.sections or [_Section(_Offset(), document)]
    for part, at in ((it.map, at) for it in sections for at in range(len(it.map.sources))):
        name = posixpath.join(part.source_root or "", part.sources[at])
        # As in webpack://name/./src/index.ts, which starts at the project.
        name, is_url = re.subn(r"^[\w-]+://(?:@[^/]*/)?[^/]*", "", name)
        name = name.removeprefix("/./") if is_url else posixpath.join(folder, name)
        place = posixpath.normpath(name)
        content = next(iter((part.sources_content or [])[at:]), None)
        if content is None and (shipped := _shipped(root, place)) is not None:
            content = shipped.decode(errors="replace")
        paths.append(_shown(place))
        texts.append(content)
    is_usable = any(it.map.mappings.strip(";") for it in sections) and paths and path not in paths
    return SourceMap(paths, texts, sections) if is_usable else None


def _shipped(root: Path, path: str) -> bytes | None:
    """Never a file outside the package, whatever a map says."""
    try:
        place = (root / path).resolve()
        return place.read_bytes() if place.is_relative_to(root.resolve()) else None
    except (OSError, ValueError):
        return None


def _shown(path: str) -> str:
    """Without the folders of the machine that built it."""
    if "node_modules/" in path:
        return path.rpartition("node_modules/")[2]
    if path.startswith("/"):
        return path[path.rfind("/src/" if "/src/" in path else "/") + 1 :]
    return re.sub(r"^(\.\./)+|^dist/(?=src/)", "", path)


@lru_cache(maxsize=1 << 14)
def _numbers(segment: str) -> tuple[int, ...]:
    """Each digit holds five bits and says whether more follow. The lowest bit is the sign."""
    numbers, value, shift = [], 0, 0
    for digit in map(_DIGITS.find, segment):
        value |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    if shift:
        raise UntoldError("its source map is damaged")
    return tuple(numbers)
