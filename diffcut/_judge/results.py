"""Results as users hold them: what was measured, with what is concluded from it."""

from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from diffcut._judge.conclusion import Conclusion
from diffcut._judge.findings import findings
from diffcut._model.own_tests import OwnTests
from diffcut._model.records import (
    SCHEMA,
    Coverage,
    Finding,
    ResultRecord,
    RunOutcome,
    Unfit,
    Unprobed,
)


class Result(ResultRecord, frozen=True, kw_only=True, dict=True):
    """A comparison, a sweep or a bisection with one probe."""

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The gravest first."""
        return findings(self)

    @cached_property
    def conclusion(self) -> Conclusion:
        return Conclusion([self], self.coverage, self.expect_fix, self.expect_same)

    @property
    def exit_code(self) -> int:
        """0 if nothing regressed, 1 for a finding, 4 if the run cannot say."""
        return self.conclusion.exit_code


class Results(Struct, frozen=True, kw_only=True, dict=True):
    """A run of several probes."""

    schema: int = SCHEMA
    diffcut: str = ""
    created: str = ""
    command: str = ""
    cautions: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    sandbox: tuple[str, ...] = ()
    results: list[Result] = []
    """One for each probe."""

    @cached_property
    def conclusion(self) -> Conclusion:
        return Conclusion(self.results)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Each probe's own. The conclusion joins those that several probes show."""
        return tuple(finding for result in self.results for finding in result.findings)

    @property
    def exit_code(self) -> int:
        return self.conclusion.exit_code


class ProjectSweep(Results, frozen=True, kw_only=True):
    """The sweeps of all of a project's probes."""


class Verification(Results, frozen=True, kw_only=True):
    """What `verify` found out about one change. It has no results if nothing was replayed."""

    expect_fix: bool = False
    expect_same: bool = False
    unfit: tuple[Unfit, ...] = ()
    coverage: Coverage | None = None
    """Of all the probes together."""
    tests: OwnTests | None = None
    """Of the test files that the change adds or edits."""
    unprobed: Unprobed | None = None

    @cached_property
    def conclusion(self) -> Conclusion:
        expected = self.expect_fix, self.expect_same
        found = Conclusion(self.results, self.coverage, *expected, is_search=True, tests=self.tests)
        if self.unprobed or (self.unfit and self.tests):
            return replace(found, without_replays="not-reached" if self.unprobed else None)
        return found

    @property
    def outcome(self) -> RunOutcome | None:
        return self.conclusion.outcome


Saved: TypeAlias = Result | Verification | ProjectSweep
"""What a result file holds."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `result` holds the finished rows, and is marked incomplete."""

    def __init__(self, result: Saved) -> None:
        super().__init__()
        self.result = result
