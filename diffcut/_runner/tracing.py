"""Running cuts once more, only to see which changed lines they run.

Each side gets workers of its own, with a tracer in them. The tracers append to one log as they go,
so a kill loses nothing. envs/README.md describes the plan and the log.
"""

import asyncio
import json
import tempfile
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from diffcut._cases.wire_forms import is_large
from diffcut._common.errors import MeasureError
from diffcut._coverage.changed_code import Changes
from diffcut._coverage.lines_run import LinesRun
from diffcut._coverage.package import ChangedLine, Mark
from diffcut._model.records import CutPoint, Outcome, Row
from diffcut._model.verdicts import Side
from diffcut._runner.pool import Tracing
from diffcut._runner.repeats import together
from diffcut._runner.side import SideRunner

_SIDES: tuple[Side, ...] = ("baseline", "candidate")
_NO_NEWS = ("unchanged", "still-broken")
_MOST_ROWS = 300
_AT_ONCE = 2
_WAITING_AT_ONCE = 32
_LOOK = 0.05
_WAITED = 0.8
"""A cut that took this share of its timeout mostly waited."""
_FAILED = "the runs that trace it failed"
_LOST = "some of the changed code cannot be traced in this process"
_BYPASSED = "it was loaded in a way that cannot be traced"

_ran: WeakKeyDictionary[Changes, set[ChangedLine]] = WeakKeyDictionary()
"""A line has run if any probe has run it, so the others need not look for it."""
_imports: WeakKeyDictionary[Changes, dict[Hashable, asyncio.Task[set[Mark]]]] = WeakKeyDictionary()
"""Importing a large SDK takes seconds, so probes that load the same changed files do it once."""


async def trace(
    runners: Mapping[Side, SideRunner],
    changes: Changes,
    rows: Sequence[Row],
    edits: Mapping[CutPoint, bool],
) -> LinesRun:
    """Call it once the measuring is over, while the pools are still open.

    `edits` are further ones that have no row, each with whether it mostly waits.
    """
    sides = [_SideTrace(side, runners[side], changes) for side in _SIDES]
    async with asyncio.TaskGroup() as group:
        for side in sides:
            group.create_task(side.run(rows, edits))
    loaded = {path for side in sides for path in side.loaded()}
    return LinesRun(
        changes,
        ran=frozenset(line for side in sides for line in side.lines.keys() - side.pending),
        imported=frozenset(line for side in sides for line in side.imported_lines()),
        doubted={line: why for side in sides for line, why in side.doubts().items()},
        loaded=frozenset(
            file
            for package in changes.packages
            for path, file in package.locations.items()
            if path in loaded
        ),
    )


def in_order(
    rows: Sequence[Row], side: Side, timeout: float
) -> tuple[list[CutPoint], list[CutPoint]]:
    """The cuts to trace: those that work, the most varied first, and those that mostly wait."""
    kinds: dict[Hashable, list[Row]] = {}
    waiting = set()
    for row in sorted(rows, key=lambda row: row.k):
        outcome: Outcome | None = getattr(row, side)
        if outcome is None:
            continue
        if outcome.verdict == "hung" or outcome.elapsed_ms >= _WAITED * timeout * 1000:
            waiting.add(row.cut)
        place = row.place and (row.place.part or row.place.relation)
        seen = outcome.verdict, outcome.told, outcome.error and outcome.error.type, outcome.requests
        kinds.setdefault((row.series, row.change, seen, place), []).append(row)
    # Where the sides differ, a changed line is sure to have run.
    ordered = sorted(kinds.values(), key=lambda kind: kind[0].change == "unchanged")
    chosen = [kind[at].cut for at in (-1, 0) for kind in ordered]
    rest = [row.cut for kind in ordered for row in kind] if len(rows) <= _MOST_ROWS else []
    return (
        [cut for cut in dict.fromkeys(chosen + rest) if cut not in waiting],
        [cut for cut in dict.fromkeys(chosen) if cut in waiting],
    )


class _Log:
    """What the tracers of one side have reported."""

    def __init__(self, path: Path, files: Sequence[str]) -> None:
        path.touch()
        self.path = path
        self.watching: set[str] = set()
        self.imported: set[Mark] = set()
        self.is_lost = False
        self._files = files
        self._read = 0

    def news(self) -> list[Mark]:
        """The marks that replays have passed since the last look."""
        with self.path.open("rb") as file:
            file.seek(self._read)
            text = b"".join(file.read().rpartition(b"\n")[:2]).decode()
        self._read += len(text)
        passed = []
        for word, *numbers in map(str.split, text.splitlines()):
            if word == "lost":
                self.is_lost = True
            elif word == "watching":
                self.watching.add(self._files[int(numbers[0])])
            elif word == "imported":
                self.imported.add((self._files[int(numbers[0])], int(numbers[1])))
            else:
                passed.append((self._files[int(numbers[0])], int(numbers[1])))
        return passed


class _SideTrace:
    def __init__(self, side: Side, runner: SideRunner, changes: Changes) -> None:
        self.lines = {
            line: changed.marks
            for package in changes.packages
            for line, changed in package.lines.items()
            if line.removed == (side == "baseline") and not changed.on_import
        }
        self._ran = _ran.setdefault(changes, set())
        self.pending = self.lines.keys() - self._ran
        self._side, self._runner, self._changes = side, runner, changes
        self._by_mark: dict[Mark, list[ChangedLine]] = {}
        for line, marks in self.lines.items():
            for mark in marks:
                self._by_mark.setdefault(mark, []).append(line)
        self._files = sorted({path for path, _ in self._by_mark})
        self._folder = Path(tempfile.mkdtemp(prefix="trace-", dir=runner.within.files))
        self._log = _Log(self._folder / "log", self._files)
        self._reached: set[str] = set()
        self._has_failed = False

    async def run(self, rows: Sequence[Row], edits: Mapping[CutPoint, bool]) -> None:
        if not self.pending:
            return
        tracing = await asyncio.to_thread(self._write_plan)
        tracer = self._runner.for_tracing(tracing)
        work = asyncio.create_task(self._replay(tracer, rows, edits))
        try:
            while self.pending and not work.done():
                await asyncio.wait([work], timeout=_LOOK)
                self._look()
        finally:
            work.cancel()
            await asyncio.wait([work])
            tracer.pool.close()
        if not work.cancelled():
            work.result()

    def loaded(self) -> set[str]:
        return self._reached.union(self._runner.loaded or ())

    def imported_lines(self) -> set[ChangedLine]:
        return {line for mark in self._log.imported for line in self._by_mark.get(mark, ())}

    def doubts(self) -> dict[ChangedLine, str]:
        if self._has_failed or self._log.is_lost:
            return dict.fromkeys(self.pending, _FAILED if self._has_failed else _LOST)
        unseen = self.loaded() - self._log.watching
        return {
            line: _BYPASSED
            for line in self.pending
            if any(path in unseen for path, _ in self.lines[line])
        }

    def _write_plan(self) -> Tracing:
        watch = {path: how for each in self._changes.packages for path, how in each.watch.items()}
        plan = {"log": str(self._log.path), "files": [(path, watch[path]) for path in self._files]}
        (path := self._folder / "plan.json").write_text(json.dumps(plan), encoding="utf-8")
        return Tracing(path, self._changes.tracer_variables)

    def _look(self) -> None:
        for mark in self._log.news():
            self._reached.add(mark[0])
            self._ran.update(self._by_mark.get(mark, ()))
        self.pending -= self._ran

    async def _replay(
        self, tracer: SideRunner, rows: Sequence[Row], edits: Mapping[CutPoint, bool]
    ) -> None:
        working, waiting = await asyncio.to_thread(in_order, rows, self._side, tracer.timeout)
        for cut, waits in edits.items():
            (waiting if waits else working).append(cut)
        controls = tracer.controls()
        try:
            await tracer.pool.open()
            # The first cut is alone, so that one worker pays for the SDK's first call.
            await self._run_all(tracer, controls[:1], 1)
            await self._run_all(tracer, controls[1:], _AT_ONCE)
            await tracer.pool.keep_warm()
            # A large event costs as much as fifty other cuts. Where it made no difference, it is
            # traced only so that "no changed line ran" is never said in error.
            dear = {row.cut for row in rows if is_large(row.spelling) and row.change in _NO_NEWS}
            skipped = {*controls, *dear}
            await together(
                self._run_all(
                    tracer, [it for it in dict.fromkeys(cuts) if it not in skipped], width
                )
                for cuts, width in ((working, _AT_ONCE), (waiting, _WAITING_AT_ONCE))
            )
            if len(self.pending) == len(self.lines):
                await self._run_all(tracer, [*dear], _AT_ONCE)
            if not tracer.pool.traces_imports:
                await self._trace_imports(tracer)
        except* MeasureError:  # Also a limit, since the tracer's own work counts towards those.
            self._has_failed = True

    async def _run_all(self, tracer: SideRunner, cuts: Sequence[CutPoint], at_once: int) -> None:
        queue = iter(cuts)

        async def work() -> None:
            for cut in queue:
                if self.pending and not await tracer.retrace(cut):
                    self._has_failed = True
                self._look()

        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(work())

    async def _trace_imports(self, tracer: SideRunner) -> None:
        """A fork began after the imports, so it cannot tell which functions those have called."""

        async def load() -> set[Mark]:
            await tracer.pool.load_only()
            self._look()
            return self._log.imported

        loaded = self.loaded().intersection(self._files)
        if not any(path in loaded for line in self.pending for path, _ in self.lines[line]):
            return
        known, key = _imports.setdefault(self._changes, {}), frozenset(loaded)
        if (other := known.get(key)) and not other.done():
            await asyncio.wait([other])
        if other and not other.cancelled() and not other.exception():
            self._log.imported |= other.result()
        else:
            known[key] = asyncio.create_task(load())
            await known[key]
