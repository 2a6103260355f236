"""Standard input and output, through a child process that the client starts.

That child is `envs/stand_in.sh`. It holds the client's real pipes, and does what it is told over
named pipes in a folder of the cut's own.
"""

import asyncio
import functools
import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from diffcut._cases.requests import MESSAGE, OPEN, Request, UnanswerableError
from diffcut._cases.responder import Answer, Responder
from diffcut._common.errors import MeasureError
from diffcut._model.endings import Move
from diffcut._model.transport_traits import FAILURE
from diffcut._system.files import ENVS
from diffcut._transports.base import Address, Client, cancel_all, is_set
from diffcut._transports.messages import converse

_OPENING = Request(OPEN, "", {})
_LOOK = 0.001
_MOST_LOOKS = 2_000
_POLL = 0.05
"""On macOS the event loop is not told when a named pipe's last writer has gone."""
_SECONDS_TO_EXIT = 0.5


class Stdio:
    def serve(self, responder: Responder, client: Client, folder: Path) -> "_Server":
        return _Server(folder, responder, client)


@functools.cache
def _script() -> str:
    cat = shutil.which("cat", path=os.defpath) or shutil.which("cat") or "cat"
    return (ENVS / "stand_in.sh").read_text(encoding="utf-8").replace("@CAT@", shlex.quote(cat))


class _Server:
    """Keeps one place ready, for the next child that the client may start."""

    def __init__(self, folder: Path, responder: Responder, client: Client) -> None:
        self._folder, self._responder, self._client = folder, responder, client
        self._children: list[_Child] = []
        self._tasks: list[asyncio.Task[None]] = []
        folder.mkdir(mode=0o700)
        command = folder / "server"
        with open(command, "wb", opener=functools.partial(os.open, mode=0o700)) as file:
            file.write(os.fsencode(_script().replace("@FOLDER@", shlex.quote(str(folder)))))
        if not os.access(command, os.X_OK):
            raise MeasureError(
                "The temporary folder does not allow programs to be run from it.",
                "Set TMPDIR to a folder that does. The probe's child process has to be put there.",
            )
        self.address = Address(command=str(command))
        self._tickets = _named_pipe(f"{folder}/tickets", os.O_RDWR)
        self._make_room()

    async def close(self) -> None:
        os.close(self._tickets)
        for child in self._children:
            child.on_start = lambda: None
        try:
            await cancel_all(self._tasks)
            for child in self._children:
                await child.ask_to_exit()
        finally:
            for child in self._children:
                child.remove()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _make_room(self) -> None:
        child = _Child(self._folder, len(self._children), self._client)
        self._children.append(child)
        child.on_start = lambda: self._started(child)
        os.write(self._tickets, b"\n")

    def _started(self, child: "_Child") -> None:
        self._client.connected()
        self._make_room()
        self._tasks.append(asyncio.create_task(self._serve(child)))

    async def _serve(self, child: "_Child") -> None:
        try:
            greeting = self._responder.answer_opening(_OPENING)
            await converse(child, _OPENING, greeting, self._responder, self._client)
        except UnanswerableError as error:
            self._client.cannot_serve(str(error))
        child.end("exit 0")


class _Child:
    def __init__(self, folder: Path, number: int, client: Client) -> None:
        self.messages: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.on_start: Callable[[], None] = lambda: None
        self._folder, self._number, self._client = folder, number, client
        self._orders = _named_pipe(f"{folder}/{number}.orders", os.O_RDWR)
        self._answers = _Lines(f"{folder}/{number}.answers", self._hear_answer)
        self._stdin = _Lines(f"{folder}/{number}.stdin", self._hear_message)
        self._pid = self._relay = 0
        self._done, self._left, self._gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._done.set()
        self._writing = asyncio.Lock()
        self._has_begun = self._has_ended = self._is_inside_line = False

    def begin(self, stream: Answer) -> None:
        self._has_begun = True

    async def take_in(self) -> None:
        for _ in range(_MOST_LOOKS):
            if not (self._relay and self._stdin.is_open and self._client.is_at_work(self._relay)):
                break
            await asyncio.sleep(_LOOK)
        self._stdin.read()

    async def reply(self, body: bytes) -> None:
        if not self._is_inside_line:
            await self.send([body.removesuffix(b"\n"), b"\n"], finish=False)

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        """Returns once the bytes are in the client's pipe."""
        async with self._writing:
            await self._done.wait()  # A reply may have been cancelled while the child wrote it.
            if (data := b"".join(pieces)) and not self._has_ended:
                self._is_inside_line = not data.endswith(b"\n")
                (self._folder / f"{self._number}.data").write_bytes(_printing(data))
                self._done.clear()
                self._order(f". ./{self._number}.data")
                await self._done.wait()
        if finish:
            # An exit is no part of the bytes, so chance would decide which the client sees first.
            await self._client.until_idle()
            self.end("exit 0")

    async def fail(self, how: Move) -> None:
        self.end(f"echo {shlex.quote(FAILURE)} >&2; exit 1")

    def close(self, *, reset: bool) -> None:
        self.end("kill -9 $$" if reset else "exit 1")

    async def is_closed(self, within: float | None) -> bool:
        self._stdin.read()
        self._answers.read()
        if await is_set(self._left, within):
            self.end("exit 0")
        return self._left.is_set()

    def end(self, how: str) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._order(f"end_relay; {how}")

    async def ask_to_exit(self) -> None:
        """It then reaps its relay, which a container with no init process would never do."""
        if self._pid:
            self.end("exit 1")
            await is_set(self._gone, _SECONDS_TO_EXIT)

    def remove(self) -> None:
        """A pipe that is still open has a process behind it, which may be stuck in a write."""
        for pid, pipe in ((self._pid, self._answers), (self._relay, self._stdin)):
            if pid:
                pipe.read()
            if pid and pipe.is_open:
                self._client.kill(pid)
            pipe.close()
        os.close(self._orders)

    def _order(self, order: str) -> None:
        os.write(self._orders, f"{order}\n".encode())

    def _hear_answer(self, line: bytes | None) -> None:
        self._done.set()
        if line is None:
            self._has_ended = True
            self._left.set()
            self._gone.set()
            self.messages.put_nowait(None)
        elif not self._pid:
            self._pid, self._relay, *_ = (*map(int, line.split()), 0)
            self._answers.expect_end()
            self._stdin.expect_end()
            self.on_start()

    def _hear_message(self, line: bytes | None) -> None:
        if line and line.strip():
            self._client.heard(Request(MESSAGE, "", {}, line))
        if line is None or line.strip():
            self.messages.put_nowait(line and line.removesuffix(b"\r"))
        # Before the stream, a client that closes stdin has only finished its input.
        if line is None and self._has_begun:
            self._left.set()


class _Lines:
    """A named pipe whose lines go to a listener, followed by None at its end."""

    def __init__(self, path: str, listener: Callable[[bytes | None], None]) -> None:
        self.is_open = True
        self._listener = listener
        self._pending = bytearray()
        self._pipe = _named_pipe(path, os.O_RDONLY)
        # Until the child has opened it, a writer of our own keeps it from reading as ended.
        self._writer: int | None = os.open(path, os.O_WRONLY)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._pipe, self.read)
        self._timer: asyncio.TimerHandle | None = None

    def expect_end(self) -> None:
        if self._writer is not None:
            os.close(self._writer)
            self._writer = None
        self._timer = self._loop.call_later(_POLL, self._poll)

    def read(self) -> None:
        while self.is_open:
            try:
                data = os.read(self._pipe, 65536)
            except BlockingIOError:
                return
            self._pending += data or b"\n" * bool(self._pending)
            if b"\n" in data or not data:
                *lines, self._pending = self._pending.split(b"\n")
                for line in lines:
                    self._listener(bytes(line))
            if not data:
                self.close()
                self._listener(None)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            if self._writer is not None:
                os.close(self._writer)
            if self._timer:
                self._timer.cancel()

    def _poll(self) -> None:
        self._timer = self._loop.call_later(_POLL, self._poll)
        self.read()


def _named_pipe(path: str, access: int) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, access | os.O_NONBLOCK)


def _printing(data: bytes) -> bytes:
    """Shell code that writes these bytes. Between single quotes, only NUL cannot stand."""
    *before_nuls, last = (b"'%b'" % part.replace(b"'", b"'\\''") for part in data.split(b"\0"))
    first = b"printf '%%s\\000' %b\n" % b" ".join(before_nuls) if before_nuls else b""
    return first + b"printf %%s %b\n" % last
