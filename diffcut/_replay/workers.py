"""The processes that run one side's cuts."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import time
from collections import deque
from itertools import count
from pathlib import Path

import psutil

from diffcut._core.errors import MeasureError
from diffcut._ecosystems.base import Launch
from diffcut._replay.channel import Channel, Listener
from diffcut._replay.gate import CORES
from diffcut._system import process, variables

_LOAD_SECONDS = 180
_MOST_WORKERS = 24
_SPARE_MEMORY = 1 << 30
# A runtime keeps a little for each port that it has ever connected to.
_CUTS_PER_WORKER = 5_000
_LOG_BYTES = 1 << 20


class LoadError(MeasureError):
    """The probe could not be loaded. The message says only why."""


class Worker:
    """One process, started or forked."""

    def __init__(self, connection: socket.socket, log: Path) -> None:
        self.log = log
        self.pid = 0
        self.child: subprocess.Popen[bytes] | None = None
        self.cuts_run = 0
        self.listener: Listener | None = None
        self.status: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.channel = Channel(connection, self._hear)

    def _hear(self, kind: str, at: float, text: str) -> None:
        if self.listener:
            self.listener(kind, at, text)

    def has_exited(self) -> bool:
        if self.child and not self.status.done() and (code := self.child.poll()) is not None:
            self.status.set_result(code)
        return self.status.done()

    async def how_it_ended(self) -> str:
        for _ in range(200):
            if self.has_exited():
                code = self.status.result()
                if code >= 0:
                    return f"the process exited with status {code}"
                return f"the process died of a signal ({signal.strsignal(-code)})"
            await asyncio.sleep(0.01)
        return "the process closed its channel"

    def is_asleep(self) -> bool:
        try:
            return psutil.Process(self.pid).status() != psutil.STATUS_RUNNING
        except psutil.Error:
            return True

    def starved(self) -> float:
        """Seconds that it has spent waiting for a core, where the system says."""
        try:
            return int(Path(f"/proc/{self.pid}/schedstat").read_bytes().split()[1]) / 1e9
        except OSError:
            return 0

    def output(self) -> str:
        try:
            with self.log.open("rb") as file:
                file.seek(max(0, self.log.stat().st_size - _LOG_BYTES))
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def end(self) -> None:
        if self.pid:
            process.kill(self.pid)
        self.channel.close()
        if self.child:
            self.child.wait()
        self.log.unlink(missing_ok=True)


class Pool:
    """Lends workers for one environment: fresh ones, or warm ones that have run cuts before."""

    def __init__(self, launch: Launch, scratch: Path) -> None:
        self.stays_warm = False
        """Whether the worker is made to run one cut after another, even in a small plan."""
        self._launch = launch
        self._scratch = scratch
        self._numbers = count()
        self._alive: set[Worker] = set()
        self._warm: deque[Worker] = deque()
        self._unused: list[Worker] = []
        self._parent: Worker | None = None
        self._forking: deque[tuple[Worker, asyncio.Future[None]]] = deque()
        self._forked: dict[int, Worker] = {}
        self._starting: set[asyncio.Task[None]] = set()
        self._returned = asyncio.Condition()
        self._start_seconds = 0.0
        self._waited = 0.0
        self._failure: BaseException | None = None

    @property
    def forks(self) -> bool:
        """Whether a fresh worker is cheap: a copy of one that has only imported the probe."""
        return self._parent is not None

    async def open(self) -> None:
        worker, traits = await self._start()
        self.stays_warm = traits["stays_warm"]
        if traits["forks"]:
            self._parent, worker.listener = worker, self._hear_parent
        else:
            self._unused.append(worker)

    async def fresh(self) -> Worker:
        if self._unused:
            return self._unused.pop()
        return await self._fork(self._parent) if self._parent else (await self._start())[0]

    async def warm(self) -> Worker:
        """Starting a worker is dear, so another starts only once waiting has cost as much."""
        while True:
            while self._warm:
                worker = self._warm.pop()
                if worker.channel.is_open:
                    return worker
                self.retire(worker)
            if self._parent or self._unused:
                return await self.fresh()
            if self._failure:
                raise self._failure
            if self._should_grow():
                self._waited = 0
                task = asyncio.create_task(self._grow())
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
            began = time.monotonic()
            await self._next_return()
            self._waited += time.monotonic() - began

    async def give_back(self, worker: Worker) -> None:
        if worker.cuts_run >= _CUTS_PER_WORKER:
            self.retire(worker)
            return
        self._warm.append(worker)
        async with self._returned:
            self._returned.notify()

    def retire(self, worker: Worker) -> None:
        self._alive.discard(worker)
        worker.end()

    def close(self) -> None:
        for task in self._starting:
            task.cancel()
        for worker in sorted(self._alive, key=lambda worker: worker is self._parent):
            self.retire(worker)

    def _should_grow(self) -> bool:
        if not self._alive and not self._starting:
            return True
        return (
            self._waited >= self._start_seconds / 2
            and len(self._starting) < CORES
            and len(self._alive) < _MOST_WORKERS
            and psutil.virtual_memory().available > _SPARE_MEMORY
        )

    async def _next_return(self) -> None:
        async with self._returned:
            try:
                async with asyncio.timeout(0.02):
                    await self._returned.wait()
            except TimeoutError:
                pass

    async def _grow(self) -> None:
        try:
            await self.give_back((await self._start())[0])
        except MeasureError as error:
            self._failure = error

    def _new_worker(self) -> tuple[Worker, socket.socket]:
        ours, theirs = socket.socketpair()
        worker = Worker(ours, self._scratch / f"{next(self._numbers)}.log")
        self._alive.add(worker)
        return worker, theirs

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

    async def _fork(self, parent: Worker) -> Worker:
        worker, theirs = self._new_worker()
        forked = asyncio.get_running_loop().create_future()
        self._forking.append((worker, forked))
        with theirs:
            parent.channel.send({"fork": os.fspath(worker.log)}, [theirs.fileno()])
        if not parent.channel.is_open:
            self._hear_parent("closed", 0, "")
        await forked
        return worker

    def _hear_parent(self, kind: str, _: float, text: str) -> None:
        if kind == "forked":
            worker, forked = self._forking.popleft()
            worker.pid = int(text)
            self._forked[worker.pid] = worker
            if not forked.done():
                forked.set_result(None)
        elif kind == "exited":
            pid, code = map(int, text.split())
            self._forked.pop(pid).status.set_result(code)
        else:
            while self._forking:
                forked = self._forking.popleft()[1]
                if not forked.done():
                    forked.set_exception(LoadError("the process that held the imported SDK died"))


def end_strays(scratch: Path) -> None:
    """End what a probe started outside its process group. It still has the home that we gave it."""
    prefix = f"{scratch}{os.sep}"
    for stray in psutil.process_iter():
        try:
            if stray.environ().get("HOME", "").startswith(prefix):
                stray.kill()
        except (psutil.Error, OSError):
            continue
