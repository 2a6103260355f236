"""What the test files that a change adds or edits did, with the change and without it."""

from typing import Literal, TypeAlias

from msgspec import Struct

from diffcut._model.observed import Count

TestChange: TypeAlias = Literal[
    "now-fails", "now-passes", "needs-new-code", "flaky", "always-fails", "always-passes"
]
"""The most telling first."""


class OwnTest(Struct, frozen=True):
    id: str
    change: TestChange
    is_new: bool = True
    """Whether the change adds or edits this very test, and not only its file."""
    failure: str = ""
    """From before the change, if it failed there alone."""


class OwnTests(Struct, frozen=True, kw_only=True):
    runner: str = ""
    cases: tuple[OwnTest, ...] = ()
    skipped: Count = 0
    """Further tests, which one of the builds skipped or had no time for."""
    loads_change: bool | None = None
    """Whether the tests load the changed code. Null where that cannot be told."""
    problem: str = ""
    """Why some or all of the tests could not be run."""
    source: str = ""
    commit: str = ""
    dirty: bool = False
    start: str = ""
    """The commit from which the change starts. With the change's tests, it is their baseline."""

    def that(self, change: TestChange) -> list[OwnTest]:
        return [each for each in self.cases if each.change == change]
