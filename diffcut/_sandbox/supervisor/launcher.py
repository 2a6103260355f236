"""Forks a process for each socket that diffcut sends, until diffcut is gone.

The first line on that socket is a `Command` to supervise, or a folder to remove once the socket
closes. So even a SIGKILL of diffcut leaves no process and no scratch folder behind.
"""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress

from . import linux, macos
from .policy import Command, Means, Policy
from .supervision import supervise

_MOST_DESCRIPTORS = 8
_TRIES_TO_REMOVE = 20


def main() -> None:
    with suppress(ConnectionError):
        _launch(socket.socket(fileno=0))


def _launch(host: socket.socket) -> None:
    means = {"linux": linux.find_means, "darwin": macos.find_means}.get(sys.platform, _nothing)()
    host.sendall(json.dumps(means).encode() + b"\n")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(host, 1, 1)[1]:
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(1, host.detach())
                _serve(socket.socket(fileno=descriptors[0]))
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        os.close(descriptors[0])


def _nothing() -> Means:
    return Means(why_not=f"diffcut cannot confine code on {sys.platform}")


def _serve(control: socket.socket) -> None:
    line, descriptors, _, _ = socket.recv_fds(control, 1 << 16, _MOST_DESCRIPTORS)
    while not line.endswith(b"\n"):
        if not (more := control.recv(1 << 16)):
            return
        line += more
    order = json.loads(line)
    if isinstance(order, str):
        control.recv(1)
        _remove(order)
    else:
        argv, cwd, variables, policy, means = order
        command = Command(argv, cwd, variables, Policy(*policy), Means(*means))
        supervise(command, control, descriptors)


def _remove(folder: str) -> None:
    """The processes that write to it are being ended at the same moment."""
    for _ in range(_TRIES_TO_REMOVE):
        if not os.path.lexists(folder):
            return
        import shutil

        with suppress(OSError):
            shutil.rmtree(folder)
        time.sleep(0.1)
