"""A supervisor's life: start the command, watch it, and end all that it has started.

It tells diffcut one JSON array a line: `started` with the command's number and the folder in which
such numbers are listed, `denied` with an address, `limit` with the one that was passed, and
`exited` with a status. diffcut sends the number of a process to end, with its group, or `forks`
and the number of one that forks workers. When diffcut closes the socket, everything is ended.
"""

import fcntl
import json
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from . import linux, macos
from .calls import Calls
from .policy import Command
from .usage import Family, Usage

_LOOK_SECONDS = 0.2
_CANNOT_RUN = 127


def supervise(command: Command, control: socket.socket, descriptors: Sequence[int]) -> None:
    tell = partial(_tell, control)
    ports, *inherited = descriptors
    table = linux.enter_namespaces() if command.means.namespaces else "/proc"
    linux.adopt_orphans()
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGALRM):
        signal.signal(number, lambda *_: None)
    ours, theirs = socket.socketpair()
    for descriptor in (control.fileno(), *descriptors):
        os.set_inheritable(descriptor, False)
    if (leader := os.fork()) == 0:
        _become(command, inherited, theirs)
    family = Family(leader, command.policy.write)
    try:
        tell("started", leader, table)
        theirs.close()
        for descriptor in inherited[3:]:  # diffcut must see their end when the command's comes.
            os.close(descriptor)
        usage = Usage(command.policy, family, inherited[1:3])
        handlers: dict[int, Callable[[], object]] = {
            control.fileno(): partial(_obey, control, family, bytearray()),
            signals: partial(os.read, signals, 4096),
        }
        for listener in socket.recv_fds(ours, 1, 1)[1]:
            calls = Calls(listener, command.policy, family, ports, partial(tell, "denied"))
            handlers[listener] = calls.answer
        if limit := _watch(handlers, family, usage):
            tell("limit", limit)
    except (EOFError, ConnectionError):
        pass
    finally:
        family.end()
    tell("exited", family.status)


def _watch(handlers: dict[int, Callable[[], object]], family: Family, usage: Usage) -> str | None:
    """Returns when the command has exited or a limit is passed, with that limit."""
    poll, due = select.poll(), time.monotonic() + _LOOK_SECONDS
    for descriptor in handlers:
        poll.register(descriptor, select.POLLIN)
    while True:
        for descriptor, _ in poll.poll(max(0, due - time.monotonic()) * 1000):
            handlers[descriptor]()
        family.reap()
        if family.status is not None or time.monotonic() >= due:
            if (limit := usage.passed()) or family.status is not None:
                return limit
            due = time.monotonic() + _LOOK_SECONDS


def _obey(control: socket.socket, family: Family, pending: bytearray) -> None:
    if not (data := control.recv(4096)):
        raise EOFError
    pending += data
    *lines, pending[:] = pending.split(b"\n")
    for line in lines:
        word, _, pid = line.rpartition(b" ")
        (family.forkers.add if word else family.kill)(int(pid))


def _tell(control: socket.socket, *words: object) -> None:
    with suppress(ConnectionError):
        control.sendall(json.dumps(words).encode() + b"\n")


def _become(command: Command, inherited: Sequence[int], supervisor: socket.socket) -> NoReturn:
    argv = [*command.argv]
    try:
        signal.set_wakeup_fd(-1)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.setsid()
        # Out of the way first, since one may have the number that another is to get.
        channel, *moved = (
            fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, len(inherited))
            for each in (supervisor.fileno(), *inherited)
        )
        for number, descriptor in enumerate(moved):
            os.dup2(descriptor, number)
        os.chdir(command.cwd)
        linux.yield_to_others()
        if command.means.landlock:
            listener = linux.confine(command.policy, command.means)
            socket.send_fds(socket.socket(fileno=channel), [b"."], [listener])
        if command.means.seatbelt:
            argv = macos.confined(argv, command.policy)
        os.execvpe(argv[0], argv, command.variables)
    except BaseException as error:
        os.write(2, f"Cannot run {argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_RUN)
