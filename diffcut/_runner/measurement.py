"""The order of a run: controls, whole spellings, the cuts, then the checks on them."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from diffcut._builds.environments import Environment
from diffcut._builds.loaded import check_loaded, check_not_vendored
from diffcut._cases import search
from diffcut._cases.plan import Plan, whole_cut
from diffcut._cases.sample import further_cuts
from diffcut._common.errors import MeasureError
from diffcut._common.words import count
from diffcut._coverage.changed_code import Changes
from diffcut._coverage.lines_run import LinesRun
from diffcut._judge import changes, costs
from diffcut._judge.controls import assess
from diffcut._model.records import (
    AS_RECORDED,
    Control,
    CutPoint,
    Exclusion,
    Row,
    Side,
    is_unmeasured,
)
from diffcut._probe.imports import advice
from diffcut._probe.probe import Probe
from diffcut._runner.audit import Audit
from diffcut._runner.counter_search import CounterSearch
from diffcut._runner.rows import FINDINGS, RowMaker, Runs, StateLeakError, fails_whole, together
from diffcut._runner.side import SideRunner
from diffcut._streams.stream import Stream

_CONTROLS_THAT_LIST_FILES = 3
_MOST_DOUBTED = 200
_SEARCH_WIDTH = 8
"""Cuts of a search that are under way at once. Those still finish when the budget is spent."""


class UnfitProbeError(MeasureError):
    """The probe does not work with the baseline, so the change under test is not to blame."""


@dataclass(frozen=True)
class Budget:
    """How long all the probes of a verification may search, from now on."""

    seconds: float
    began: float = field(default_factory=time.monotonic)

    @property
    def is_spent(self) -> bool:
        return time.monotonic() - self.began >= self.seconds


@dataclass(frozen=True)
class Task:
    probe: Probe
    plan: Plan
    choose: Callable[[list[CutPoint]], list[CutPoint]]
    """This run's share of the plan."""
    known: Sequence[Row]
    """Rows that an interrupted run has measured already."""
    isolate: bool
    say: Callable[[str], None]
    progress: Callable[[int, int], None]
    show_log: Callable[[Side, str], None] | None
    budget: Budget | None = None
    changes: Changes | None = None
    """The lines to trace once the cuts have been measured."""


@dataclass
class Measured:
    """Filled as the run goes, so that an interrupt loses nothing."""

    rows: dict[CutPoint, Row] = field(default_factory=dict)
    size: int = 0
    excluded: list[Exclusion] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    answered: dict[int, bool] = field(default_factory=dict)
    """As in `Shared`."""
    cautions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    loaded: dict[Side, set[str]] = field(default_factory=dict)
    out_of_time: bool = False
    lines_run: LinesRun | None = None


@dataclass
class Measurement:
    """One go at the whole task. A state leak or a clock ends it, and another begins."""

    maker: RowMaker
    environments: Mapping[Side, Environment]
    task: Task
    measured: Measured
    counters: CounterSearch
    _control_runs: dict[CutPoint, Runs] = field(default_factory=dict)
    _failing_baselines: int = 0
    _cuts_ahead: int = 0
    """Those of the later stages of a search."""

    async def measure(self) -> None:
        try:
            await self._measure()
        except StateLeakError:
            await self.counters.look_again(self._control_runs)  # A clock's tick looks like a leak.
            raise

    async def _measure(self) -> None:
        measured, task = self.measured, self.task
        measured.rows, measured.controls, measured.cautions, measured.untried = {}, [], [], []
        measured.excluded = [*task.probe.excluded]
        items = await self._controls()
        wholes = await self._whole_spellings(items)
        planned = [*task.plan.cuts(items)]
        unplanned = _unplanned_findings(wholes, planned)
        measured.size = task.plan.size(items) + len(unplanned)
        cuts = task.choose(planned + unplanned)
        if self._show_logs():
            wholes = {}  # The chosen row must run with its logs on, even if it has run already.
        done = wholes | {row.cut: row for row in task.known}
        audit, stages = Audit(self.maker, measured.rows), search.stages(task.plan, items)
        self._cuts_ahead = sum(map(len, stages))
        while cuts:
            measured.rows.update((cut, done[cut]) for cut in cuts if cut in done)
            await self._rows([cut for cut in cuts if cut not in done], audit)
            cuts = [*further_cuts(measured.rows.values())] if task.plan.sampled else []
        await self._search(stages, items)
        await self.counters.look_again(self._control_runs)
        await together(
            [audit.control_again(*next(iter(self._control_runs.items()))), audit.sample()]
        )
        await self._doubt_findings()
        self._allow_for_noise()
        measured.untried += [
            f"the spelling {name}, as a request did not accept gzip and was answered without it"
            for name in sorted(self.maker.shared.refused_gzip)
        ]

    async def _search(self, stages: Sequence[Sequence[CutPoint]], items: Mapping[str, int]) -> None:
        rows, budget, own = self.measured.rows, self.task.budget, {*self.measured.rows}
        if budget is None:
            return
        for cuts in stages:
            self._cuts_ahead -= len(cuts)
            while cuts and not budget.is_spent:
                await self._rows(cuts, budget=budget)
                cuts = [*search.cuts_around(rows, self.task.plan, items)]
        missed = [cut for stage in stages for cut in stage if cut not in rows]
        missed += search.cuts_around(rows, self.task.plan, items)
        self.measured.out_of_time = bool(missed)
        spent = f"as the budget of {budget.seconds:g} s was spent"
        self.measured.untried += search.untried(missed, rows, spent)
        # A probe need not cope with a fault that it was not written for. That faults no build.
        reasons: dict[str, str | None] = {}
        for cut, row in [*rows.items()]:
            pair = [each for each in (row.baseline, row.candidate) if each and is_unmeasured(each)]
            if cut not in own and len(pair) == 2:
                reasons.setdefault(search.fault(cut), pair[0].reason)
                del rows[cut]
        self.measured.untried += [
            f"some cuts with {fault}, where on both builds {why}" for fault, why in reasons.items()
        ]

    async def _rows(
        self, cuts: Sequence[CutPoint], audit: Audit | None = None, budget: Budget | None = None
    ) -> None:
        rows, maker, scheduler = self.measured.rows, self.maker, self.maker.shared.scheduler
        pending, total, under_way = iter(cuts), len(rows) + len(cuts), asyncio.Event()

        def report() -> None:
            scheduler.backlogs |= {each.pool: total - len(rows) for each in maker.runners.values()}
            self.task.progress(len(rows), total + self._cuts_ahead)

        async def work() -> None:
            for cut in pending:
                if budget and budget.is_spent:
                    return
                is_spelled_whole = cut.is_complete and cut.cuts == "events" and not cut.is_control
                make = maker.make_whole if is_spelled_whole else maker.make
                rows[cut] = await make(cut, is_searched=budget is not None)
                report()
                if len(rows) >= total / 3:
                    under_way.set()

        async def audit_early() -> None:
            """Most of the audit then overlaps the cuts, and leaves no core idle at the end."""
            if cuts and audit:
                await under_way.wait()
                await audit.sample()

        report()
        width = min(scheduler.width, _SEARCH_WIDTH) if budget else scheduler.width
        await together([audit_early(), *(work() for _ in range(width))])

    async def _controls(self) -> dict[str, int]:
        """Say how many items each stream that is left delivers."""
        streams = self.task.probe.streams
        listing = [at < _CONTROLS_THAT_LIST_FILES for at in range(len(streams))]
        results = await together(map(self._control, streams, listing))
        items = {}
        for stream, result in zip(streams, results, strict=True):
            if isinstance(result, Exclusion):
                self.measured.excluded.append(result)
                continue
            standards = self.maker.standards[stream.name]
            self.measured.controls.append(result)
            self.measured.cautions += [*standards.cautions, *self.counters.cautions(stream.name)]
            compared = (c for side, c in standards.against.items() if side != "release")
            items[stream.name] = max(len(control.delivered) for control in compared)
        if not items:
            if streams and self._show_logs():
                await self.maker.run(whole_cut(streams[0], AS_RECORDED), 1)
            is_unfit = self._failing_baselines == len(streams)
            kind = UnfitProbeError if is_unfit else MeasureError
            raise _nothing_left(
                next(iter(self.maker.runners.values())), self.measured.excluded, kind
            )
        for side, runner in self.maker.runners.items():
            self.measured.loaded[side] = runner.loaded or set()
            if runner.loaded is not None:
                name, environment = self.task.probe.name, self.environments[side]
                self.measured.cautions += check_loaded(environment, runner.loaded, name)
                check_not_vendored(environment, runner.loaded, runner.loaded_locally, name)
        return items

    async def _control(self, stream: Stream, list_files: bool) -> Control | Exclusion:
        cut, runners = whole_cut(stream, AS_RECORDED), self.maker.runners
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        first = await together(runner.run(cut, files=list_files) for runner in runners.values())
        second = await self.maker.run(cut, 1)
        runs = {side: [seen, *second[side]] for side, seen in zip(runners, first, strict=True)}
        self._failing_baselines += all(run.failure for run in runs.get("baseline", ()))
        await self.counters.look(cut, runs)
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        await self.maker.rule_out_leaks(cut, runs)
        standards = assess(stream, runs)
        if isinstance(standards, Exclusion):
            return standards
        self.maker.standards[stream.name] = standards
        self._control_runs[cut] = runs
        for side, runner in runners.items():
            sound = runs[side][1] if side not in standards.broken else standards.against[side]
            runner.learn(stream.name, runs[side][1], sound)
        outcomes = {side: self.maker.outcome(side, cut, runs[side]) for side in runners}
        return Control(stream.name, **{str(side): each for side, each in outcomes.items()})

    async def _whole_spellings(self, items: Mapping[str, int]) -> dict[CutPoint, Row]:
        """A spelling's shorter cuts can only be compared once its whole stream has been."""
        asked = {series.spelling for series in self.task.plan.asked}
        cuts = [
            whole_cut(stream, spelling)
            for (name, spelling), stream in self.task.plan.streams.items()
            if name in items
            if (self._control_is_odd(name) if spelling == AS_RECORDED else spelling in asked)
        ]
        rows = await together(map(self.maker.make_whole, cuts))
        return dict(zip(cuts, rows, strict=True))

    def _control_is_odd(self, stream: str) -> bool:
        standards = self.maker.standards[stream]
        return bool(standards.broken or standards.cautions or standards.error)

    async def _doubt_findings(self) -> None:
        rows = self.measured.rows
        outcomes = (each for row in rows.values() for _, each in row.outcomes())
        if any(each.verdicts or "weak" in each.flaky for each in outcomes):
            cuts = [cut for cut, row in rows.items() if row.change in FINDINGS][:_MOST_DOUBTED]
            doubted = await together(self.maker.doubt(rows[cut]) for cut in cuts)
            rows.update(zip(cuts, doubted, strict=True))

    def _allow_for_noise(self) -> None:
        rows, noise = self.measured.rows, self.maker.connection_noise
        if noise and "build" not in self.maker.runners:
            doubted = costs.within_noise([*rows.values()], [*noise.values()])
            rows.update({row.cut: changes.without_connections(row) for row in doubted})
            self.measured.remarks.append(
                f"At {count(len(noise), 'cut')}, the number of connections differed by up to "
                f"{max(noise.values())} between repeats. So a difference between the builds counts "
                "only if it is larger, or shows far more often."
            )

    def _show_logs(self) -> bool:
        """Turn the SDK's logs on, if they were asked for."""
        if show := self.task.show_log:
            for side, runner in self.maker.runners.items():
                runner.show_log = partial(show, side)
        return show is not None


def _unplanned_findings(
    wholes: Mapping[CutPoint, Row], planned: Sequence[CutPoint]
) -> list[CutPoint]:
    """A whole stream that a side cannot take is reported, whatever the plan asked for."""
    covered = {(c.stream, c.spelling) for c in planned if c.k == c.of and c.traits.completes}
    return [
        cut
        for cut, row in wholes.items()
        if (cut.stream, cut.spelling) not in covered
        and (fails_whole(row) or row.change not in (None, "unchanged"))
    ]


def _nothing_left(
    runner: SideRunner, excluded: Sequence[Exclusion], kind: type[MeasureError]
) -> MeasureError:
    reasons = "".join(f"\n  {each.stream}: {each.reason}" for each in excluded[:10])
    probe, reasons = runner.shared.probe, runner.with_real_paths(reasons)
    message = f"No stream is left to measure, since no control passed:{reasons}"
    if hint := advice(probe.path, probe.imports, reasons):
        return kind(message, hint)
    # Most WebSocket clients refuse an http:// address before they send anything.
    if not probe.transport.has_messages and re.search(r"\bwss?\b|(?i:websocket)", reasons):
        hint = 'If the SDK opens a WebSocket, set transport = "websocket" in the probe\'s header.'
        return kind(message, hint)
    return kind(
        message,
        "A control is the whole stream, ended cleanly. Mend the probe or the stream until that "
        "passes, with the same result each time. --only clean/0 shows the logs and the traceback. "
        "If an error is the right outcome of a stream, name the stream with --fails.",
    )
