"""The one place that starts and ends processes."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

from diffcut._model.errors import MeasureError
from diffcut._model.redact import redact
from diffcut._system.cache import Cache

_T = TypeVar("_T")
_R = TypeVar("_R")
_TAIL_LINES = 20
_TAIL_WIDTH = 300


@dataclass(frozen=True)
class Finished:
    command: str
    status: int
    stdout: str
    stderr: str

    @property
    def log(self) -> str:
        return f"$ {self.command}\n{self.stdout}{self.stderr}"


@dataclass
class _Team:
    """The processes of one `side_by_side` call, so that an interrupt can reach them all."""

    pids: set[int] = field(default_factory=set)
    stopped: bool = False


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def start(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    variables: Mapping[str, str],
    stdout: IO[bytes],
    stderr: IO[bytes],
    keep_open: Sequence[int] = (),
) -> "subprocess.Popen[bytes]":
    """Start a process at the head of a group of its own, which `kill` ends as a whole."""
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=keep_open,
            start_new_session=True,
        )
    except OSError as error:
        raise MeasureError(
            f"Cannot run {argv[0]}: {error.strerror}.", "Install it, or put it on PATH."
        ) from None


def kill(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    variables: Mapping[str, str],
    secrets: Iterable[str] = (),
    verbatim: bool = False,
) -> Finished:
    """Run a command to its end. Logins are taken out of its output, unless stdout is `verbatim`."""
    team = _team.get() or _Team()
    # Files, not pipes: a daemon that a build leaves behind would hold a pipe open for ever.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = start(argv, cwd=cwd, variables=variables, stdout=out, stderr=err)
        team.pids.add(process.pid)
        try:
            if not team.stopped:
                process.wait()
        finally:
            team.pids.discard(process.pid)
            kill(process.pid)
            process.wait()
        if team.stopped:
            raise KeyboardInterrupt
        hidden = tuple(secrets)
        stdout = _read(out)
        return Finished(
            redact(shlex.join(map(str, argv)), hidden),
            process.returncode,
            stdout if verbatim else redact(stdout, hidden),
            redact(_read(err), hidden),
        )


def failure(finished: Finished, cache: Cache, what: str, hint: str) -> MeasureError:
    """The error for a failed step: the end of its log, and where the whole is."""
    log = cache.new_log("build")
    log.write_text(finished.log, encoding="utf-8")
    output = tail(finished.stdout + finished.stderr) or f"  (no output, status {finished.status})"
    return MeasureError(f"{what}\n{output}\nThe whole log is in {log}", hint)


def tail(output: str, lines: int = _TAIL_LINES) -> str:
    kept = [line for line in output.splitlines() if line.strip()][-lines:]
    return "\n".join(f"  {line[:_TAIL_WIDTH]}" for line in kept)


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
            for pid in list(team.pids):
                kill(pid)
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
    file.seek(0)
    return file.read().decode(errors="replace")
