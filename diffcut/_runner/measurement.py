"""The order of a run: controls, whole spellings, the cuts, then the checks on them."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from diffcut._builds.environments import Environment
from diffcut._builds.loaded import check_loaded, check_not_vendored
from diffcut._cases.plan import Plan, Untried, whole_cut
from diffcut._cases.sample import refining
from diffcut._cases.search import Search, untried
from diffcut._common.errors import MeasureError
from diffcut._common.words import count
from diffcut._coverage.changed_code import Changes
from diffcut._coverage.lines_run import LinesRun
from diffcut._judge import changes, costs
from diffcut._judge.controls import assess
from diffcut._judge.rows import Runs, fails_whole
from diffcut._model.records import AS_RECORDED, Control, CutPoint, Exclusion, Row
from diffcut._model.verdicts import MOVES, Side
from diffcut._probe.imports import advice
from diffcut._probe.probe import Probe
from diffcut._runner.audit import Audit
from diffcut._runner.counter_search import CounterSearch
from diffcut._runner.repeats import CaseRunner, StateLeakError, together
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

    @property
    def probe(self) -> Probe:
        return self.plan.probe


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
    untried: list[Untried] = field(default_factory=list)
    loaded: dict[Side, set[str]] = field(default_factory=dict)
    out_of_time: bool = False
    lines_run: LinesRun | None = None


@dataclass
class Measurement:
    """One go at the whole task. A state leak or a clock ends it, and another begins."""

    cases: CaseRunner
    environments: Mapping[Side, Environment]
    task: Task
    measured: Measured
    counters: CounterSearch
    _control_runs: dict[CutPoint, Runs] = field(default_factory=dict)
    _failing_baselines: int = 0
    _search: Search = field(init=False)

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
        audit = Audit(self.cases, measured.rows)
        self._search = Search(task.plan, items, measured.rows)
        for batch in chain([cuts], refining(measured.rows) if task.plan.sampled else ()):
            measured.rows.update((cut, done[cut]) for cut in batch if cut in done)
            await self._rows([cut for cut in batch if cut not in done], audit)
        if task.budget:
            await self._run_search(self._search, task.budget)
        await self.counters.look_again(self._control_runs)
        await together(
            [audit.control_again(*next(iter(self._control_runs.items()))), audit.sample()]
        )
        await self._doubt_findings()
        self._allow_for_noise()
        for spelling, encoding in sorted(self.cases.shared.refused):
            why = f"as a request did not accept {encoding} and was answered without it"
            measured.untried.append(Untried(f"the spelling {spelling}, {why}", (spelling,)))

    async def _run_search(self, search: Search, budget: Budget) -> None:
        for batch in search.batches():
            if budget.is_spent:
                break
            await self._rows(batch, budget=budget)
        missed, spent = search.missed(), f"as the budget of {budget.seconds:g} s was spent"
        self.measured.out_of_time = bool(missed)
        self.measured.untried += [*untried(missed, self.measured.rows, spent), *search.drop_unfit()]

    async def _rows(
        self, cuts: Sequence[CutPoint], audit: Audit | None = None, budget: Budget | None = None
    ) -> None:
        rows, cases, scheduler = self.measured.rows, self.cases, self.cases.shared.scheduler
        pending, total, under_way = iter(cuts), len(rows) + len(cuts), asyncio.Event()

        def report() -> None:
            scheduler.backlogs |= {each.pool: total - len(rows) for each in cases.runners.values()}
            self.task.progress(len(rows), total + self._search.cuts_ahead)

        async def work() -> None:
            for cut in pending:
                if budget and budget.is_spent:
                    return
                rows[cut] = await cases.run(self.task.plan.case(cut), is_searched=bool(budget))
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
            standards = self.cases.judge.standards[stream.name]
            self.measured.controls.append(result)
            self.measured.cautions += [*standards.cautions, *self.counters.cautions(stream.name)]
            compared = (c for side, c in standards.against.items() if side != "release")
            items[stream.name] = max(len(control.delivered) for control in compared)
        if not items:
            if streams and self._show_logs():
                await self.cases.observe(self.task.plan.case(whole_cut(streams[0], AS_RECORDED)), 1)
            is_unfit = self._failing_baselines == len(streams)
            kind = UnfitProbeError if is_unfit else MeasureError
            raise _nothing_left(
                next(iter(self.cases.runners.values())), self.measured.excluded, kind
            )
        for side, runner in self.cases.runners.items():
            self.measured.loaded[side] = runner.loaded or set()
            if runner.loaded is not None:
                name, environment = self.task.probe.name, self.environments[side]
                self.measured.cautions += check_loaded(environment, runner.loaded, name)
                check_not_vendored(environment, runner.loaded, runner.loaded_locally, name)
        return items

    async def _control(self, stream: Stream, list_files: bool) -> Control | Exclusion:
        cut, runners = whole_cut(stream, AS_RECORDED), self.cases.runners
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        case = self.task.plan.case(cut)
        first = await together(runner.run(case, files=list_files) for runner in runners.values())
        second = await self.cases.observe(case, 1)
        runs = {side: [seen, *second[side]] for side, seen in zip(runners, first, strict=True)}
        self._failing_baselines += all(run.failure for run in runs.get("baseline", ()))
        await self.counters.look(cut, runs)
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        await self.cases.rule_out_leaks(case, runs)
        standards = assess(stream, runs)
        if isinstance(standards, Exclusion):
            return standards
        self.cases.judge.standards[stream.name] = standards
        self._control_runs[cut] = runs
        for side, runner in runners.items():
            sound = runs[side][1] if side not in standards.broken else standards.against[side]
            runner.learn(stream.name, runs[side][1], sound)
        outcomes = {side: self.cases.judge.outcome(side, case, runs[side]) for side in runners}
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
        rows = await together(self.cases.run(self.task.plan.case(cut)) for cut in cuts)
        return dict(zip(cuts, rows, strict=True))

    def _control_is_odd(self, stream: str) -> bool:
        standards = self.cases.judge.standards[stream]
        return bool(standards.broken or standards.cautions or standards.error)

    async def _doubt_findings(self) -> None:
        rows = self.measured.rows
        outcomes = (each for row in rows.values() for _, each in row.outcomes())
        if any(each.verdicts or "weak" in each.flaky for each in outcomes):
            cuts = [cut for cut, row in rows.items() if row.change in MOVES][:_MOST_DOUBTED]
            doubted = await together(self.cases.doubt(rows[cut]) for cut in cuts)
            rows.update(zip(cuts, doubted, strict=True))

    def _allow_for_noise(self) -> None:
        rows, noise = self.measured.rows, self.cases.judge.connection_noise
        if noise and "build" not in self.cases.runners:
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
            for side, runner in self.cases.runners.items():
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
