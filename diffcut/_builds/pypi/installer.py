"""The small interface behind which uv and pip sit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.step import Step
from diffcut._system.process import Finished


@dataclass(frozen=True)
class Problem:
    interpreter: Interpreter
    requirements: Sequence[str]
    constraints: Sequence[str]
    """These bind a package if it is needed at all."""
    prefer: Mapping[str, str]
    as_of: str | None


@dataclass(frozen=True)
class Choice:
    name: str
    version: str | None
    """uv gives none for a package that a URL names."""
    url: str | None = None
    """Only for a package that comes from no index."""


class Installer(Protocol):
    undated: str
    """What it prints about a file whose index gives no date."""

    def resolve(self, step: Step, problem: Problem) -> list[Choice] | Finished:
        """Every package that is needed, or the run that failed."""

    def install(
        self, step: Step, interpreter: Interpreter, requirements: Sequence[str], folder: Path
    ) -> Finished:
        """Make an environment with just these. The result is the last step that ran."""
