"""Confining a process on Linux: Landlock for files and signals, and namespaces where they work."""

import ctypes
import os
import signal
import stat
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

from . import seccomp
from .libc import call, syscall
from .policy import Means, Policy

_LEAST_LANDLOCK = 2
"""Before that, no file can be moved to another folder, and so no installer works."""
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_FILE, _MAKE_DEVICE, _TRUNCATE = 1 << 8, 1 << 6 | 1 << 11, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = (_TRUNCATE << 1) - 1 - _MAKE_DEVICE
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SIGNALS_AND_ABSTRACT_SOCKETS = 3
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = "/dev/shm"

_NEW_MOUNTS, _NEW_USERS, _NEW_PIDS = 0x20000, 0x10000000, 0x20000000
_ALL_PRIVATE, _NO_DEVICES_OR_SETUID = 0x44000, 6
_DIE_WITH_PARENT, _ADOPT_ORPHANS, _NO_NEW_PRIVILEGES = 1, 36, 38
_CAPABILITIES_V3, _OVERRIDE_PERMISSIONS = 0x20080522, 1 << 1


def find_means() -> Means:
    """By trying, since a kernel, a container or a security module may each be in the way."""
    try:
        version = syscall(_CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        return Means(why_not=f"Landlock is not available ({error.strerror})")
    if version < _LEAST_LANDLOCK:
        return Means(why_not="its Linux is older than 5.19")
    if not _works(lambda: confine(Policy((), (), {}), Means(version))):
        return Means(why_not="seccomp cannot pass system calls on to diffcut")
    if not _can_read_a_child():
        return Means(
            why_not="a process may not inspect its own children (kernel.yama.ptrace_scope)"
        )
    return Means(version, namespaces=_works(enter_namespaces))


def enter_namespaces() -> str:
    """Go on as the first process of a world with no other process and its own shared memory.

    Returns the folder in which diffcut finds that world's processes.
    """
    user, group = os.geteuid(), os.getegid()
    call("unshare", _NEW_MOUNTS | _NEW_PIDS | _NEW_USERS * bool(user))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    if first := os.fork():
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os._exit(bool(os.waitpid(first, 0)[1]))
    outside = os.readlink("/proc/self")
    call("mount", None, b"/", None, _ALL_PRIVATE, None)
    call("mount", b"proc", b"/proc", b"proc", _NO_DEVICES_OR_SETUID, None)
    call("mount", b"tmpfs", _SHARED_MEMORY.encode(), b"tmpfs", _NO_DEVICES_OR_SETUID, b"size=256m")
    return f"/proc/{outside}/root/proc"


def adopt_orphans() -> None:
    if sys.platform == "linux":
        call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)


def yield_to_others() -> None:
    """Be the first to go when memory runs out, and go if the supervisor does."""
    if sys.platform == "linux":
        call("prctl", _DIE_WITH_PARENT, signal.SIGKILL, 0, 0, 0)
        with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"1000")


def confine(policy: Policy, means: Means) -> int:
    """Confine this process for good. Returns the descriptor on which seccomp passes calls on."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    # With its other powers, root could read any process's variables. This one only lets it use
    # the allowed folders where they belong to another user, as in a container.
    header, held = struct.pack("Ii", _CAPABILITIES_V3, 0), ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _OVERRIDE_PERMISSIONS * (os.geteuid() == 0)
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))

    handled = (_WRITE | _MAKE_DEVICE) & ~(_TRUNCATE * (means.landlock < 3))
    scoped = _SIGNALS_AND_ABSTRACT_SOCKETS * (means.landlock >= 6)
    attributes = struct.pack("3Q", handled, 0, scoped)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for paths, rights in (
        ([*policy.read, "/proc"], _READ),
        ([*policy.append, *_DEVICES], _READ | _WRITE_FILE | _MAKE_FILE | _TRUNCATE),
        ([*policy.write, *[_SHARED_MEMORY] * means.namespaces], _WRITE),
    ):
        for path in paths:
            _allow(ruleset, path, rights & handled)
    syscall(_RESTRICT_SELF, ruleset, 0)
    return seccomp.install(means)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        place = os.open(path, os.O_PATH)
    except OSError:
        return
    rights &= ~0 if stat.S_ISDIR(os.fstat(place).st_mode) else _OF_A_FILE
    syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, place), 0)
    os.close(place)


def _works(attempt: Callable[[], object]) -> bool:
    if (child := os.fork()) == 0:
        try:
            attempt()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _can_read_a_child() -> bool:
    if (child := os.fork()) == 0:
        signal.pause()
        os._exit(0)
    try:
        os.close(os.open(f"/proc/{child}/mem", os.O_RDONLY))
    except OSError:
        return False
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return True
