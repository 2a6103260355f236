"""Which cut runs next, and in which worker.

As many cuts work at once as there are cores. A cut that only waits, as for a timeout, gives up its
core, so that waits overlap. A side gets a further worker only if that will pay for its start.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from diffcut._runner.pool import Pool
from diffcut._runner.workers import Worker
from diffcut._system import machine

MOST_IN_FLIGHT = 64
MOST_WORKERS = 32
"""Of one side that are kept for reuse."""
_SPARE_MEMORY = 1 << 29


@dataclass(eq=False)
class Turn:
    """One cut's right to run."""

    pool: Pool
    fresh: bool
    alone: bool
    granted: asyncio.Future[None]
    asked: float
    worker: Worker | None = None
    """An idle worker to reuse. Without one, the cut gets itself one."""
    began: float = 0
    is_waiting: bool = False


@dataclass
class Scheduler:
    width: int = MOST_IN_FLIGHT
    cores: int = field(default_factory=machine.cores)
    clock: Callable[[], float] = time.monotonic
    backlogs: dict[Pool, int] = field(default_factory=dict)
    """By side, how many rows the plan has left, most of which have not asked for a turn yet."""
    _queues: dict[Pool | str, deque[Turn]] = field(default_factory=lambda: defaultdict(deque))
    _running: set[Turn] = field(default_factory=set)
    _seconds: dict[Pool, float] = field(default_factory=lambda: defaultdict(float))
    """By side, a running mean of what a cut takes in a reused worker."""

    @asynccontextmanager
    async def turn(self, pool: Pool, *, fresh: bool, alone: bool) -> AsyncIterator[Turn]:
        turn = Turn(pool, fresh, alone, asyncio.get_running_loop().create_future(), self.clock())
        self._queues["alone" if alone else "fresh" if fresh else pool].append(turn)
        self._dispatch()
        try:
            await turn.granted
            yield turn
        finally:
            self._running.discard(turn)
            if turn.worker:
                self._seconds[pool] += (self.clock() - turn.began - self._seconds[pool]) / 8
            self._dispatch()

    def report(self, turn: Turn, *, is_waiting: bool) -> None:
        turn.is_waiting = is_waiting
        self._dispatch()

    def _dispatch(self) -> None:
        while len(self._running) < self.width and (queue := self._next()):
            turn = queue.popleft()
            if not turn.granted.cancelled():
                if turn.pool.idle and not turn.fresh:
                    turn.worker = turn.pool.idle.pop()
                turn.began = self.clock()
                self._running.add(turn)
                turn.granted.set_result(None)

    def _next(self) -> deque[Turn] | None:
        queues, running = self._queues, self._running
        if queues["alone"] or any(turn.alone for turn in running):
            return None if running else queues["alone"]
        working = sum(not turn.is_waiting for turn in running)
        # One more than the cores may work, since each cut also waits for the host now and then.
        if working > self.cores:
            return None
        # Each cut that waits holds a process, so more than the cores run only if memory allows.
        if queues["fresh"] and (
            len(running) <= self.cores or machine.free_memory() > _SPARE_MEMORY
        ):
            return queues["fresh"]
        # The longest wait first, so that one probe's long plan does not hold up another's start.
        sides = sorted(filter(None, queues.values()), key=lambda queue: queue[0].asked)
        has_worker = {turn.pool for turn in running if not turn.fresh}
        ready = (
            queue
            for queue in sides
            if queue[0].pool.idle or (queue[0].pool not in has_worker and not queue[0].fresh)
        )
        growing = (queue for queue in sides if working < self.cores and self._should_grow(queue))
        return next(ready, None) or next(growing, None)

    def _should_grow(self, queue: deque[Turn]) -> bool:
        pool = queue[0].pool
        busy = [turn for turn in self._running if turn.pool is pool and not turn.fresh]
        if not busy:
            return True
        ages = (self.clock() - turn.began for turn in busy if turn.is_waiting)
        left = max(len(queue), self.backlogs.get(pool, 0))
        seconds_left = left * max([self._seconds[pool], *ages]) / len(busy)
        return (
            seconds_left > 2 * pool.further_seconds
            and len(busy) < MOST_WORKERS
            and machine.free_memory() > _SPARE_MEMORY
        )
