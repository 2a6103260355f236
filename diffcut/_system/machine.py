"""The cores and the memory that this process may use, which in a container are not the host's."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

_ROOT = Path("/")


def cores(root: Path = _ROOT) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for group in _groups("cpu", root):
        # A quota and a period. No limit is written as "max" in version 2, and as -1 in version 1.
        words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(words) == 2 and all(map(str.isdecimal, words)):
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return min(filter(None, limits), default=1)


def free_memory(root: Path = _ROOT) -> int:
    free = [psutil.virtual_memory().available]
    for group in _groups("memory", root):
        limit = _words(group, "memory.max", "memory.limit_in_bytes")
        used = _words(group, "memory.current", "memory.usage_in_bytes")
        if limit and used and limit[0].isdecimal():
            stat = _words(group, "memory.stat")
            facts = dict(zip(stat[::2], stat[1::2], strict=False))
            reclaimable = facts.get("total_inactive_file") or facts.get("inactive_file", "0")
            free.append(int(limit[0]) - int(used[0]) + int(reclaimable))
    return min(free)


@cache
def _groups(controller: str, root: Path) -> list[Path]:
    """This process's control group and those above it, each of which may set a limit."""
    groups: list[Path] = []
    for line in _words(root, "proc/self/cgroup"):
        _, controllers, path = [*line.split(":", 2), "", ""][:3]
        if controller in controllers.split(",") or not controllers:
            base = root / "sys/fs/cgroup" / (controller if controllers else "")
            groups += _from_below(base, Path(path.lstrip("/")))
    return groups


def _from_below(base: Path, path: Path) -> Iterator[Path]:
    return (base / each for each in (path, *path.parents) if (base / each).is_dir())


def _words(folder: Path, *files: str) -> list[str]:
    words = []
    for name in files:
        try:
            words += (folder / name).read_text(errors="replace").split()
        except OSError:
            continue
    return words
