"""Running commands to their end. Measured code is started by `_sandbox`, and all else here."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import (
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Protocol, TypeVar

from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._secrets.known import SECRETS
from diffcut._system.cache import Cache

if TYPE_CHECKING:
    import asyncio

_T = TypeVar("_T")
_R = TypeVar("_R")
_TAIL_LINES = 20
_TAIL_WIDTH = 300
_REMINDER_SECONDS = 20
_SECONDS_TO_EXIT = 1
_KEPT_BYTES = 1 << 20
"""Of the start of a log, and of its end."""
# Many tools colour their output whatever NO_COLOR says.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B])")
_ERROR = re.compile(
    r"(?i:\berror\b(?![./-]\w)|\bfatal:|\bcannot find\b|\bnot found\b|\bcould not resolve\b)"
    r"|\w(Error|Exception)\b(?![./]\w)|\bERR[_!]"
)


@dataclass(frozen=True)
class Finished:
    command: str
    status: int
    stdout: str
    stderr: str

    @property
    def log(self) -> str:
        return f"$ {self.command}\n{self.stdout}{self.stderr}"


class Started(Protocol):
    def wait(self) -> int: ...

    def kill(self) -> None:
        """End it with all that it has started."""


class _Group(subprocess.Popen[bytes]):
    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


@dataclass
class _Team:
    """The processes of one `side_by_side` call, so that an interrupt can reach them all."""

    members: set[Started] = field(default_factory=set)
    stopped: bool = False


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


@contextlib.asynccontextmanager
async def in_foreground(
    argv: Sequence[str], variables: Mapping[str, str]
) -> AsyncIterator["asyncio.Future[int]"]:
    """Run a user's own command on this terminal, and give its exit code as a shell would.

    If it still runs at the end of the block, it is ended with all that it has started.
    """
    import asyncio

    import psutil

    try:
        process = subprocess.Popen(argv, env=variables)
    except OSError as error:
        # Words that were quoted as one may hold a key.
        name = argv[0].split(maxsplit=1)[0].partition("=")[0] if argv[0].strip() else "''"
        raise UsageError(
            f"Cannot run the command that starts with {name}: {error.strerror}.",
            "After --, give a program and its arguments. For a line of shell, use sh -c 'LINE'.",
        ) from None

    def wait() -> int:
        status = process.wait()
        return 128 - status if status < 0 else status

    exited = asyncio.get_running_loop().run_in_executor(None, wait)
    try:
        yield exited
    finally:
        # It shares our process group, so its descendants are ended one by one.
        family = []
        if not exited.done():
            with contextlib.suppress(psutil.Error):
                family = [head := psutil.Process(process.pid), *head.children(recursive=True)]
        for end in (psutil.Process.terminate, psutil.Process.kill):
            # Ctrl-C has reached it too, so it first gets time to exit by itself.
            await asyncio.wait([exited], timeout=_SECONDS_TO_EXIT)
            for member in family:
                with contextlib.suppress(psutil.Error):
                    end(member)
        await exited


def is_at_work(entry: str) -> bool | None:
    """Whether a thread of a process runs, or waits for a core or a disk. Only Linux tells.

    `entry` is its folder in /proc.
    """
    tasks = f"{entry}/task"
    try:
        threads = sorted(os.listdir(tasks), key=int)  # noqa: PTH208
    except OSError:
        return None
    states = (_read_small(f"{tasks}/{each}/stat").rpartition(b") ")[2][:1] for each in threads)
    return any(state in (b"R", b"D") for state in states)


def starved(entry: str) -> float:
    fields = _read_small(f"{entry}/schedstat").split()
    return int(fields[1]) / 1e9 if fields else 0


def _read_small(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path would double the time)
            return file.read(1024)
    except OSError:
        return b""


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    variables: Mapping[str, str],
    verbatim: bool = False,
    stdin: str = "",
) -> Finished:
    """Run a trusted command. Logins are taken out of its output, unless stdout is `verbatim`."""

    def start(given: IO[bytes], out: IO[bytes], err: IO[bytes]) -> Started:
        try:
            return _Group(
                argv,
                cwd=cwd,
                env=variables,
                stdin=given,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise MeasureError(
                f"Cannot run {argv[0]}: {error.strerror}.", "Install it, or put it on PATH."
            ) from None

    return finish(start, argv, verbatim=verbatim, stdin=stdin)


def finish(
    start: Callable[[IO[bytes], IO[bytes], IO[bytes]], Started],
    argv: Sequence[str | Path],
    folder: Path | None = None,
    secrets: Sequence[str] = (),
    *,
    verbatim: bool = False,
    stdin: str = "",
) -> Finished:
    """Start a command on three files in `folder`, and wait for its end."""
    team = _team.get() or _Team()
    # Files, not pipes: a daemon that a build leaves behind would hold a pipe open for ever.
    with contextlib.ExitStack() as files:
        given, out, err = (files.enter_context(TemporaryFile(dir=folder)) for _ in range(3))
        given.write(os.fsencode(stdin))
        given.seek(0)
        team.members.add(process := start(given, out, err))
        try:
            if not team.stopped:
                process.wait()
        finally:
            team.members.discard(process)
            process.kill()
            status = process.wait()
        if team.stopped:
            raise KeyboardInterrupt
        out.seek(0)
        return Finished(
            redact(shlex.join(map(str, argv)), secrets),
            status,
            os.fsdecode(out.read()) if verbatim else redact(_read(out), secrets),
            redact(_read(err), secrets),
        )


def failure(finished: Finished, cache: Cache, what: str, hint: str) -> MeasureError:
    """The error for a failed step: the lines of its log that matter, and where the whole is."""
    log = cache.new_log("build")
    log.write_text(SECRETS.hide(finished.log), encoding="utf-8")
    output = excerpt(finished.stdout, finished.stderr) or f"  (no output, status {finished.status})"
    return MeasureError(f"{what}\n{output}", f"The whole log is in {log}\n{hint}")


def tail(output: str, lines: int = _TAIL_LINES) -> str:
    kept = [line for line in output.splitlines() if line.strip()][-lines:]
    return "\n".join(f"  {line[:_TAIL_WIDTH]}" for line in kept)


def excerpt(*outputs: str) -> str:
    """The first errors, each with the lines after it, and the end.

    The end alone is often just each wrapper saying that its child failed.
    """
    lines = [line for output in outputs for line in output.splitlines() if line.strip()]
    errors = [at for at, line in enumerate(lines) if _ERROR.search(line[:_TAIL_WIDTH])]
    around = sorted({near for at in errors for near in range(at, min(at + 3, len(lines)))})
    kept = set(around[: _TAIL_LINES * 2 // 3])
    rest = [at for at in range(len(lines)) if at not in kept]
    kept.update(rest[len(kept) - _TAIL_LINES :])
    shown = (lines[at] if at in kept else "…" for at in range(len(lines)) if {at, at - 1} & kept)
    return tail("\n".join(shown), 2 * _TAIL_LINES)


@contextlib.contextmanager
def reminding(say: Callable[[str], None], text: str) -> Iterator[None]:
    """Say the text now and then, so that a long step does not look like a hang."""
    began, over = time.monotonic(), threading.Event()

    def remind() -> None:
        while not over.wait(_REMINDER_SECONDS):
            minutes, seconds = divmod(round(time.monotonic() - began), 60)
            say(f"{text} ({minutes}:{seconds:02} so far)")

    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def side_by_side(work: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
    """Do the work for each item in a thread. A failure or an interrupt ends all their processes."""
    team = _Team()

    def as_member(item: _T) -> _R:
        _team.set(team)
        return work(item)

    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(copy_context().run, as_member, item) for item in items]
        try:
            return [future.result() for future in futures]
        except BaseException:
            team.stopped = True
            for member in list(team.members):
                member.kill()
            raise


def complete(work: Coroutine[None, None, _T]) -> _T:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # The caller is an async test or a notebook, whose loop cannot be entered again.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


def _read(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    data = os.pread(file.fileno(), _KEPT_BYTES, 0)
    data += b"\n[The middle is left out.]\n" * (size > 2 * _KEPT_BYTES)
    data += os.pread(file.fileno(), _KEPT_BYTES, max(_KEPT_BYTES, size - _KEPT_BYTES))
    return _ESCAPES.sub("", data.decode(errors="replace"))
