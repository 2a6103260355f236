"""What an ecosystem is given, and gives back, when it sets up a change's own tests."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from diffcut._builds.ecosystem import Project, TreeContext
from diffcut._builds.trees import Tree
from diffcut._model.verdicts import Side
from diffcut._sandbox.steps import Steps

PAIR: tuple[Side, Side] = ("baseline", "candidate")


@dataclass(frozen=True)
class SuiteJob:
    """Its paths are relative to the top of the repository."""

    files: Mapping[Project, Sequence[str]]
    """The test files of each package, as the candidate's tree has it."""
    code: Sequence[str]
    """The changed files that are no part of the tests."""
    added_words: Collection[str]
    """Those in the lines that the change adds to them."""
    trees: Mapping[Side, Tree]
    copies: Mapping[Side, Path]
    """Of the trees, to run in. Both have the change's tests."""
    context: TreeContext
    has_command: bool
    """Whether the user names the runner."""
    build_command: str | None
    requirements: Sequence[str]
    as_of: datetime | None


class Order(NamedTuple):
    """For one run of a batch."""

    report: Path
    """Where to write the results, as JUnit's XML or as Jest's JSON."""
    seconds: float
    seconds_each: float
    only: Mapping[str, Sequence[str]]
    """Each test's id, with its name after those of its groups. If it is empty, all are run."""
    new: Sequence[str]
    """The names of the test functions that the change adds or edits."""


@dataclass(frozen=True)
class Batch:
    """The test files that one command runs, on one side."""

    runner: str
    files: Sequence[str]
    steps: Steps
    cwd: Path
    argv: Callable[[Order], Sequence[str | Path]] | None
    """None where the runner is not known."""
    ends_hung_tests: bool = False
    """Whether the runner can end any one test and go on with the next."""


class Suite(Protocol):
    @property
    def batches(self) -> Sequence[Mapping[Side, Batch]]: ...

    def build(self) -> bool:
        """Take the slow steps that most tests do without. False if there are none left."""

    def unloadable(self, batch: Batch) -> AbstractContextManager[Batch | None]:
        """A candidate's batch in which loading the changed code fails. None if there is no code."""
