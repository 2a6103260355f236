"""JavaScript, as coverage sees it: which lines of a file or of its sources can run."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from diffcut._coverage.language import ONLY_BRACKETS, Kind, LineMarks, UntoldError
from diffcut._coverage.languages.javascript_syntax import Script, Span, Token, Unit, insertions
from diffcut._coverage.languages.source_maps import Segment, SourceMap, find_map
from diffcut._system.files import ENVS

# Node runs no TypeScript from node_modules, so such a file counts only through a source map.
_INERT = re.compile(r"\.([cm]?ts|[jt]sx|map|flow|tsbuildinfo)$|(^|/)tsconfig[^/]*\.json$")
_FORMAT = re.compile(r"_?(esm?|[cm]js|commonjs|module|umd|iife|min|es\d+|esnext|dist|lib|build|js)")
_ENTRY_KEYS = ("type", "main", "exports", "imports")
_IDLE_LINE = re.compile(r"\s*(//|/\*(?!.*\*/\s*\S))|[\s{}]*(else|try|catch|finally|do)[\s{]*$")
_NAME = re.compile(
    r"(?:(?:async|static|get|set|public|private|protected|override) +|\* *)*([#\w$]+)"
)
_MOST_UNITS = 12
"""A line with more pieces than this was not written by hand."""


class JavaScript:
    @property
    def tracer_variables(self) -> Mapping[str, str]:
        # As a variable, it also reaches the threads and processes that an SDK starts.
        return {"NODE_OPTIONS": f"--import={(ENVS / 'node_tracer.mjs').as_uri()}"}

    def kind(self, path: str) -> Kind:
        if path.endswith((".js", ".mjs", ".cjs")):
            return "code"
        if path.endswith((".node", ".wasm")):
            return "compiled"
        return "inert" if _INERT.search(path) else "data"

    def read(self, root: Path, path: str, *, use_map: bool) -> "Module":
        try:
            text = (root / path).read_bytes().decode()
        except UnicodeDecodeError:
            raise UntoldError("it is not UTF-8") from None
        return Module(path, text, find_map(root, path, text) if use_map else None)

    def module_key(self, path: str) -> str:
        return "/".join(word for word in re.split(r"[-./]", path) if not _FORMAT.fullmatch(word))

    def entry_points(self, root: Path) -> Mapping[str, object]:
        try:
            manifest = json.loads((root / "package.json").read_bytes())
            # As text, since the order of the conditions in `exports` matters.
            return {"package.json": json.dumps([manifest.get(key) for key in _ENTRY_KEYS])}
        except (OSError, ValueError, AttributeError):
            return {}


class Module:
    def __init__(self, path: str, text: str, source_map: SourceMap | None) -> None:
        self._path, self._text, self._map = path, text, source_map
        self._marks: dict[Unit, int] = {}
        self._names: dict[Span, str] = {}
        pairs = zip(source_map.paths, source_map.texts, strict=True) if source_map else ()
        known = {name: text for name, text in pairs if text is not None}
        # Unless each source has a text and a name of its own, the built lines are compared.
        self._has_sources = source_map is not None and len(known) == len(source_map.paths)
        self.sources = known if self._has_sources else {path: text}

    def places(self, wanted: Mapping[str, Collection[int]]) -> dict[tuple[str, int], LineMarks]:
        if self._has_sources:
            return self._places_in_sources(wanted)
        numbers, starts = sorted(wanted[self._path]), self._script.line_starts
        found = self._script.tokens([(starts[n - 1], starts[n]) for n in numbers])
        if any(len({token.unit for token in tokens}) > _MOST_UNITS for tokens in found):
            lacking = "the text of its sources" if self._map else "a source map that fits it"
            raise UntoldError(f"it is minified, and ships without {lacking}")
        return {
            (self._path, number): self._place(tokens, self._origin(tokens[0], number))
            for number, tokens in zip(numbers, found, strict=True)
            if tokens
        }

    def shape(self) -> str:
        return self._script.shape(with_variables=not self._has_sources)

    def watch(self, marks: Collection[int]) -> object:
        return insertions((mark, unit) for unit, mark in self._marks.items() if mark in marks)

    @cached_property
    def _script(self) -> Script:
        return Script(self._text)

    @cached_property
    def _segments(self) -> list[Segment]:
        segments = sorted(self._map.segments(), key=lambda each: each[:2]) if self._map else []
        if segments and segments[-1].line >= len(self._script.line_starts) - 1:
            raise UntoldError("its source map does not fit it")
        return segments

    def _span(self, segment: Segment) -> Span:
        start, limit = self._script.line_starts[segment.line : segment.line + 2]
        end = limit if segment.end is None else start + segment.end
        return min(start + segment.column, limit), min(end, limit)

    def _places_in_sources(
        self, wanted: Mapping[str, Collection[int]]
    ) -> dict[tuple[str, int], LineMarks]:
        paths, lines = [*self.sources], set()
        for path, numbers in wanted.items():
            text, source = self.sources[path].split("\n"), paths.index(path)
            lines |= {(source, n - 1) for n in numbers if not _is_idle(text[n - 1])}
        segments = [each for each in self._segments if (each.source, each.source_line) in lines]
        found: dict[tuple[str, int], list[Token]] = {}
        spans = [*map(self._span, segments)]
        for each, tokens in zip(segments, self._script.tokens(spans), strict=True):
            # esbuild maps the variables that it adds to a function to the start of the source.
            if not (each.source_line or each.source_column):
                tokens = [token for token in tokens if not token.unit.in_function]
            # Further tokens may be another line's, which a minifier has given no segment.
            found.setdefault((paths[each.source], each.source_line + 1), []).extend(tokens[:1])
        return {
            line: self._place([token for token in tokens if token.is_word] or tokens, None)
            for line, tokens in found.items()
            if tokens
        }

    def _place(self, tokens: Sequence[Token], shown: tuple[str, int] | None) -> LineMarks:
        units = [token.unit for token in tokens if token.unit.in_function]
        marks = frozenset(self._marks.setdefault(unit, len(self._marks)) for unit in units)
        names = [*map(self._name, units[0].names)] if units else []
        return LineMarks(marks, ".".join(filter(None, names)), shown)

    def _segment_at(self, offset: int) -> Segment | None:
        at = bisect_right(self._segments, offset, key=lambda each: self._span(each)[0])
        return (
            self._segments[at - 1]
            if at and offset < self._span(self._segments[at - 1])[1]
            else None
        )

    def _origin(self, token: Token, number: int) -> tuple[str, int] | None:
        segment = self._segment_at(token.start) if self._map else None
        if not (self._map and segment):
            return None
        further = number - 1 - segment.line  # Within a string of several lines.
        return self._map.paths[segment.source], segment.source_line + 1 + further

    def _name(self, span: Span) -> str:
        """As the source has it, since a minifier renames functions."""
        if span not in self._names:
            name = self._script.text(span)
            segment = self._segment_at(span[0]) if self._has_sources else None
            if segment and self._span(segment)[0] == span[0]:
                lines = [*self.sources.values()][segment.source].split("\n")
                line = "".join(lines[segment.source_line : segment.source_line + 1])
                found = _NAME.match(line, segment.source_column)
                name = found[1] if found else name
            self._names[span] = name
        return self._names[span]


def _is_idle(line: str) -> bool:
    """A compiler may map code of its own making to such a line."""
    return bool(ONLY_BRACKETS.fullmatch(line) or _IDLE_LINE.match(line))
