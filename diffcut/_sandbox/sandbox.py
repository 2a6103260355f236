"""Starting a process that runs measured code, and hearing from its supervisor."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import IO

from diffcut._common import limits
from diffcut._common.errors import GuardError, LimitError, MeasureError
from diffcut._common.redact import redact
from diffcut._sandbox.supervisor.policy import Command, Limit, Means, Policy
from diffcut._sandbox.supervisor.usage import room
from diffcut._secrets.known import SECRETS
from diffcut._system.cache import remove

WAY_OUT = (
    "Measured code runs confined. To let it read a file or a folder, give --allow-read PATH. "
    "If you trust the code, --no-sandbox lifts the confinement."
)
_START = "import sys; sys.path += sys.argv[1:]; from supervisor import launcher; launcher.main()"
_PASSED: dict[Limit, str] = {
    "time": "took longer than its limit of {seconds:g} s",
    "log": "printed more than its limit of {size} of log",
    "scratch": "wrote more than its limit of {size} of scratch space",
    "memory": "took more than its limit of {size} of memory",
    "processes": "ran more than its limit of {number:,} processes",
    "threads": "ran more than its limit of {number:,} threads",
}
_ARGUMENTS_AT = 45
"""Among the fields of /proc/self/stat that follow the name."""
_starting = threading.Lock()


@dataclass(frozen=True)
class Sandbox:
    """The user's choices. With `is_wanted` off, a process is still watched and held to limits."""

    is_wanted: bool = True
    readable: Sequence[Path] = ()
    hosts: Sequence[str] = ()
    build_seconds: float = limits.BUILD_SECONDS

    @property
    def means(self) -> Means:
        return _launcher().means if self.is_wanted else Means()

    @property
    def confines(self) -> bool:
        return bool(self.means.names)

    @property
    def identity(self) -> object:
        """For cache keys. A confined run takes nothing that unconfined code could have written."""
        return self.confines, self.readable, self.hosts

    def prepare(self) -> None:
        """Have the launcher start now, while there is other work to do."""
        _launcher()

    def require(self, what: str) -> None:
        """Refuse to run code that is no release, unless it is confined or the user trusts it."""
        if self.is_wanted and not self.confines:
            raise GuardError(
                f"Refused: {what} is not a registry's release, and this machine cannot confine "
                f"its code: {self.means.why_not}.",
                "Use Linux 5.19 or later with Landlock. If you trust the code, give --no-sandbox.",
            )

    def start(
        self,
        argv: Sequence[str | Path],
        *,
        who: str,
        cwd: Path,
        variables: Mapping[str, str],
        policy: Policy,
        ports: "Ports",
        inherited: Sequence[IO[bytes] | socket.socket],
    ) -> "Child":
        """`inherited` become its descriptors 0, 1, 2 and on. `who` names it in messages."""
        if self.means.landlock and not self.means.namespaces:
            _hide_own_arguments()
        policy = policy._replace(read=[*policy.read, *map(str, self.readable)])
        command = Command([*map(str, argv)], str(cwd), variables, policy, self.means)
        descriptors = [each.fileno() for each in (ports.file, *inherited)]
        return Child(_launcher().send(command, descriptors), who, policy)


class Ports:
    """The ports of diffcut's servers to which some confined processes may connect."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (`close` does that)

    @contextmanager
    def open(self, port: int | None) -> Iterator[None]:
        os.pwrite(self.file.fileno(), b"\1", port or 0)
        try:
            yield
        finally:
            os.pwrite(self.file.fileno(), b"\0", port or 0)

    def close(self) -> None:
        self.file.close()


class Child:
    """A command and all that it starts. They go by the numbers that they have for each other."""

    def __init__(self, control: socket.socket, who: str, policy: Policy) -> None:
        self.denied: list[str] = []
        """The addresses to which it was not allowed to connect."""
        self._control, self._who, self._policy = control, who, policy
        self._pending = b""
        self._started: tuple[int, str] | None = None
        self._status: int | None = None
        self._passed: Limit | None = None
        self._is_open = True

    @property
    def pid(self) -> int:
        return self._once_started()[0]

    def entry(self, pid: int) -> str:
        """The folder in which Linux describes one of its processes."""
        return f"{self._once_started()[1]}/{pid}"

    def poll(self) -> int | None:
        self._hear(socket.MSG_DONTWAIT)
        return self._status

    def wait(self) -> int:
        """Returns once none of its processes is left."""
        while self._is_open:
            self._hear()
        return -9 if self._status is None else self._status

    def kill(self, pid: int | None = None) -> None:
        """All of it, or one process with its group."""
        with suppress(OSError):
            if pid is None:
                self._control.shutdown(socket.SHUT_WR)
            else:
                self._control.sendall(b"%d\n" % pid)

    def forks_workers(self, pid: int) -> None:
        """Each child of that process has the limit of memory to itself."""
        with suppress(OSError):
            self._control.sendall(b"forks %d\n" % pid)

    def check_limits(self, log: int = 0) -> None:
        """`log` is the size of a log that only the caller knows of."""
        self.poll()
        if self._passed == "disk":
            raise _full(min(self._policy.write, key=room))
        if passed := self._passed or ("log" if log > self._policy.limits["log"] else None):
            most = self._policy.limits[passed]
            size = f"{most / limits.MIB:,.0f} MiB"
            text = _PASSED[passed].format(seconds=round(most), size=size, number=int(most))
            hint = "Look for the cause in its code. A sound package stays far below that limit."
            if passed == "time":
                hint = "If it is slow and not stuck, give more time with --build-timeout SECONDS."
            raise LimitError(f"{self._who} {text}, and was stopped.", hint)

    def _once_started(self) -> tuple[int, str]:
        while self._is_open and not self._started:
            self._hear()
        if not self._started:
            raise MeasureError(
                f"{self._who} could not be started under a supervisor.",
                "The machine may be short of memory or processes. Try again with fewer --jobs.",
            )
        return self._started

    def _hear(self, flags: int = 0) -> None:
        if not self._is_open:
            return
        try:
            data = self._control.recv(1 << 16, flags)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self._is_open = False
            self._control.close()
        *lines, self._pending = (self._pending + data).split(b"\n")
        for line in lines:
            match json.loads(line):
                case ["started", pid, table]:
                    self._started = pid, table
                case ["denied", address]:
                    self.denied.append(address)
                case ["limit", passed]:
                    self._passed = passed
                case ["exited", status]:
                    self._status = status


def limits_for(*, log: int, scratch: int, memory: int, seconds: float) -> dict[Limit, float]:
    return {
        "time": seconds,
        "log": log,
        "scratch": scratch,
        "memory": min(memory, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4),
        "processes": limits.PROCESSES,
        "threads": limits.THREADS,
        "disk": limits.FREE_BYTES,
    }


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is outside the user's home, because many tools look for settings in all parent folders."""
    check_room(tempfile.gettempdir())
    folder = Path(tempfile.mkdtemp(prefix="diffcut-")).resolve()
    with _launcher().send(str(folder)):
        try:
            yield folder
        finally:
            remove(folder)


def check_room(folder: str | Path) -> None:
    """A write that fails in measured code would read as that code's fault."""
    if room(str(folder)) < limits.FREE_BYTES:
        raise _full(folder)


def _full(folder: str | Path) -> LimitError:
    temporary = Path(tempfile.gettempdir()).resolve()
    if Path(folder).resolve().is_relative_to(temporary):
        return LimitError(
            f"The temporary folder, {temporary}, is full.",
            "Free some room there, or set TMPDIR to a folder that has more.",
        )
    return LimitError(
        f"The disk that holds {folder} is full.",
        "Free some room, as with diffcut cache prune, or set DIFFCUT_CACHE_DIR.",
    )


@cache
def _hide_own_arguments() -> None:
    """Any process can read them in /proc, and they may hold a registry's login."""
    words = Path("/proc/self/cmdline").read_bytes().split(b"\0")
    shown = {it for it in words if SECRETS.hide(redact(text := os.fsdecode(it))) == text}
    hidden = (it if it in shown else b"*" * len(it) for it in words)
    start = int(Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()[_ARGUMENTS_AT])
    with suppress(OSError), Path("/proc/self/mem").open("r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), b"\0".join(hidden), start)


class _Launcher:
    def __init__(self) -> None:
        import psutil

        self._socket, theirs = socket.socketpair()
        places = Path(__file__).parent, Path(psutil.__file__).parent.parent
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, *map(str, places)],
                cwd="/",
                env={k: v for k, v in os.environ.items() if k.endswith("LD_LIBRARY_PATH")},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    @cached_property
    def means(self) -> Means:
        # Several threads may ask at once, so the answer is left where it is.
        if not (line := self._socket.recv(4096, socket.MSG_PEEK)):
            raise MeasureError(
                "The process that confines measured code did not start.",
                "Install diffcut again. If it stays so, please report it.",
            )
        return Means(*json.loads(line))

    def send(self, order: Command | str, descriptors: Sequence[int] = ()) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._socket, [b"."], [theirs.fileno()])
        line = json.dumps(order).encode() + b"\n"
        ours.sendall(line[socket.send_fds(ours, [line], descriptors) :])
        return ours


def _launcher() -> _Launcher:
    with _starting:
        if _launcher_of(os.getpid()).process.poll() is not None:
            _launcher_of.cache_clear()
        return _launcher_of(os.getpid())


@cache
def _launcher_of(_process: int) -> _Launcher:
    return _Launcher()
