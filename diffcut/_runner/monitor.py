"""Following one cut as it runs: the worker's lines, the server's moves and the clock."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from diffcut._cases.requests import Request
from diffcut._common import limits
from diffcut._judge.journal import without_keep_alives
from diffcut._model.observed import Heard, Served
from diffcut._model.reasons import Reason
from diffcut._runner.workers import Worker
from diffcut._system import process
from diffcut._transports.base import is_set

_LOOK = 0.012
_LOOK_WHILE_WAITING = 0.05
_LOOK_FOR_IDLE = 0.001
_LATE_LOOK = 0.2
_CLEAN_UP_SECONDS = 3
_MOST_STARVED = 120
_RETRY_ALLOWANCE = 3
_AFTER_COLLECTING = 0.2
_CLOSING_SECONDS = 11
"""Sound clients wait up to ten seconds for the answer to a close."""


@dataclass(frozen=True)
class Patience:
    """What earlier runs tell of how long to wait for this one."""

    kill_after: float
    quiet: float = 0.05
    """A silence after which the consumer is taken to have caught up."""
    busy: float = 0
    """How long a stream's start may be put off for a client that never rests."""
    blocked: float = math.inf
    """A silence after which a sleeping client is taken to wait for the stream's end."""
    items: Callable[[], int | None] = lambda: None
    """How many items this prefix delivers, once that is known."""
    awaits_retries: bool = True
    """Whether a new request restarts `kill_after`."""
    after_the_end: float = math.inf
    """How long it may go on waiting once the stream has stopped."""
    idle: float = math.inf
    """How long it may sleep while no response is open."""


class Monitor:
    """The transport's `Client`, and the worker's listener."""

    def __init__(self, worker: Worker, patience: Patience, report: Callable[[bool], None]) -> None:
        """`report` is told, now and then, whether the cut only waits."""
        self.served = Served()
        self.files: list[str] | None = None
        self.reusable = False
        self.died = False
        self.has_stopped = False
        self.unattended = 0.0
        """Seconds of the call for which the host was too busy to look, and so to serve."""
        self.open_until: int | None = None
        """The journal's length when the server was about to break off."""
        self._idle: list[slice] = []
        """The parts of the journal that were written while keep-alives came."""
        self._killed_at: int | None = None
        self._worker = worker
        self._patience = patience
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._over = asyncio.Event()
        self._done = asyncio.Event()
        self._gave_up = self._has_collected = self._is_blocked = self._was_held = False
        self._is_on_newest = False
        self._open_responses = 0
        self._all_closed = asyncio.Event()
        self._collecting = asyncio.Event()
        self._syncs: dict[str, asyncio.Event] = {}
        self._active = self._last_request = self._heard_at = self._extra_seconds = 0.0
        worker.listener = self._hear

    def accepted(self) -> None:
        self._is_on_newest = False

    def connected(self) -> None:
        self.served.connections += not self._over.is_set()

    def heard(self, request: Request) -> None:
        served, now = self.served, time.time()
        if served.heard and not self._over.is_set():
            since = max(self._heard_at, served.ended or 0, *served.sends[-1:])
            served.longest_pause = max(served.longest_pause, now - since)
        self._heard_at = now
        if len(served.heard) < limits.LOGGED_REQUESTS:
            parts = request.method, request.path, request.query, request.headers, request.body
            served.heard.append(Heard(*parts, request.has_ended))

    def caught_up(self) -> None:
        if self.open_until is None and not self.has_stopped and self.served.requests == 1:
            self.open_until = self._worker.journal_length()

    def is_closing(self) -> None:
        self._extra_seconds = 0 if self._over.is_set() else _CLOSING_SECONDS

    @contextmanager
    def requested(self) -> Iterator[None]:
        served = self.served
        if self._idle and self._idle[-1].stop is None:
            self._idle[-1] = slice(self._idle[-1].start, self._worker.journal_length())
        if not self._over.is_set():
            served.requests += 1
            served.ended, self._was_held, self._is_on_newest = None, False, True
            if served.requests <= limits.USUAL_REQUESTS and self._patience.awaits_retries:
                self._last_request = self._loop.time()
            if served.requests > limits.REQUESTS:
                self._give_up(Reason("reconnect-loop", str(limits.REQUESTS)))
        self._open_responses += 1
        self._all_closed.clear()
        try:
            yield
        finally:
            self._open_responses -= 1
            if not self._open_responses:
                self._all_closed.set()

    def replied(self, *, is_refusal: bool) -> None:
        self.served.replied, self._active = True, self._loop.time()
        if is_refusal:
            self.served.refused = True
            self.ended()

    def ignored(self, message: bytes) -> None:
        self.served.ignored = message

    def sent(self) -> None:
        self._active = self._loop.time()
        self.served.sends.append(time.time())

    def holding(self) -> None:
        self._was_held = True

    def keeping_alive(self) -> None:
        if not self._idle or self._idle[-1].stop is not None:
            self._idle.append(slice(self._worker.journal_length(), None))

    def present(self) -> None:
        self.served.present = self.served.present or time.time()

    def ended(self) -> None:
        self._active = self._loop.time()
        self.served.ended, self.served.starved_at_end = time.time(), self._worker.starved()

    def is_at_work(self, pid: int) -> bool:
        return bool(self._worker.child and process.is_at_work(self._worker.child.entry(pid)))

    def kill(self, pid: int) -> None:
        if self._worker.child:
            self._worker.child.kill(pid)

    def cannot_serve(self, why: str) -> None:
        self.served.unmeasured = why
        self._stop()

    async def catch_up(self, *, consumer: bool, until_silent: bool = False) -> None:
        if self.has_stopped or self._is_blocked:
            return
        name = f"{self._worker.cuts_run}.{len(self._syncs)}"  # A late answer must match nothing.
        answered = self._syncs[name] = asyncio.Event()
        items = None if until_silent else self._patience.items() if consumer else 0
        self._worker.send({"sync": name, "items": items, "quiet": self._patience.quiet})
        length, blocked = self._worker.journal_length(), self._patience.blocked
        while not await is_set(answered, None if blocked == math.inf else blocked):
            before, length = length, self._worker.journal_length()
            if before == length and self._worker.is_asleep():
                self._is_blocked = True
                return

    async def until_idle(self) -> None:
        worker, began, starved = self._worker, self._loop.time(), None
        # One thread may wake another and fall asleep in the course of one look.
        while not (self.has_stopped or (worker.is_asleep() and worker.is_asleep())):
            if (late := self._loop.time() - began - self._patience.busy / 2) > 0:
                starved = worker.starved() if starved is None else starved
                if late - self._patience.busy / 2 > worker.starved() - starved:
                    return
            await asyncio.sleep(_LOOK_FOR_IDLE)

    async def until_over(self) -> None:
        """Return when `replay` has ended, or must be ended."""
        await self._wait_for(self._over, self._patience.kill_after)
        self._give_up(Reason("killed"))
        self._extra_seconds = 0

    async def look_for_leak(self, seconds: float) -> None:
        """If the client has given up on the stream, see whether it closes it within that time."""
        if not self._gave_up:
            return
        if self._open_responses:
            await self._wait_for(self._all_closed, seconds)
        if self._open_responses:
            self._worker.send({"collect": True})
            await self._wait_for(self._collecting, _CLEAN_UP_SECONDS)
            if self._has_collected:
                await self._wait_for(self._all_closed, _AFTER_COLLECTING)
            if self._open_responses or self._has_collected:
                self.served.unclosed = "open" if self._open_responses else "collected"
        self._worker.send({"collect": False})

    def closed_with_its_pool(self) -> None:
        """The probe closed the newest connection along with its whole client."""
        if self._gave_up and self._was_held and self._is_on_newest:
            self.served.unclosed = self.served.unclosed or "with-client"

    async def until_done(self) -> None:
        """Let the worker clean up. What it leaves running may yet crash it."""
        await self._wait_for(self._done, _CLEAN_UP_SECONDS)
        self._stop()
        if self.died:
            self.served.crash = await self._worker.how_it_ended()

    def take_journal(self) -> bytes:
        """Without what a client makes of its server's going away, after it was given up on."""
        return without_keep_alives(self._worker.take_journal()[: self._killed_at], self._idle)

    async def _wait_for(self, event: asyncio.Event, seconds: float) -> None:
        """Time that the worker spends waiting for a core does not count against it."""
        worker, loop = self._worker, self._loop
        began, starved, is_waiting, asleep_at = loop.time(), None, False, None
        while not event.is_set():
            looked_at = loop.time()
            try:
                async with asyncio.timeout(_LOOK_WHILE_WAITING if is_waiting else _LOOK):
                    await event.wait()
            except TimeoutError:
                worker.read()
            if event is self._over and (gap := loop.time() - looked_at) > _LATE_LOOK:
                self.unattended += gap
            if event.is_set():
                return
            # It waits if it slept at two looks, and the host has had nothing for it in between.
            is_asleep = worker.is_asleep()
            is_waiting = is_asleep and asleep_at is not None and self._active < asleep_at
            asleep_at = loop.time() if is_asleep else None
            self._report(is_waiting)
            worker.check_limits()
            if worker.has_exited():  # A process that it started holds the channel open.
                self._hear("closed", "")
            # A client that is still retrying gets longer, though not for ever.
            retrying = min(max(0, self._last_request - began), seconds * _RETRY_ALLOWANCE)
            late = loop.time() - began - seconds - retrying - self._extra_seconds
            starved = worker.starved() if starved is None else starved
            if late > 0 and late > min(worker.starved() - starved, _MOST_STARVED):
                return
            is_idle = is_waiting and self.served.requests and not self._open_responses
            if event is self._over and is_idle and loop.time() - self._active > self._patience.idle:
                return
            if event is self._over and (ended := self.served.ended):
                late = time.time() - ended - self._patience.after_the_end
                if late > 0 and late > worker.starved() - self.served.starved_at_end:
                    return

    def _hear(self, kind: str, text: str) -> None:
        self._active = self._loop.time()
        if kind == "synced" and text in self._syncs:
            self._syncs[text].set()
        elif kind in ("stopped", "over"):
            self.has_stopped = True
            for answered in self._syncs.values():
                answered.set()
            if kind == "over":
                self._gave_up = text == "true"
                self._over.set()
        elif kind == "collected":
            self._has_collected = text == "true"
            self._collecting.set()
        elif kind == "files":
            self.files = json.loads(text)
        elif kind in ("done", "closed") and not self._done.is_set():
            self.reusable, self.died = text == "true", kind == "closed"
            self._stop()

    def _give_up(self, why: Reason) -> None:
        if not self._over.is_set():
            self.served.killed, self._killed_at = why, self._worker.journal_length()
            self._stop()

    def _stop(self) -> None:
        self._over.set()
        self._done.set()
