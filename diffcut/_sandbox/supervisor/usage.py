"""The processes of one command, and what they use."""

import os
import signal
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from .policy import Limit, Policy

_PAGE = os.sysconf("SC_PAGE_SIZE")
_LISTS_CHILDREN = os.access("/proc/thread-self/children", os.R_OK)
_BLOCK = 4096


class Member(NamedTuple):
    pid: int
    parent: int
    memory: int
    threads: int


class Family:
    """The command and all that it has started. On Linux, its orphans become our children."""

    def __init__(self, leader: int, homes: Sequence[str]) -> None:
        self.leader = leader
        self.forkers = {leader}
        self.status: int | None = None
        self._homes = tuple(homes)

    def members(self) -> Iterator[Member]:
        """Each comes after its parent."""
        return _from_proc() if _LISTS_CHILDREN else _from_psutil()

    def has(self, pid: int) -> bool:
        """It may also be the number of a thread."""
        with suppress(OSError):
            if pid > 0 and os.getsid(pid) == self.leader:
                return True
        # One whose parent dies during a look has moved to us by the next.
        return any(
            each.pid == pid or os.access(f"/proc/{each.pid}/task/{pid}", os.F_OK)
            for _ in range(2)
            for each in self.members()
        )

    def kill(self, pid: int) -> None:
        """Measured code says which number a worker has, so it may name any process."""
        # A group outlives its head, and then only its other members show whose it is.
        if self.has(pid) or (pid > 1 and any(_group_of(it.pid) == pid for it in self.members())):
            _kill(-pid, pid)

    def reap(self, *, wait: bool = False) -> bool:
        """Returns whether any child is left."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, 0 if wait else os.WNOHANG))[0]:
                wait = False
                if ended[0] == self.leader:
                    self.status = os.waitstatus_to_exitcode(ended[1])
            return True
        return False

    def end(self) -> None:
        strays = [] if _LISTS_CHILDREN else _at_home(self._homes)
        # The first process of a namespace can end all others in it at one stroke.
        _kill(-1 if os.getpid() == 1 else -self.leader, *strays)
        while self.reap():
            _kill(*(each.pid for each in self.members()))
            self.reap(wait=True)


class Usage:
    def __init__(self, policy: Policy, family: Family, logs: Sequence[int]) -> None:
        self._policy, self._family, self._logs = policy, family, logs
        self._began = time.monotonic() - policy.seconds_spent
        self._free, self._scratch = _free(policy.write), 0

    def passed(self) -> Limit | None:
        limits = self._policy.limits
        members, shares, memory = [], dict[int, int](), Counter[int]()
        for each in self._family.members():
            members.append(each)
            if len(members) > limits["processes"]:
                return "processes"
            is_worker = self._policy.forks_workers and each.parent in self._family.forkers
            shares[each.pid] = each.pid if is_worker else shares.get(each.parent, 0)
            memory[shares[each.pid]] += each.memory
        free = _free(self._policy.write)
        # To add up a large tree takes a second, so first see whether the disk has lost enough.
        self._scratch += sum(max(0, self._free.get(disk, 0) - now) for disk, now in free.items())
        self._free = free
        if self._scratch > limits["scratch"] / 2:
            self._scratch = _size([*self._policy.write, *self._policy.append])
            self._scratch += _size_of_deleted(members)
        used: dict[Limit, float] = {
            "time": time.monotonic() - self._began,
            "log": sum({it.st_ino: it.st_size for it in map(os.fstat, self._logs)}.values()),
            "scratch": self._scratch,
            "memory": max(memory.values(), default=0),
            "threads": sum(each.threads for each in members),
        }
        if limit := next((name for name in used if used[name] > limits[name]), None):
            return limit
        return "disk" if any(room < limits["disk"] for room in free.values()) else None


def room(folder: str) -> int:
    """The bytes that can still be written there."""
    facts = os.statvfs(folder)
    return 0 if facts.f_files and not facts.f_favail else facts.f_bavail * facts.f_frsize


def _free(folders: Sequence[str]) -> dict[int, int]:
    free = {}
    for folder in folders:
        with suppress(OSError):
            free[os.stat(folder).st_dev] = room(folder)
    return free


def _size(roots: Sequence[str]) -> int:
    sizes, folders = {}, [*roots]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    facts = entry.stat(follow_symlinks=False)
                    sizes[facts.st_dev, facts.st_ino] = max(facts.st_blocks * 512, _BLOCK)
                    folders += [entry.path] * entry.is_dir(follow_symlinks=False)
    return sum(sizes.values())


def _size_of_deleted(members: Sequence[Member]) -> int:
    """A temporary file often has no name."""
    sizes = {}
    for each in members:
        with suppress(OSError), os.scandir(f"/proc/{each.pid}/fd") as entries:
            for entry in entries:
                with suppress(OSError):
                    if not (facts := entry.stat()).st_nlink:
                        sizes[facts.st_dev, facts.st_ino] = facts.st_blocks * 512
    return sum(sizes.values())


def _from_proc() -> Iterator[Member]:
    pending = [(os.getpid(), 0)]
    for pid, parent in pending:
        with suppress(OSError, IndexError):
            threads = os.listdir(f"/proc/{pid}/task")
            if parent:
                pages = int(read(f"/proc/{pid}/statm").split()[1])
                yield Member(pid, parent, pages * _PAGE, len(threads))
            for thread in threads:
                with suppress(OSError):
                    children = read(f"/proc/{pid}/task/{thread}/children").split()
                    pending += [(int(child), pid) for child in children]


def _from_psutil() -> Iterator[Member]:
    import psutil

    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            yield Member(each.pid, each.ppid(), each.memory_info().rss, each.num_threads())


def _at_home(homes: tuple[str, ...]) -> list[int]:
    """Where orphans do not come to us, they are known by the home that they were given."""
    import psutil

    listed = psutil.process_iter(["environ"])
    return [it.pid for it in listed if (it.info["environ"] or {}).get("HOME", "").startswith(homes)]


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _kill(*pids: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
