"""Finding clocks and counters in what the controls observe, so that they decide no verdict.

A clock that ticks between a control and a cut makes the cut settle "differently", which reads as
a report. Two controls in the same second agree, so a control is run again when the cuts are over.
"""

import asyncio
import time
from collections.abc import Iterator, Mapping

from diffcut._judge import counters
from diffcut._judge.observation import Observation
from diffcut._judge.rows import Runs
from diffcut._judge.verdicts import variation
from diffcut._model.records import CutPoint, Exclusion
from diffcut._model.verdicts import Side
from diffcut._runner.repeats import together
from diffcut._runner.side import Shared, SideRunner

_TICK = 1.05
"""Seconds in which a clock of whole seconds must have moved."""


class CounterFoundError(Exception):
    """The rows so far were judged with a clock in them, and must be measured again."""


class CounterSearch:
    def __init__(self, shared: Shared, runners: Mapping[Side, SideRunner]) -> None:
        self.excluded: dict[str, Exclusion] = {}
        self._shared = shared
        self._runners = runners
        self._seen_at: dict[CutPoint, float] = {}

    def cautions(self, stream: str) -> Iterator[str]:
        if places := self._shared.counters.get(stream):
            yield (
                f"A clock or a counter was found in {_names(places)}. It was left out of every "
                f"comparison, and is shown as {counters.HIDDEN}. Leave it out of the probe."
            )

    async def look(self, cut: CutPoint, runs: Runs) -> None:
        """Look at a stream's first controls, and take out of `runs` what is found."""
        self._seen_at[cut] = time.monotonic()
        if any(variation(*runs[side]) for side in _sound(runs)) and await self._find(cut, runs):
            places = self._shared.counters.get(cut.stream, ())
            runs |= {side: [counters.hide(seen, places) for seen in runs[side]] for side in runs}

    async def look_again(self, controls: Mapping[CutPoint, Runs]) -> None:
        """Raise CounterFoundError if a control's numbers have risen since it first ran."""
        if any(await together(self._has_risen(cut, runs) for cut, runs in controls.items())):
            raise CounterFoundError

    async def _has_risen(self, cut: CutPoint, runs: Runs) -> bool:
        case = self._shared.plan.case(cut)
        numbers = {
            side: counters.own_numbers(runs[side][0], case.stream.body) for side in _sound(runs)
        }
        suspect = [side for side in numbers if numbers[side]]
        # One digit is mostly a count, which is not worth a second of every short run.
        if any(len(number) > 1 for side in suspect for number in numbers[side]):
            await self._tick(cut)
        later = await together(self._runners[side].run(case) for side in suspect)
        moved = map(variation, (runs[side][0] for side in suspect), later)
        return any(moved) and await self._find(cut, runs)

    async def _find(self, cut: CutPoint, runs: Runs) -> bool:
        """Fresh processes, since a count that only rises within one is a state leak."""
        case = self._shared.plan.case(cut)

        async def series(side: Side) -> list[Observation]:
            soon = await self._runners[side].run(case, fresh=True)
            await self._tick(cut)
            return [runs[side][0], soon, await self._runners[side].run(case, fresh=True)]

        sides = _sound(runs)
        found = dict(
            zip(sides, map(counters.rising, await together(map(series, sides))), strict=True)
        )
        known = self._shared.counters.get(cut.stream, frozenset())
        if found.get("candidate") and not (found.get("baseline") or known):
            why = f"its control differs from itself on the candidate: {_names(found['candidate'])}"
            self.excluded[cut.stream] = Exclusion(cut.stream, why, in_doubt=True)
            return True
        self._shared.counters[cut.stream] = known.union(*found.values())
        return self._shared.counters[cut.stream] != known

    async def _tick(self, cut: CutPoint) -> None:
        await asyncio.sleep(max(0, self._seen_at[cut] + _TICK - time.monotonic()))


def _sound(runs: Runs) -> list[Side]:
    return [side for side, seen in runs.items() if not any(run.failure for run in seen)]


def _names(places: counters.NumberPaths) -> str:
    return ", ".join(sorted({place.name for place in places})[:5])
