"""The workers of one side: starting them, lending them and ending them."""

import asyncio
import json
import socket
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from pathlib import Path

import psutil

from diffcut._builds.ecosystem import Launch
from diffcut._model.errors import MeasureError
from diffcut._runner.scheduler import CORES, Gate
from diffcut._runner.workers import Template, Worker
from diffcut._system import process, variables

_LOAD_SECONDS = 180
_MOST_STARTED = 32
_SPARE_MEMORY = 1 << 30
# A runtime keeps a little for each port that it has ever connected to.
_CUTS_PER_WORKER = 5_000
_LOOK_AGAIN = 0.01
_IDLE_LOOKS = 4


class LoadError(MeasureError):
    """The probe could not be loaded. The message says only why."""


class Pool:
    """A fresh worker has only imported the probe. A warm one holds the traces of earlier cuts."""

    def __init__(self, launch: Launch, scratch: Path, gate: Gate) -> None:
        self.stays_warm = False
        """Whether the worker is made to run one cut after another, even in a small plan."""
        self.first_cut_seconds = 0.0
        """Time on a core of a fresh worker's cut, in which an SDK sets itself up."""
        self._launch = launch
        self._gate = gate
        self._scratch = scratch
        self._numbers = count()
        self._alive: dict[Worker, None] = {}
        self._idle: deque[Worker] = deque()
        self._unused: list[Worker] = []
        self._imported: Template | None = None
        self._rehearsed: Template | None = None
        self._starting: set[asyncio.Task[None]] = set()
        self._queue: deque[tuple[asyncio.Future[Worker], Callable[[bool], None]]] = deque()
        self._tending: asyncio.Task[None] | None = None
        self._start_seconds = 0.0

    @property
    def forks(self) -> bool:
        return self._imported is not None

    @property
    def is_rehearsed(self) -> bool:
        return self._rehearsed is not None

    @property
    def idle(self) -> int:
        return len(self._idle)

    @property
    def fresh_seconds(self) -> float:
        """About what a cut costs in a fresh worker."""
        return (0 if self.forks else self._start_seconds) + self.first_cut_seconds

    async def open(self) -> None:
        worker, traits = await self._start()
        self.stays_warm = traits["stays_warm"]
        if traits["forks"]:
            self._imported = Template(worker)
        else:
            self._unused.append(worker)

    async def fresh(self, *, rehearse: bool = False) -> Worker:
        if self._unused:
            return self._unused.pop()
        if self._imported:
            return await self._fork(self._imported, rehearse=rehearse)
        return (await self._start())[0]

    def adopt(self, rehearsed: Worker) -> None:
        """From now on, new warm workers are copies of this one, which has set the SDK up."""
        self._rehearsed = Template(rehearsed)

    async def warm(self, working: Callable[[bool], None]) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).channel.is_open:
                return worker
            self.retire(worker)
        if self._rehearsed:
            return await self._fork(self._rehearsed)
        if self._unused or self.forks:
            return await self.fresh()
        turn = asyncio.get_running_loop().create_future()
        self._queue.append((turn, working))
        if self._tending is None or self._tending.done():
            self._tending = asyncio.create_task(self._tend())
        working(False)
        handed: Worker = await turn
        return handed

    def give_back(self, worker: Worker) -> None:
        if worker.cuts_run >= _CUTS_PER_WORKER:
            self.retire(worker)
            return
        while self._queue:
            turn, working = self._queue.popleft()
            if not turn.done():
                working(True)
                turn.set_result(worker)
                return
        self._idle.append(worker)

    def retire(self, worker: Worker) -> None:
        self._alive.pop(worker, None)
        worker.end()

    def close(self) -> None:
        self._queue.clear()
        for task in self._starting:
            task.cancel()
        for worker in reversed([*self._alive]):  # Copies before their templates.
            self.retire(worker)

    async def _tend(self) -> None:
        """A start is dear, so a worker is added only while cuts queue and a core stays idle."""
        idle_looks = 0
        while self._queue:
            idle_looks = idle_looks + 1 if self._gate.spare_cores > 0 else 0
            has_none = not self._alive and not self._starting
            # Once there are more workers than cores, it is plain that the cuts mostly wait.
            enough = _IDLE_LOOKS if len(self._alive) <= CORES else 1
            if has_none or (idle_looks >= enough and self._has_room()):
                task = asyncio.create_task(self._grow())
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
            await asyncio.sleep(_LOOK_AGAIN)

    def _has_room(self) -> bool:
        return (
            len(self._starting) < len(self._queue)
            and len(self._alive) < _MOST_STARTED
            and psutil.virtual_memory().available > _SPARE_MEMORY
        )

    async def _grow(self) -> None:
        try:
            with self._gate.work():
                worker, _ = await self._start()
        except (MeasureError, OSError) as error:
            while self._queue:
                if not (turn := self._queue.popleft()[0]).done():
                    turn.set_exception(error)
        else:
            self.give_back(worker)

    def _new_worker(self) -> tuple[Worker, socket.socket]:
        ours, theirs = socket.socketpair()
        worker = Worker(ours, self._scratch / f"{next(self._numbers)}.log")
        self._alive[worker] = None
        return worker, theirs

    async def _fork(self, template: Template, *, rehearse: bool = False) -> Worker:
        worker, theirs = self._new_worker()
        await template.fork(worker, theirs, rehearse=rehearse)
        worker.is_fresh = template is self._imported
        return worker

    async def _start(self) -> tuple[Worker, dict[str, bool]]:
        began = time.monotonic()
        worker, theirs = self._new_worker()
        first_line: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        worker.listener = lambda kind, _, text: first_line.put_nowait((kind, text))
        home = self._scratch / f"home-{worker.log.stem}"
        home.mkdir()
        with theirs, worker.log.open("ab") as log:
            worker.child = process.start(
                [*self._launch.argv, str(theirs.fileno())],
                cwd=home,
                variables={**variables.for_probes(home), **self._launch.variables},
                stdout=log,
                stderr=log,
                keep_open=[theirs.fileno()],
            )
        worker.pid = worker.child.pid
        try:
            kind, text = await asyncio.wait_for(first_line.get(), _LOAD_SECONDS)
        except TimeoutError:
            raise LoadError(f"it was still loading after {_LOAD_SECONDS} s") from None
        if kind == "broken":
            raise LoadError(json.loads(text))
        if kind != "ready":
            raise LoadError(f"{await worker.how_it_ended()}\n{process.tail(worker.output())}")
        self._start_seconds = time.monotonic() - began
        return worker, json.loads(text)
