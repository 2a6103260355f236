"""Following one cut as it runs: the worker's lines, the server's moves and the clock."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from diffcut._judge.timing import Served
from diffcut._model import limits
from diffcut._runner.workers import Worker

_LOOK = 0.012
_LOOK_WHILE_WAITING = 0.05
_CLEAN_UP_SECONDS = 3
_MOST_STARVED = 120
_RETRY_ALLOWANCE = 3


@dataclass(frozen=True)
class Patience:
    """What earlier runs tell of how long to wait for this one."""

    kill_after: float
    quiet: float = 0.05
    """A silence after which the consumer is taken to have caught up."""
    items: Callable[[], int | None] = lambda: None
    """How many items this prefix delivers, once that is known."""
    awaits_retries: bool = True
    """Whether a new request restarts `kill_after`."""


class Monitor:
    """The transport's `Client`, and the worker's listener."""

    def __init__(self, worker: Worker, patience: Patience, report: Callable[[bool], None]) -> None:
        """`report` is told, now and then, whether the cut only waits."""
        self.served = Served()
        self.files: list[str] | None = None
        self.reusable = False
        self.died = False
        self._worker = worker
        self._patience = patience
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._over = asyncio.Event()
        self._done = asyncio.Event()
        self._syncs: dict[str, asyncio.Event] = {}
        self._active = self._last_request = 0.0
        worker.listener = self._hear

    def requested(self) -> int:
        served = self.served
        if not self._over.is_set():
            served.requests += 1
            served.ended = None
            if served.requests <= limits.USUAL_REQUESTS and self._patience.awaits_retries:
                self._last_request = self._loop.time()
            if served.requests > limits.REQUESTS:
                self._give_up(f"it asked for the stream more than {limits.REQUESTS} times")
        return served.requests

    def replied(self) -> None:
        self.served.replied, self._active = True, self._loop.time()

    def sent(self) -> None:
        self._active = self._loop.time()
        self.served.sends.append(time.time())

    def ended(self) -> None:
        self._active = self._loop.time()
        self.served.ended, self.served.starved_at_end = time.time(), self._worker.starved()

    def cannot_serve(self, why: str) -> None:
        self.served.unmeasured = why
        self._stop()

    async def catch_up(self, *, consumer: bool) -> None:
        name = f"{self._worker.cuts_run}.{len(self._syncs)}"  # A late answer must match nothing.
        answered = self._syncs[name] = asyncio.Event()
        items = self._patience.items() if consumer else 0
        self._worker.send({"sync": name, "items": items, "quiet": self._patience.quiet})
        await answered.wait()

    async def until_over(self) -> None:
        """Return when `replay` has ended, or must be ended."""
        await self._wait_for(self._over, self._patience.kill_after)
        self._give_up("it had to be killed")

    async def until_done(self) -> None:
        """Let the worker clean up. What it leaves running may yet crash it."""
        await self._wait_for(self._done, _CLEAN_UP_SECONDS)
        self._stop()
        if self.died:
            self.served.crash = await self._worker.how_it_ended()

    async def _wait_for(self, event: asyncio.Event, seconds: float) -> None:
        """Time that the worker spends waiting for a core does not count against it."""
        worker, loop = self._worker, self._loop
        began, starved, is_waiting, asleep_at = loop.time(), None, False, None
        while not event.is_set():
            try:
                async with asyncio.timeout(_LOOK_WHILE_WAITING if is_waiting else _LOOK):
                    await event.wait()
            except TimeoutError:
                worker.read()
            if event.is_set():
                return
            # It waits if it slept at two looks, and the host has had nothing for it in between.
            is_asleep = worker.is_asleep()
            is_waiting = is_asleep and asleep_at is not None and self._active < asleep_at
            asleep_at = loop.time() if is_asleep else None
            self._report(is_waiting)
            if worker.has_exited():  # A process that it started holds the channel open.
                self._hear("closed", "")
            # A client that is still retrying gets longer, though not for ever.
            retrying = min(max(0, self._last_request - began), seconds * _RETRY_ALLOWANCE)
            late = loop.time() - began - seconds - retrying
            starved = worker.starved() if starved is None else starved
            if late > 0 and late > min(worker.starved() - starved, _MOST_STARVED):
                return

    def _hear(self, kind: str, text: str) -> None:
        self._active = self._loop.time()
        if kind == "synced" and text in self._syncs:
            self._syncs[text].set()
        elif kind == "over":
            self._over.set()
        elif kind == "files":
            self.files = json.loads(text)
        elif kind in ("done", "closed") and not self._done.is_set():
            self.reusable, self.died = text == "true", kind == "closed"
            self._stop()

    def _give_up(self, why: str) -> None:
        if not self._over.is_set():
            self.served.killed = why
            self._stop()

    def _stop(self) -> None:
        self._over.set()
        self._done.set()
