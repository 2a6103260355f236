"""Checking rows measured in warm processes against fresh ones."""

import time
from collections.abc import Hashable, Mapping

from diffcut._judge.observation import Observation, differences
from diffcut._judge.verdicts import ends_by_chance, variation
from diffcut._model.result import Cut, Outcome, Row, Side
from diffcut._runner.rows import FINDINGS, RowMaker, Runs, StateLeakError, together

_LEAST_SAMPLES = 2
_MOST_SAMPLES = 200
_SHARE = 0.1
"""Of the time that the cuts have taken, what each side's samples may add."""
_REPEATS = 4


class Audit:
    """Raises StateLeakError if one cut's leftovers have changed another's result."""

    def __init__(self, maker: RowMaker, rows: dict[Cut, Row]) -> None:
        self._maker = maker
        self._rows = rows
        self._began = time.monotonic()
        self._checked: dict[Side, set[Cut]] = {side: set() for side in maker.players}

    async def sample(self) -> None:
        """Check the rows so far. A later call checks only what is new since."""
        warm = [side for side, player in self._maker.players.items() if player.warm]
        await together([self._check(side, cut) for side in warm for cut in self._choose(side)])

    async def control_again(self, cut: Cut, earlier: Runs) -> None:
        """State that builds up slowly shows in the control, once every cut has run."""
        runs = {side: [*seen] for side, seen in earlier.items()}
        for side, player in self._maker.players.items():
            if player.warm:
                runs[side] += await together(player.play(cut) for _ in range(player.pool.idle))
        await self._maker.rule_out_leaks(cut, runs)

    def _choose(self, side: Side) -> list[Cut]:
        """Every kind of finding and of defect, then other kinds of outcome while time allows.

        Of each kind it is the cut measured last, when the most state had built up.
        """
        player, checked = self._maker.players[side], self._checked[side]
        affordable = (
            _SHARE * (time.monotonic() - self._began) / max(player.pool.fresh_seconds, 1e-3)
        )
        most = min(_MOST_SAMPLES, max(_LEAST_SAMPLES, int(affordable)))
        warm = {cut: row for cut, row in self._rows.items() if cut not in player.ran_fresh}
        chosen: list[Cut] = []
        for level, kinds in enumerate(_kinds(warm, side)):
            for cuts in reversed(kinds.values()):
                if checked.isdisjoint(cuts) and (level == 0 or len(checked) < most):
                    checked.add(cuts[-1])
                    chosen.append(cuts[-1])
        return chosen

    async def _check(self, side: Side, cut: Cut) -> None:
        maker, player = self._maker, self._maker.players[side]
        first = await player.play(cut, fresh=True)
        fresh, warm = maker.outcome(side, cut, [first]), getattr(self._rows[cut], side)
        if _agrees(fresh, warm, first):
            return
        second = await player.play(cut, fresh=True)
        if not variation(first, second):
            raise StateLeakError(side, differences(fresh, warm) or ["verdict"])
        self._rows[cut] = await maker.repeat(cut, {side: [first, second]}, _REPEATS)


def _agrees(fresh: Outcome, warm: Outcome, seen: Observation) -> bool:
    if fresh.verdict not in (warm.verdict, *warm.verdicts):
        return False
    return ends_by_chance(seen) or set(differences(fresh, warm)) <= set(warm.flaky)


def _kinds(rows: Mapping[Cut, Row], side: Side) -> tuple[dict[Hashable, list[Cut]], ...]:
    """The cuts by kind of outcome, at three levels of detail."""
    levels: tuple[dict[Hashable, list[Cut]], ...] = ({}, {}, {})
    for cut, row in rows.items():
        outcome: Outcome = getattr(row, side)
        if row.change in FINDINGS or outcome.is_defect:
            levels[0].setdefault((row.change, outcome.verdict, outcome.weak), []).append(cut)
        levels[1].setdefault((cut.ending, outcome.verdict), []).append(cut)
        way = cut.stream, cut.spelling, cut.cuts, cut.ending
        seen = outcome.error and outcome.error.type, id(outcome.delivered), id(outcome.content)
        levels[2].setdefault((way, outcome.verdict, seen), []).append(cut)
    return levels
