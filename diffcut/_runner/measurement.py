"""The order of a sweep: controls, whole spellings, the cuts, then the checks on them."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from diffcut._builds.environments import Environment
from diffcut._builds.loaded import check_loaded
from diffcut._judge.controls import assess
from diffcut._model.errors import MeasureError
from diffcut._model.result import AS_RECORDED, Control, Cut, Exclusion, Row, Side
from diffcut._runner.audit import Audit
from diffcut._runner.counters import CounterSearch
from diffcut._runner.rows import FINDINGS, RowMaker, Runs, StateLeakError, fails_whole, together
from diffcut._runner.task import Assignment, Findings
from diffcut._scenario.plan import whole_cut
from diffcut._streams.stream import Stream

_CONTROLS_THAT_LIST_FILES = 3
_MOST_DOUBTED = 200


@dataclass
class Attempt:
    """One go at the whole assignment. A state leak or a clock ends it, and another begins."""

    maker: RowMaker
    environments: Mapping[Side, Environment]
    assignment: Assignment
    findings: Findings
    counters: CounterSearch
    _control_runs: dict[Cut, Runs] = field(default_factory=dict)

    async def measure(self, width: int) -> None:
        try:
            await self._measure(width)
        except StateLeakError:
            await self.counters.look_again(self._control_runs)  # A clock's tick looks like a leak.
            raise

    async def _measure(self, width: int) -> None:
        findings, assignment = self.findings, self.assignment
        findings.rows, findings.controls, findings.cautions = {}, [], []
        findings.excluded = [*assignment.probe.excluded]
        await self._prepare(None, 0)
        items = await self._controls()
        first = assignment.plan.streams[next(iter(items)), AS_RECORDED]
        await self._prepare(whole_cut(first, AS_RECORDED), assignment.plan.estimate())
        wholes = await self._whole_spellings(items)
        planned = [*assignment.plan.cuts(items)]
        planned += _unplanned_findings(wholes, planned)
        findings.size = len(planned)
        cuts = assignment.choose(planned)
        if self._show_logs():
            wholes = {}  # The chosen row must run with its logs on, even if it has run already.
        done = wholes | {row.cut: row for row in assignment.known}
        findings.rows = {cut: done[cut] for cut in cuts if cut in done}
        await self._rows([cut for cut in cuts if cut not in done], width)
        await self._doubt_findings()

    async def _rows(self, cuts: Sequence[Cut], width: int) -> None:
        rows, progress = self.findings.rows, self.assignment.progress
        pending, total = iter(cuts), len(rows) + len(cuts)
        audit, halfway = Audit(self.maker, rows), asyncio.Event()

        async def work() -> None:
            for cut in pending:
                rows[cut] = await self.maker.make(cut)
                progress(len(rows), total)
                if len(rows) >= total / 2:
                    halfway.set()

        async def audit_early() -> None:
            """Most of the audit then overlaps the cuts, and leaves no core idle at the end."""
            if cuts:
                await halfway.wait()
                await audit.sample()

        progress(len(rows), total)
        await together([audit_early(), *(work() for _ in range(width))])
        await self.counters.look_again(self._control_runs)
        await audit.control_again(*next(iter(self._control_runs.items())))
        await audit.sample()

    async def _controls(self) -> dict[str, int]:
        """Say how many items each stream that is left delivers."""
        streams = self.assignment.probe.streams
        listing = [at < _CONTROLS_THAT_LIST_FILES for at in range(len(streams))]
        results = await together(map(self._control, streams, listing))
        items = {}
        for stream, result in zip(streams, results, strict=True):
            if isinstance(result, Exclusion):
                self.findings.excluded.append(result)
                continue
            standards = self.maker.standards[stream.name]
            self.findings.controls.append(result)
            self.findings.cautions += [*standards.cautions, *self.counters.cautions(stream.name)]
            compared = (c for side, c in standards.against.items() if side != "release")
            items[stream.name] = max(len(control.delivered) for control in compared)
        if not items:
            if streams and self._show_logs():
                await self.maker.run(whole_cut(streams[0], AS_RECORDED), 1)
            raise _nothing_left(self.findings.excluded)
        for side, player in self.maker.players.items():
            self.findings.loaded[side] = player.loaded
            if player.has_listed_files:
                name = self.assignment.probe.name
                self.findings.cautions += check_loaded(self.environments[side], player.loaded, name)
        return items

    async def _control(self, stream: Stream, list_files: bool) -> Control | Exclusion:
        cut, players = whole_cut(stream, AS_RECORDED), self.maker.players
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        first = await together(player.play(cut, files=list_files) for player in players.values())
        second = await self.maker.run(cut, 1)
        runs = {side: [seen, *second[side]] for side, seen in zip(players, first, strict=True)}
        await self.counters.look(cut, runs)
        if stream.name in self.counters.excluded:
            return self.counters.excluded[stream.name]
        await self.maker.rule_out_leaks(cut, runs)
        standards = assess(stream, runs)
        if isinstance(standards, Exclusion):
            return standards
        self.maker.standards[stream.name] = standards
        self._control_runs[cut] = runs
        for side, player in players.items():
            sound = runs[side][1] if side not in standards.broken else standards.against[side]
            player.learn(stream.name, runs[side][1], sound)
        outcomes = {side: self.maker.outcome(side, cut, runs[side]) for side in players}
        return Control(stream.name, **{str(side): each for side, each in outcomes.items()})

    async def _whole_spellings(self, items: Mapping[str, int]) -> dict[Cut, Row]:
        """A spelling's shorter cuts can only be compared once its whole stream has been."""
        cuts = [
            whole_cut(stream, spelling)
            for (name, spelling), stream in self.assignment.plan.streams.items()
            if name in items and (spelling != AS_RECORDED or self._control_is_odd(name))
        ]
        rows = await together(map(self.maker.make_whole, cuts))
        return dict(zip(cuts, rows, strict=True))

    def _control_is_odd(self, stream: str) -> bool:
        standards = self.maker.standards[stream]
        return bool(standards.broken or standards.cautions or standards.error)

    async def _doubt_findings(self) -> None:
        rows = self.findings.rows
        outcomes = (each for row in rows.values() for _, each in row.outcomes())
        if any(each.verdicts or "weak" in each.flaky for each in outcomes):
            cuts = [cut for cut, row in rows.items() if row.change in FINDINGS][:_MOST_DOUBTED]
            doubted = await together(self.maker.doubt(rows[cut]) for cut in cuts)
            rows.update(zip(cuts, doubted, strict=True))

    async def _prepare(self, control: Cut | None, plan_size: int) -> None:
        await together(each.prepare(control, plan_size) for each in self.maker.players.values())

    def _show_logs(self) -> bool:
        """Turn the SDK's logs on, if they were asked for."""
        if show := self.assignment.show_log:
            for side, player in self.maker.players.items():
                player.show_log = partial(show, side)
        return show is not None


def _unplanned_findings(wholes: Mapping[Cut, Row], planned: Sequence[Cut]) -> list[Cut]:
    """A whole stream that a side cannot take is reported, whatever the plan asked for."""
    covered = {(c.stream, c.spelling) for c in planned if c.k == c.of and c.ending == "clean"}
    return [
        cut
        for cut, row in wholes.items()
        if (cut.stream, cut.spelling) not in covered
        and (fails_whole(row) or row.change not in (None, "unchanged"))
    ]


def _nothing_left(excluded: Sequence[Exclusion]) -> MeasureError:
    reasons = "".join(f"\n  {each.stream}: {each.reason}" for each in excluded[:10])
    return MeasureError(
        f"No stream is left to measure, since no control passed:{reasons}",
        "A control is the whole stream, ended cleanly. Mend the probe or the stream until that "
        "passes, with the same result each time. --only clean/0 shows the logs and the traceback. "
        "If an error is the right outcome of a stream, name the stream with --fails.",
    )
