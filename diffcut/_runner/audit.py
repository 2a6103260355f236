"""Checking rows measured in reused processes against fresh ones."""

import time
from collections.abc import Hashable, Mapping

from diffcut._judge.observation import Observation
from diffcut._judge.rows import Runs
from diffcut._judge.verdicts import ends_by_chance, variation
from diffcut._model.observed import differences
from diffcut._model.records import CutPoint, Outcome, Row
from diffcut._model.verdicts import MOVES, Side
from diffcut._runner.repeats import CaseRunner, StateLeakError, together

_MOST_SAMPLES = 200
_LEAST_COST = 0.15
_LEAST_SECONDS = 0.4
_SHARE = 0.02
"""Each side's samples may take that many seconds, and this share of what the cuts have taken."""
_REPEATS = 4


class Audit:
    """Raises StateLeakError if one cut's leftovers have changed another's result."""

    def __init__(self, cases: CaseRunner, rows: dict[CutPoint, Row], *, is_search: bool) -> None:
        self._cases = cases
        # A search meets many old defects, which nobody has asked about.
        self._sure_levels = 1 if is_search else 2
        self._rows = rows
        self._began = time.monotonic()
        self._checked: dict[Side, set[CutPoint]] = {side: set() for side in cases.runners}

    async def sample(self) -> None:
        """Check the rows so far. A later call checks only what is new since."""
        reused = [side for side, runner in self._cases.runners.items() if runner.reuses]
        await together([self._check(side, cut) for side in reused for cut in self._choose(side)])

    async def control_again(self, cut: CutPoint, earlier: Runs) -> None:
        """State that builds up slowly shows in the control, once every cut has run."""
        runs = {side: [*seen] for side, seen in earlier.items()}
        case = self._cases.shared.plan.case(cut)
        for side, runner in self._cases.runners.items():
            if runner.reuses:
                runs[side] += await together(runner.run(case) for _ in [*runner.pool.idle])
        await self._cases.rule_out_leaks(case, await self._cases.masked(case, runs))

    def _choose(self, side: Side) -> list[CutPoint]:
        """Every kind of move and of defect, then other kinds of outcome while time allows.

        Of each kind it is the cut measured last, when the most state had built up.
        """
        runner, checked = self._cases.runners[side], self._checked[side]
        seconds = _LEAST_SECONDS + _SHARE * (time.monotonic() - self._began)
        most = min(
            _MOST_SAMPLES, max(1, int(seconds / max(runner.pool.fresh_seconds, _LEAST_COST)))
        )
        reused = {
            cut: row
            for cut, row in self._rows.items()
            if getattr(row, side) and cut not in runner.ran_fresh and not cut.is_control
        }
        chosen: list[CutPoint] = []
        for level, kinds in enumerate(_kinds(reused, side)):
            for cuts in reversed(kinds.values()):
                if checked.isdisjoint(cuts) and (level < self._sure_levels or len(checked) < most):
                    checked.add(cuts[-1])
                    chosen.append(cuts[-1])
        return chosen

    async def _check(self, side: Side, cut: CutPoint) -> None:
        cases, runner = self._cases, self._cases.runners[side]
        case = cases.shared.case(cut)
        first = await runner.run(case, fresh=True)
        fresh, reused = cases.judge.outcome(side, case, [first]), getattr(self._rows[cut], side)
        if _agrees(fresh, reused, first):
            return
        second = await runner.run(case, fresh=True)
        if not variation(first, second):
            raise StateLeakError(side, differences(fresh, reused) or ["verdict"])
        self._rows[cut] = await cases.repeat(case, {side: [first, second]}, _REPEATS)


def _agrees(fresh: Outcome, reused: Outcome, seen: Observation) -> bool:
    if fresh.verdict not in (reused.verdict, *reused.verdicts):
        return False
    return ends_by_chance(seen) or set(differences(fresh, reused)) <= set(reused.flaky)


def _kinds(rows: Mapping[CutPoint, Row], side: Side) -> tuple[dict[Hashable, list[CutPoint]], ...]:
    """The cuts by kind of outcome, the moves and the defects first, and then all in more detail."""
    levels: tuple[dict[Hashable, list[CutPoint]], ...] = ({}, {}, {}, {})
    for cut, row in rows.items():
        outcome: Outcome = getattr(row, side)
        if row.change in MOVES or outcome.is_defect:
            kind = row.change, outcome.verdict, outcome.weak
            levels[row.change not in MOVES].setdefault(kind, []).append(cut)
        levels[2].setdefault((cut.ending, outcome.verdict), []).append(cut)
        seen = outcome.error and outcome.error.type, id(outcome.delivered), id(outcome.content)
        levels[3].setdefault((cut.series, outcome.verdict, seen), []).append(cut)
    return levels
