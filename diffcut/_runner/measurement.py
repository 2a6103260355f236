"""The order of a run: controls, whole spellings, the cuts, then the checks on them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from diffcut._builds.environments import Environment
from diffcut._builds.loaded import check_loaded
from diffcut._judge.controls import assess
from diffcut._model.errors import MeasureError
from diffcut._model.result import AS_RECORDED, Control, Cut, Exclusion, Row, Side
from diffcut._probe.probe import Probe
from diffcut._runner.audit import Audit
from diffcut._runner.counters import CounterSearch
from diffcut._runner.rows import FINDINGS, RowMaker, Runs, StateLeakError, fails_whole, together
from diffcut._scenario.plan import Plan, whole_cut
from diffcut._scenario.sample import further_cuts
from diffcut._streams.stream import Stream

_CONTROLS_THAT_LIST_FILES = 3
_MOST_DOUBTED = 200


@dataclass(frozen=True)
class Task:
    probe: Probe
    plan: Plan
    choose: Callable[[list[Cut]], list[Cut]]
    """This run's share of the plan."""
    known: Sequence[Row]
    """Rows that an interrupted run has measured already."""
    jobs: int | None
    isolate: bool
    say: Callable[[str], None]
    progress: Callable[[int, int], None]
    show_log: Callable[[Side, str], None] | None


@dataclass
class Measured:
    """Filled as the run goes, so that an interrupt loses nothing."""

    rows: dict[Cut, Row] = field(default_factory=dict)
    size: int = 0
    excluded: list[Exclusion] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    loaded: dict[Side, set[str]] = field(default_factory=dict)


@dataclass
class Measurement:
    """One go at the whole task. A state leak or a clock ends it, and another begins."""

    maker: RowMaker
    environments: Mapping[Side, Environment]
    task: Task
    measured: Measured
    counters: CounterSearch
    _control_runs: dict[Cut, Runs] = field(default_factory=dict)

    async def measure(self) -> None:
        try:
            await self._measure()
        except StateLeakError:
            await self.counters.look_again(self._control_runs)  # A clock's tick looks like a leak.
            raise

    async def _measure(self) -> None:
        measured, task = self.measured, self.task
        measured.rows, measured.controls, measured.cautions = {}, [], []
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
        audit = Audit(self.maker, measured.rows)
        while cuts:
            measured.rows.update((cut, done[cut]) for cut in cuts if cut in done)
            await self._rows([cut for cut in cuts if cut not in done], audit)
            cuts = [*further_cuts(measured.rows.values())] if task.plan.sampled else []
        await self.counters.look_again(self._control_runs)
        await together(
            [audit.control_again(*next(iter(self._control_runs.items()))), audit.sample()]
        )
        await self._doubt_findings()
        self._allow_for_noise()
        measured.untried = [
            f"the spelling {name}, as a request did not accept gzip and was answered without it"
            for name in sorted(self.maker.shared.refused_gzip)
        ]

    async def _rows(self, cuts: Sequence[Cut], audit: Audit) -> None:
        rows, scheduler = self.measured.rows, self.maker.shared.scheduler
        pending, total, under_way = iter(cuts), len(rows) + len(cuts), asyncio.Event()

        async def work() -> None:
            for cut in pending:
                rows[cut] = await self.maker.make(cut)
                scheduler.backlog = total - len(rows)
                self.task.progress(len(rows), total)
                if len(rows) >= total / 3:
                    under_way.set()

        async def audit_early() -> None:
            """Most of the audit then overlaps the cuts, and leaves no core idle at the end."""
            if cuts:
                await under_way.wait()
                await audit.sample()

        scheduler.backlog = len(cuts)
        self.task.progress(len(rows), total)
        await together([audit_early(), *(work() for _ in range(scheduler.width))])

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
            raise _nothing_left(self.measured.excluded)
        for side, runner in self.maker.runners.items():
            self.measured.loaded[side] = runner.loaded or set()
            if runner.loaded is not None:
                name = self.task.probe.name
                self.measured.cautions += check_loaded(self.environments[side], runner.loaded, name)
        return items

    async def _control(self, stream: Stream, list_files: bool) -> Control | Exclusion:
        cut, runners = whole_cut(stream, AS_RECORDED), self.maker.runners
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        first = await together(runner.run(cut, files=list_files) for runner in runners.values())
        second = await self.maker.run(cut, 1)
        runs = {side: [seen, *second[side]] for side, seen in zip(runners, first, strict=True)}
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

    async def _whole_spellings(self, items: Mapping[str, int]) -> dict[Cut, Row]:
        """A spelling's shorter cuts can only be compared once its whole stream has been."""
        cuts = [
            whole_cut(stream, spelling)
            for (name, spelling), stream in self.task.plan.streams.items()
            if name in items and (spelling != AS_RECORDED or self._control_is_odd(name))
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
            rows.update({cut: self.maker.without_noise(row) for cut, row in rows.items()})
            self.measured.remarks.append(
                f"The number of connections differed by up to {noise} between repeats, so only a "
                "larger difference between the builds counts as a change."
            )

    def _show_logs(self) -> bool:
        """Turn the SDK's logs on, if they were asked for."""
        if show := self.task.show_log:
            for side, runner in self.maker.runners.items():
                runner.show_log = partial(show, side)
        return show is not None


def _unplanned_findings(wholes: Mapping[Cut, Row], planned: Sequence[Cut]) -> list[Cut]:
    """A whole stream that a side cannot take is reported, whatever the plan asked for."""
    covered = {(c.stream, c.spelling) for c in planned if c.k == c.of and c.traits.completes}
    return [
        cut
        for cut, row in wholes.items()
        if (cut.stream, cut.spelling) not in covered
        and (fails_whole(row) or row.change not in (None, "unchanged"))
    ]


def _nothing_left(excluded: Sequence[Exclusion]) -> MeasureError:
    reasons = "".join(f"\n  {each.stream}: {each.reason}" for each in excluded[:10])
    return MeasureError(
        f"No stream is left to measure, since no control passed:{reasons}",
        "A control is the whole stream, ended cleanly. Mend the probe or the stream until that "
        "passes, with the same result each time. --only clean/0 shows the logs and the traceback. "
        "If an error is the right outcome of a stream, name the stream with --fails.",
    )
