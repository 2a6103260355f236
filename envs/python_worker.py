"""Runs a Python probe inside a measured environment. README.md has the line protocol.

This file runs on whichever Python the measured package needs, from 3.8 on.
"""

from __future__ import annotations

import sys

# This folder must not shadow anything that the probe imports.
if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]

import array
import contextlib
import dis
import enum
import fcntl
import gc
import json
import math
import os
import queue
import signal
import socket
import termios
import threading
import time
import traceback
import types
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

OPEN_FILES = Path("/dev/fd")
POLL = 0.0002
LONGEST_POLL = 0.02
STDLIB = f"{Path(os.__file__).parent}{os.sep}"
# These run on behalf of the line that reads an attribute or an item.
ACCESSORS = ("__getattr__", "__getattribute__", "__getitem__", "__missing__")
LONGEST_CHAIN = 8


class Aborted(BaseException):
    """Stops the consumer under the abort ending. `except Exception` does not catch it."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)
        self.socket.set_inheritable(False)
        self.descriptors = array.array("i")
        self._lock = threading.Lock()

    def send(self, kind: str, text: str = "") -> None:
        line = f"{kind} {time.time():.4f} {text}\n".encode()
        with self._lock:
            self.socket.sendall(line)

    def orders(self) -> Iterator[dict[str, Any]]:
        pending = b""
        while True:
            try:
                data, extras, _, _ = self.socket.recvmsg(65536, socket.CMSG_SPACE(1024))
            except OSError:
                return
            if not data:
                return
            for _, _, raw in extras:
                self.descriptors.frombytes(raw)
            *lines, pending = (pending + data).split(b"\n")
            yield from map(json.loads, lines)


class Cut:
    """What a probe's `replay` is given. docs/probes.md describes each member."""

    def __init__(self, job: Mapping[str, Any], channel: Channel) -> None:
        self.url: str = job["url"]
        self._job = job
        self._channel: Channel | None = channel
        self._events: list[Any] | None = None
        self._delivered = 0
        self._sent = {"content": "", "saved": ""}
        self._lock = threading.RLock()

    @property
    def timeout(self) -> float:
        self._send("mark", "timeout")
        return float(self._job["timeout"])

    @property
    def events(self) -> list[Any]:
        if self._events is None:
            self._send("mark", "events")
            self._events = json.loads(Path(self._job["events"]).read_bytes())[: self._job["count"]]
        return self._events

    @property
    def aborted(self) -> bool:
        limit: int | None = self._job["stop_after"]
        return limit is not None and self._delivered >= limit

    def deliver(self, item: object) -> None:
        if self.aborted:
            self._send("mark", "abort")
            raise Aborted
        self._delivered += 1
        self._send("deliver", self._encode(item))

    def content(self, value: object) -> None:
        self._update("content", value)

    def saved(self, value: object) -> None:
        self._update("saved", value)

    def note(self, name: str, value: object) -> None:
        self._send("note", f"{json.dumps(str(name))}\t{self._encode(value)}")

    def violate(self, reason: object) -> None:
        self._send("violate", json.dumps(str(reason)))

    def _update(self, kind: str, value: object) -> None:
        """Content mostly grows at its end, so only the new end is sent."""
        with self._lock:
            old, new = self._sent[kind], self._encode(value)
            kept = next((n for n in _shorter(len(old)) if new.startswith(old[:n])), 0)
            self._sent[kind] = new
            self._send(kind, f"{kept} {new[kept:]}")

    def _encode(self, value: object) -> str:
        try:
            return json.dumps(plain(value), separators=(",", ":"))
        except Exception as error:  # This is the probe's fault, and must not read as the SDK's.
            why = f"the probe passed a value that has no JSON form ({type(error).__name__})"
            self._send("unmeasured", json.dumps(why))
            return "null"

    def _send(self, kind: str, text: str) -> None:
        channel = self._channel
        if channel is not None:
            channel.send(kind, text)

    def _end(self, began: tuple[float, float], value: object, error: BaseException | None) -> None:
        if self._channel is None:
            return
        leaves = list(_leaves(error)) if error else []
        if any(isinstance(leaf, Aborted) for leaf in leaves):
            self._send("settled", '"aborted"')
        elif leaves and isinstance(leaves[0], SystemExit):
            self._send("crash", json.dumps(f"it called sys.exit({leaves[0].code!r})"))
        elif error:
            self._send("error", json.dumps(describe(leaves[0])))
            for leaf in leaves:
                for facts in trace(leaf, reads_events=self._events is not None):
                    self._send("thrown", json.dumps(facts))
            if self._job["logs"]:
                traceback.print_exception(type(error), error, error.__traceback__)
        else:
            self._send("settled", self._encode(value))
        cpu, starved = clocks()
        spent = {"cpu": cpu - began[0], "starved": starved - began[1], "starved_ever": starved}
        self._send("clocks", json.dumps(spent))
        self._channel = None  # A late callback belongs to no row.


def _shorter(length: int) -> Iterator[int]:
    back = 1
    while back < length:
        yield length - back
        back *= 4


def _leaves(error: BaseException) -> Iterator[BaseException]:
    """Task groups wrap an SDK's error in exception groups, sometimes several deep."""
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        for inner in error.exceptions:  # type: ignore[attr-defined]
            yield from _leaves(inner)
    else:
        yield error


def describe(error: BaseException) -> dict[str, Any]:
    found: dict[str, Any] = {"type": type(error).__name__, "message": ""}
    with contextlib.suppress(Exception):
        found["message"] = str(error)
        code = getattr(error, "code", None)
        if isinstance(code, (str, int)) and not isinstance(code, bool):
            found["code"] = plain(code)
    return found


def trace(error: BaseException, *, reads_events: bool) -> Iterator[dict[str, Any]]:
    """Where an exception was raised, and then those that led to it. The host draws conclusions."""
    link = "own"
    for _ in range(LONGEST_CHAIN):
        steps, step = [], error.__traceback__
        while step:
            if not is_runtime(step.tb_frame.f_code.co_filename):
                steps.append(step)
            step = step.tb_next
        while len(steps) > 1 and steps[-1].tb_frame.f_code.co_name in ACCESSORS:
            steps.pop()
        in_probe = [each.tb_frame.f_globals.get("__name__") == "__probe__" for each in steps]
        facts = {**describe(error), "link": link, "builtin": type(error).__module__ == "builtins"}
        if steps:
            last = steps[-1]
            operation = last.tb_frame.f_code.co_code[last.tb_lasti]
            facts["deliberate"] = dis.opname[operation] == "RAISE_VARARGS"
            facts["line"] = last.tb_lineno if in_probe[-1] else None
            facts["feeding"] = reads_events and not all(in_probe)
        yield facts
        earlier = error.__cause__ or error.__context__
        if earlier is None or (facts.get("line") and facts["deliberate"]):
            return
        link = "cause" if error.__cause__ and link != "context" else "context"
        error = earlier


def is_runtime(file: str) -> bool:
    """Whether a file is Python's own, or this worker."""
    is_stdlib = file.startswith(STDLIB) and "-packages" not in file
    return is_stdlib or file == __file__ or file.startswith("<frozen")


def plain(value: Any) -> Any:
    """A value as JSON, keeping all that could tell it from another."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, BaseException):
        return describe(value)
    if hasattr(type(value), "model_dump"):
        return plain(value.model_dump())
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if repr(value) == object.__repr__(value):
        return plain(vars(value))
    return repr(value)


def clocks() -> tuple[float, float]:
    """Seconds on a core, and seconds spent waiting for one (which only Linux tells)."""
    try:
        starved = int(Path("/proc/self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        starved = 0
    return time.process_time(), starved


def descriptors() -> set[int]:
    return {int(name) for name in os.listdir(OPEN_FILES)}  # noqa: PTH208


def has_unread(port: int) -> bool:
    """Whether bytes from the cut's server wait in one of this process's sockets."""
    for descriptor in descriptors():
        with contextlib.suppress(OSError):
            count = array.array("i", [0])
            fcntl.ioctl(descriptor, termios.FIONREAD, count)
            if count[0]:
                borrowed = socket.socket(fileno=descriptor)
                try:
                    if borrowed.getpeername()[1:2] == (port,):
                        return True
                finally:
                    borrowed.detach()
    return False


class Runner:
    """Runs cuts on the main thread, as a real program would, and hears the host on another."""

    def __init__(self, replay: Callable[[Cut], Any], channel: Channel) -> None:
        self.replay = replay
        self.channel = channel
        self.jobs: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.port: int | None = None

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            threads = threading.active_count()
            job = self.jobs.get()
            self._run(job)
            if job["files"]:
                self.channel.send("files", json.dumps(loaded_files()))
            self.channel.send("done", json.dumps(threading.active_count() <= threads))

    def rehearse(self) -> None:
        """Run one cut with no thread of our own, so that the process can still fork afterwards."""
        opened = descriptors()
        self._run(next(self.channel.orders())["cut"])
        gc.collect()
        forks = can_fork(opened)
        self.channel.send("done", json.dumps(forks))
        if forks:
            fork_on_request(self.replay, self.channel)

    def _listen(self) -> None:
        for order in self.channel.orders():
            if "cut" in order:
                self.port = order["cut"]["port"]
                self.jobs.put(order["cut"])
            else:
                self._sync()
        os.killpg(0, signal.SIGKILL)  # The host is gone.

    def _sync(self) -> None:
        port, pause = self.port, POLL
        while port is not None and self.port == port:
            before = time.process_time() - time.thread_time()
            time.sleep(pause)
            is_idle = time.process_time() - time.thread_time() - before < pause / 10
            # A client that polls, or has a busy thread, is never idle.
            if (is_idle or pause > LONGEST_POLL) and not has_unread(port):
                self.channel.send("synced")
                return
            pause *= 1 if pause > LONGEST_POLL else 1.5

    def _run(self, job: Mapping[str, Any]) -> None:
        os.chdir(job["folder"])
        os.environ["HOME"] = os.environ["TMPDIR"] = job["folder"]
        if "tempfile" in sys.modules:
            sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
        if job["logs"]:
            import logging

            logging.basicConfig(level=logging.DEBUG)
        cut, began = Cut(job, self.channel), clocks()

        async def finish(pending: Awaitable[object]) -> None:
            # Inside the loop, so that a task which resists cancelling cannot hide the result.
            try:
                cut._end(began, await pending, None)
            except BaseException as error:
                cut._end(began, None, error)

        self.channel.send("start")
        try:
            value = self.replay(cut)
            if isinstance(value, Awaitable):
                import asyncio

                asyncio.run(finish(value))
            else:
                cut._end(began, value, None)
        except BaseException as error:
            cut._end(began, None, error)
        self.port = None


def loaded_files() -> list[str]:
    modules = [m for m in list(sys.modules.values()) if issubclass(type(m), types.ModuleType)]
    # Asking a lazy module for an attribute in the usual way would load it.
    names = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    return [n for n in names if isinstance(n, str) and n != sys.argv[2] and not is_runtime(n)]


def load(copy: str, path: str) -> Callable[[Cut], Any]:
    """Run the probe's text as a module. Its folder stays off the path, so it shadows nothing."""
    types_only = sys.modules["diffcut"] = types.ModuleType("diffcut")
    vars(types_only)["Cut"] = Cut
    probe = sys.modules["__probe__"] = types.ModuleType("__probe__")
    probe.__file__ = path
    text = Path(copy).read_text(encoding="utf-8")
    exec(compile(text, path, "exec", dont_inherit=True), vars(probe))
    replay: Callable[[Cut], Any] | None = getattr(probe, "replay", None)
    if replay is None or not callable(replay):
        raise NameError("the probe defines no function replay(cut)")
    import inspect

    if inspect.isgeneratorfunction(replay) or inspect.isasyncgenfunction(replay):
        raise TypeError("replay(cut) must return, not yield")
    if inspect.iscoroutinefunction(replay):
        import asyncio  # noqa: F401  (once here, not once a cut)
    return replay


def why_broken(error: BaseException, path: str) -> str:
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == path
    ]
    if isinstance(error, SyntaxError) and error.filename == path:
        return f"line {error.lineno}: {type(error).__name__}: {error.msg}"
    return (f"line {lines[-1]}: " if lines else "") + f"{type(error).__name__}: {error}"


def can_fork(opened_before: set[int]) -> bool:
    """A copy would lack the SDK's threads, and share its open sockets and files with the others."""
    tasks = Path("/proc/self/task")
    threads = len(list(tasks.iterdir())) if tasks.is_dir() else threading.active_count()
    # On macOS, system libraries that an SDK has used abort in a forked copy.
    return sys.platform != "darwin" and threads == 1 and descriptors() <= opened_before


def become_copy(
    replay: Callable[[Cut], Any], inherited: Channel, descriptor: int, order: Mapping[str, Any]
) -> None:
    try:
        os.setpgid(0, 0)
        for other in (inherited.socket.detach(), *inherited.descriptors):
            os.close(other)
        log = os.open(order["fork"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        runner = Runner(replay, Channel(descriptor))
        if order["rehearse"]:
            runner.rehearse()
        else:
            runner.serve()
    finally:
        os._exit(1)


def fork_on_request(replay: Callable[[Cut], Any], channel: Channel) -> None:
    """Keep this state, and hand out copies of it."""
    children: set[int] = set()

    def reap(*_: object) -> None:
        for pid in list(children):
            with contextlib.suppress(ChildProcessError):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    children.discard(pid)
                    code = (
                        -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                    )
                    os.write(channel.socket.fileno(), f"exited 0 {pid} {code}\n".encode())

    theirs = signal.signal(signal.SIGCHLD, reap)
    gc.freeze()  # Otherwise each copy's collector touches, and so copies, every page.
    try:
        for order in channel.orders():
            descriptor = channel.descriptors.pop(0)
            pid = os.fork()
            if pid == 0:
                signal.signal(signal.SIGCHLD, theirs)
                become_copy(replay, channel, descriptor, order)
            os.close(descriptor)
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            channel.send("forked", str(pid))
            children.add(pid)
            reap()
    finally:
        for pid in list(children):
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


def main() -> None:
    copy, path, descriptor = sys.argv[1:]
    channel = Channel(int(descriptor))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    opened = descriptors()
    try:
        replay = load(copy, path)
    except BaseException as error:
        channel.send("broken", json.dumps(why_broken(error, path)))
        return
    forks = can_fork(opened)
    channel.send("ready", json.dumps({"forks": forks, "stays_warm": False}))
    if forks:
        fork_on_request(replay, channel)
    else:
        Runner(replay, channel).serve()


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)
