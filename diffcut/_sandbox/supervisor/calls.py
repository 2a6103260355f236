"""Answering the system calls that seccomp passes on.

Another thread of the caller's could change an address or a path after it was checked. So the
supervisor makes such a call itself, with the copy that it has checked.
"""

import ctypes
import errno
import fcntl
import os
import re
import signal
import socket
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

from .libc import call, syscall
from .policy import Policy
from .seccomp import NUMBERS
from .usage import Family, read

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTICE, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_DONE, _GO_ON = 0, 1
_TAKE_DESCRIPTOR = 438
_HERE, _NO_FOLLOW = -100, 0x100
_NAMES = {number: name for name, number in NUMBERS.items()}
_LONGEST_ADDRESS, _LONGEST_PATH = 128, 4096
_MOST_REPORTED = 10
_OWN_SERVERS_ADDRESS = socket.inet_aton("127.0.0.1")
_AS_IPV6 = bytes(10) + b"\xff\xff"


class Calls:
    def __init__(
        self, listener: int, policy: Policy, family: Family, ports: int, tell: Callable[[str], None]
    ) -> None:
        """`ports` is a file in which a byte is set for each port that diffcut serves on."""
        self._listener, self._family, self._ports, self._tell = listener, family, ports, tell
        self._writable = tuple(f"{os.path.realpath(path)}/" for path in policy.write)
        self._listening: set[int] = set()
        self._reported: set[str] = set()
        with suppress(OSError):  # The caller and we then take turns on one core, which is quicker.
            fcntl.ioctl(listener, _SET_FLAGS, 1)

    def answer(self) -> None:
        notice = bytearray(_NOTICE.size)
        with suppress(OSError):  # The caller may be killed at any moment.
            fcntl.ioctl(self._listener, _RECEIVE, notice)
            key, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
            try:
                error, flags = 0, self._decide(_NAMES[number], pid, *arguments)
            except (OSError, OverflowError, ValueError) as refusal:
                error, flags = getattr(refusal, "errno", None) or errno.EFAULT, _DONE
            fcntl.ioctl(self._listener, _SEND, _ANSWER.pack(key, 0, -error, flags))

    def _decide(self, name: str, pid: int, a: int, b: int, c: int, d: int, *_: int) -> int:
        first = ctypes.c_int(a).value
        match name:
            case "connect":
                return self._connect(pid, first, _memory(pid, b, min(c, _LONGEST_ADDRESS)))
            case "listen":
                return self._listen(pid, first)
            case "chmod":
                return self._change_mode(_place(pid, _HERE, _path(pid, a)), b)
            case "fchmod":
                return self._change_mode(_place(pid, first, b""), b)
            case "fchmodat":
                return self._change_mode(_place(pid, first, _path(pid, b)), c)
            case "utimensat":
                place = _place(pid, first, _path(pid, b) if b else b"")
                with self._own_file(place, follow=not (b and d & _NO_FOLLOW)) as file:
                    return call("utimensat", _HERE, file, _memory(pid, c, 32) if c else None, 0)
        # The others name a process. With 0 or below, `kill` names a group.
        if first == 0 or (first != -1 and self._family.has(abs(first))):
            return _GO_ON
        raise OSError(errno.EPERM, name)

    def _connect(self, pid: int, descriptor: int, address: bytes) -> int:
        family = int.from_bytes(address[:2], "little")
        if family == socket.AF_UNIX:
            path = address[2:].partition(b"\0")[0]
            if not path:
                raise OSError(errno.EACCES, "an abstract socket")
            with self._own_file(_place(pid, _HERE, path)) as file:
                return _connect_for(pid, descriptor, address[:2] + file)
        if family not in (socket.AF_INET, socket.AF_INET6):
            raise OSError(errno.EAFNOSUPPORT, "another family")
        host, port = address[4:8] if family == socket.AF_INET else address[8:24], address[2:4]
        self._check_server(host.removeprefix(_AS_IPV6), int.from_bytes(port))
        return _connect_for(pid, descriptor, address)

    def _check_server(self, host: bytes, port: int) -> None:
        is_open = os.pread(self._ports, 1, port) == b"\1"
        if is_open and host in (_OWN_SERVERS_ADDRESS, bytes(4)):
            return
        if not any(host) or host == (1).to_bytes(16) or (len(host) == 4 and host[0] == 127):
            if is_open or not (listeners := _listeners(port)):
                raise OSError(errno.ECONNREFUSED, "nothing listens")
            if listeners <= self._listening:
                return
        name = socket.inet_ntop(socket.AF_INET if len(host) == 4 else socket.AF_INET6, host)
        shown = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
        if shown not in self._reported and len(self._reported) < _MOST_REPORTED:
            self._reported.add(shown)
            self._tell(shown)
        raise OSError(errno.EACCES, shown)

    def _listen(self, pid: int, descriptor: int) -> int:
        self._listening.add(os.stat(f"/proc/{pid}/fd/{descriptor}").st_ino)
        # It may have bound to every address, and no other machine is to reach it.
        with suppress(OSError), socket.socket(fileno=_borrow(pid, descriptor)) as theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        return _GO_ON

    def _change_mode(self, place: bytes, mode: int) -> int:
        with self._own_file(place) as file:
            # diffcut has to read and remove what is left.
            owners = 0o700 if stat.S_ISDIR(os.stat(file).st_mode) else 0o400
            os.chmod(file, mode & 0o1777 | owners)
        return _DONE

    @contextmanager
    def _own_file(self, place: bytes, *, follow: bool = True) -> Iterator[bytes]:
        """A name for a file in the writable folders, which no later renaming can redirect."""
        held = os.open(place, os.O_PATH | os.O_NOFOLLOW * (not follow))
        try:
            if not f"{os.readlink(name := f'/proc/self/fd/{held}')}/".startswith(self._writable):
                raise OSError(errno.EACCES, "not its own file")
            yield name.encode()
        finally:
            os.close(held)


def _connect_for(pid: int, descriptor: int, address: bytes) -> int:
    try:
        theirs = _borrow(pid, descriptor)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOSYS):
            raise
        return _GO_ON  # Some containers forbid borrowing. docs/confinement.md names this gap.
    try:
        signal.alarm(1)  # A server that never accepts must not stop the watching.
        return call("connect", theirs, address, len(address))
    finally:
        signal.alarm(0)
        os.close(theirs)


def _borrow(pid: int, descriptor: int) -> int:
    try:
        process = os.pidfd_open(pid)
    except OSError:  # It is a thread's number.
        process = os.pidfd_open(int(read(f"/proc/{pid}/status").split(b"\nTgid:")[1].split()[0]))
    try:
        return syscall(_TAKE_DESCRIPTOR, process, descriptor, 0)
    finally:
        os.close(process)


def _listeners(port: int) -> set[int]:
    """The inodes of the sockets that listen on a port. The tables list listeners first."""
    found = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table) as lines:
            next(lines)
            rows = takewhile(lambda row: row[3] == "0A", map(str.split, lines))
            found |= {int(row[9]) for row in rows if row[1].endswith(f":{port:04X}")}
    return found


def _memory(pid: int, address: int, length: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, length, address)
    finally:
        os.close(memory)


def _path(pid: int, address: int) -> bytes:
    return _memory(pid, address, _LONGEST_PATH).partition(b"\0")[0]


def _place(pid: int, folder: int, path: bytes) -> bytes:
    """Where the supervisor finds what the caller names by a descriptor and a path from it."""
    own = b"/proc/%d/" % pid
    if path.startswith(b"/"):
        return re.sub(rb"\A/proc/self/", own, path)
    return own + (b"cwd" if folder == _HERE else b"fd/%d" % folder) + b"/" * bool(path) + path
