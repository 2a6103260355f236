"""Running single cuts through one side's build."""

import asyncio
import copy
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from dataclasses import replace as replace_fields
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from diffcut._builds.ecosystem import Ecosystem
from diffcut._builds.environments import Environment
from diffcut._cases.case import Case
from diffcut._cases.plan import Plan, whole_cut
from diffcut._cases.responder import Responder
from diffcut._common import limits
from diffcut._edits.edit import Edit
from diffcut._judge.blame import DENIAL
from diffcut._judge.bodies import with_digests
from diffcut._judge.journal import Journal, Values
from diffcut._judge.made_up import MadeUp
from diffcut._judge.observation import Observation, Scrubber
from diffcut._judge.outputs import RequestLogs, printed_lines
from diffcut._judge.timing import observe
from diffcut._model.records import AS_RECORDED, CutPoint
from diffcut._probe.probe import Probe
from diffcut._runner.confinement import Confinement
from diffcut._runner.monitor import Monitor, Patience
from diffcut._runner.pool import DEAR_SECONDS, Pool, Tracing
from diffcut._runner.scheduler import Scheduler
from diffcut._sandbox.sandbox import check_room
from diffcut._streams.framings import added_errors
from diffcut._streams.stream import Stream
from diffcut._system.cache import remove
from diffcut._transports.base import Transport

COPY = "probe"
"""The folder, in a runner's own, that holds the copy of the probe and of its `imports`."""
_LONG_PLAN = 150
"""In a plan with this many cuts, workers are reused however little a fresh one costs."""
_MASKED = ("settled", "delivered", "content", "result", "saved", "notes")
_Form = tuple[str, str]
"""A stream's name, and a spelling or an edit's name."""
_COPIES_OF_A_BODY = 4
"""Room in the journal for a download that is delivered, shown and saved."""
_GRACE = 2.0
_CONTROL_GRACE = 10.0
_LEAST_QUIET = 0.05
_LONGEST_BUSY = 0.25
_MOMENT = 1.0
"""How long a client has to close a response that it has given up on. It gets half its timeout at
most, since a signal that fires at the timeout would close what it has leaked."""
_DENIED = "the confinement denied it a file or a connection"
_WAY_OUT = "--allow-read PATH opens a file to it, and --no-sandbox all, if you trust the code"
_TOO_SLOW = (
    "it timed out before the stream had ended: raise the timeout, or use a less busy machine"
)


@dataclass(frozen=True)
class Shared:
    """What all sides of a run share."""

    plan: Plan
    scheduler: Scheduler
    transport: Transport
    scratch: Path
    made_up: MadeUp
    values: Values = field(default_factory=Values)
    request_logs: RequestLogs = field(default_factory=RequestLogs)
    refused: set[tuple[str, str, str]] = field(default_factory=set)
    """The spellings that were sent plain, each with the encoding and who did not accept it."""
    answered: dict[int, bool] = field(default_factory=dict)
    """The conversation's responses that were asked for, each with whether it is asked twice."""
    _payload_files: dict[_Form, Path] = field(default_factory=dict)
    _edited: dict[_Form, Stream] = field(default_factory=dict)
    _edited_values: dict[_Form, Values] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    @property
    def probe(self) -> Probe:
        return self.plan.probe

    def case(self, cut: CutPoint) -> Case:
        edited = self._edited.get((cut.stream, cut.spelling))
        return Case(self.probe, edited, cut) if edited else self.plan.case(cut)

    def with_edit(self, edit: Edit) -> Case:
        stream, cut = edit.applied()
        self._edited[cut.stream, cut.spelling] = stream
        self._edited_values[cut.stream, cut.spelling] = Values()
        return Case(self.probe, stream, cut)

    def values_for(self, cut: CutPoint) -> Values:
        """An edit has its own, so that what it observed can be let go."""
        return self._edited_values.get((cut.stream, cut.spelling), self.values)

    def forget_values(self, case: Case) -> None:
        self._edited_values.pop((case.cut.stream, case.cut.spelling), None)

    def forget(self, case: Case) -> None:
        self.forget_values(case)
        del self._edited[form := (case.cut.stream, case.cut.spelling)]
        if path := self._payload_files.pop(form, None):
            path.unlink()

    def payloads(self, case: Case) -> str:
        """A file, so that only a probe which reads `cut.events` pays for them."""
        if (form := (case.cut.stream, case.cut.spelling)) not in self._payload_files:
            path = self._payload_files[form] = self.scratch / f"events-{next(self._numbers)}.json"
            lists = case.stream.events, added_errors(case.stream)
            path.write_bytes(msgspec.json.encode([[e.payload for e in each] for each in lists]))
        return str(self._payload_files[form])


class _Run(NamedTuple):
    seen: Observation
    disturbed: bool
    """Whether a busy machine may be to blame."""
    inherited: bool
    """Whether an earlier cut may be to blame."""
    unchecked: bool
    """Whether the worker took part of a long value to be unchanged, and could not confirm it."""
    output: str


def _outline(seen: Observation) -> object:
    return len(seen.delivered), seen.error and seen.error.type


def _was_denied(seen: Observation, case: Case) -> bool:
    """The server's own error may use the same words."""
    sent = case.stream.body, *case.stream.extras.values()
    sign = DENIAL.search(seen.blame.denied or "")
    return sign is not None and not any(sign[0].encode() in each for each in sent)


class SideRunner:
    def __init__(
        self, shared: Shared, ecosystem: Ecosystem, environment: Environment, within: Confinement
    ) -> None:
        probe, place = shared.probe, within.folder / shared.scratch.name / COPY
        place.parent.mkdir()
        launch = ecosystem.launch(environment.folder, environment.recipe.interpreter, probe, place)
        launch = replace_fields(launch, argv=(*launch.argv, probe.function))
        self.pool = Pool(launch, within, within.policy(environment, probe.path))
        self.isolated = False
        """Whether every cut must have a fresh worker."""
        self.loaded: set[str] | None = None
        """The files that the controls loaded, if one lived to list them."""
        self.loaded_locally: set[str] = set()
        """The further ones from the probe's `imports`, by their real paths."""
        self.ran_fresh: set[CutPoint] = set()
        """Cuts that were due a reused worker but got a fresh one, and so need no audit."""
        self.side = within.side
        self.shared = shared
        self.within = within
        self.denied: dict[str, None] = {}
        """The addresses to which its code was not allowed to connect."""
        # A fork may come from another probe's process, whose folder lies beside this one.
        self._folders = {
            **dict.fromkeys(map(str, (place.parent, within.homes, within.folder)), "<scratch>"),
            str(environment.folder): "<env>",
        }
        self._copy = re.compile(
            rf"(?:{re.escape(str(within.folder))}/\d+|<scratch>(?:/\d+)?)/{COPY}/"
        )
        self._trace: str | None = None
        self._is_worth_reusing = shared.plan.edits or shared.plan.size() >= _LONG_PLAN
        self._edits_in_place = False
        self._fatal: set[CutPoint] = set()
        self._looping: set[CutPoint] = set()
        self._controls: dict[str, Observation] = {}
        self._own_controls: dict[str, Observation] = {}
        self._usual: dict[str, Responder] = {}
        """By stream, what answered its control."""
        self._never_asks: dict[str, Observation] = {}
        self._delivered: dict[tuple[str, str, str, int], int] = {}

    @property
    def reuses(self) -> bool:
        """Whether cuts run in workers that hold the traces of another."""
        return self._is_worth_reusing and not self.isolated

    @property
    def timeout(self) -> float:
        return self.shared.probe.timeout

    def controls(self) -> list[CutPoint]:
        streams = self.shared.probe.streams
        return [whole_cut(each, AS_RECORDED) for each in streams if each.name in self._controls]

    def with_real_paths(self, text: str) -> str:
        """With the user's own files named in place of their copies."""
        probe = self.shared.probe
        depth = len(Path(probe.imports.folder).parts)
        root = (probe.path.parent.resolve() / COPY).parents[depth]
        return self._copy.sub(lambda _: f"{root}/", text)

    def for_tracing(self, tracing: Tracing) -> "SideRunner":
        """A runner that knows what this one has learnt, and whose workers trace."""
        tracer = copy.copy(self)
        tracer.pool = self.pool.for_tracing(tracing)
        tracer.ran_fresh, tracer._trace = set(), str(tracing.plan)
        return tracer

    async def retrace(self, cut: CutPoint) -> bool:
        """Run a cut only for the lines that it passes. False if tracing may have spoiled it."""
        if cut.stream in self._never_asks and not cut.is_control:
            return True
        for alone in (False, False, True):
            run = await self._once(self.shared.case(cut), fresh=False, alone=alone, files=False)
            if run.inherited:
                self._fatal.add(cut)
            elif not run.disturbed or cut.stream in self._never_asks:
                break
        else:
            return False
        if cut.is_control and (own := self._own_controls.get(cut.stream)):
            return _outline(run.seen) == _outline(own)
        return True

    async def after_new_import(self, case: Case) -> Observation:
        """A fresh worker may be a fork, which has all that the SDK made on import."""
        runner = copy.copy(self)
        runner.pool = self.pool.unopened()
        try:
            await runner.pool.open()
            return await runner.run(case, fresh=True)
        finally:
            runner.pool.close()

    async def log_of(self, case: Case) -> str:
        """From a run of its own, since with its logs on an SDK prints something else."""
        return (await self._once(case, fresh=True, alone=False, files=False, logs=True)).output

    def learn(self, stream: str, own: Observation, sound: Observation) -> None:
        """Take a sound control as the measure of how fast this build consumes a stream."""
        self._controls[stream], self._own_controls[stream] = sound, own
        if own.before_request:
            self._never_asks[stream] = own

    async def run(self, case: Case, *, fresh: bool = False, files: bool = False) -> Observation:
        """One sound run of a cut. A run that something else may have spoiled is made again."""
        cut = case.cut
        if cut.stream in self._never_asks and not cut.is_control:
            return self._never_asks[cut.stream]  # It fails before any cut could show.
        has_asked = cut.stream in self._controls and cut.stream not in self._never_asks
        for alone in (False, True, True):
            run = await self._once(case, fresh, alone, files)
            if run.inherited or run.unchecked:
                self._fatal.add(cut)
                again = await self._once(case, fresh, alone, files, exact=run.unchecked)
                # Checking every value in full may be so slow that it is killed sooner.
                if run.inherited or len(again.seen.delivered) >= len(run.seen.delivered):
                    run = again
            # A client that also times out alone, before its request, is not just slow.
            is_stuck = run.seen.before_request and not has_asked
            if not run.disturbed or (is_stuck and (alone or cut.stream in self._never_asks)):
                break
        else:
            return replace(run.seen, unmeasured=run.seen.unmeasured or _TOO_SLOW)
        if run.seen.before_request and has_asked:
            return replace(run.seen, unmeasured=run.seen.failure)
        # A build that loses items at a clean end may still deliver them before a drop.
        is_sound = self._controls.get(cut.stream) is self._own_controls.get(cut.stream)
        if cut.traits.completes and is_sound:
            self._delivered[cut.stream, cut.spelling, cut.cuts, cut.k] = len(run.seen.delivered)
        return run.seen

    async def _once(
        self,
        case: Case,
        fresh: bool,
        alone: bool,
        files: bool,
        *,
        exact: bool = False,
        logs: bool = False,
    ) -> _Run:
        shared, cut = self.shared, case.cut
        fresh, exact = fresh or not self.reuses or cut in self._fatal, exact or self._edits_in_place
        is_body = case.stream.is_body
        limit = limits.OBSERVATION_BYTES + _COPIES_OF_A_BODY * len(case.stream.body) * is_body
        async with shared.scheduler.turn(self.pool, fresh=fresh, alone=alone) as turn:
            worker = turn.worker or await (self.pool.fresh() if fresh else self.pool.further())
            is_warm = worker.cuts_run > 0
            name = f"cut-{self.within.new_name()}"
            folder, for_server = self.within.homes / name, self.within.files / f"{name}.server"
            folder.mkdir()
            monitor = Monitor(
                worker,
                self._patience(case),
                lambda w: shared.scheduler.report(turn, is_waiting=w),
            )
            responder = Responder(case, self._usual.get(cut.stream))
            server = shared.transport.serve(responder, monitor, for_server)
            job = {
                **server.address._asdict(),
                "timeout": case.timeout,
                "events": shared.payloads(case),
                "count": case.events_sent,
                "adds_error": cut.traits.sends_error,
                "holds": cut.traits.holds and shared.probe.wire,
                "stop_after": cut.k if cut.traits.counts_items else None,
                "folder": str(folder),
                "journal": str(worker.journal),
                "limit": limit,
                "is_body": is_body,
                "exact": exact,
                "files": files,
                "logs": logs,
                "trace": self._trace,
            }
            try:
                with self.within.ports.open(server.address.port):
                    worker.send({"cut": job})
                    await monitor.until_over()
                    await monitor.look_for_leak(min(_MOMENT, case.timeout / 2))
                    if monitor.served.unclosed:  # To close it now could crash the client.
                        await monitor.until_done()
            except asyncio.CancelledError:  # It must not go on using a core.
                self.pool.give_back(worker, reusable=False)
                raise
            finally:
                await server.close()
            await monitor.until_done()
            worker.check_limits()
            check_room(self.within.folder)
            self.denied |= dict.fromkeys(worker.child.denied if worker.child else ())
            folders = {str(folder): "<folder>", str(for_server): "<folder>.server", **self._folders}
            scrub = Scrubber(server.address.port, folders, is_padded=case.is_large)
            open_until = None if cut.traits.counts_items else monitor.open_until
            journal = Journal(monitor.take_journal(), scrub, open_until, limit)
            if "pool-closed" in journal.marks:
                monitor.closed_with_its_pool()
            output = self.pool.output_of(worker)
            for _, cpu, *_ in [] if is_warm else journal.numbers("end"):
                self.pool.first_cut_seconds = cpu
            is_extra = fresh and self.reuses and not self.pool.wants_spare(shared.scheduler.cores)
            is_extra |= logs
            self._is_worth_reusing |= self.pool.fresh_seconds > DEAR_SECONDS
            self.pool.give_back(worker, reusable=monitor.reusable and self.reuses and not is_extra)
        remove(folder)
        if not (is_warm or fresh) or cut in self._fatal:
            self.ran_fresh.add(cut)
        if cut.is_control:
            self._usual[cut.stream] = responder
        for number in responder.answered:
            turn_of = shared.probe.conversation[number].stream
            is_twice = responder.asks_twice and turn_of is not None and turn_of.name == cut.stream
            shared.answered[number] = shared.answered.get(number, False) or is_twice
        shared.refused.update((cut.spelling, each, self.side) for each in responder.refused)
        if monitor.files is not None:
            local = {file for file in monitor.files if self._copy.match(file)}
            self.loaded = {*(self.loaded or ()), *monitor.files} - local
            self.loaded_locally.update(map(self.with_real_paths, local))
        if "stale" in journal.marks and not logs:
            self._edits_in_place = True
            return await self._once(case, fresh, alone, files)
        # Only masked values and digests are kept. The others are large, or differ in every run.
        is_masked = is_body or shared.made_up.has_places_in_answer()
        kept = shared.values_for(cut)
        values = Values() if is_masked else kept
        seen, disturbed = observe(journal, monitor.served, case, values, time.time())
        # It may have waited for diffcut's own server, which other cuts have kept busy.
        disturbed |= seen.hung and not alone and monitor.unattended > case.timeout / 2
        if is_body:
            seen = with_digests(
                seen, case, None if cut.is_control else self._controls.get(cut.stream)
            )
        if self.within.sandbox.confines and _was_denied(seen, case):
            # The build might be sound, and unconfined it might do anything.
            seen = replace(seen, unmeasured=f"{_DENIED} ({seen.blame.denied}); {_WAY_OUT}")
        if is_looping := bool(seen.killed and seen.requests > limits.USUAL_REQUESTS):
            self._looping.add(cut)
        # A timer that an earlier cut left behind can end the process, or block it.
        is_blocked = bool(seen.killed) and not (seen.is_still_reading or is_looping)
        was_ended = monitor.died or is_blocked
        seen = replace(
            seen,
            is_warm=is_warm,
            request_log=shared.request_logs.of(monitor.served.heard, scrub),
            printed=printed_lines(output, scrub),
        )
        seen = shared.made_up.hide(self.side, seen, case.stream)
        return _Run(
            kept.adopt(seen, ("request_log", "printed", *_MASKED * is_masked)),
            disturbed,
            inherited=was_ended and seen.is_warm and (monitor.died or not cut.traits.keeps_alive),
            unchecked=was_ended and "skipped" in journal.marks,
            output=output,
        )

    def _patience(self, case: Case) -> Patience:
        cut, timeout = case.cut, case.timeout
        control, busy = self._controls.get(cut.stream), min(_LONGEST_BUSY, timeout / 4)
        if control is None:
            return Patience(2 * timeout + _CONTROL_GRACE, busy=busy)

        def items() -> int | None:
            if not control.delivered or cut.traits.counts_items or case.stream.is_body:
                return None
            if cut.is_whole and cut.spelling == AS_RECORDED:
                return len(control.delivered)
            known = self._delivered.get((cut.stream, cut.spelling, cut.cuts, cut.k))
            # A client that has every item may be about to leave, and is given the time to.
            return None if cut.traits.sends_error and known == len(control.delivered) else known

        # Under abort the server waits several times over, and all of that counts as the client's.
        longest_quiet = timeout / (10 if cut.traits.counts_items else 3)
        # The large event's timeout is long enough as it is.
        times = 1 if case.is_large else 2
        return Patience(
            kill_after=times * (timeout + control.elapsed_ms / 1000) + _GRACE,
            quiet=min(max(3 * control.lag, _LEAST_QUIET), longest_quiet),
            busy=busy,
            blocked=self.timeout / 2 if self.shared.probe.transport.has_exit else math.inf,
            items=items,
            awaits_retries=cut not in self._looping,
            after_the_end=2 * timeout if cut.traits.keeps_alive else math.inf,
            # That is for reading. A client that has dropped the response gets the usual one.
            idle=math.inf if times == 2 else self.shared.probe.timeout + _GRACE,
        )
