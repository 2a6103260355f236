"""One worker process, as the host sees it."""

import asyncio
import os
import signal
import socket
import subprocess
from collections import deque
from functools import cached_property
from pathlib import Path

import psutil

from diffcut._model.errors import MeasureError
from diffcut._runner.channel import Channel, Listener
from diffcut._system import process

_LOG_BYTES = 1 << 20


class Worker:
    """One process, started or forked."""

    def __init__(self, connection: socket.socket, log: Path) -> None:
        self.log = log
        self.pid = 0
        self.child: subprocess.Popen[bytes] | None = None
        self.cuts_run = 0
        self.is_fresh = True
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

    @cached_property
    def _process(self) -> psutil.Process:
        return psutil.Process(self.pid)

    def is_asleep(self) -> bool:
        try:
            return self._process.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_IDLE)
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


class Template:
    """A worker that runs no more cuts itself, and forks copies of its state."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._forking: deque[tuple[Worker, asyncio.Future[None]]] = deque()
        self._copies: dict[int, Worker] = {}
        worker.listener = self._hear

    async def fork(self, copy: Worker, theirs: socket.socket, *, rehearse: bool) -> None:
        forked = asyncio.get_running_loop().create_future()
        self._forking.append((copy, forked))
        order = {"fork": os.fspath(copy.log), "rehearse": rehearse}
        self.worker.channel.send(order, [theirs.fileno()])
        theirs.close()
        if not self.worker.channel.is_open:
            self._hear("closed", 0, "")
        await forked

    def _hear(self, kind: str, _: float, text: str) -> None:
        if kind == "forked":
            copy, forked = self._forking.popleft()
            copy.pid = int(text)
            self._copies[copy.pid] = copy
            if not forked.done():
                forked.set_result(None)
        elif kind == "exited":
            pid, code = map(int, text.split())
            self._copies.pop(pid).status.set_result(code)
        elif kind == "closed":
            died = MeasureError(
                "The process that held the imported SDK died.",
                "The machine may be short of memory. Try again with fewer --jobs.",
            )
            while self._forking:
                if not (forked := self._forking.popleft()[1]).done():
                    forked.set_exception(died)


def end_strays(scratch: Path) -> None:
    """End what a probe started outside its process group. It still has the home that we gave it."""
    prefix = f"{scratch}{os.sep}"
    for stray in psutil.process_iter():
        try:
            if stray.environ().get("HOME", "").startswith(prefix):
                stray.kill()
        except (psutil.Error, OSError):
            continue
