"""Playing cuts through one side's build."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import msgspec

from diffcut._core.noise import Scrubber
from diffcut._core.observation import Observation
from diffcut._core.plan import Plan
from diffcut._core.probe import Probe
from diffcut._core.result import AS_RECORDED, Cut
from diffcut._core.stream import Stream
from diffcut._core.transcript import Values
from diffcut._ecosystems.base import Launch
from diffcut._replay.gate import Gate
from diffcut._replay.server import Ports, Server
from diffcut._replay.watch import Pace, Watch
from diffcut._replay.workers import Pool, Worker
from diffcut._system.cache import remove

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


class Player:
    def __init__(self, stage: Stage, launch: Launch, environment: Path, scratch: Path) -> None:
        self.pool = Pool(launch, scratch)
        self.warm = False
        """Whether a process may run one cut after another."""
        self.loaded: set[str] = set()
        """The files that the controls loaded."""
        self.has_listed_files = False
        self.show_log: Callable[[str], None] | None = None
        self._stage = stage
        self._scratch = scratch
        self._folders = {str(scratch): "<scratch>", str(environment): "<env>"}
        self._numbers = count()
        self._controls: dict[str, Observation] = {}
        self._delivered: dict[tuple[str, str, str, int], int] = {}

    def learn(self, stream: str, control: Observation) -> None:
        """Take a stream's control as the measure of how fast this build consumes it."""
        self._controls[stream] = control

    async def play(self, cut: Cut, *, fresh: bool = False, files: bool = False) -> Observation:
        """One sound run of a cut. A run that something else may have spoiled is made again."""
        fresh = fresh or not self.warm
        for alone in (False, True, True):
            seen, disturbed, inherited = await self._run(cut, fresh or alone, alone, files)
            if inherited:
                seen, disturbed, _ = await self._run(cut, True, alone, files)
            if not disturbed:
                break
        else:
            seen = replace(seen, unmeasured=seen.unmeasured or _TOO_SLOW)
        if cut.ending == "clean" and cut.cuts != "splits":
            self._delivered[cut.stream, cut.spelling, cut.cuts, cut.k] = len(seen.delivered)
        return seen

    async def _run(
        self, cut: Cut, fresh: bool, alone: bool, files: bool
    ) -> tuple[Observation, bool, bool]:
        """Also says whether the machine, and whether an earlier cut, may be to blame."""
        stage = self._stage
        stream = stage.plan.streams[cut.stream, cut.spelling]
        async with stage.gate.turn(alone=alone) as rest:
            worker = await (self.pool.fresh() if fresh else self.pool.warm())
            was_used = worker.cuts_run > 0
            worker.cuts_run += 1
            folder = self._scratch / f"cut-{next(self._numbers)}"
            folder.mkdir()
            watch = Watch(worker, self._pace(cut), wire=stage.probe.wire)
            server = Server(stage.ports, stage.probe, stream, cut, watch)
            try:
                worker.channel.send({"cut": self._job(cut, stream, server, folder, files)})
                await watch.until_over(rest)
            finally:
                await server.close()
            await watch.until_done(rest)
            await self._release(worker, watch.reusable)
        _clear(folder)
        if watch.files is not None:
            self.loaded.update(watch.files)
            self.has_listed_files = True
        scrub = Scrubber(server.port, {str(folder): "<folder>", **self._folders})
        seen, disturbed = watch.observation(stage.values, scrub, cut.ending)
        # A timer that an earlier cut left behind can end the process, or block it.
        return seen, disturbed, was_used and (watch.died or seen.killed is not None)

    async def _release(self, worker: Worker, reusable: bool) -> None:
        if self.show_log:
            self.show_log(worker.output())
        if reusable and self.warm:
            await self.pool.give_back(worker)
        else:
            self.pool.retire(worker)

    def _job(
        self, cut: Cut, stream: Stream, server: Server, folder: Path, files: bool
    ) -> dict[str, object]:
        offset = len(stream.body)
        if cut.ending != "abort" and cut.cuts != "splits":
            offset = stream.offset(cut.k) if cut.cuts == "events" else cut.k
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
        )


def _clear(folder: Path) -> None:
    try:
        folder.rmdir()
    except OSError:
        remove(folder)
