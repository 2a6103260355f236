"""A run: its permit, its processes and its scratch folder, from start to end."""

import contextlib
import resource
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem
from diffcut._builds.environments import Environment
from diffcut._guard.current import Permit
from diffcut._model.errors import MeasureError
from diffcut._model.result import Side
from diffcut._probe.probe import Probe
from diffcut._runner.counters import CounterFoundError, CounterSearch
from diffcut._runner.measurement import Measured, Measurement, Task
from diffcut._runner.pool import LoadError
from diffcut._runner.rows import RowMaker, StateLeakError, together
from diffcut._runner.scheduler import MOST_IN_FLIGHT, Scheduler
from diffcut._runner.side import Shared, SideRunner
from diffcut._runner.workers import end_strays
from diffcut._system.process import complete
from diffcut._transports import TRANSPORTS

_OPEN_FILES = 4096


def run_plan(
    permit: Permit,
    ecosystem: Ecosystem,
    environments: Mapping[Side, Environment],
    task: Task,
    measured: Measured,
) -> None:
    """Measure into `measured`. This is the only way to run a probe, and it takes a permit."""
    if not isinstance(permit, Permit):
        raise TypeError("a run needs the guard's permit")
    _allow_many_files()
    with tempfile.TemporaryDirectory(prefix="diffcut-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        try:
            complete(_measure(ecosystem, environments, task, measured, scratch))
        finally:
            end_strays(scratch)


async def _measure(
    ecosystem: Ecosystem,
    environments: Mapping[Side, Environment],
    task: Task,
    measured: Measured,
    scratch: Path,
) -> None:
    probe = task.probe
    shared = Shared(
        probe,
        task.plan,
        Scheduler(task.jobs or MOST_IN_FLIGHT),
        TRANSPORTS[probe.transport](),
        scratch,
    )
    runners = {}
    for side, env in environments.items():
        (own := scratch / side).mkdir()
        launch = ecosystem.launch(env.folder, env.recipe.interpreter, probe.path, probe.text, own)
        launch = replace(launch, argv=(*launch.argv, probe.function))
        runners[side] = SideRunner(shared, launch, env.folder, own)
        runners[side].isolated = task.isolate or task.show_log is not None
    try:
        await together(_open(runners[side], env, probe) for side, env in environments.items())
        counters = CounterSearch(shared, runners)
        while True:
            try:
                maker = RowMaker(shared, runners)
                return await Measurement(maker, environments, task, measured, counters).measure()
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
                measured.remarks.append(remark)
    finally:
        for runner in runners.values():
            runner.pool.close()


async def _open(runner: SideRunner, environment: Environment, probe: Probe) -> None:
    try:
        await runner.pool.open()
    except LoadError as error:
        build = f"{environment.recipe.package.name} {environment.contents.version}"
        raise MeasureError(
            f"Probe {probe.name} does not load with {build}: {error.message}",
            f"Mend {probe.path}. If a module is missing, add it to `dependencies` in the header; "
            "if an old release cannot start with today's dependencies, give --as-of DATE.",
        ) from None


def _allow_many_files() -> None:
    """Each cut in flight holds a few, and macOS allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
