"""Running one case on every side, and repeating it until its row can be believed."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from diffcut._cases.case import Case
from diffcut._judge import changes, verdicts
from diffcut._judge.contrasts import PRINTED
from diffcut._judge.rows import RowJudge, Runs
from diffcut._model.observed import differences
from diffcut._model.records import CutPoint, Row
from diffcut._model.verdicts import MOVES, Side
from diffcut._runner.side import Shared, SideRunner

_T = TypeVar("_T")

_PAIR: tuple[Side, Side] = ("baseline", "candidate")
_REPEATS = 2
_REPEATS_OF_A_FINDING = 4
_WELL_REPEATED_FINDINGS = 48
_WELL_REPEATED_OF_A_KIND = 2
_REPEATS_AMID_NOISE = 8
_LEAK_CHECKS = 3
_ROUNDS_FOR_A_CONTRAST = 2


class StateLeakError(Exception):
    """A side gave one answer in a process that had run other cuts, and another in a fresh one."""

    def __init__(self, side: Side, fields: Iterable[str]) -> None:
        super().__init__(side)
        self.side = side
        self.fields = tuple(dict.fromkeys(fields))


class MadeUpFoundError(Exception):
    """The rows so far were judged by a control with a made-up value, and must be measured again."""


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
        self._confirming, self._importing = asyncio.Lock(), asyncio.Lock()
        self._ids_tried: set[Hashable] = set()
        self.controls: dict[CutPoint, Runs] = {}

    async def run(self, case: Case, *, is_searched: bool = False) -> Row:
        """Every strategy gets its rows here.

        In a search, the third column is measured only where the two builds have news.
        """
        # The first control ran in a fresh process, and so has what is printed only once.
        runs = {side: [*seen] for side, seen in self.controls.get(case.cut, {}).items()}
        runs = runs or await self.observe(case, 1, _PAIR if is_searched else ())
        runs = await self.with_contrasts_confirmed(case, runs)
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

    async def confirm(self, case: Case, runs: Runs) -> Row:
        """The row of an edit whose first runs have shown something."""
        if missing := [side for side in self.runners if side not in runs]:
            runs = runs | await self.observe(case, 1, missing)
        runs = await self.with_contrasts_confirmed(case, runs)
        row = self.judge.row(case, runs)
        is_old = row.change == "still-broken"  # Then each build bears the other out.
        return row if is_old else await self.repeat(case, runs, max(self._repeats(row), 1))

    def forget(self, case: Case) -> None:
        self.shared.forget(case)
        self.judge.forget(case.cut)

    async def doubt(self, row: Row) -> Row:
        """Try a finding much harder, because other cuts of the run have shown noise."""
        case, earlier = self.shared.case(row.cut), self._findings.get(row.cut)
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
        runs = await self.masked(case, runs)
        await self.rule_out_leaks(case, runs)
        return runs

    async def with_contrasts_confirmed(self, case: Case, runs: Runs) -> Runs:
        """One case at a time, since the others mostly wait to hear of the same difference."""
        contrasts = self.judge.contrasts
        if "build" in runs or not contrasts.suspected(runs["baseline"][0], runs["candidate"][0]):
            return runs
        async with self._confirming:
            runs = await self.masked(case, runs)
            pair = {side: [*runs[side]] for side in _PAIR}
            held = suspected = contrasts.suspected(*(pair[side][0] for side in _PAIR))
            for _ in range(_ROUNDS_FOR_A_CONTRAST):
                if held:
                    fresh = any(key.field == PRINTED for key in held)
                    later = await self.observe(case, _REPEATS_OF_A_FINDING, _PAIR, fresh=fresh)
                    pair = await self.masked(case, {it: [*pair[it], *later[it]] for it in _PAIR})
                    # A process that has run a case before may leave out what it has printed.
                    alike = (pair[it][:1] + pair[it][len(runs[it]) :] for it in _PAIR)
                    held = contrasts.holding(held, *alike)
            contrasts.settle(suspected, held)
        return await self.masked(case, runs)

    async def masked(self, case: Case, runs: Runs) -> Runs:
        """Learn from these runs what the SDK makes up, and mask it."""
        made_up, stream = self.shared.made_up, case.stream
        is_new = True in [made_up.learn(side, seen, stream) for side, seen in runs.items()]
        for side in runs.keys() - {"baseline"} if "baseline" in runs else ():
            old, new = (made_up.hide(it, runs[it][0], stream) for it in (_PAIR[0], side))
            is_new |= made_up.learn_between(old, new, stream)
            if side == "candidate" and (ids := made_up.unlike_ids(old, new, stream)):
                is_new |= await self._learn_from_new_imports(case, runs, ids)
        for cut, control in self.controls.items() if is_new else ():
            whole = self.shared.plan.case(cut).stream
            if any(differences(it[0], made_up.hide(s, it[0], whole)) for s, it in control.items()):
                raise MadeUpFoundError
        return {
            side: [made_up.hide(side, it, stream) for it in seen] for side, seen in runs.items()
        }

    async def _learn_from_new_imports(self, case: Case, runs: Runs, ids: set[Hashable]) -> bool:
        async with self._importing:
            if ids <= self._ids_tried:
                return False
            again = await together(self.runners[it].after_new_import(case) for it in _PAIR)
            self._ids_tried |= ids
            pairs = ((it, [runs[it][0], seen]) for it, seen in zip(_PAIR, again, strict=True))
            return True in [self.shared.made_up.learn(*each, case.stream) for each in pairs]

    async def observe(
        self, case: Case, times: int, sides: Sequence[Side] = (), *, fresh: bool = False
    ) -> Runs:
        sides = sides or [*self.runners]
        seen = await together(self.runners[it].run(case, fresh=fresh) for it in [*sides] * times)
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
            return 0 if self.judge.follows_from_controls(row) else _REPEATS
        if row.build and row.build.is_defect:
            return 1
        return int(any(each.verdict in ("hung", "crashed", "leaked") for _, each in row.outcomes()))

    def _repeats_in_search(self, row: Row) -> int:
        """A search comes upon one finding at many cuts, and the first few have established it."""
        before, after = row.baseline, row.candidate
        assert before and after
        if not (row.costs or row.change in MOVES or changes.differ(before, after)):
            return 0  # Each build bears the other out.
        kind = row.change, before.verdict, after.verdict, row.ending, row.is_whole
        self._searched[kind] += 1
        is_established = self._searched[kind] > _WELL_REPEATED_OF_A_KIND and not row.costs
        return min(self._repeats(row), 1) if is_established else self._repeats(row)
