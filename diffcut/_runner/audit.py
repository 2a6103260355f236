"""Checking rows measured in reused processes against fresh ones."""

import time
from collections.abc import Hashable, Mapping

from diffcut._judge.observation import Observation, differences
from diffcut._judge.verdicts import ends_by_chance, variation
from diffcut._model.records import CutPoint, Outcome, Row, Side
from diffcut._runner.rows import FINDINGS, RowMaker, Runs, StateLeakError, together

_MOST_SAMPLES = 200
_LEAST_COST = 0.15
_LEAST_SECONDS = 0.4
_SHARE = 0.02
"""Each side's samples may take that many seconds, and this share of what the cuts have taken."""
_REPEATS = 4


class Audit:
    """Raises StateLeakError if one cut's leftovers have changed another's result."""

    def __init__(self, maker: RowMaker, rows: dict[CutPoint, Row]) -> None:
        self._maker = maker
        self._rows = rows
        self._began = time.monotonic()
        self._checked: dict[Side, set[CutPoint]] = {side: set() for side in maker.runners}

    async def sample(self) -> None:
        """Check the rows so far. A later call checks only what is new since."""
        reused = [side for side, runner in self._maker.runners.items() if runner.reuses]
        await together([self._check(side, cut) for side in reused for cut in self._choose(side)])

    async def control_again(self, cut: CutPoint, earlier: Runs) -> None:
        """State that builds up slowly shows in the control, once every cut has run."""
        runs = {side: [*seen] for side, seen in earlier.items()}
        for side, runner in self._maker.runners.items():
            if runner.reuses:
                runs[side] += await together(runner.run(cut) for _ in [*runner.pool.idle])
        await self._maker.rule_out_leaks(cut, runs)

    def _choose(self, side: Side) -> list[CutPoint]:
        """Every kind of finding and of defect, then other kinds of outcome while time allows.

        Of each kind it is the cut measured last, when the most state had built up.
        """
        runner, checked = self._maker.runners[side], self._checked[side]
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
                if checked.isdisjoint(cuts) and (level == 0 or len(checked) < most):
                    checked.add(cuts[-1])
                    chosen.append(cuts[-1])
        return chosen

    async def _check(self, side: Side, cut: CutPoint) -> None:
        maker, runner = self._maker, self._maker.runners[side]
        first = await runner.run(cut, fresh=True)
        fresh, reused = maker.outcome(side, cut, [first]), getattr(self._rows[cut], side)
        if _agrees(fresh, reused, first):
            return
        second = await runner.run(cut, fresh=True)
        if not variation(first, second):
            raise StateLeakError(side, differences(fresh, reused) or ["verdict"])
        self._rows[cut] = await maker.repeat(cut, {side: [first, second]}, _REPEATS)


def _agrees(fresh: Outcome, reused: Outcome, seen: Observation) -> bool:
    if fresh.verdict not in (reused.verdict, *reused.verdicts):
        return False
    return ends_by_chance(seen) or set(differences(fresh, reused)) <= set(reused.flaky)


def _kinds(rows: Mapping[CutPoint, Row], side: Side) -> tuple[dict[Hashable, list[CutPoint]], ...]:
    """The cuts by kind of outcome, at three levels of detail."""
    levels: tuple[dict[Hashable, list[CutPoint]], ...] = ({}, {}, {})
    for cut, row in rows.items():
        outcome: Outcome = getattr(row, side)
        if row.change in FINDINGS or outcome.is_defect:
            levels[0].setdefault((row.change, outcome.verdict, outcome.weak), []).append(cut)
        levels[1].setdefault((cut.ending, outcome.verdict), []).append(cut)
        seen = outcome.error and outcome.error.type, id(outcome.delivered), id(outcome.content)
        levels[2].setdefault((cut.series, outcome.verdict, seen), []).append(cut)
    return levels
