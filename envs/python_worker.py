"""Runs a Python probe inside a measured environment. README.md has the line protocol.

This file runs on whichever Python the measured package needs, from 3.8 on.
"""

from __future__ import annotations

import sys

# This folder must not shadow anything that the probe imports.
if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]

import array
import base64
import contextlib
import datetime
import dis
import enum
import fcntl
import functools
import gc
import json
import math
import os
import queue
import re
import signal
import socket
import stat
import termios
import threading
import time
import traceback
import types
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableSequence, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

OPEN_FILES = Path("/dev/fd")
APPENDING = os.O_WRONLY | os.O_CREAT | os.O_APPEND
POLL = 0.0002
LONGEST_POLL = 0.02
STDLIB = f"{Path(os.__file__).parent}{os.sep}"
# These run on behalf of the line that reads an attribute or an item.
ACCESSORS = ("__getattr__", "__getattribute__", "__getitem__", "__missing__")
POOLS = ("Pool", "Connector")
LONGEST_CHAIN = 8
LEAST_PAUSE = 0.003
# Up to this many items, all of a list or a table is checked for changes on every call.
SHORT = 16
DEEPEST_EDIT = 8
DEEPEST_OBJECT = 8
LONGEST_FIELD = 2000
OBJECT = "<object>"
# Edits that replace a value stay in the journal, so it may outgrow what was observed.
JOURNAL_FACTOR = 8

tracer: Any = None
"""Set only in the runs that look for changed lines."""


class Aborted(BaseException):
    """Stops the consumer under the abort ending. `except Exception` does not catch it."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)
        self.socket.set_inheritable(False)
        self.descriptors = array.array("i")
        self._lock = threading.Lock()

    def send(self, *lines: str) -> None:
        with self._lock:
            self.socket.sendall("".join(f"{line}\n" for line in lines).encode())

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


class Edits:
    """Turns calls such as those of `content` into edits, at about the cost of what was added.

    What was last sent is kept as a tree. A leaf is a text, or a 1-tuple with another value's JSON.
    A branch is a list of two: the indexes or keys, and their trees. Unless `exact`, the old items
    of a long branch are skipped. Its last is looked at if nothing was added, or items tend to
    change.
    """

    def __init__(self, encode: Callable[[object], str]) -> None:
        self.value: object = None
        self.skipped = False
        self._encode = encode
        self._sent: Any = None
        self._rewrites = False

    def to(self, value: object, *, exact: bool) -> list[str]:
        edits: list[str] = []
        self.value = value
        self._sent = self._edit(self._sent, value, "", edits, exact)
        return edits

    def is_stale(self) -> bool:
        """Whether an item that was skipped has changed after all."""
        return self.skipped and _tree_json(self._sent) != self._encode(self.value)

    def _edit(self, old: Any, new: Any, path: str, edits: list[str], exact: bool) -> Any:
        """`path` is the JSON of each key that leads here, behind a comma."""
        if type(new) is str and type(old) is str and new.startswith(old):
            if len(new) > len(old):
                edits.append(f"+\t[{path[1:]}]\t{to_json(new[len(old) :])}")
            return new
        text = None
        if type(old) is not list and path:
            text = self._encode(new)
            if old == (text,):
                return old
        # A value is sent whole at first. Once it is seen to change, it is taken apart.
        is_first = old is None and path
        keys = None if is_first or path.count(",") >= DEEPEST_EDIT else _keys(new)
        if keys is None:
            text = text or self._encode(new)
            edits.append(f"=\t[{path[1:]}]\t{text}")
            return new if type(new) is str else (text,)
        if type(old) is not list or keys[: len(old[0])] != old[0]:
            edits.append(f"=\t[{path[1:]}]\t{'{}' if type(new) is dict else '[]'}")
            old = [keys[:0], []]
        items = old[1]
        known, first = len(items), 0
        if known > SHORT and not exact:
            self.skipped = True
            first = known if len(keys) > known and not self._rewrites else known - 1
        items += [None] * (len(keys) - len(items))
        for at in range(first, len(keys)):
            inner = f"{path},{at if type(keys) is range else to_json(keys[at])}"
            before = len(edits)
            items[at] = self._edit(items[at], new[keys[at]], inner, edits, exact)
            self._rewrites |= at < known and len(edits) > before
        return [keys, items]


def _keys(value: Any) -> Sequence[Any] | None:
    if type(value) in (list, tuple):
        return range(len(value))
    return [*value] if type(value) is dict and {*map(type, value)} <= {str} else None


def _tree_json(tree: Any) -> str:
    if type(tree) is not list:
        return to_json(tree) if type(tree) is str else tree[0]
    keys, texts = tree[0], map(_tree_json, tree[1])
    if type(keys) is range:
        return f"[{','.join(texts)}]"
    return "{" + ",".join(f"{to_json(key)}:{text}" for key, text in zip(keys, texts)) + "}"


class Cut:
    """What a probe's `replay` is given. docs/reference.md describes each member."""

    def __init__(self, job: Mapping[str, Any], channel: Channel, journal: int) -> None:
        self._job = job
        self._channel = channel
        self._journal = journal
        self._events: list[Any] | None = None
        self._delivered = self._delivered_bytes = self._journal_bytes = 0
        self._edits = {kind: Edits(self._encode) for kind in ("content", "result", "saved")}
        self._downloaded: dict[str, object] = {}
        self._lock = threading.RLock()
        self._awaited = math.inf
        self._news = threading.Event()
        self._is_open = True
        self._gave_up = self._has_stopped = False
        self._began = clocks()
        self._last = time.time()
        self._older_pipes = {*pipes().values()} if job["command"] else set()
        self._write(f"start {self._last} {self._began[1]}")

    @functools.cached_property
    def url(self) -> str | None:
        return self._address("url")

    @functools.cached_property
    def command(self) -> str | None:
        return self._address("command")

    @property
    def timeout(self) -> float:
        self._write("mark timeout")
        return float(self._job["timeout"])

    @property
    def events(self) -> list[Any]:
        if self._events is None:
            self._write("mark events")
            events, error = json.loads(Path(self._job["events"]).read_bytes())
            self._events = events[: self._job["count"]] + error * self._job["adds_error"]
        return self._events

    @property
    def aborted(self) -> bool:
        limit: int | None = self._job["stop_after"]
        if limit is None or self._delivered < limit:
            return False
        self._gave_up = True
        if self._is_open and not self._has_stopped:
            # The SDK may swallow what a callback does, and then needs the rest of the stream.
            self._has_stopped = not is_in_callback()
            if self._has_stopped:
                self._channel.send("stopped")
            else:
                self._write("mark abort")
        return True

    def deliver(self, item: object) -> None:
        if self.aborted:
            raise Aborted
        text = self._encode(self._packed(item))
        self._delivered += 1
        self._delivered_bytes += len(text)
        self._write(f"deliver {text}")
        if self._delivered >= self._awaited:
            self._news.set()

    def content(self, value: object) -> None:
        self._update("content", value)

    def result(self, value: object) -> None:
        self._update("result", value)

    def saved(self, value: object) -> None:
        self._update("saved", value)

    def note(self, name: str, value: object) -> None:
        self._write(f"note {to_json(str(name))}\t{self._encode(value)}")

    def violate(self, reason: object) -> None:
        self._write(f"violate {to_json(str(reason))}")

    def _address(self, name: str) -> str | None:
        address: str | None = self._job[name]
        if address is None:
            self._write(f"mark {name}")
        return address

    def _packed(self, value: object) -> object:
        """The bytes of a download go to the host exactly, and it makes a digest of them."""
        if not self._job["is_body"]:
            return value
        if isinstance(value, (bytes, bytearray, memoryview)):
            return {"$base64": base64.b64encode(value).decode()}
        if isinstance(value, dict):
            return {key: self._packed(item) for key, item in value.items()}
        return [*map(self._packed, value)] if isinstance(value, list) else value

    def _update(self, kind: str, value: object) -> None:
        if self._job["is_body"]:  # To look at megabytes after every read would take minutes.
            self._downloaded[kind] = bytes(value) if isinstance(value, memoryview) else value
            self._write()
            return
        with self._lock:
            edits = self._edits[kind]
            had_skipped = edits.skipped
            lines = [f"{kind} {edit}" for edit in edits.to(value, exact=self._job["exact"])]
            self._write(*lines, *["mark skipped"] * (edits.skipped > had_skipped))

    def _encode(self, value: object) -> str:
        try:
            return to_json(value)
        except Exception as error:  # This is the probe's fault, and must not read as the SDK's.
            why = f"the probe passed a value that has no JSON form ({type(error).__name__})"
            self._write(f"unmeasured {to_json(why)}")
            return "null"

    def _write(self, *lines: str) -> None:
        """At once, so that a kill loses nothing. A late callback belongs to no row."""
        last, self._last = self._last, time.time()
        if self._last - last > LEAST_PAUSE:
            lines = (f"pause {last} {self._last}", *lines)
        if self._is_open and lines:
            self._journal_bytes += os.write(self._journal, ("\n".join(lines) + "\n").encode())
            limit = self._job["limit"]
            if self._delivered_bytes > limit or self._journal_bytes > limit * JOURNAL_FACTOR:
                self._is_open = False
                os.write(self._journal, b"mark overflow\n")
                self._channel.send("done false")

    def _end(self, value: object, error: BaseException | None) -> None:
        if not self._is_open:
            return
        leaves = list(_leaves(error)) if error else []
        if any(isinstance(leaf, Aborted) for leaf in leaves):
            self._write('settled "aborted"')
        elif leaves and isinstance(leaves[0], SystemExit):
            self._write("crash " + to_json(["exit-call", repr(leaves[0].code)]))
        elif error:
            chain = (
                t for leaf in leaves for t in trace(leaf, reads_events=self._events is not None)
            )
            self._write(
                f"error {to_json(describe(leaves[0]))}",
                f"fields {to_json(fields_of(leaves[0]))}",
                *(f"thrown {to_json(t)}" for t in chain),
            )
            if self._job["logs"]:
                traceback.print_exception(type(error), error, error.__traceback__)
        else:
            self._write(f"settled {self._encode(self._packed(value))}")
        self._gave_up = self._job["holds"] and (self._gave_up or error is not None)
        cpu, starved = clocks()
        self._write(f"end {self._last} {cpu - self._began[0]} {starved - self._began[1]}")
        while self._downloaded:
            kind, last = self._downloaded.popitem()
            self._write(f"{kind} =\t[]\t{self._encode(self._packed(last))}")
        with self._lock:
            if any(edits.is_stale() for edits in self._edits.values()):
                self._write("mark stale")
            self._is_open = False
            for edits in self._edits.values():
                edits.value = None
        self._news.set()
        if error and self._gave_up:
            forget_frames(error, set())

    def _catch_up(self, items: int | None, quiet: float) -> None:
        """Wait for the items that the prefix is known to give, else for a silence."""
        self._awaited, asked = math.inf if items is None else items, time.time()
        while self._is_open:
            self._news.clear()
            has_all, last = self._delivered >= self._awaited, self._last
            left = max(last, asked) + quiet - time.time()
            if left > 0 and not has_all and self._is_open:
                self._news.wait(left)
                continue
            self._until_read()
            if has_all or self._last == last:  # It was silent because it was idle, not held up.
                return

    def _until_read(self) -> None:
        pause = POLL
        while self._is_open:
            before = time.process_time() - time.thread_time()
            time.sleep(pause)
            is_idle = time.process_time() - time.thread_time() - before < pause / 10
            # A client that polls, or has a busy thread, is never idle.
            if (is_idle or pause > LONGEST_POLL) and not self._has_unread():
                return
            pause *= 1 if pause > LONGEST_POLL else 1.5

    def _has_unread(self) -> bool:
        """Whether bytes from the cut's server wait in one of this process's sockets or pipes."""
        if port := self._job["port"]:
            return any(has_bytes(each) and peer_port(each) == port for each in descriptors())
        newer = (each for each, pipe in pipes().items() if pipe not in self._older_pipes)
        return any(map(has_bytes, newer))


def _leaves(error: BaseException) -> Iterator[BaseException]:
    """Task groups wrap an SDK's error in exception groups, sometimes several deep."""
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        for inner in error.exceptions:  # type: ignore[attr-defined]
            yield from _leaves(inner)
    else:
        yield error


def is_in_callback() -> bool:
    """Whether code other than the probe's is on the stack."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return (
        not all(
            frame.f_globals.get("__name__") == "__probe__" or is_runtime(frame.f_code.co_filename)
            for frame in frames
        )
        or threading.current_thread() is not threading.main_thread()
    )


def forget_frames(error: BaseException | None, seen: set[int]) -> None:
    """A traceback's variables would keep the response open, which is not the SDK's doing."""
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error.__traceback__ = None
        for other in (error.__cause__, error.__context__, *_leaves(error)):
            forget_frames(other, seen)


def describe(error: BaseException) -> dict[str, Any]:
    found: dict[str, Any] = {"type": type(error).__name__, "message": ""}
    with contextlib.suppress(Exception):
        found["message"] = str(error)
        code = getattr(error, "code", None)
        if isinstance(code, types.MethodType):  # As on gRPC's errors.
            code = code().name
        if isinstance(code, (str, int)) and not isinstance(code, bool):
            found["code"] = plain(code)
    return found


def fields_of(error: BaseException) -> Any:
    """What a handler can read beside the type, the message and the code."""
    with contextlib.suppress(Exception):
        own = vars(error) if is_from_runtime(type(error)) else public_fields(error)
        cause = {"cause": type(error.__cause__).__name__} if error.__cause__ else {}
        return data_in({**cause, **{key: it for key, it in own.items() if key[:1] != "_"}})
    return {}


def data_in(value: Any, depth: int = 0) -> Any:
    """An object such as a response leads to all of the client, so it only counts as being there."""
    is_record = hasattr(type(value), "model_dump") or hasattr(type(value), "__dataclass_fields__")
    if depth > DEEPEST_OBJECT:
        return OBJECT
    if isinstance(value, Mapping):
        return {str(key): data_in(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [data_in(item, depth + 1) for item in value[:LONGEST_FIELD]]
    if is_record or isinstance(value, (enum.Enum, bytes, BaseException)):
        return data_in(simpler(value), depth + 1)
    if isinstance(value, str):
        return value[:LONGEST_FIELD]
    return plain(value) if value is None or isinstance(value, (int, float)) else OBJECT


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


def simpler(value: Any, within: tuple[int, ...] = ()) -> Any:
    """One step towards JSON, keeping all that could tell the value from another."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": bytes(value).decode(errors="backslashreplace")}
    if isinstance(value, (datetime.date, datetime.timedelta)):  # In a form that can be masked.
        return value.total_seconds() if isinstance(value, datetime.timedelta) else value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, BaseException):
        return describe(value)
    if hasattr(kind, "ListFields"):  # A message of Protocol Buffers.
        return {field.name: item for field, item in value.ListFields()}
    if isinstance(value, MutableSequence):
        return [*value]
    if hasattr(kind, "model_dump"):
        try:  # SDKs build their models unchecked, and pydantic would print a warning about that.
            return value.model_dump(warnings=False)
        except TypeError:
            return value.model_dump()
    is_opaque = id(value) in within or len(within) >= DEEPEST_OBJECT or is_from_runtime(kind)
    if not is_opaque and (fields := public_fields(value)):
        return plain(fields, (*within, id(value)))
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def is_from_runtime(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind is not types.SimpleNamespace and (file is None or is_runtime(file))


def public_fields(value: object) -> dict[str, Any]:
    """What a caller can read. A property may do work, so those count only if nothing else does."""
    members = {name: it for kind in type(value).__mro__[::-1] for name, it in vars(kind).items()}
    slots = [name for name, it in members.items() if isinstance(it, types.MemberDescriptorType)]
    properties = [name for name, it in members.items() if isinstance(it, property)]
    found = {}
    for names in ([*getattr(value, "__dict__", ()), *slots], properties):
        for name in (name for name in names if not name.startswith("_")):
            with contextlib.suppress(Exception):
                found[name] = getattr(value, name)
        if found:
            break
    return found


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """`within` has the objects that hold this one, since it may refer back to them."""
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, dict):
        return {str(key): plain(item, within) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, within) for item in value]
    is_json = value is None or (isinstance(value, (str, int)) and not isinstance(value, enum.Enum))
    return value if is_json else plain(simpler(value, within), within)


_encode = json.JSONEncoder(
    separators=(",", ":"), default=simpler, allow_nan=False, check_circular=False
).encode


def to_json(value: object) -> str:
    try:
        return _encode(value)
    except (TypeError, ValueError):  # It has a NaN, or a key that JSON cannot have.
        return _encode(plain(value))


def clocks() -> tuple[float, float]:
    """Seconds on a core, and seconds spent waiting for one (which only Linux tells)."""
    try:
        with open("/proc/self/schedstat", "rb", buffering=0) as file:  # noqa: PTH123
            starved = int(file.read(99).split()[1]) / 1e9
    except OSError:
        starved = 0
    return time.process_time(), starved


def descriptors() -> set[int]:
    return {int(name) for name in os.listdir(OPEN_FILES)}  # noqa: PTH208


def pipes() -> dict[int, int]:
    """The descriptors from which this process reads a pipe, each with the pipe's inode."""
    found = {}
    for descriptor in descriptors():
        with contextlib.suppress(OSError):
            facts, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
            if stat.S_ISFIFO(facts.st_mode) and flags & os.O_ACCMODE == os.O_RDONLY:
                found[descriptor] = facts.st_ino
    return found


def has_bytes(descriptor: int) -> bool:
    count = array.array("i", [0])
    with contextlib.suppress(OSError):
        fcntl.ioctl(descriptor, termios.FIONREAD, count)
    return count[0] > 0


def peer_port(descriptor: int) -> int | None:
    with contextlib.suppress(OSError, IndexError, TypeError, ValueError):
        borrowed = socket.socket(fileno=descriptor)
        try:
            return int(borrowed.getpeername()[1])
        finally:
            borrowed.detach()
    return None


def watch_closing(current: Callable[[], Cut | None]) -> None:
    """A probe that closes its whole client also closes a leaked response. So note who closes it."""

    def watched(close: Callable[..., Any], socket_of: Callable[[Any], Any]) -> Callable[..., Any]:
        def closing(own: Any, *arguments: Any) -> Any:
            with contextlib.suppress(Exception):
                cut, descriptor = current(), socket_of(own).fileno()
                if cut and cut._job["holds"] and descriptor == newest[0] and is_closing_a_pool():
                    cut._write("mark pool-closed")
                newest[0] = -1 if descriptor == newest[0] else newest[0]
            return close(own, *arguments)

        return closing

    def connecting(own: socket.socket, address: Any) -> None:
        newest[0] = own.fileno()
        connect(own, address)

    newest, connect = [-1], socket.socket.connect
    plain: Any = socket.socket
    plain.connect = connecting
    plain.close = watched(plain.close, lambda own: own)
    if loop := sys.modules.get("asyncio.selector_events"):  # It closes its sockets a turn later.
        kind = loop._SelectorTransport
        for name in ("close", "abort"):
            setattr(kind, name, watched(getattr(kind, name), lambda own: own._sock))


def is_closing_a_pool() -> bool:
    """Whether the probe's own code has called for the closing of a pool of connections."""
    is_of_a_pool = False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == "__probe__":
            return is_of_a_pool
        if frame.f_code.co_name in ("close", "aclose", "_close"):
            is_of_a_pool |= type(frame.f_locals.get("self")).__name__.endswith(POOLS)
    return False


class Runner:
    """Runs cuts on the main thread, as a real program would, and hears the host on another."""

    def __init__(self, replay: Callable[[Cut], Any], channel: Channel) -> None:
        self.replay = replay
        self.channel = channel
        self.jobs: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self.collect: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.cut: Cut | None = None
        self.journal = 0
        self.watches_closing = False
        self.opened: set[int] = set()

    def serve(self) -> None:
        listener = threading.Thread(target=self._listen, daemon=True)
        listener.start()
        threads = threading.active_count()
        for job in iter(self.jobs.get, None):
            self._run(job)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            files = [f"files {to_json(loaded_files())}"] if job["files"] else []
            self.channel.send(*files, f"done {to_json(threading.active_count() <= threads)}")
        listener.join()
        gc.collect()
        deadline = time.time() + 1
        # The system lists a thread for a while after it has been joined.
        while thread_count() > 1 and time.time() < deadline:
            time.sleep(LEAST_PAUSE)
        offer_copies(self.channel, self.opened)

    def _listen(self) -> None:
        for order in self.channel.orders():
            if "cut" in order:
                self.jobs.put(order["cut"])
            elif "keep" in order:
                self.jobs.put(None)
                return
            elif "collect" in order:
                self.collect.put(order["collect"])
            elif self.cut:
                self.cut._catch_up(order["items"], order["quiet"])
                self.channel.send(f"synced {order['sync']}")
        os.killpg(0, signal.SIGKILL)  # The host is gone.

    def _run(self, job: Mapping[str, Any]) -> None:
        os.chdir(job["folder"])
        os.environ["HOME"] = os.environ["TMPDIR"] = job["folder"]
        if "tempfile" in sys.modules:
            sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
        if job["logs"]:
            import logging

            logging.basicConfig(level=logging.DEBUG)
        # A change of the filters makes Python forget which warnings it has shown.
        warnings.filterwarnings("default", "diffcut")
        if job["trace"] and not tracer:
            start_tracer(job["trace"]).take_over(is_fresh=self.cut is None)
        self.journal = self.journal or os.open(job["journal"], APPENDING)
        self.opened = self.opened or descriptors()
        if job["holds"] and not self.watches_closing:
            self.watches_closing = True
            watch_closing(lambda: self.cut)
        cut = self.cut = Cut(job, self.channel, self.journal)

        async def finish(pending: Awaitable[object]) -> None:
            # Inside the loop, so that a task which resists cancelling cannot hide the result.
            try:
                cut._end(await pending, None)
            except BaseException as error:
                cut._end(None, error)
            self.channel.send(f"over {to_json(cut._gave_up)}")
            while cut._gave_up:  # The loop runs on, as an application's would.
                await asyncio.sleep(LONGEST_POLL / 4)
                cut._gave_up = self.collect.empty() or self._collect()

        # Whether the collector happens to run must not decide when a response is closed.
        pauses_collector = job["holds"] and gc.isenabled()
        if pauses_collector:
            gc.disable()
        try:
            value = self.replay(cut)
            if isinstance(value, Awaitable):
                import asyncio

                asyncio.run(finish(value))
            else:
                cut._end(value, None)
        except BaseException as error:
            cut._end(None, error)
        value = None
        if cut._gave_up:
            self.channel.send("over true")
            while self._collect():
                pass
        if pauses_collector:
            gc.enable()

    def _collect(self) -> bool:
        """Follow the host's next order on a response that may be open. False is its last."""
        if wanted := self.collect.get():
            gc.collect()
            self.channel.send("collected true")
        return wanted


def loaded_files() -> list[str]:
    modules = [m for m in list(sys.modules.values()) if issubclass(type(m), types.ModuleType)]
    # Asking a lazy module for an attribute in the usual way would load it.
    names = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    return [n for n in names if isinstance(n, str) and n != sys.argv[2] and not is_runtime(n)]


class InstalledFirst:
    """Finds what is installed ahead of any local module, whatever is done to `sys.path` later."""

    def __init__(self, local: Sequence[str]) -> None:
        self._installed = [*sys.path]
        self._local = local

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, self._installed) if path is None else None
        if spec and spec.origin is None:
            # A namespace package, such as `google`, would look for its parts on sys.path again.
            parts = (Path(each, name) for each in (*self._installed, *self._local))
            spec.submodule_search_locations = [str(part) for part in parts if part.is_dir()]
        return spec


def load(copy: str, path: str) -> None:
    """Run the probe's text as a module. Its folder stays off the path, so it shadows nothing."""
    if local := json.loads(os.environ.pop("DIFFCUT_IMPORTS", "[]")):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), InstalledFirst(local))
        sys.path += local
    types_only = sys.modules["diffcut"] = types.ModuleType("diffcut")
    vars(types_only)["Cut"] = Cut
    probe = sys.modules["__probe__"] = types.ModuleType("__probe__")
    probe.__file__ = path
    text = Path(copy).read_text(encoding="utf-8")
    exec(compile(text, path, "exec", dont_inherit=True), vars(probe))


def function(name: str) -> Callable[[Cut], Any]:
    replay: Callable[[Cut], Any] | None = getattr(sys.modules["__probe__"], name, None)
    if replay is None or not callable(replay):
        raise NameError(f"the probe defines no function {name}(cut)")
    import inspect

    if inspect.isgeneratorfunction(replay) or inspect.isasyncgenfunction(replay):
        raise TypeError(f"{name}(cut) must return, not yield")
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


def start_tracer(plan: str) -> Any:
    global tracer
    path = Path(__file__).with_name("python_tracer.py")
    names: dict[str, Any] = {"__name__": "__tracer__"}
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), names)
    tracer = names["Tracer"](plan)
    return tracer


def thread_count() -> int:
    tasks = Path("/proc/self/task")
    return len(list(tasks.iterdir())) if tasks.is_dir() else threading.active_count()


def can_fork(opened_before: set[int]) -> bool:
    """A copy would lack the SDK's threads, and share its open sockets and files with the others."""
    # On macOS, system libraries that an SDK has used abort in a forked copy.
    return sys.platform != "darwin" and thread_count() == 1 and descriptors() <= opened_before


def offer_copies(channel: Channel, opened_before: set[int]) -> bool:
    """Returns False at once if this process cannot fork."""
    forks = can_fork(opened_before)
    channel.send(f"ready {to_json(forks)}")
    if forks:
        fork_on_request(channel)
    return forks


def become_copy(inherited: Channel, descriptor: int, order: Mapping[str, Any]) -> None:
    try:
        os.setpgid(0, 0)
        for other in (inherited.socket.detach(), *inherited.descriptors):
            os.close(other)
        log = os.open(order["fork"], APPENDING)
        os.dup2(log, 1)
        os.dup2(log, 2)
        channel = Channel(descriptor)
        try:
            replay = function(order["function"])
        except (NameError, TypeError) as error:
            channel.send(f"broken {to_json(why_broken(error, ''))}")
        else:
            channel.send("ready false")
            Runner(replay, channel).serve()
    finally:
        os._exit(1)


def fork_on_request(channel: Channel) -> None:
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
                    os.write(channel.socket.fileno(), f"exited {pid} {code}\n".encode())

    theirs = signal.signal(signal.SIGCHLD, reap)
    gc.freeze()  # Otherwise each copy's collector touches, and so copies, every page.
    try:
        for order in channel.orders():
            descriptor = channel.descriptors.pop(0)
            pid = os.fork()
            if pid == 0:
                signal.signal(signal.SIGCHLD, theirs)
                become_copy(channel, descriptor, order)
            os.close(descriptor)
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            channel.send(f"forked {pid}")
            children.add(pid)
            reap()
    finally:
        for pid in list(children):
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


def main() -> None:
    copy, path, name, descriptor = sys.argv[1:]
    channel = Channel(int(descriptor))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    warnings.filterwarnings("default", category=DeprecationWarning)
    # Only a file that has not been compiled yet gives these.
    warnings.filterwarnings("ignore", category=SyntaxWarning)
    warnings.filterwarnings("ignore", "invalid escape sequence")
    # The usual form has a line's number and text, which any edit may change.
    warnings.formatwarning = lambda message, category, *_, **__: f"{category.__name__}: {message}\n"
    if plan := os.environ.get("DIFFCUT_TRACE"):
        start_tracer(plan).is_loading = True
    opened = descriptors()
    try:
        load(copy, path)
        replay = function(name)
    except BaseException as error:
        channel.send(f"broken {to_json(why_broken(error, path))}")
        return
    if tracer:
        tracer.is_loading = False
    if not offer_copies(channel, opened):
        Runner(replay, channel).serve()


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)
