"""The changed lines of one package."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from diffcut._coverage.diffing import differing_lines
from diffcut._coverage.generated_text import GeneratedText, without_hash
from diffcut._coverage.language import CodeFile, LineMarks, TracedLanguage, UntoldError
from diffcut._coverage.module_formats import group_formats
from diffcut._coverage.pairing import Pair, pair_up

Mark: TypeAlias = tuple[str, int]
"""A file that runs, by its path on this machine, and a point in it."""

_DOCUMENT = re.compile(
    r"\.(md|mdx|rst|adoc)$|(^|/)\.(git|changeset|eslint|prettier|npmignore|editorconfig)"
    r"|(^|/)(LICEN[CS]E|NOTICE|README|CHANGE(LOG|S)|HISTORY|AUTHORS|COPYING)[-\w]*(\.txt)?$"
)
_WORD = re.compile(r"[^\W_]+")
_COMPILED = "it is compiled, so it has no lines to trace"
_DATA = "it is a data file, which code may read"
_NO_LINE = "its code differs, but in no line that runs by itself"
_ENTRY_POINTS = "it changes which files an import loads"
_NOT_COMPARED = "the builds differ in too much code to compare these files"


class ChangedLine(NamedTuple):
    package: str
    path: str
    removed: bool
    number: int


class PackageFile(NamedTuple):
    package: str
    path: str


@dataclass
class Occurrences:
    """One changed line, in all the files that hold it."""

    function: str = ""
    text: str = ""
    on_import: bool = False
    marks: set[Mark] = field(default_factory=set)
    files: set[PackageFile] = field(default_factory=set)


@dataclass(frozen=True)
class Copy:
    """One side's copy of a package. If the side lacks it, it has no version and no files."""

    name: str
    version: str | None
    root: Path
    digests: Mapping[str, str]
    patched: frozenset[str] = frozenset()

    def text(self, path: str) -> str:
        return (self.root / path).read_bytes().decode(errors="surrogateescape")


@dataclass
class TraceAllowance:
    """What may still be parsed. Two releases far apart then take seconds, and not minutes."""

    files: int = 600
    size: int = 12 << 20

    def allows(self, size: int) -> bool:
        if self.files <= 0 or size > self.size:
            return False
        self.files, self.size = self.files - 1, self.size - size
        return True


@dataclass
class PackageChanges:
    lines: dict[ChangedLine, Occurrences] = field(default_factory=dict)
    untold: dict[PackageFile, str] = field(default_factory=dict)
    other_files: set[PackageFile] = field(default_factory=set)
    format_groups: list[frozenset[PackageFile]] = field(default_factory=list)
    locations: dict[str, PackageFile] = field(default_factory=dict)
    """The changed files of code, by their paths on this machine."""
    watch: dict[str, object] = field(default_factory=dict)
    """By path on this machine, what the tracer needs."""

    @property
    def differs(self) -> bool:
        return bool(self.lines or self.untold or self.other_files)


@dataclass
class _Module:
    """A changed file of code. Each pair has the baseline's and then the candidate's."""

    file: PackageFile
    paths: Pair
    codes: tuple[CodeFile | None, ...]


def compare_copies(
    language: TracedLanguage,
    old: Copy,
    new: Copy,
    versions: tuple[str, str],
    budget: TraceAllowance,
    *,
    only_scripts_edited: bool = False,
) -> PackageChanges:
    """`versions` are those of the measured package, with which a sibling may be stamped too."""
    if only_scripts_edited:
        old, new = _without_rebuilt(language, old, new)
    own = [(old.version, new.version)] if old.version and new.version else []
    generated = GeneratedText([versions, *own], old.digests.keys() ^ new.digests.keys())
    return _Comparison(language, (old, new), generated, budget).changes()


def _without_rebuilt(language: TracedLanguage, old: Copy, new: Copy) -> tuple[Copy, Copy]:
    """A compiler gives other bytes each time. But it may have compiled an edited script."""
    unlike = {path for path, _ in old.digests.items() ^ new.digests.items()}
    compiled = {path for path in unlike if language.kind(path) == "compiled"}
    stems = (
        {re.sub(r"\.[^/]*$", "", it) for it in paths} for paths in (compiled, unlike - compiled)
    )
    if set.intersection(*stems):
        return old, new
    kept = (
        {path: it for path, it in c.digests.items() if path not in compiled} for c in (old, new)
    )
    return replace(old, digests=next(kept)), replace(new, digests=next(kept))


@dataclass
class _Comparison:
    language: TracedLanguage
    copies: tuple[Copy, Copy]
    generated: GeneratedText
    budget: TraceAllowance
    found: PackageChanges = field(default_factory=PackageChanges)
    _words: dict[str, set[str]] = field(default_factory=dict)
    """By file, those of its changed lines."""

    def changes(self) -> PackageChanges:
        old, new = self.copies
        before = {path for path, digest in old.digests.items() if new.digests.get(path) != digest}
        after = {path for path, digest in new.digests.items() if old.digests.get(path) != digest}
        # With nothing on the other side there is nothing to pair, and so nothing to read.
        readers = (old.text, new.text) if before and after else (str, str)
        modules = [m for pair in pair_up(before, after, *readers) if (m := self._sort(pair))]
        wanted = self._changed_source_lines(modules)
        for module in modules:
            try:
                self._add_lines(module, wanted)
            except UntoldError as error:
                self.found.untold[module.file] = str(error)
        untold = [file.path for file in self.found.locations.values() if file in self.found.untold]
        for group in group_formats(
            {**self._words, **dict.fromkeys(untold)}, self.language.module_key
        ):
            self.found.format_groups.append(
                frozenset(PackageFile(new.name, path) for path in group)
            )
        if old.version and new.version:
            were, are = (self.language.entry_points(copy.root) for copy in self.copies)
            for path in were.keys() | are.keys():
                if were.get(path) != are.get(path):
                    self.found.untold[PackageFile(new.name, path)] = _ENTRY_POINTS
        return self.found

    def _sort(self, paths: Pair) -> _Module | None:
        """Put a file where it belongs, unless it is code whose lines have to be looked at."""
        (old, new), found = self.copies, self.found
        file = PackageFile(new.name, paths[1] or paths[0] or "")
        kind = self.language.kind(file.path)
        if kind == "compiled":
            found.untold[file] = _COMPILED
        elif paths[0] and paths[1] and self._are_equal(old.text(paths[0]), new.text(paths[1])):
            if without_hash(paths[0]) != without_hash(paths[1]):
                found.other_files.add(file)
        elif kind == "inert" or (kind == "data" and _DOCUMENT.search(file.path)):
            found.other_files.add(file)
        elif kind == "data":
            found.untold[file] = _DATA
        else:
            places = [c.root / path for c, path in zip(self.copies, paths, strict=True) if path]
            if not self.budget.allows(sum(place.stat().st_size for place in places)):
                found.untold[PackageFile(new.name, "*")] = _NOT_COMPARED
                return None
            found.locations.update((str(place), file) for place in places)
            try:
                return _Module(file, paths, self._read(paths))
            except UntoldError as error:
                found.untold[file] = str(error)
        return None

    def _are_equal(self, old: str, new: str) -> bool:
        return old == new or self.generated.remove(old) == self.generated.remove(new)

    def _read(self, paths: Pair) -> tuple[CodeFile | None, ...]:
        def read(*, use_map: bool) -> tuple[CodeFile | None, ...]:
            return tuple(
                self.language.read(copy.root, path, use_map=use_map) if path else None
                for copy, path in zip(self.copies, paths, strict=True)
            )

        # A patch leaves the source map as it was.
        codes = read(use_map=all(copy.patched.isdisjoint(paths) for copy in self.copies))
        is_mapped = {path not in c.sources for c, path in zip(codes, paths, strict=True) if c}
        return codes if len(is_mapped) == 1 else read(use_map=False)

    def _changed_source_lines(
        self, modules: list[_Module]
    ) -> list[dict[tuple[str, str], set[int]]]:
        """For each side, by path and text. A source may be in several files, or move among them."""
        texts: tuple[dict[str, str], ...] = ({}, {})
        for module in modules:
            for known, code in zip(texts, module.codes, strict=True):
                known.update(code.sources if code else {})
        old, new = texts
        by_name = pair_up(old, new, old.__getitem__, new.__getitem__)
        pairs = {(a, old[a] if a else "", b, new[b] if b else "") for a, b in by_name}
        for module in modules:
            if not ((was := module.codes[0]) and (now := module.codes[1])):
                continue
            # Two bundles may give one name to different sources.
            shared = was.sources.keys() & now.sources.keys()
            pairs.update((name, was.sources[name], name, now.sources[name]) for name in shared)
        wanted: list[dict[tuple[str, str], set[int]]] = [{}, {}]
        unequal = [*{(before, after) for _, before, _, after in pairs if before != after}]
        remove = self.generated.remove
        found = differing_lines([(remove(before), remove(after)) for before, after in unequal])
        lines = dict(zip(unequal, found, strict=True))
        for a, before, b, after in sorted(pairs, key=lambda pair: (pair[0] or "", pair[2] or "")):
            removed, added = lines.get((before, after), (set(), set()))
            wanted[0][a or "", before], wanted[1][b or "", after] = removed, added
        return wanted

    def _add_lines(self, module: _Module, wanted: list[dict[tuple[str, str], set[int]]]) -> None:
        places: list[Mapping[tuple[str, int], LineMarks]] = []
        for code, changed in zip(module.codes, wanted, strict=True):
            sources = code.sources.items() if code else ()
            lines = {
                name: changed[name, text] for name, text in sources if changed.get((name, text))
            }
            places.append(code.places(lines) if code and lines else {})
        if not any(places):
            self._check_nothing_is_hidden(*module.codes)
            self.found.other_files.add(module.file)
        for side, code in enumerate(module.codes):
            if code and places[side]:
                self._record(module, side, code, places[side])

    def _record(
        self,
        module: _Module,
        side: int,
        code: CodeFile,
        places: Mapping[tuple[str, int], LineMarks],
    ) -> None:
        location = str(self.copies[side].root / (module.paths[side] or ""))
        texts = {name: code.sources[name].split("\n") for name in {name for name, _ in places}}
        words = self._words.setdefault(module.file.path, set())
        for (name, at), place in places.items():
            words.update(_WORD.findall(texts[name][at - 1]))
            path, number = place.shown or (name, at)
            line = ChangedLine(module.file.package, path, side == 0, number)
            entry = self.found.lines.setdefault(line, Occurrences())
            entry.function = entry.function or place.function
            entry.text = entry.text or texts[name][at - 1]
            entry.on_import |= not place.marks
            entry.marks.update((location, mark) for mark in place.marks)
            entry.files.add(module.file)
        if marks := {mark for place in places.values() for mark in place.marks}:
            self.found.watch[location] = code.watch(marks)

    def _check_nothing_is_hidden(self, old: CodeFile | None, new: CodeFile | None) -> None:
        """A moved bracket or another compiler changes the code, though no line that counts."""
        is_comparable = old and new and len(old.sources) == len(new.sources)
        if is_comparable and old and new and not self._are_equal(old.shape(), new.shape()):
            raise UntoldError(_NO_LINE)
