"""How many cuts run at once: as many as there are cores, plus any that are only waiting."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_IN_FLIGHT = 64
# One more than the cores, since each cut also waits for the host now and then.
_MOST_WORKING = CORES + 1


class Gate:
    def __init__(self, jobs: int | None) -> None:
        self.width = jobs or _MOST_IN_FLIGHT
        self._in_flight = 0
        self._working: set[object] = set()
        self._door = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def spare_cores(self) -> int:
        return CORES - len(self._working)

    @asynccontextmanager
    async def turn(self, *, alone: bool = False) -> AsyncIterator[Callable[[bool], None]]:
        """Admit a cut."""
        places = self.width if alone else 1
        async with self._door:
            while self._in_flight + places > self.width or len(self._working) >= _MOST_WORKING:
                self._changed.clear()
                await self._changed.wait()
        self._in_flight += places
        try:
            with self.work() as working:
                yield working
        finally:
            self._in_flight -= places

    @contextmanager
    def work(self) -> Iterator[Callable[[bool], None]]:
        """Count something as needing a core. With what it is given, it says when it does not."""
        token = object()

        def working(is_working: bool) -> None:
            if is_working:
                self._working.add(token)
            else:
                self._working.discard(token)
                self._changed.set()

        working(True)
        try:
            yield working
        finally:
            working(False)
