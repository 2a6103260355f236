"""A run: its permit, its processes and its scratch folder, from start to end."""

import asyncio
import contextlib
import resource
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem
from diffcut._builds.environments import Environment
from diffcut._guard.current import Permit
from diffcut._model.errors import MeasureError
from diffcut._model.result import Side
from diffcut._probe.probe import Probe
from diffcut._runner.counters import CounterFoundError, CounterSearch
from diffcut._runner.measurement import Measured, Measurement, Task, UnfitProbeError
from diffcut._runner.pool import LoadError
from diffcut._runner.rows import RowMaker, StateLeakError, together
from diffcut._runner.scheduler import MOST_IN_FLIGHT, Scheduler
from diffcut._runner.side import Shared, SideRunner
from diffcut._runner.tracing import trace
from diffcut._runner.workers import end_strays
from diffcut._system.process import complete
from diffcut._transports import TRANSPORTS

_OPEN_FILES = 4096
MOST_PROBES_AT_ONCE = 8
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
    with tempfile.TemporaryDirectory(prefix="diffcut-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        try:
            complete(_measure_all(runs, Scheduler(jobs or MOST_IN_FLIGHT), scratch))
        finally:
            end_strays(scratch)


async def _measure_all(runs: Sequence[Run], scheduler: Scheduler, scratch: Path) -> None:
    room = asyncio.Semaphore(MOST_PROBES_AT_ONCE)

    async def measure(number: int, run: Run) -> None:
        (own := scratch / str(number)).mkdir()
        try:
            async with room:
                await _measure(run, scheduler, own)
        except UnfitProbeError as error:
            if not run.may_be_unfit:
                raise
            run.unfit = error
            run.task.progress(0, 0)

    await together(measure(*each) for each in enumerate(runs))


async def _measure(run: Run, scheduler: Scheduler, scratch: Path) -> None:
    task, ecosystem, environments = run.task, run.ecosystem, run.environments
    probe = task.probe
    shared = Shared(probe, task.plan, scheduler, TRANSPORTS[probe.transport](), scratch)
    runners = {}
    for side, env in environments.items():
        (own := scratch / side).mkdir()
        launch = ecosystem.launch(env.folder, env.recipe.interpreter, probe.path, probe.text, own)
        launch = replace(launch, argv=(*launch.argv, probe.function))
        runners[side] = SideRunner(shared, launch, env.folder, own)
        runners[side].isolated = task.isolate or task.show_log is not None
    try:
        await _open(runners, environments, probe)
        await _until_sound(run, shared, runners)
        if task.changes:
            rows = [*run.measured.rows.values()]
            run.measured.reach = await trace(runners, task.changes, rows)
    finally:
        for runner in runners.values():
            runner.pool.close()


async def _until_sound(run: Run, shared: Shared, runners: Mapping[Side, SideRunner]) -> None:
    """Start over whenever a clock or a state leak is found."""
    task, counters = run.task, CounterSearch(shared, runners)
    while True:
        try:
            maker = RowMaker(shared, runners)
            return await Measurement(
                maker, run.environments, task, run.measured, counters
            ).measure()
        except CounterFoundError:
            task = replace(task, known=())
        except StateLeakError as leak:
            runners[leak.side].isolated = True
            task = replace(task, known=())  # Those rows may be tainted too.
            remark = (
                f"On the {leak.side}, a cut's result depended on earlier cuts in the same "
                f"process (in: {', '.join(leak.fields)}), so each cut ran in a fresh one."
            )
            task.say(remark)
            run.measured.remarks.append(remark)


async def _open(
    runners: Mapping[Side, SideRunner], environments: Mapping[Side, Environment], probe: Probe
) -> None:
    async def failure(side: Side) -> str | None:
        try:
            await runners[side].pool.open()
        except LoadError as error:
            return error.message
        return None

    failures = dict(zip(runners, await together(map(failure, runners)), strict=True))
    if side := next((side for side, why in failures.items() if why is not None), None):
        build = f"{environments[side].recipe.package.name} {environments[side].contents.version}"
        raise (MeasureError if side == "candidate" else UnfitProbeError)(
            f"Probe {probe.name} does not load with {build}: {failures[side]}",
            f"Mend {probe.path}. If a module is missing, add it to `dependencies` in the header; "
            "if an old release cannot start with today's dependencies, give --as-of DATE.",
        )


def _allow_many_files() -> None:
    """Each cut in flight holds a few, and macOS allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
