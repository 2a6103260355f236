"""The order of a run: controls, whole spellings, the cuts, then the checks on them."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter

from diffcut._builds.environments import Environment
from diffcut._builds.loaded import check_loaded, check_not_vendored
from diffcut._cases.plan import Plan, Untried, edit_of, whole_cut
from diffcut._cases.requests import Request
from diffcut._cases.sample import refining
from diffcut._cases.search import Search, skipped, untried, without_unaccepted
from diffcut._cases.wire_forms import as_it_came
from diffcut._common.errors import MeasureError
from diffcut._common.words import count, some
from diffcut._coverage.changed_code import Changes
from diffcut._coverage.lines_run import LinesRun
from diffcut._judge import changes, costs
from diffcut._judge.controls import assess
from diffcut._judge.made_up import HIDDEN
from diffcut._judge.rows import fails_whole
from diffcut._model.records import AS_RECORDED, Control, CutPoint, Exclusion, Row
from diffcut._model.verdicts import MOVES, Side
from diffcut._probe.imports import advice
from diffcut._probe.probe import Probe
from diffcut._runner.audit import Audit
from diffcut._runner.clock_search import ClockSearch
from diffcut._runner.edit_search import Edited, EditSearch, choose_edits, named_edit
from diffcut._runner.repeats import CaseRunner, StateLeakError, together
from diffcut._runner.side import SideRunner
from diffcut._streams.stream import Stream
from diffcut._system.process import reminding

_CONTROLS_THAT_LIST_FILES = 3
_MOST_DOUBTED = 200
_SEARCH_WIDTH = 8
"""Cuts of a search that are under way at once."""
_LAST_SECONDS = 5
"""How long those still have when the budget is spent."""


class UnfitProbeError(MeasureError):
    """The probe does not work with the baseline, so the change under test is not to blame."""


@dataclass(frozen=True)
class Budget:
    """How long all the probes of a verification may search, from now on."""

    seconds: float
    stops_the_search: bool = True
    """Otherwise the list of faults always finishes, and this only limits the cuts beyond it."""
    began: float = field(default_factory=time.monotonic)

    @property
    def left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    @property
    def is_spent(self) -> bool:
        return self.left <= 0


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
    traces_lines: bool = False
    """Whether to trace the changed lines once the cuts have been measured."""
    only: str | None = None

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
    skipped: int = 0
    lines_run: LinesRun | None = None
    edited: Edited = field(default_factory=Edited)
    edits_to_trace: Mapping[CutPoint, bool] = field(default_factory=dict)
    unfit_streams: set[str] = field(default_factory=set)
    """The added ones with which the probe does not cope."""


@dataclass
class Measurement:
    """One go at the whole task. A state leak or a made-up value ends it, and another begins."""

    cases: CaseRunner
    environments: Mapping[Side, Environment]
    task: Task
    measured: Measured
    _failing_baselines: int = 0
    _search: Search = field(init=False)
    _clocks: ClockSearch = field(init=False)
    _edits: EditSearch = field(init=False)
    _cuts_left: int = 0

    async def measure(self) -> None:
        self._clocks = ClockSearch(self.cases)
        try:
            await self._measure()
        except StateLeakError:
            await self._clocks.look_again(self.cases.controls)  # A clock's tick looks like a leak.
            raise

    async def _measure(self) -> None:
        measured, task = self.measured, self.task
        measured.rows, measured.controls, measured.cautions, measured.untried = {}, [], [], []
        measured.excluded = [*task.probe.excluded]
        items = await self._controls()
        await together(each.pool.keep_warm() for each in self.cases.runners.values())
        logs = (runs[0].request_log for it in self.cases.controls.values() for runs in it.values())
        requests = [Request("", "", each.get("headers", {})) for log in logs for each in log]
        searched = without_unaccepted(task.plan, requests)
        self._search = Search(searched, items, measured.rows)
        edits, left_out = (
            choose_edits(self.cases, items, task.changes, is_search=bool(task.budget))
            if task.plan.edits
            else ([], [])
        )
        self._edits = EditSearch(self.cases, edits, self._report)
        measured.untried += left_out
        if wanted := edit_of(task.only or ""):
            await self._one_edit(*wanted)
            return
        wholes = await self._whole_spellings(items)
        planned = [*task.plan.cuts(items)]
        unplanned = _unplanned_findings(wholes, planned)
        measured.size = searched.size(items) + len(unplanned)
        cuts = task.choose(planned + unplanned)
        if task.show_log:
            await self._show_logs(cuts[0])
            cuts += [cut for cut, row in wholes.items() if _explains(row, cuts[0])]
        done = wholes | {row.cut: row for row in task.known}
        budget = task.budget
        audit = Audit(self.cases, measured.rows, is_search=bool(budget))
        limit = budget if budget and budget.stops_the_search else Budget(math.inf)

        async def cut() -> None:
            for batch in chain([cuts], refining(measured.rows) if task.plan.sampled else ()):
                measured.rows.update((cut, done[cut]) for cut in batch if cut in done)
                await self._rows([cut for cut in batch if cut not in done], audit)
            if budget:
                await self._run_search(self._search, limit)

        # The edits keep the cores busy while the cuts wait for timeouts.
        await together([cut(), self._edits.screen(lambda: limit.is_spent)])
        await self._finish_edits(limit)
        if budget:
            await self._fill_in(items, budget)
        await self._clocks.look_again(self.cases.controls)
        await together(
            [audit.control_again(*next(iter(self.cases.controls.items()))), audit.sample()]
        )
        await self._doubt_findings()
        self._allow_for_noise()
        if names := self.cases.shared.made_up.names:
            measured.remarks.append(
                f"Ids, clocks or versions that the SDK makes up were found in {some(names)}. They "
                f"are shown as {HIDDEN}, and were not compared."
            )
        measured.untried += self._unaccepted()

    def _unaccepted(self) -> Iterator[Untried]:
        refused = sorted(self.cases.shared.refused)
        for (spelling, encoding), each in groupby(refused, itemgetter(0, 1)):
            sides = [side for *_, side in each]
            who = f" on the {' and the '.join(sides)}" * (len(sides) < len(self.cases.runners))
            why = f"as a request did not accept {encoding} and was answered without it"
            yield Untried(f"the spelling {spelling}{who}, {why}", (spelling,))

    async def _run_search(self, search: Search, budget: Budget) -> None:
        async def run(*, waiting: bool) -> None:
            for batch in search.batches(waiting=waiting):
                if budget.is_spent:
                    break
                await self._rows(batch, budget=budget)

        await together([run(waiting=True), run(waiting=False)])
        missed, spent = search.missed(), f"as the budget of {budget.seconds:g} s was spent"
        self.measured.out_of_time = bool(missed)
        self.measured.untried += [*untried(missed, self.measured.rows, spent), *search.drop_unfit()]

    async def _finish_edits(self, budget: Budget) -> None:
        measured, search = self.measured, self._edits
        if missed := search.total - search.done:
            why = f"as the budget of {budget.seconds:g} s was spent"
            measured.untried.append(Untried(f"{count(missed, 'edit')}, {why}"))
            measured.out_of_time, search.total = True, search.done
        rows = await search.rows([*measured.rows.values()])
        measured.edited, measured.edits_to_trace = search.edited, search.to_trace
        measured.rows.update(rows)
        # From here on, progress counts them among the rows.
        search.done = search.total = search.done - len(rows)
        if unsure := search.edited.unsure:
            why = "which could not be measured or gave no steady result"
            measured.untried.append(Untried(f"{count(unsure, 'edit')}, {why}"))

    async def _one_edit(self, stream: str, name: str, k: int) -> None:
        edit = named_edit(self.cases, stream, name, k)
        self.measured.rows.update(await self._edits.one(edit, k))
        self.measured.edited = self._edits.edited
        await self._show_logs(next(reversed(self.measured.rows)))

    def _report(self) -> None:
        edits, runners = self._edits, self.cases.runners.values()
        done = len(self.measured.rows) + edits.done
        left = self._cuts_left + edits.total - edits.done
        self.cases.shared.scheduler.backlogs |= {each.pool: left for each in runners}
        self.task.progress(done, done + left + self._search.cuts_ahead)

    async def _fill_in(self, items: Mapping[str, int], budget: Budget) -> None:
        """Spend the time that is left on the cuts that sampling took out of the probe's plan."""
        if self.task.plan.fills_in:
            cuts = skipped(self.task.plan, items, self.measured.rows)
            await self._rows(cuts, budget=budget)
            self.measured.skipped = sum(cut not in self.measured.rows for cut in cuts)

    async def _rows(
        self, cuts: Sequence[CutPoint], audit: Audit | None = None, budget: Budget | None = None
    ) -> None:
        rows, scheduler = self.measured.rows, self.cases.shared.scheduler
        pending, total, under_way = iter(cuts), len(rows) + len(cuts), asyncio.Event()

        async def work() -> None:
            for cut in pending:
                if not (budget and budget.is_spent):
                    await self._row(cut, budget)
                self._cuts_left -= 1
                self._report()
                if len(rows) >= total / 3:
                    under_way.set()

        async def audit_early() -> None:
            """Most of the audit then overlaps the cuts, and leaves no core idle at the end."""
            if cuts and audit:
                await under_way.wait()
                await audit.sample()

        self._cuts_left += len(cuts)
        self._report()
        width = min(scheduler.width, _SEARCH_WIDTH) if budget else scheduler.width
        await together([audit_early(), *(work() for _ in range(width))])

    async def _row(self, cut: CutPoint, budget: Budget | None) -> None:
        """A cut that the budget has no time left for gets no row, and so counts as not tried."""
        case, seconds = (
            self.task.plan.case(cut),
            budget.left + _LAST_SECONDS if budget else math.inf,
        )
        # The count of cuts says little of the time that is left while this one runs.
        waiting = reminding(self.task.say, "Still replaying one very large event")
        with suppress(TimeoutError), waiting if case.is_large else nullcontext():
            async with asyncio.timeout(None if seconds == math.inf else seconds):
                self.measured.rows[cut] = await self.cases.run(case, is_searched=bool(budget))

    async def _controls(self) -> dict[str, int]:
        """Say how many items each stream that is left delivers."""
        streams: Sequence[Stream] = self.task.probe.streams
        listing = [at < _CONTROLS_THAT_LIST_FILES for at in range(len(streams))]
        own = sum(not stream.is_added for stream in streams)
        # The added ones come last, and so find a worker in which the SDK is set up.
        results = await together(map(self._control, streams[:own], listing))
        results += await together(map(self._control, streams[own:], listing[own:]))
        items = {}
        for stream, result in zip(streams, results, strict=True):
            if isinstance(result, Exclusion) and stream.is_added:
                self.measured.unfit_streams.add(stream.name)
                self.measured.untried.append(
                    Untried(f"the stream {stream.name}, as {result.reason}")
                )
                continue
            if isinstance(result, Exclusion):
                self.measured.excluded.append(result)
                continue
            standards = self.cases.judge.standards[stream.name]
            self.measured.controls.append(result)
            self.measured.cautions += standards.cautions
            compared = (c for side, c in standards.against.items() if side != "release")
            if standards.is_cut:
                items[stream.name] = max(len(control.delivered) for control in compared)
            else:
                why = "as no build takes the whole of it"
                self.measured.untried.append(Untried(f"cuts of the stream {stream.name}, {why}"))
        streams = [stream for stream in streams if not stream.is_added]
        if not any(it.stream == stream.name for it in self.measured.controls for stream in streams):
            if streams and self.task.show_log:
                await self._show_logs(whole_cut(streams[0], AS_RECORDED))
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
        case = self.task.plan.case(cut)
        first = await together(runner.run(case, files=list_files) for runner in runners.values())
        second = await self.cases.observe(case, 1)
        runs = {side: [seen, *second[side]] for side, seen in zip(runners, first, strict=True)}
        fails = all(run.failure for run in runs.get("baseline", ()))
        self._failing_baselines += fails and not stream.is_added
        runs = await self._clocks.look(cut, runs)
        await self.cases.rule_out_leaks(case, runs)
        turns = [each.stream for each in self.task.probe.conversation if each.stream]
        standards = assess(stream, runs, turns)
        if isinstance(standards, Exclusion):
            return standards
        self.cases.judge.standards[stream.name] = standards
        self.cases.controls[cut] = runs
        for side, runner in runners.items():
            sound = runs[side][1] if side not in standards.broken else standards.against[side]
            runner.learn(stream.name, runs[side][1], sound)
        outcomes = {side: self.cases.judge.outcome(side, case, runs[side]) for side in runners}
        return Control(stream.name, **{str(side): each for side, each in outcomes.items()})

    async def _whole_spellings(self, items: Mapping[str, int]) -> dict[CutPoint, Row]:
        """A spelling's shorter cuts can only be compared once its whole stream has been."""
        asked = {series.spelling for series in self.task.plan.asked if not series.is_as_it_came}
        cuts = [
            whole_cut(stream, spelling)
            for (name, spelling), stream in self.task.plan.streams.items()
            if name in self.cases.judge.standards
            if spelling == AS_RECORDED
            or (name in items and spelling in (*asked, as_it_came(stream)))
        ]
        rows = await together(self.cases.run(self.task.plan.case(cut)) for cut in cuts)
        return dict(zip(cuts, rows, strict=True))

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

    async def _show_logs(self, cut: CutPoint) -> None:
        assert self.task.show_log
        runners, case = self.cases.runners, self.cases.shared.case(cut)
        logs = await together(runner.log_of(case) for runner in runners.values())
        for side, log in zip(runners, logs, strict=True):
            self.task.show_log(side, log)


def _explains(whole: Row, cut: CutPoint) -> bool:
    """Whether a cut that is run alone may only repeat what this whole stream shows."""
    is_its_own = whole.stream == cut.stream and whole.spelling in (AS_RECORDED, cut.spelling)
    return is_its_own and whole.cut != cut and fails_whole(whole)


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
    if all(stream.incomplete for stream in probe.streams):
        return kind(message, "Record the call again, and let it run to its end.")
    if hint := advice(probe.path, probe.imports, reasons):
        return kind(message, hint)
    if found := re.search(r'transport = "\w+"', reasons):
        return kind(message, f"Set {found[0]} in the probe's header.")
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
