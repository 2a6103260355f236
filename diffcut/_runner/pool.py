"""The workers of one side: starting them, keeping them and ending them."""

import asyncio
import contextlib
import json
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from diffcut._builds.ecosystem import Launch
from diffcut._common.errors import MeasureError
from diffcut._runner.confinement import Confinement
from diffcut._runner.workers import Template, Worker
from diffcut._sandbox.sandbox import check_room
from diffcut._sandbox.supervisor.policy import Policy
from diffcut._system import process, variables

DEAR_SECONDS = 0.03
"""A worker that costs more than this to set up is worth reusing, and worth copying."""
_LOAD_SECONDS = 180
_MOST_IDLE_COPIES = 2
_CUTS_PER_WORKER = 5_000
"""A runtime keeps a little for each port that it has ever connected to."""


class LoadError(MeasureError):
    """The probe could not be loaded. The message says only why."""


@dataclass(frozen=True)
class Tracing:
    """What makes a worker report the changed lines that it runs."""

    plan: Path
    variables: Mapping[str, str]


class Pool:
    def __init__(self, launch: Launch, confinement: Confinement, policy: Policy) -> None:
        self.idle: list[Worker] = []
        """Workers that have run a cut, and may run another."""
        self.first_cut_seconds = 0.0
        """Time on a core of a fresh worker's cut, in which an SDK sets itself up."""
        self._launch = launch
        self._confinement, self._policy = confinement, policy
        self._alive: dict[Worker, None] = {}
        self._unused: Worker | None = None
        self._template: Template | None = None
        self._own_template: Worker | None = None
        self._warm_template: Template | None = None
        self._start_seconds = 0.0

    def unopened(self) -> "Pool":
        return Pool(self._launch, self._confinement, self._policy)

    def for_tracing(self, tracing: Tracing) -> "Pool":
        """A pool of workers that trace. It forks from this one's template, to save the imports."""
        added = {**self._launch.variables, **tracing.variables, "DIFFCUT_TRACE": str(tracing.plan)}
        pool = Pool(replace(self._launch, variables=added), self._confinement, self._policy)
        pool.first_cut_seconds = self.first_cut_seconds
        pool._template = self._template
        return pool

    @property
    def traces_imports(self) -> bool:
        """Of a pool for tracing: whether its tracers are there before the probe is loaded."""
        return self._template is None or self._own_template is not None

    @property
    def fresh_seconds(self) -> float:
        """About what a cut costs in a fresh worker."""
        return (0 if self._template else self._start_seconds) + self.first_cut_seconds

    @property
    def further_seconds(self) -> float:
        """About what one more worker for reuse costs."""
        return DEAR_SECONDS if self._warm_template else self.fresh_seconds

    def output_of(self, worker: Worker) -> str:
        """At its first cut, that includes what the import printed."""
        imported = self._template.output if self._template and not worker.cuts_run else ""
        return imported + worker.output()

    def wants_spare(self, cores: int) -> bool:
        """A spare fork fills the moments in which others wait for the host. A spare Node would
        spend more than that on compiling the SDK again."""
        templates = bool(self._own_template) + bool(self._warm_template)
        return self._template is not None and len(self._alive) - templates <= cores

    async def load_only(self) -> None:
        """Load the probe in a new process, and end that."""
        self.give_back((await self._start())[0], reusable=False)

    async def open(self, like: "Pool | None" = None) -> None:
        """`like` has loaded the same file in the same environment, and has to be closed last."""
        if self._template:
            return
        if like and like._template:
            self._template = like._template
            worker, theirs = self._new_worker()
            first_line = _listen_to(worker)
            await self._template.fork(worker, theirs, self._launch.argv[-1])
            await _until_ready(worker, first_line)
            self._unused = worker
            return
        worker, can_fork = await self._start()
        if can_fork:
            self._template, self._own_template = Template(worker), worker
        else:
            self._unused = worker

    async def fresh(self) -> Worker:
        """A worker that has only imported the probe: a fork where that is safe, else a new one."""
        unused, self._unused = self._unused, None
        if self._template and not unused:
            return await self._copy_of(self._template)
        return unused or (await self._start())[0]

    async def keep_warm(self) -> None:
        """An SDK may spend a second on its first call. So further workers are copies of one that
        has made that call."""
        is_dear = self._template and self.first_cut_seconds > DEAR_SECONDS
        if self._warm_template or not (is_dear and self.idle):
            return
        worker = self.idle.pop()
        first_line = _listen_to(worker)
        worker.send({"keep": True})
        with contextlib.suppress(LoadError):
            if await _until_ready(worker, first_line) and worker.child and worker.forked_as:
                worker.child.forks_workers(worker.forked_as)
                self._warm_template = Template(worker)
                return
        self.give_back(worker, reusable=False)

    async def further(self) -> Worker:
        """One more worker for reuse."""
        if not self._warm_template:
            return await self.fresh()
        worker = await self._copy_of(self._warm_template)
        worker.cuts_run = 1
        return worker

    def give_back(self, worker: Worker, *, reusable: bool) -> None:
        worker.cuts_run += 1
        is_spare = self._warm_template and len(self.idle) >= _MOST_IDLE_COPIES
        if reusable and worker.cuts_run < _CUTS_PER_WORKER and not is_spare:
            worker.forget_output()
            self.idle.append(worker)
        else:
            self._alive.pop(worker, None)
            worker.end()

    def close(self, *, keep_template: bool = False) -> None:
        for worker in reversed([*self._alive]):  # Copies before their template.
            if not (keep_template and worker is self._own_template):
                self.give_back(worker, reusable=False)
        self.idle.clear()
        self._warm_template = None

    async def _copy_of(self, template: Template) -> Worker:
        worker, theirs = self._new_worker()
        await template.fork(worker, theirs, self._launch.argv[-1])
        return worker

    def _new_worker(self) -> tuple[Worker, socket.socket]:
        ours, theirs = socket.socketpair()
        worker = Worker(ours, self._confinement.files / f"{self._confinement.new_name()}.log")
        self._alive[worker] = None
        return worker, theirs

    async def _start(self) -> tuple[Worker, bool]:
        began = time.monotonic()
        worker, theirs = self._new_worker()
        first_line = _listen_to(worker)
        (home := self._confinement.homes / f"home-{worker.log.stem}").mkdir()
        own = {**variables.for_probes(home), **self._launch.variables}
        with theirs:
            worker.child = self._confinement.start(
                self._launch.argv, self._policy, own, worker.output_file, theirs
            )
        can_fork = await _until_ready(worker, first_line)
        self._start_seconds = min(self._start_seconds or _LOAD_SECONDS, time.monotonic() - began)
        return worker, can_fork


def _listen_to(worker: Worker) -> asyncio.Queue[tuple[str, str]]:
    lines: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
    worker.listener = lambda kind, text: lines.put_nowait((kind, text))
    return lines


async def _until_ready(worker: Worker, lines: asyncio.Queue[tuple[str, str]]) -> bool:
    """Returns whether the worker forks copies."""
    try:
        kind, text = await asyncio.wait_for(lines.get(), _LOAD_SECONDS)
    except TimeoutError:
        raise LoadError(f"it was still loading after {_LOAD_SECONDS} s") from None
    if kind != "ready":
        worker.check_limits()
        check_room(worker.log.parent)
    if kind == "broken":
        raise LoadError(json.loads(text))
    if kind != "ready":
        raise LoadError(f"{await worker.how_it_ended()}\n{process.tail(worker.output())}")
    return text == "true"
