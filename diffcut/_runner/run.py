"""A run: its permit, its processes and its scratch folder, from start to end."""

import asyncio
import contextlib
import resource
import time
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem
from diffcut._builds.environments import Environment
from diffcut._common.errors import MeasureError
from diffcut._common.words import some
from diffcut._guard.current import Permit
from diffcut._judge.blame import DENIAL
from diffcut._judge.made_up import MadeUp
from diffcut._model.verdicts import Side
from diffcut._probe.imports import advice
from diffcut._runner.confinement import Confinement
from diffcut._runner.measurement import Measured, Measurement, Task, UnfitProbeError
from diffcut._runner.pool import LoadError, Pool
from diffcut._runner.repeats import CaseRunner, MadeUpFoundError, StateLeakError, together
from diffcut._runner.scheduler import MOST_IN_FLIGHT, Scheduler
from diffcut._runner.side import Shared, SideRunner
from diffcut._runner.tracing import trace
from diffcut._sandbox.sandbox import WAY_OUT, scratch_folder
from diffcut._system.process import complete
from diffcut._transports import TRANSPORTS

_OPEN_FILES = 4096
_EVENTS = "events"
MOST_PROBES_AT_ONCE = 4
"""Each holds an imported SDK for every side."""


@dataclass
class Run:
    """One probe on its builds."""

    permit: Permit
    ecosystem: Ecosystem
    environments: Mapping[Side, Environment]
    task: Task
    may_be_unfit: bool = False
    """Whether the other runs go on if this probe does not work with the baseline."""
    measured: Measured = field(default_factory=Measured)
    unfit: UnfitProbeError | None = None


def run_all(runs: Sequence[Run], jobs: int | None) -> None:
    """This is the only way to run a probe, and it takes a permit.

    The runs share the cores, so that one works while another waits for a timeout.
    """
    if not all(isinstance(run.permit, Permit) for run in runs):
        raise TypeError("a run needs the guard's permit")
    _allow_many_files()
    with scratch_folder() as scratch, contextlib.ExitStack() as stack:
        sandbox, confinements = runs[0].ecosystem.sandbox, {}
        for side in {side: None for run in runs for side in run.environments}:
            confinements[side] = Confinement(sandbox, side, scratch / side, [scratch / _EVENTS])
            stack.callback(confinements[side].ports.close)
        scheduler = Scheduler(jobs or MOST_IN_FLIGHT)
        complete(_measure_all(runs, scheduler, scratch / _EVENTS, confinements))


async def _measure_all(
    runs: Sequence[Run],
    scheduler: Scheduler,
    scratch: Path,
    confinements: Mapping[Side, Confinement],
) -> None:
    room, pools = asyncio.Semaphore(MOST_PROBES_AT_ONCE), _Pools(runs)

    async def measure(number: int, run: Run) -> None:
        try:
            async with room:
                runners = _runners(run, scheduler, scratch / str(number), confinements)
                await _measure(run, runners, pools)
        except UnfitProbeError as error:
            if not run.may_be_unfit:
                raise
            run.unfit = error
            run.task.progress(0, 0)

    try:
        await together(measure(*each) for each in enumerate(runs))
    finally:
        pools.close()


class _Pools:
    """Importing an SDK takes a second. So the calls in one file fork from one process a side."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._first: dict[Hashable, tuple[Pool, asyncio.Event]] = {}
        self._users = Counter(self._key(run, side) for run in runs for side in run.environments)

    async def open(self, pool: Pool, run: Run, side: Side) -> None:
        first, opened = self._first.setdefault(self._key(run, side), (pool, asyncio.Event()))
        try:
            if first is not pool:
                await opened.wait()
            await pool.open(first if first is not pool else None)
        finally:
            opened.set()

    def release(self, pool: Pool, run: Run, side: Side) -> None:
        key = self._key(run, side)
        first = self._first[key][0] if key in self._first else None
        pool.close(keep_template=pool is first)
        self._users[key] -= 1
        if first and not self._users[key]:
            first.close()

    def close(self) -> None:
        for pool, _ in self._first.values():
            pool.close()

    @staticmethod
    def _key(run: Run, side: Side) -> Hashable:
        return side, run.environments[side].folder, run.task.probe.path


def _runners(
    run: Run, scheduler: Scheduler, scratch: Path, confinements: Mapping[Side, Confinement]
) -> dict[Side, SideRunner]:
    task, probe = run.task, run.task.probe
    scratch.mkdir(parents=True)
    transport = TRANSPORTS[probe.transport.name]()
    versions = [each.contents.version for each in run.environments.values()]
    made_up = MadeUp(time.time, probe.text, versions)
    shared = Shared(task.plan, scheduler, transport, scratch, made_up)
    runners = {}
    for side, environment in run.environments.items():
        runners[side] = SideRunner(shared, run.ecosystem, environment, confinements[side])
        runners[side].isolated = task.isolate or task.show_log is not None
    return runners


async def _measure(run: Run, runners: Mapping[Side, SideRunner], pools: _Pools) -> None:
    try:
        await _open(run, runners, pools)
        await _until_sound(run, runners)
        run.measured.remarks += [
            f"The {side} tried to connect to {some([*runner.denied])}, which was not allowed."
            for side, runner in runners.items()
            if runner.denied
        ]
        if (changes := run.task.changes) and run.task.traces_lines:
            rows, edits = [*run.measured.rows.values()], run.measured.edits_to_trace
            run.measured.lines_run = await trace(runners, changes, rows, edits)
    finally:
        for side, runner in runners.items():
            pools.release(runner.pool, run, side)


async def _until_sound(run: Run, runners: Mapping[Side, SideRunner]) -> None:
    """Start over whenever a made-up value or a state leak is found."""
    shared = next(iter(runners.values())).shared
    task = run.task
    run.measured.answered = shared.answered
    while True:
        try:
            cases = CaseRunner(shared, runners)
            return await Measurement(cases, run.environments, task, run.measured).measure()
        except MadeUpFoundError:
            task = replace(task, known=())
        except StateLeakError as leak:
            runners[leak.side].isolated = True
            task = replace(task, known=())  # Those rows may be tainted too.
            remark = (
                f"On the {leak.side}, a cut gave another result after earlier cuts than in a new "
                f"process (in: {', '.join(leak.fields)}), so each cut ran in a fresh one."
            )
            task.say(remark)
            run.measured.remarks.append(remark)


async def _open(run: Run, runners: Mapping[Side, SideRunner], pools: _Pools) -> None:
    environments, probe = run.environments, run.task.probe

    async def failure(side: Side) -> str | None:
        try:
            await pools.open(runners[side].pool, run, side)
        except LoadError as error:
            return runners[side].with_real_paths(error.message)
        return None

    failures = dict(zip(runners, await together(map(failure, runners)), strict=True))
    if side := next((side for side, why in failures.items() if why is not None), None):
        build = f"{environments[side].recipe.package.name} {environments[side].contents.version}"
        message = f"Probe {probe.name} does not load with {build}: {failures[side]}"
        if run.ecosystem.sandbox.confines and DENIAL.search(str(failures[side])):
            raise (MeasureError if side == "candidate" else UnfitProbeError)(message, WAY_OUT)
        if side == "candidate":
            raise MeasureError(
                message,
                "That build is the candidate. The probe loads with the baseline, so look for the "
                f"cause in the change. If the change is right, mend {probe.path}.",
            )
        raise UnfitProbeError(
            message,
            advice(probe.path, probe.imports, str(failures[side]))
            or f"Mend {probe.path}. If a module is missing, add it to `dependencies` in the "
            "header; if an old release cannot start with today's dependencies, give --as-of "
            "DATE.",
        )


def _allow_many_files() -> None:
    """Each cut in flight holds a few, and macOS allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
