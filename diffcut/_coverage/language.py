"""What coverage has to know of a language. Each ecosystem has one."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

Kind: TypeAlias = Literal["code", "inert", "compiled", "data"]
"""An inert file is never run and never read, as with type declarations."""

ONLY_BRACKETS = re.compile(r"[\s()\[\]{},;:]*")


class UntoldError(Exception):
    """A file's lines cannot be told. The message is the reason, and starts with "it"."""


@dataclass(frozen=True)
class LineMarks:
    """Where a line's code is in one file that runs."""

    marks: frozenset[int]
    """The line has run once any of these is passed. A line that runs on import has none."""
    function: str = ""
    shown: tuple[str, int] | None = None
    """The path and line to name, where a source map gives them but lacks the source's text."""


class CodeFile(Protocol):
    """One file that can run. Its methods may raise UntoldError."""

    @property
    def sources(self) -> Mapping[str, str]:
        """The texts that it was made from, by path. Without a source map, that is itself."""

    def places(self, wanted: Mapping[str, Collection[int]]) -> Mapping[tuple[str, int], LineMarks]:
        """Of the wanted lines of each source, those that can run."""

    def shape(self) -> str:
        """The code without comments, types and layout."""

    def watch(self, marks: Collection[int]) -> object:
        """What the tracer needs to report these marks, ready for JSON."""


class TracedLanguage(Protocol):
    @property
    def tracer_variables(self) -> Mapping[str, str]:
        """What a worker's environment needs for tracing, beside the plan."""

    def kind(self, path: str) -> Kind: ...

    def read(self, root: Path, path: str, *, use_map: bool) -> CodeFile: ...

    def module_key(self, path: str) -> str:
        """Equal for files that are the same module, built for different module systems."""

    def entry_points(self, root: Path) -> Mapping[str, object]:
        """By file, the metadata that decides which code an import loads."""
