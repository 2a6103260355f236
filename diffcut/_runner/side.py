"""Playing cuts through one side's build."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from diffcut._builds.ecosystem import Launch
from diffcut._judge.counters import Places, hide
from diffcut._judge.noise import Scrubber
from diffcut._judge.observation import Observation
from diffcut._judge.transcript import Values
from diffcut._model import limits
from diffcut._model.result import AS_RECORDED, Cut
from diffcut._model.values import is_listed
from diffcut._probe.probe import Probe
from diffcut._runner.monitor import Pace, Watch
from diffcut._runner.pool import Pool
from diffcut._runner.scheduler import Gate
from diffcut._runner.workers import Worker
from diffcut._scenario.plan import Plan, whole_cut
from diffcut._scenario.requests import cut_offset
from diffcut._streams.stream import Stream
from diffcut._system.cache import remove
from diffcut._transports.http import Ports, Server

_How = Literal["fresh", "warm", "rehearsal"]

_WORTH_REHEARSING = 0.03
"""Seconds of set-up in a fresh fork above which cuts are forked after one whole replay."""
_REUSE_FROM = 150
"""Cuts in a plan from which a process runs one after another, even where it could be forked."""
_GRACE = 2.0
_CONTROL_GRACE = 10.0
_LEAST_QUIET = 0.05
_TOO_SLOW = (
    "it timed out before the stream had ended: raise the timeout, or use a less busy machine"
)


@dataclass(frozen=True)
class Stage:
    """What all sides of a run share."""

    probe: Probe
    plan: Plan
    gate: Gate
    scratch: Path
    ports: Ports = field(default_factory=Ports)
    values: Values = field(default_factory=Values)
    counters: dict[str, Places] = field(default_factory=dict)
    """By stream, the clocks and counters that are taken out of every observation."""
    _payload_files: dict[tuple[str, str], Path] = field(default_factory=dict)

    def payloads(self, cut: Cut) -> Path:
        """A file, so that only a probe which reads `cut.events` pays for them."""
        key = cut.stream, cut.spelling
        if key not in self._payload_files:
            path = self.scratch / f"events-{len(self._payload_files)}.json"
            path.write_bytes(
                msgspec.json.encode([e.payload for e in self.plan.streams[key].events])
            )
            self._payload_files[key] = path
        return self._payload_files[key]


class _Run(NamedTuple):
    seen: Observation
    disturbed: bool
    """Whether a busy machine may be to blame."""
    inherited: bool
    """Whether an earlier cut may be to blame."""


class Player:
    def __init__(self, stage: Stage, launch: Launch, environment: Path, scratch: Path) -> None:
        self.pool = Pool(launch, scratch, stage.gate)
        self.isolated = False
        """Whether every cut must have a fresh process."""
        self.loaded: set[str] = set()
        """The files that the controls loaded."""
        self.has_listed_files = False
        self.ran_fresh: set[Cut] = set()
        """Cuts that were due a warm process but got a fresh one, and so need no audit."""
        self.show_log: Callable[[str], None] | None = None
        self._stage = stage
        self._scratch = scratch
        self._folders = {str(scratch): "<scratch>", str(environment): "<env>"}
        self._numbers = count()
        self._reuses = False
        self._fatal: set[Cut] = set()
        self._looping: set[Cut] = set()
        self._controls: dict[str, Observation] = {}
        self._never_asks: dict[str, Observation] = {}
        self._delivered: dict[tuple[str, str, str, int], int] = {}

    def learn(self, stream: str, own: Observation, sound: Observation) -> None:
        """Take a sound control as the measure of how fast this build consumes a stream."""
        self._controls[stream] = sound
        if own.before_request:
            self._never_asks[stream] = own

    async def prepare(self, control: Cut | None, plan_size: int) -> None:
        """Choose how much cuts may share: the least that keeps a plan of this size quick."""
        may_share = not self.isolated
        is_dear = self.pool.forks and self.pool.first_cut_seconds > _WORTH_REHEARSING
        if may_share and control and is_dear and not self.pool.is_rehearsed:
            await self._run(control, "rehearsal")
        self._reuses = may_share and (self.pool.stays_warm or plan_size >= _REUSE_FROM)

    @property
    def warm(self) -> bool:
        """Whether cuts run in processes that hold the traces of another."""
        return not self.isolated and (self._reuses or self.pool.is_rehearsed)

    async def play(self, cut: Cut, *, fresh: bool = False, files: bool = False) -> Observation:
        """One sound run of a cut. A run that something else may have spoiled is made again."""
        stream = self._stage.plan.streams[cut.stream, AS_RECORDED]
        if cut.stream in self._never_asks and cut != whole_cut(stream, AS_RECORDED):
            return self._never_asks[cut.stream]  # It fails before any cut could show.
        has_asked = cut.stream in self._controls and cut.stream not in self._never_asks
        for alone in (False, True, True):
            is_fresh = fresh or not self.warm or cut in self._fatal
            run = await self._run(cut, "fresh" if is_fresh else "warm", alone=alone, files=files)
            if run.inherited:
                self._fatal.add(cut)
                run = await self._run(cut, "fresh", alone=alone, files=files)
            # A client that also times out alone, before its request, is not just slow.
            is_stuck = run.seen.before_request and not has_asked
            if not run.disturbed or (is_stuck and (alone or cut.stream in self._never_asks)):
                break
        else:
            return replace(run.seen, unmeasured=run.seen.unmeasured or _TOO_SLOW)
        if run.seen.before_request and has_asked:
            return replace(run.seen, unmeasured=run.seen.failure)
        if cut.ending == "clean" and cut.cuts != "splits":
            self._delivered[cut.stream, cut.spelling, cut.cuts, cut.k] = len(run.seen.delivered)
        return run.seen

    async def _run(self, cut: Cut, how: _How, *, alone: bool = False, files: bool = False) -> _Run:
        stage, pool = self._stage, self.pool
        stream = stage.plan.streams[cut.stream, cut.spelling]
        async with stage.gate.turn(alone=alone) as working:
            if how == "warm":
                worker = await pool.warm(working)
            else:
                worker = await pool.fresh(rehearse=how == "rehearsal")
            folder = self._scratch / f"cut-{next(self._numbers)}"
            folder.mkdir()
            watch = Watch(worker, self._pace(cut), wire=stage.probe.wire)
            server = Server(stage.ports, stage.probe, stream, cut, watch)
            try:
                worker.channel.send({"cut": self._job(cut, stream, server, folder, files)})
                await watch.until_over(working)
            finally:
                await server.close()
            await watch.until_done(working)
            was_fresh = worker.is_fresh
            self._release(worker, watch, how)
        _clear(folder)
        if was_fresh and how == "warm":
            self.ran_fresh.add(cut)
        if watch.files is not None:
            self.loaded.update(watch.files)
            self.has_listed_files = True
        scrub = Scrubber(server.port, {str(folder): "<folder>", **self._folders})
        seen, disturbed = watch.observation(stage.values, scrub, cut.ending)
        announced = not seen.error and is_listed(seen.settled, stage.probe.failure)
        seen = hide(replace(seen, announced=announced), stage.counters.get(cut.stream, ()))
        if is_looping := bool(seen.killed and seen.requests > limits.USUAL_REQUESTS):
            self._looping.add(cut)
        # A timer that an earlier cut left behind can end the process, or block it.
        is_blocked = seen.killed is not None and not is_looping
        return _Run(seen, disturbed, not was_fresh and (watch.died or is_blocked))

    def _release(self, worker: Worker, watch: Watch, how: _How) -> None:
        if self.show_log:
            self.show_log(worker.output())
        if worker.is_fresh and watch.cpu is not None:
            self.pool.first_cut_seconds = watch.cpu
        worker.is_fresh = False
        worker.cuts_run += 1
        if watch.reusable and how == "rehearsal":
            self.pool.adopt(worker)
        elif watch.reusable and self._reuses:
            self.pool.give_back(worker)
        else:
            self.pool.retire(worker)

    def _job(
        self, cut: Cut, stream: Stream, server: Server, folder: Path, files: bool
    ) -> dict[str, object]:
        offset = len(stream.body)
        if cut.ending != "abort" and cut.cuts != "splits":
            offset = cut_offset(stream, cut)
        return {
            "url": server.url,
            "port": server.port,
            "timeout": self._stage.probe.timeout,
            "events": str(self._stage.payloads(cut)),
            "count": bisect_right(stream.events, offset, key=lambda event: event.end),
            "stop_after": cut.k if cut.ending == "abort" else None,
            "folder": str(folder),
            "files": files,
            "logs": self.show_log is not None,
        }

    def _pace(self, cut: Cut) -> Pace:
        timeout = self._stage.probe.timeout
        control = self._controls.get(cut.stream)
        if control is None:
            return Pace(timeout, 2 * timeout + _CONTROL_GRACE)
        key = cut.stream, cut.spelling, cut.cuts, cut.k

        def expected() -> int | None:
            if not control.delivered:  # The probe tells of no items, so there are none to count.
                return None
            if cut.is_whole and cut.spelling == AS_RECORDED:
                return len(control.delivered)
            return self._delivered.get(key)

        return Pace(
            timeout,
            kill_after=2 * (timeout + control.elapsed_ms / 1000) + _GRACE,
            quiet=min(max(3 * control.lag, _LEAST_QUIET), timeout / 3),
            expected=expected,
            awaits_retries=cut not in self._looping,
        )


def _clear(folder: Path) -> None:
    try:
        folder.rmdir()
    except OSError:
        remove(folder)
