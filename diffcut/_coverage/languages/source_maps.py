"""Source maps: which line of which source each piece of a built file came from."""

import base64
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from diffcut._coverage.language import UntoldError

_LINK = re.compile(r"//[#@] sourceMappingURL=(\S+)\s*(?://.*\s*)*\Z")
_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class _Document(msgspec.Struct, rename="camel"):
    sources: list[str]
    mappings: str
    sources_content: list[str | None] | None = None
    source_root: str | None = None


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
    mappings: str

    def segments(self) -> Iterator[Segment]:
        source = source_line = source_column = 0
        for line, text in enumerate(self.mappings.split(";")):
            column = 0
            steps = [_numbers(each) for each in text.split(",") if each]
            for at, step in enumerate(steps, 1):
                column += step[0]
                if len(step) >= 4:
                    source += step[1]
                    source_line += step[2]
                    source_column += step[3]
                    if not 0 <= source < len(self.paths):
                        raise UntoldError("its source map is damaged")
                    end = column + steps[at][0] if at < len(steps) else None
                    yield Segment(line, column, end, source, source_line, source_column)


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
            place = posixpath.normpath(posixpath.join(folder, unquote(url)))
            data, folder = _shipped(root, place) or b"", posixpath.dirname(place)
        document = msgspec.json.decode(data, type=_Document)
    except (ValueError, msgspec.DecodeError):
        return None
    paths, texts = [], []
    for at, name in enumerate(document.sources):
        name = posixpath.join(document.source_root or "", name)
        # As in webpack://name/./src/index.ts, which starts at the project.
        name, is_url = re.subn(r"^[\w-]+://(?:@[^/]*/)?[^/]*", "", name)
        name = name.removeprefix("/./") if is_url else posixpath.join(folder, name)
        place = posixpath.normpath(name)
        content = next(iter((document.sources_content or [])[at:]), None)
        if content is None and (shipped := _shipped(root, place)) is not None:
            content = shipped.decode(errors="replace")
        paths.append(_shown(place))
        texts.append(content)
    is_usable = document.mappings.strip(";") and paths and path not in paths
    return SourceMap(paths, texts, document.mappings) if is_usable else None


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
