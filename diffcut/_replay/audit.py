"""Checking rows measured in warm processes against fresh ones."""

from collections.abc import Hashable, Mapping

from diffcut._core.observation import Observation, differences
from diffcut._core.result import Cut, Outcome, Row, Side
from diffcut._core.verdicts import variation
from diffcut._replay.rows import FINDINGS, RowMaker, StateLeakError, together

_LEAST_SAMPLES = 3
_MOST_SAMPLES = 200
_SHARE = 0.2
"""Of the time that the cuts took, what each side's audit may add."""
_REPEATS = 4


async def audit(maker: RowMaker, rows: dict[Cut, Row], seconds: float) -> None:
    """Raise StateLeakError if one cut's leftovers have changed another's result."""

    async def check(side: Side, cut: Cut) -> None:
        player, outcome = maker.players[side], getattr(rows[cut], side)
        first = await player.play(cut, fresh=True)
        if _agrees(maker.outcome(side, cut, [first]), outcome, first):
            return
        second = await player.play(cut, fresh=True)
        if not variation(first, second):
            raise StateLeakError(side)
        rows[cut] = await maker.repeat(cut, {side: [first, second]}, _REPEATS)

    await together(
        check(side, cut)
        for side, player in maker.players.items()
        if player.warm
        for cut in _samples(rows, side)[: _affordable(seconds, player.pool.fresh_seconds)]
    )


def _affordable(seconds: float, each: float) -> int:
    return min(_MOST_SAMPLES, max(_LEAST_SAMPLES, int(_SHARE * seconds / max(each, 0.001))))


def _agrees(fresh: Outcome, warm: Outcome, seen: Observation) -> bool:
    if fresh.verdict not in (warm.verdict, *warm.verdicts):
        return False
    return bool(seen.killed) or set(differences(fresh, warm)) <= set(warm.flaky)


def _samples(rows: Mapping[Cut, Row], side: Side) -> list[Cut]:
    """One cut for each kind of outcome, the most telling kinds first.

    Of each kind it is the one measured last, when the most state had built up.
    """
    levels: tuple[dict[Hashable, Cut], ...] = ({}, {}, {})
    # Findings and defects, then every verdict by ending, then every distinct observation.
    for cut, row in rows.items():
        outcome: Outcome = getattr(row, side)
        if row.change in FINDINGS or outcome.is_defect:
            levels[0][row.change, outcome.verdict] = cut
        levels[1][cut.ending, outcome.verdict] = cut
        error = outcome.error and outcome.error.type
        way = cut.stream, cut.spelling, cut.cuts, cut.ending
        levels[2][way, outcome.verdict, error, id(outcome.delivered), id(outcome.content)] = cut
    return list(dict.fromkeys(cut for level in levels for cut in reversed(level.values())))
