"""Running one case on every side, and repeating it until its row can be believed."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import TypeVar

from diffcut._cases.case import Case
from diffcut._judge import changes, verdicts
from diffcut._judge.rows import RowJudge, Runs
from diffcut._model.records import CutPoint, Row
from diffcut._model.verdicts import MOVES, Side
from diffcut._runner.side import Shared, SideRunner

_T = TypeVar("_T")

_REPEATS = 2
_REPEATS_OF_A_FINDING = 4
_WELL_REPEATED_FINDINGS = 48
_WELL_REPEATED_OF_A_KIND = 2
_REPEATS_AMID_NOISE = 8
_LEAK_CHECKS = 3


class StateLeakError(Exception):
    """A side gave one answer in a process that had run other cuts, and another in a fresh one."""

    def __init__(self, side: Side, fields: Iterable[str]) -> None:
        super().__init__(side)
        self.side = side
        self.fields = tuple(dict.fromkeys(fields))


async def together(work: Iterable[Awaitable[_T]]) -> list[_T]:
    """Like gather, but nothing is left running once one has failed."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


class CaseRunner:
    def __init__(self, shared: Shared, runners: Mapping[Side, SideRunner]) -> None:
        self.shared = shared
        self.runners = runners
        self.judge = RowJudge()
        self._findings: dict[CutPoint, Runs] = {}
        self._searched: Counter[object] = Counter()
        self._leak_checks: Counter[Side] = Counter()

    async def run(self, case: Case, *, is_searched: bool = False) -> Row:
        """Every strategy gets its rows here.

        In a search, the third column is measured only where the two builds have news.
        """
        runs = await self.observe(case, 1, ("baseline", "candidate") if is_searched else ())
        row = self.judge.row(case, runs)
        if row.change != "unchanged" and len(runs) < len(self.runners):
            runs |= await self.observe(case, 1, ["release"])
            row = self.judge.row(case, runs)
        if row.change in MOVES:
            self._findings[case.cut] = runs
        if repeats := self._repeats_in_search(row) if is_searched else self._repeats(row):
            runs = await self._with_repeats(case, runs, repeats)
            row = self.judge.row(case, runs)
        if row.is_complete and row.cuts == "events":
            self.judge.remember_whole(case, row, runs)
        return row

    async def doubt(self, row: Row) -> Row:
        """Try a finding much harder, because other cuts of the run have shown noise."""
        case, earlier = self.shared.plan.case(row.cut), self._findings.get(row.cut)
        return await self.repeat(case, earlier, _REPEATS_AMID_NOISE) if earlier else row

    async def repeat(self, case: Case, earlier: Runs, times: int) -> Row:
        return self.judge.row(case, await self._with_repeats(case, earlier, times))

    async def _with_repeats(self, case: Case, earlier: Runs, times: int) -> Runs:
        # The third column decides nothing. If a compared side bears it out, once is enough.
        third = earlier.get("release", [])
        others = (runs[0] for side, runs in earlier.items() if side != "release")
        is_borne_out = third and any(
            not verdicts.variation(third[0], each) or (third[0].hung and each.hung)
            for each in others
        )
        sides = [side for side in self.runners if side != "release" or not is_borne_out]
        later = await self.observe(case, times, sides)
        runs = {side: [*earlier.get(side, ()), *later.get(side, ())] for side in self.runners}
        await self.rule_out_leaks(case, runs)
        return runs

    async def observe(self, case: Case, times: int, sides: Sequence[Side] = ()) -> Runs:
        sides = sides or [*self.runners]
        seen = await together(self.runners[side].run(case) for _ in range(times) for side in sides)
        return {side: seen[at :: len(sides)] for at, side in enumerate(sides)}

    async def rule_out_leaks(self, case: Case, runs: Runs) -> None:
        """Reused runs that disagree are only flaky if fresh ones disagree too."""
        for side, runner in self.runners.items():
            first, *others = runs[side]
            varies = [name for other in others for name in verdicts.variation(first, other)]
            if runner.reuses and varies and self._leak_checks[side] < _LEAK_CHECKS:
                self._leak_checks[side] += 1
                fresh = await together(runner.run(case, fresh=True) for _ in range(2))
                if not verdicts.variation(*fresh):
                    raise StateLeakError(side, varies)

    def _repeats(self, row: Row) -> int:
        if row.change in MOVES:
            few = len(self._findings) <= _WELL_REPEATED_FINDINGS
            return _REPEATS_OF_A_FINDING if few else _REPEATS
        if row.costs:
            return _REPEATS_OF_A_FINDING
        if row.baseline and row.candidate and changes.differ(row.baseline, row.candidate):
            return _REPEATS
        if row.build and row.build.is_defect:
            return 1
        return int(any(each.verdict in ("hung", "crashed", "leaked") for _, each in row.outcomes()))

    def _repeats_in_search(self, row: Row) -> int:
        """A search comes upon one finding at many cuts, and the first few have established it."""
        before, after = row.baseline, row.candidate
        assert before and after
        if not (row.costs or changes.differ(before, after)):
            return 0  # Each build bears the other out.
        kind = row.change, before.verdict, after.verdict, row.ending, row.is_whole
        self._searched[kind] += 1
        is_established = self._searched[kind] > _WELL_REPEATED_OF_A_KIND and not row.costs
        return min(self._repeats(row), _REPEATS) if is_established else self._repeats(row)
