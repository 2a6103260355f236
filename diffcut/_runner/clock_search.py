"""Finding clocks and counters that two controls in quick succession do not show.

A clock that ticks between a control and a cut makes the cut settle "differently", which reads as
a report. So a control is run again when the cuts are over.
"""

import asyncio
import time
from collections.abc import Mapping

from diffcut._judge.observation import Observation
from diffcut._judge.rows import Runs
from diffcut._judge.verdicts import variation
from diffcut._model.records import CutPoint
from diffcut._model.verdicts import Side
from diffcut._runner.repeats import CaseRunner, MadeUpFoundError, together

_TICK = 1.05
"""Seconds in which a clock of whole seconds must have moved."""


class ClockSearch:
    def __init__(self, cases: CaseRunner) -> None:
        self._cases, self._runners, self._made_up = cases, cases.runners, cases.shared.made_up
        self._seen_at: dict[CutPoint, float] = {}

    async def look(self, cut: CutPoint, runs: Runs) -> Runs:
        """A stream's first controls, with all masked that is made up."""
        case = self._cases.shared.plan.case(cut)
        self._seen_at[cut] = time.monotonic()
        runs = await self._cases.masked(case, runs)
        if any(variation(*runs[side]) for side in _sound(runs)) and await self._find(cut, runs):
            return await self._cases.masked(case, runs)
        return runs

    async def look_again(self, controls: Mapping[CutPoint, Runs]) -> None:
        """Raise MadeUpFoundError if a control's numbers have risen since it first ran."""
        if any(await together(self._has_risen(cut, runs) for cut, runs in controls.items())):
            raise MadeUpFoundError

    async def _has_risen(self, cut: CutPoint, runs: Runs) -> bool:
        case = self._cases.shared.plan.case(cut)
        numbers = {it: self._made_up.own_numbers(runs[it][0], case.stream) for it in _sound(runs)}
        suspect = [side for side in numbers if numbers[side]]
        # One digit is mostly a count, which is not worth a second of every short run.
        if any(len(number) > 1 for side in suspect for number in numbers[side]):
            await self._tick(cut)
        later = await together(self._runners[side].run(case) for side in suspect)
        moved = map(variation, (runs[side][0] for side in suspect), later)
        return any(moved) and await self._find(cut, runs)

    async def _find(self, cut: CutPoint, runs: Runs) -> bool:
        """Fresh processes, since a count that only rises within one is a state leak."""
        case = self._cases.shared.plan.case(cut)

        async def series(side: Side) -> list[Observation]:
            soon = await self._runners[side].run(case, fresh=True)
            await self._tick(cut)
            return [runs[side][0], soon, await self._runners[side].run(case, fresh=True)]

        sides = _sound(runs)
        found = zip(sides, await together(map(series, sides)), strict=True)
        return True in [self._made_up.learn(*it, case.stream, is_series=True) for it in found]

    async def _tick(self, cut: CutPoint) -> None:
        await asyncio.sleep(max(0, self._seen_at[cut] + _TICK - time.monotonic()))


def _sound(runs: Runs) -> list[Side]:
    return [side for side, seen in runs.items() if not any(run.failure for run in seen)]
