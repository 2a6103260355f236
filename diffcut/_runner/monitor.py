"""Following one cut as it runs: the worker's lines, the server's moves and the clock."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec

from diffcut._judge import timing
from diffcut._judge.blame import names_a_timeout
from diffcut._judge.noise import Scrubber
from diffcut._judge.observation import Observation
from diffcut._judge.transcript import Clocks, Transcript, Values
from diffcut._model import limits
from diffcut._model.result import Ending
from diffcut._runner.workers import Worker

_TICK = 0.008
_SLOW_TICK = 0.05
_NAPS = 2
"""Ticks asleep in a row after which a cut counts as only waiting."""
_CLEAN_UP_SECONDS = 3
_MOST_STARVED = 120
_RETRY_ALLOWANCE = 3


@dataclass(frozen=True)
class Pace:
    """What earlier runs tell of how long to wait for this one."""

    timeout: float
    kill_after: float
    quiet: float = 0.05
    """A silence after which the consumer is taken to have caught up."""
    expected: Callable[[], int | None] = lambda: None
    """How many items this prefix delivers, once that is known."""
    awaits_retries: bool = True
    """Whether a new request restarts `kill_after`."""


class Watch:
    """The server's `Client`, and the worker's listener."""

    def __init__(self, worker: Worker, pace: Pace, *, wire: bool) -> None:
        self.files: list[str] | None = None
        self.reusable = False
        self.died = False
        self._worker = worker
        self._pace = pace
        self._wire = wire
        self._transcript = Transcript()
        self._clocks: Clocks | None = None
        self._requests = 0
        self._replied = False
        self._syncs = 0
        self._news: list[asyncio.Future[None]] = []
        self._over = asyncio.Event()
        self._done = asyncio.Event()
        self._killed: str | None = None
        self._unmeasured: str | None = None
        self._crash: str | None = None
        self._began = self._last = time.time()
        self._sent: float | None = None
        self._ended: float | None = None
        self._lag = self._waited = self._starved_at_end = self._last_request = 0.0
        worker.listener = self._hear

    @property
    def cpu(self) -> float | None:
        return self._clocks.cpu if self._clocks else None

    def requested(self) -> int:
        if self._clocks is None:
            self._requests += 1
            if self._requests <= limits.USUAL_REQUESTS and self._pace.awaits_retries:
                self._last_request = time.monotonic()
            self._ended, self._waited = None, 0
            if self._requests > limits.REQUESTS:
                self._give_up(f"it asked for the stream more than {limits.REQUESTS} times")
        return self._requests

    def replied(self) -> None:
        self._replied = True

    def sent(self) -> None:
        self._sent = time.time()

    def ended(self) -> None:
        self._ended, self._starved_at_end = time.time(), self._worker.starved()

    def cannot_serve(self, why: str) -> None:
        self._unmeasured = why
        self._stop()

    async def drained(self) -> None:
        asked = self._syncs
        self._worker.channel.send({"sync": True})
        while self._syncs == asked:
            await self._next_line(None)

    async def caught_up(self) -> None:
        """Wait for the items that the prefix is known to give, else for a silence."""
        while True:
            expected = self._pace.expected()
            if expected is not None and len(self._transcript.delivered) >= expected:
                await self.drained()
                return
            if not await self._next_line(self._pace.quiet):
                last = self._last
                await self.drained()
                if self._last == last:  # It was silent because it was idle, not held up.
                    return

    async def until_over(self, working: Callable[[bool], None]) -> None:
        """Return when `replay` has ended, or must be ended."""
        if not await self._wait_for(self._over, self._pace.kill_after, working):
            self._give_up("it had to be killed")

    async def until_done(self, working: Callable[[bool], None]) -> None:
        """Let the worker clean up. What it leaves running may yet crash it."""
        await self._wait_for(self._done, _CLEAN_UP_SECONDS, working)
        self._worker.listener = None
        if self.died:
            self._crash = await self._worker.how_it_ended()

    async def _wait_for(
        self, event: asyncio.Event, seconds: float, working: Callable[[bool], None]
    ) -> bool:
        """Time that the worker spends waiting for a core does not count against it."""
        began, starved, naps = time.monotonic(), None, 0
        while not await _within(_TICK if naps < _NAPS else _SLOW_TICK, event):
            starved = self._worker.starved() if starved is None else starved
            naps = naps + 1 if self._worker.is_asleep() else 0
            working(naps < _NAPS)
            if self._worker.has_exited():  # A process that it started holds the channel open.
                self._read_the_rest()
                self._hear("closed", 0, "")
            # A client that is still retrying gets longer, though not for ever.
            retrying = min(max(0, self._last_request - began), seconds * _RETRY_ALLOWANCE)
            late = time.monotonic() - began - seconds - retrying
            if late > 0 and late > min(self._worker.starved() - starved, _MOST_STARVED):
                self._read_the_rest()
                break
        return event.is_set()

    def observation(
        self, values: Values, scrub: Scrubber, ending: Ending
    ) -> tuple[Observation, bool]:
        """What was seen, and whether a busy machine may have caused it."""
        seen = self._transcript.observation(values, scrub)
        clocks = self._clocks or Clocks()
        elapsed = max(0, (self._last if self._clocks else time.time()) - self._began)
        since_end = max(0, clocks.starved_ever - self._starved_at_end)
        clock = timing.Timing(
            self._pace.timeout, elapsed, self._waited, clocks.cpu, clocks.starved, since_end
        )
        is_timeout = seen.blame.is_timeout or (
            isinstance(seen.settled, str) and names_a_timeout(seen.settled)
        )
        waited = timing.waited_out(
            clock,
            raised=seen.error is not None,
            is_timeout=is_timeout,
            read_timeout=seen.read_timeout,
            requests=self._requests,
        )
        # An SDK that swallows the exception from `deliver` is not at fault for waiting on.
        hung = waited and ending != "stall" and "abort" not in self._transcript.marks
        seen = replace(
            seen,
            requests=self._requests,
            elapsed_ms=round(elapsed * 1000),
            crash=seen.crash or self._crash,
            killed=self._killed,
            waited_out=hung,
            lag=self._lag,
        )
        if self._unmeasured:
            seen = replace(seen, unmeasured=self._unmeasured)
        elif not (self._requests or "events" in self._transcript.marks or seen.unmeasured):
            seen = self._never_asked(seen)
        return seen, timing.timed_out_too_soon(clock, is_timeout=is_timeout, waited=waited)

    def _never_asked(self, seen: Observation) -> Observation:
        """A client can fail that early. So can a probe that does not fit this version of it."""
        origin = seen.blame.origin
        if seen.failure and (origin == "client" or (origin == "call" and self._replied)):
            return replace(seen, before_request=True)
        cause = f" ({seen.failure})" if seen.failure else ""
        why = f"the probe neither requested the stream nor read cut.events{cause}"
        return replace(seen, unmeasured=why)

    def _hear(self, kind: str, at: float, text: str) -> None:
        if kind == "synced":
            self._syncs += 1
        elif kind == "start":
            self._began = self._last = at
            if not self._wire:
                self._sent = self._ended = at
                self._starved_at_end = self._worker.starved()
        elif kind == "clocks":
            self._clocks = msgspec.json.decode(text, type=Clocks)
            self._over.set()
        elif kind == "files":
            self.files = json.loads(text)
        elif kind == "done":
            self.reusable = text == "true" and not self._done.is_set()
            self._stop()
        elif kind == "closed":
            self.died = self.died or not self._done.is_set()
            self._stop()
        elif not self._done.is_set():
            self._observe(kind, at, text)
        for waiter in self._news:
            if not waiter.done():
                waiter.set_result(None)
        self._news.clear()

    def _observe(self, kind: str, at: float, text: str) -> None:
        if kind == "overflow":
            self._transcript.size += limits.OBSERVATION_BYTES + 1
        else:
            self._transcript.take(kind, text)
        if self._transcript.too_large:
            self._stop()
        if self._clocks is None:
            if self._sent is not None:
                self._lag = max(self._lag, at - max(self._last, self._sent))
            if self._ended is not None:
                self._waited = max(self._waited, at - max(self._last, self._ended))
            self._last = at

    async def _next_line(self, seconds: float | None) -> bool:
        waiter = asyncio.get_running_loop().create_future()
        self._news.append(waiter)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await waiter
                return True
        return False

    def _read_the_rest(self) -> None:
        for _ in range(64):  # A probe that never stops sending must still be stopped.
            if not (self._worker.channel.is_open and self._worker.channel.read()):
                return

    def _give_up(self, why: str) -> None:
        if not self._over.is_set():
            self._killed = why
            self._stop()

    def _stop(self) -> None:
        self._over.set()
        self._done.set()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    if not event.is_set():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()
