"""One worker process, as the host sees it. envs/README.md describes what the two say."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import psutil

from diffcut._common.errors import MeasureError
from diffcut._model.reasons import Reason
from diffcut._sandbox.sandbox import Child
from diffcut._system import process

_LOG_BYTES = 1 << 20
_IDLE_SHARE = 0.05


class Worker:
    """One process, started or forked. Its lines go to `listener`, and so does `closed`."""

    def __init__(self, connection: socket.socket, log: Path) -> None:
        self.log = log
        self.output_file = log.open("a+b", buffering=0)
        self.journal = log.with_suffix(".journal")
        self._journal = self.journal.open("w+b", buffering=0)
        self.child: Child | None = None
        """The process that was started: this one, or the one from which it was forked."""
        self.forked_as: int | None = None
        self.status: int | None = None
        self.cuts_run = 0
        self.is_open = True
        self.listener: Callable[[str, str], None] = lambda _kind, _text: None
        self._socket = connection
        self._pending = b""
        self._last_look = time.monotonic(), 0.0
        asyncio.get_running_loop().add_reader(connection, self.read)

    @cached_property
    def _entry(self) -> str:
        assert self.child
        return self.child.entry(self.forked_as or self.child.pid)

    def send(self, order: object, descriptors: Sequence[int] = ()) -> None:
        """Orders are small and few, so this does not block. A dead worker shows as `closed`."""
        line = json.dumps(order).encode() + b"\n"
        with contextlib.suppress(OSError):
            if descriptors:
                socket.send_fds(self._socket, [line], descriptors)
            else:
                self._socket.sendall(line)

    def read(self) -> None:
        try:
            data = self._socket.recv(1 << 16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        *lines, self._pending = (self._pending + data).split(b"\n")
        for line in lines:
            kind, _, text = line.decode().partition(" ")
            self.listener(kind, text)
        if not data:
            self._close()
            self.listener("closed", "")

    def journal_length(self) -> int:
        return os.fstat(self._journal.fileno()).st_size

    def take_journal(self) -> bytes:
        """What it has written of the last cut, leaving the file empty for the next."""
        self._journal.seek(0)
        data = self._journal.readall()
        self._journal.truncate(0)
        return data

    def has_exited(self) -> bool:
        if self.child and self.status is None:
            self.status = self.child.poll()
        return self.status is not None

    def check_limits(self) -> None:
        if self.child:
            self.child.check_limits(os.fstat(self.output_file.fileno()).st_size)

    async def how_it_ended(self) -> Reason:
        for _ in range(200):
            if self.has_exited() and (code := self.status) is not None:
                if code >= 0:
                    return Reason("exit-status", str(code))
                return Reason("signal", str(signal.strsignal(-code)))
            await asyncio.sleep(0.01)
        return Reason("closed-channel")

    def is_asleep(self) -> bool:
        """On a busy machine the main thread may sleep while the one that it awaits has no core."""
        is_at_work = process.is_at_work(self._entry)
        return self._has_been_idle() if is_at_work is None else not is_at_work

    def _has_been_idle(self) -> bool:
        """Since the last look. On macOS nearly every process has the status "running"."""
        try:
            times = psutil.Process(int(Path(self._entry).name)).cpu_times()
        except psutil.Error:
            return True
        (then, used), self._last_look = self._last_look, (time.monotonic(), sum(times[:2]))
        return self._last_look[1] - used < (self._last_look[0] - then) * _IDLE_SHARE

    def starved(self) -> float:
        """Seconds that it has spent waiting for a core, where the system says."""
        return process.starved(self._entry)

    def output(self) -> str:
        size = os.fstat(self.output_file.fileno()).st_size
        data = os.pread(self.output_file.fileno(), _LOG_BYTES, max(0, size - _LOG_BYTES))
        return data.decode(errors="replace")

    def forget_output(self) -> None:
        """The limit is on what one cut prints."""
        if os.fstat(self.output_file.fileno()).st_size:
            self.output_file.truncate(0)

    def end(self) -> None:
        if self.child:
            self.child.kill(self.forked_as)
        self._close()
        if self.child and self.forked_as is None:
            self.child.wait()
        for file, path in ((self.output_file, self.log), (self._journal, self.journal)):
            file.close()
            path.unlink(missing_ok=True)

    def _close(self) -> None:
        if self.is_open:
            self.is_open = False
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()


class Template:
    """A worker that has imported the probe and runs no more cuts, but forks copies that do."""

    def __init__(self, worker: Worker) -> None:
        self.output = worker.output()
        """What the import printed."""
        self._worker = worker
        self._forking: deque[tuple[Worker, asyncio.Future[None]]] = deque()
        self._copies: dict[int, Worker] = {}
        worker.listener = self._hear

    async def fork(self, copy: Worker, theirs: socket.socket, function: str) -> None:
        forked = asyncio.get_running_loop().create_future()
        self._forking.append((copy, forked))
        with theirs:
            self._worker.send(
                {"fork": os.fspath(copy.log), "function": function}, [theirs.fileno()]
            )
        if not self._worker.is_open:
            self._hear("closed", "")
        try:
            await forked
        except MeasureError:
            self._worker.check_limits()
            raise

    def _hear(self, kind: str, text: str) -> None:
        if kind == "forked":
            copy, forked = self._forking.popleft()
            copy.child, copy.forked_as = self._worker.child, int(text)
            self._copies[int(text)] = copy
            if not forked.done():
                forked.set_result(None)
        elif kind == "exited":
            pid, code = map(int, text.split())
            self._copies.pop(pid).status = code
        elif kind == "closed":
            died = MeasureError(
                "The process that held the imported SDK died.",
                "The machine may be short of memory. Try again with fewer --jobs.",
            )
            while self._forking:
                if not (forked := self._forking.popleft()[1]).done():
                    forked.set_exception(died)
