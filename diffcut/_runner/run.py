"""The sweep: its permit, its processes and its scratch folder, from start to end."""

import asyncio
import contextlib
import resource
import tempfile
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem
from diffcut._builds.environments import Environment
from diffcut._guard.current import Permit
from diffcut._model.errors import MeasureError
from diffcut._model.result import Side
from diffcut._probe.probe import Probe
from diffcut._runner.counters import CounterFoundError, CounterSearch
from diffcut._runner.measurement import Attempt
from diffcut._runner.pool import LoadError
from diffcut._runner.rows import RowMaker, StateLeakError, together
from diffcut._runner.scheduler import Gate
from diffcut._runner.side import Player, Stage
from diffcut._runner.task import Assignment, Findings
from diffcut._runner.workers import end_strays

_OPEN_FILES = 4096


def sweep(
    permit: Permit,
    ecosystem: Ecosystem,
    environments: Mapping[Side, Environment],
    assignment: Assignment,
    findings: Findings,
) -> None:
    """Measure into `findings`. This is the only way to run a probe, and it takes a permit."""
    if not isinstance(permit, Permit):
        raise TypeError("a sweep needs the guard's permit")
    _allow_many_files()
    with tempfile.TemporaryDirectory(prefix="diffcut-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        try:
            _run(_sweep(ecosystem, environments, assignment, findings, scratch))
        finally:
            end_strays(scratch)


async def _sweep(
    ecosystem: Ecosystem,
    environments: Mapping[Side, Environment],
    assignment: Assignment,
    findings: Findings,
    scratch: Path,
) -> None:
    probe = assignment.probe
    stage = Stage(probe, assignment.plan, Gate(assignment.jobs), scratch)
    players = {}
    for side, env in environments.items():
        (own := scratch / side).mkdir()
        launch = ecosystem.launch(env.folder, env.recipe.interpreter, probe.path, probe.text, own)
        players[side] = Player(stage, launch, env.folder, own)
        players[side].isolated = assignment.isolate or assignment.show_log is not None
    try:
        await together(_open(players[side], env, probe) for side, env in environments.items())
        counters = CounterSearch(stage, players)
        while True:
            try:
                maker = RowMaker(stage, players)
                attempt = Attempt(maker, environments, assignment, findings, counters)
                return await attempt.measure(stage.gate.width)
            except CounterFoundError:
                assignment = replace(assignment, known=())
            except StateLeakError as leak:
                players[leak.side].isolated = True
                assignment = replace(assignment, known=())  # Those rows may be tainted too.
                remark = (
                    f"On the {leak.side}, a cut's result depended on earlier cuts in the same "
                    f"process (in: {', '.join(leak.fields)}), so each cut ran in a fresh one."
                )
                assignment.say(remark)
                findings.remarks.append(remark)
    finally:
        for player in players.values():
            player.pool.close()


async def _open(player: Player, environment: Environment, probe: Probe) -> None:
    try:
        await player.pool.open()
    except LoadError as error:
        build = f"{environment.recipe.package.name} {environment.contents.version}"
        raise MeasureError(
            f"Probe {probe.name} does not load with {build}: {error.message}",
            f"Mend {probe.path}. If a module is missing, add it to `dependencies` in the header; "
            "if an old release cannot start with today's dependencies, give --as-of DATE.",
        ) from None


def _run(work: Coroutine[None, None, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # The caller is an async test or a notebook, whose loop cannot be entered again.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


def _allow_many_files() -> None:
    """Each cut in flight holds a few, and macOS allows 256 by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
