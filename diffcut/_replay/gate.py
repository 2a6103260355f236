"""How many cuts run at once: as many as there are cores, plus any that are only waiting."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_IN_FLIGHT = 64


class Gate:
    def __init__(self, jobs: int | None) -> None:
        self.width = jobs or _MOST_IN_FLIGHT
        self._in_flight = asyncio.Semaphore(self.width)
        # One more than the cores, since each cut also waits for the host now and then.
        self._working = asyncio.Semaphore(min(self.width, CORES + 1))
        self._door = asyncio.Lock()

    @asynccontextmanager
    async def turn(self, *, alone: bool = False) -> AsyncIterator[Callable[[], None]]:
        """Admit a cut. It calls what it is given once it is only waiting, which frees its core."""
        places = self.width if alone else 1
        async with self._door:
            for _ in range(places):
                await self._in_flight.acquire()
            await self._working.acquire()
        working = True

        def rest() -> None:
            nonlocal working
            if working:
                working = False
                self._working.release()

        try:
            yield rest
        finally:
            rest()
            for _ in range(places):
                self._in_flight.release()
