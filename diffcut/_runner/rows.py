"""Making one row: run the cut on every side, and repeat it until it can be believed."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import structs

from diffcut._judge import changes, costs, verdicts
from diffcut._judge.controls import Standards
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._model.records import DEFECTS, Change, Cost, CutPoint, Outcome, Row, Side
from diffcut._runner.side import Shared, SideRunner
from diffcut._streams import framings
from diffcut._streams.places import places

_T = TypeVar("_T")
Runs = dict[Side, list[Observation]]

_REPEATS = 2
_REPEATS_OF_A_FINDING = 4
_WELL_REPEATED_FINDINGS = 48
_WELL_REPEATED_OF_A_KIND = 2
_REPEATS_AMID_NOISE = 8
_LEAK_CHECKS = 3
FINDINGS = ("fixed", "regressed")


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


class RowMaker:
    def __init__(self, shared: Shared, runners: Mapping[Side, SideRunner]) -> None:
        self.runners = runners
        self.standards: dict[str, Standards] = {}
        self.shared = shared
        self.connection_noise: dict[CutPoint, int] = {}
        """The cuts at which the number of connections differed between repeats, and by how much."""
        self._added_errors: dict[str, ErrorSigns] = {}
        self._failures: dict[tuple[str, str], changes.Failures] = {}
        self._between_frames: dict[tuple[str, str], frozenset[int]] = {}
        self._findings: dict[CutPoint, Runs] = {}
        self._searched: Counter[object] = Counter()
        self._leak_checks: Counter[Side] = Counter()
        self._places: dict[tuple[str, str], Callable[[int], str]] = {}

    async def make(self, cut: CutPoint, *, is_searched: bool = False) -> Row:
        """In a search, the third column is measured only where the two builds have news."""
        return (await self._believable(cut, is_searched))[0]

    async def make_whole(self, cut: CutPoint, *, is_searched: bool = False) -> Row:
        """A spelling's whole stream. How a side fails on it bears on the spelling's other cuts."""
        row, runs = await self._believable(cut, is_searched)
        # A failure that comes and goes is no finding, so it must not cover for the other cuts.
        if row.change not in (None, "flaky") and not self.standards[cut.stream].error:
            before, after = (
                verdicts.conclude(runs[side], self._judge(side, cut, runs[side]))
                for side in ("baseline", "candidate")
            )
            self._failures[cut.stream, cut.spelling] = (
                changes.failure(before),
                changes.failure(after),
            )
        return row

    async def _believable(self, cut: CutPoint, is_searched: bool) -> tuple[Row, Runs]:
        runs = await self.run(cut, 1, ("baseline", "candidate") if is_searched else ())
        row = self._row(cut, runs)
        if row.change != "unchanged" and len(runs) < len(self.runners):
            runs |= await self.run(cut, 1, ["release"])
            row = self._row(cut, runs)
        if row.change in FINDINGS:
            self._findings[cut] = runs
        if repeats := self._repeats_in_search(row) if is_searched else self._repeats(row):
            runs = await self._with_repeats(cut, runs, repeats)
            row = self._row(cut, runs)
        return row, runs

    async def doubt(self, row: Row) -> Row:
        """Try a finding much harder, because other cuts of the run have shown noise."""
        earlier = self._findings.get(row.cut)
        return await self.repeat(row.cut, earlier, _REPEATS_AMID_NOISE) if earlier else row

    async def repeat(self, cut: CutPoint, earlier: Runs, times: int) -> Row:
        return self._row(cut, await self._with_repeats(cut, earlier, times))

    async def _with_repeats(self, cut: CutPoint, earlier: Runs, times: int) -> Runs:
        # The third column decides nothing. If a compared side bears it out, once is enough.
        third = earlier.get("release", [])
        others = (runs[0] for side, runs in earlier.items() if side != "release")
        is_borne_out = third and any(
            not verdicts.variation(third[0], each) or (third[0].hung and each.hung)
            for each in others
        )
        sides = [side for side in self.runners if side != "release" or not is_borne_out]
        later = await self.run(cut, times, sides)
        runs = {side: [*earlier.get(side, ()), *later.get(side, ())] for side in self.runners}
        await self.rule_out_leaks(cut, runs)
        return runs

    async def run(self, cut: CutPoint, times: int, sides: Sequence[Side] = ()) -> Runs:
        sides = sides or [*self.runners]
        seen = await together(self.runners[side].run(cut) for _ in range(times) for side in sides)
        return {side: seen[at :: len(sides)] for at, side in enumerate(sides)}

    async def rule_out_leaks(self, cut: CutPoint, runs: Runs) -> None:
        """Reused runs that disagree are only flaky if fresh ones disagree too."""
        for side, runner in self.runners.items():
            first, *others = runs[side]
            varies = [name for other in others for name in verdicts.variation(first, other)]
            if runner.reuses and varies and self._leak_checks[side] < _LEAK_CHECKS:
                self._leak_checks[side] += 1
                fresh = await together(runner.run(cut, fresh=True) for _ in range(2))
                if not verdicts.variation(*fresh):
                    raise StateLeakError(side, varies)

    def outcome(self, side: Side, cut: CutPoint, runs: Sequence[Observation]) -> Outcome:
        standards, judged = self.standards[cut.stream], self._judge(side, cut, runs)
        if cut.is_control and side in standards.broken:
            broken = verdicts.Judgement("broken", standards.broken[side])
            judged = [broken if each.verdict in DEFECTS else each for each in judged]
        if not any(map(verdicts.ends_by_chance, runs)) and (spread := costs.spread(runs)):
            self.connection_noise[cut] = max(self.connection_noise.get(cut, 0), spread)
        return verdicts.conclude(runs, judged)

    def _judge(
        self, side: Side, cut: CutPoint, runs: Sequence[Observation]
    ) -> list[verdicts.Judgement]:
        standards = self.standards[cut.stream]
        standard = standards.error or standards.against[side]
        stream, terminal = self.shared.scenario(cut).stream, self.shared.probe.terminal
        if cut.traits.sends_error and cut.stream not in self._added_errors:
            self._added_errors[cut.stream] = ErrorSigns.of(stream, framings.added_errors(stream))
        error = self._added_errors[cut.stream] if cut.traits.sends_error else None
        is_large = stream.padded_at is not None
        return [
            verdicts.judge(run, standard, cut, terminal, added_error=error, is_large=is_large)
            for run in runs
        ]

    def _repeats(self, row: Row) -> int:
        if row.change in FINDINGS:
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

    def _row(self, cut: CutPoint, runs: Runs) -> Row:
        outcomes = {side: self.outcome(side, cut, runs[side]) for side in runs}
        change: Change | None = None
        dearer: tuple[Cost, ...] = ()
        if "build" not in outcomes:
            change = changes.change(
                outcomes["baseline"],
                outcomes["candidate"],
                cut,
                final_event=self.shared.probe.final_event and not self.standards[cut.stream].error,
                inside_frame=self._is_inside_frame(cut),
                failures=self._failures.get((cut.stream, cut.spelling), (None, None)),
                items=len(self.standards[cut.stream].against["baseline"].delivered),
                is_wrapped=bool(self.shared.probe.imports.named),
            )
            if not any(map(verdicts.ends_by_chance, (*runs["baseline"], *runs["candidate"]))):
                dearer = costs.differing(runs["baseline"], runs["candidate"])
            change = "changed" if dearer and change == "unchanged" else change
        for side in outcomes if "cpu_ms" in dearer else ():
            outcomes[side] = structs.replace(
                outcomes[side], cpu_ms=costs.least(runs[side], "cpu_ms")
            )
        where = None if cut.cuts == "events" else self._place(cut)
        sides: dict[str, Any] = {str(side): each for side, each in outcomes.items()}
        return Row(**structs.asdict(cut), where=where, change=change, costs=dearer, **sides)

    def _is_inside_frame(self, cut: CutPoint) -> bool:
        scenario, key = self.shared.scenario(cut), (cut.stream, cut.spelling)
        if key not in self._between_frames:
            self._between_frames[key] = framings.between_frames(scenario.stream)
        return not cut.is_whole and scenario.offset not in self._between_frames[key]

    def _place(self, cut: CutPoint) -> str:
        key = cut.stream, cut.spelling
        if key not in self._places:
            self._places[key] = places(self.shared.plan.streams[key])
        return self.shared.values.share(self._places[key](cut.k))


def fails_whole(row: Row) -> bool:
    """Whether a compared side cannot take this whole, cleanly ended stream."""
    return any(side != "release" and changes.failure(each) for side, each in row.outcomes())
