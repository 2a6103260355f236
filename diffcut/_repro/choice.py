"""Which finding a script is to show, and at which cut."""

from collections.abc import Sequence
from dataclasses import dataclass

from diffcut._common.errors import UsageError
from diffcut._judge import symptoms
from diffcut._judge.results import Result
from diffcut._judge.symptoms import Symptom
from diffcut._model.records import Build, Finding, Outcome, Row
from diffcut._model.verdicts import Side

_GRAVITY = ("regressed", None, "still-broken", "fixed", "changed")


class UnscriptableError(UsageError):
    """A cut cannot be put in a script. Another cut of its finding may."""


@dataclass(frozen=True)
class Chosen:
    name: str
    """The finding's id, behind its probe's name where a file holds several results."""
    result: Result
    finding: Finding

    @property
    def side(self) -> Side:
        """The side that has the problem."""
        if self.finding.change is None:
            return "build"
        return "baseline" if self.finding.change == "fixed" else "candidate"

    @property
    def build(self) -> Build:
        return getattr(self.result, self.side) or Build("")

    def outcome(self, row: Row) -> Outcome:
        outcome: Outcome = getattr(row, self.side)
        return outcome

    def rows(self) -> list[Row]:
        """The cuts that show it as its example does, the smallest first."""
        by_id = {row.id: row for row in self.result.rows}
        example = by_id[self.finding.example]
        sizes = {(sent.stream, sent.spelling): len(sent.body) for sent in self.result.streams}

        def order(row: Row) -> tuple[float, ...]:
            share = 1 if row.is_whole else row.k / max(row.of, 1)
            return (
                bool(self.outcome(row).flaky),
                row.spelling != example.spelling,
                example.is_complete and not row.is_complete,
                row.cuts != "events",
                row.k == 0,  # An empty response is a special case, and convinces nobody.
                sizes.get((row.stream, row.spelling), 0) * share,
            )

        rows = (by_id[name] for name in self.finding.rows)
        return sorted((r for r in rows if self._symptom(r) == self._symptom(example)), key=order)

    def _symptom(self, row: Row) -> Symptom | None:
        return None if self.finding.change == "changed" else symptoms.problem(self.outcome(row))


def choose(results: Sequence[Result], wanted: str | None) -> Chosen:
    found = sorted(
        (
            Chosen(f"{result.probe.name}/" * (len(results) > 1) + finding.id, result, finding)
            for result in results
            for finding in result.findings
        ),
        key=lambda each: (
            each.finding.accepted is not None,
            _GRAVITY.index(each.finding.change),
            each.finding.weak,
        ),
    )
    if not found:
        raise UsageError(
            "The result has no finding, so there is nothing to show.",
            "To look further, measure again with --thorough.",
        )
    if wanted is None:
        return found[0]
    for each in found:
        if wanted in (each.finding.id, f"{each.result.probe.name}/{each.finding.id}"):
            return each
    listed = "".join(f"\n  {each.name}: {each.finding.title}" for each in found)
    raise UsageError(f"The result has no finding named '{wanted}'.", f"It has these:{listed}")
