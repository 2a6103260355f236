"""Trying the edits. Each runs once on the whole stream, and few get any further.

Of those that show something, the plainest of each cause are repeated and become rows. The edit
that names a finding is then cut at every point.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from msgspec import structs

from diffcut._cases.case import Case
from diffcut._cases.plan import Untried
from diffcut._cases.sample import first_cuts
from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._common.words import some
from diffcut._coverage.changed_code import Changes, words_of
from diffcut._edits.choice import edit_named, edits_of
from diffcut._edits.diff_words import DiffWords
from diffcut._edits.edit import Edit
from diffcut._judge import edit_findings
from diffcut._judge.doubts import may_hide_one
from diffcut._judge.rows import Runs, fail_unlike
from diffcut._model.records import CutPoint, EditKind, Row
from diffcut._model.verdicts import NEWS
from diffcut._runner.repeats import CaseRunner, together
from diffcut._streams.stream import Stream

_WIDTH = 16
_ROWS_OF_A_CAUSE = 4
_TABLES = 6
_TELLING = 40
"""The characters at the start of an error's message that say what failed."""
_LONGEST_TABLE = 40
"""A longer stream is cut only where its events change their shape."""


@dataclass
class Edited:
    """What became of a probe's edits."""

    tried: Counter[EditKind] = field(default_factory=Counter)
    failing: int = 0
    unsure: int = 0
    """They could not be measured or gave no steady result, and gave no sign of a new problem."""
    streams: dict[tuple[str, str], Stream] = field(default_factory=dict)
    """Of those that have rows, the plainest first."""


class _Suspect(NamedTuple):
    order: tuple[int, ...]
    case: Case
    runs: Runs


def choose_edits(
    cases: CaseRunner, streams: Iterable[str], changes: Changes | None, *, is_search: bool
) -> tuple[list[Edit], list[Untried]]:
    """For the streams on which every build is sound. An edit can add nothing to the others."""
    requests, untried = _requests(cases, streams), []
    if others := [name for name in streams if name not in requests]:
        untried.append(Untried(f"edits of {some(others)}, on the whole of which a call fails"))
    words = None
    if "baseline" in cases.runners:
        loaded = {path for runner in cases.runners.values() for path in runner.loaded or ()}
        words = words_of(changes, loaded) if changes else DiffWords()
        if words is None and not is_search:
            words = DiffWords()
        elif words is None:
            untried.append(Untried("mechanical edits, as the probe loads no changed file"))
    if words is not None and cases.shared.probe.edits == "named":
        untried.append(Untried("edits of the fields that the change does not name"))
    edits = [*islice(edits_of(cases.shared.probe, requests, words), limits.EDITS + 1)]
    if edits[limits.EDITS :]:
        untried.append(Untried(f"the edits beyond the first {limits.EDITS:,}"))
    return edits[: limits.EDITS], untried


def named_edit(cases: CaseRunner, stream: str, name: str, k: int) -> Edit:
    requests = _requests(cases, [stream]).get(stream)
    edit = None if requests is None else edit_named(name, cases.shared.probe, stream, requests)
    whole = edit and edit.applied()[1]
    if not (edit and whole and (k == whole.k or (whole.has_edited_events and k < whole.k))):
        raise UsageError(
            f"--only names no row: the stream {stream} has no edit {name} with a cut at {k}.",
            "Copy the id from a report of the same probe. An edit needs a stream that every build "
            "can take.",
        )
    return edit


def _requests(cases: CaseRunner, streams: Iterable[str]) -> dict[str, list[Json]]:
    standards = {name: cases.judge.standards.get(name) for name in streams}
    return {
        name: next(iter(it.against.values())).request_log
        for name, it in standards.items()
        if it and not (it.error or it.broken.keys() - {"release"})
    }


class EditSearch:
    def __init__(
        self, cases: CaseRunner, edits: Sequence[Edit], report: Callable[[], None]
    ) -> None:
        self.edited = Edited()
        self.done, self.total = 0, len(edits)
        self.to_trace: dict[CutPoint, bool] = {}
        """One edit for each way in which the builds behaved, with whether it mostly waits."""
        self._cases, self._edits, self._report = cases, edits, report
        self._suspects: list[_Suspect] = []
        self._failing_unlike: list[_Suspect] = []
        """Both builds fail on these, in different ways. That is news only if nothing else is."""
        self._behaviours: set[Hashable] = set()
        self._kept: Counter[Hashable] = Counter()

    async def screen(self, is_out_of_time: Callable[[], bool]) -> None:
        pending = enumerate(self._edits)

        async def work() -> None:
            for number, edit in pending:
                if not is_out_of_time():
                    await self._screen(edit, (number,))

        await together(work() for _ in range(_WIDTH))

    async def rows(self, plain: Sequence[Row]) -> dict[CutPoint, Row]:
        found = await self._confirm_all(self._suspects)
        if not any(row.change in NEWS for row in (*plain, *(row for _, row in found))):
            found += await self._confirm_all(self._failing_unlike)
        found.sort(key=lambda pair: pair[0].order)
        rows = {row.cut: row for _, row in found}
        self.edited.streams = {(row.stream, row.spelling): it.case.stream for it, row in found}
        examples = [
            it.rows[0] for it in edit_findings.groups([*plain, *rows.values()]) if not it.repeats
        ]
        cut = [row for row in examples if row.has_edited_events and row.change in NEWS][:_TABLES]
        cuts = [each for row in cut for each in self._cuts_of(row.cut)]
        self.total += len(cuts)
        table = await together(map(self._cut, cuts))
        return rows | {row.cut: row for row in table if row.change not in ("flaky", "unmeasured")}

    async def one(self, edit: Edit, k: int) -> dict[CutPoint, Row]:
        """The edit's row, whatever it shows, and that of one of its cuts."""
        case = self._cases.shared.with_edit(edit)
        self.edited.streams[case.cut.stream, case.cut.spelling] = case.stream
        rows = {case.cut: await self._cases.confirm(case, await self._cases.observe(case, 1))}
        if (cut := structs.replace(case.cut, k=k)) not in rows:
            rows[cut] = await self._cut(cut)
        return rows

    async def _screen(self, edit: Edit, order: tuple[int, ...]) -> bool:
        """Returns whether it, or one of its narrower edits, may show something."""
        cases, case = self._cases, self._cases.shared.with_edit(edit)
        runs = await cases.observe(case, 1, [side for side in cases.runners if side != "release"])
        self.edited.tried[case.cut.edit_kind or "edit"] += 1
        self.done += 1
        self._report()
        differs = await self._differs(case, runs)
        is_found = differs and await self._screen_all(edit.narrower(), (*order, 0))
        is_suspect = differs and not is_found
        if is_suspect and edit.is_guess:
            adds_field = edit.operation.startswith("add")
            is_suspect = not cases.judge.is_wrong_guess(case, runs, adds_field=adds_field)
        is_upset = differs or any(each[0].failure for each in runs.values())
        if is_upset and not (is_found or is_suspect):
            is_found = await self._screen_all(edit.instead(), (*order, 1))
        is_traced = self._note_behaviour(edit, case, runs, is_narrower=len(order) > 1)
        if is_suspect:
            self._suspects.append(_Suspect(order, case, runs))
        elif case.cut.edit_kind == "edit" and not edit.is_guess and fail_unlike(runs):
            self._failing_unlike.append(_Suspect(order, case, runs))
        elif is_traced:
            cases.shared.forget_values(case)
        else:
            cases.forget(case)
        return is_suspect or is_found

    async def _screen_all(self, edits: Iterable[Edit], order: tuple[int, ...]) -> bool:
        work = [self._screen(edit, (*order, at)) for at, edit in enumerate(edits)]
        self.total += len(work)
        return any(await together(work))

    async def _differs(self, case: Case, runs: Runs) -> bool:
        seen = [each[0] for each in runs.values()]
        if case.cut.edit_kind == "edit" and all(each.failure for each in seen):
            self.edited.failing += 1
        elif all(each.unmeasured for each in seen):
            self.edited.unsure += 1
        elif self._cases.judge.may_show_something(case, runs):
            runs = await self._cases.with_contrasts_confirmed(case, runs)
            return _is_kept(self._cases.judge.row(case, runs))
        return False

    def _note_behaviour(self, edit: Edit, case: Case, runs: Runs, *, is_narrower: bool) -> bool:
        """Returns whether it is the first edit of its kind, and so is to be traced."""
        seen = [each[0] for each in runs.values()]
        ends = ((it.error and it.error.message[:_TELLING], len(it.delivered)) for it in seen)
        is_apart = case.cut.edit_kind != "edit" or (edit.is_guess and not is_narrower)
        behaviour = edit.name * is_apart, *ends
        if is_new := behaviour not in self._behaviours:
            self._behaviours.add(behaviour)
            self.to_trace[case.cut] = any(each.elapsed_ms > 500 * case.timeout for each in seen)
        return is_new

    async def _confirm_all(self, suspects: Iterable[_Suspect]) -> list[tuple[_Suspect, Row]]:
        by_cause = defaultdict(list)
        for each in sorted(suspects, key=lambda each: each.order):
            by_cause[_key(self._cases.judge.row(each.case, each.runs))].append(each)
        return [*chain(*await together(map(self._confirm, by_cause.values())))]

    async def _confirm(self, suspects: Sequence[_Suspect]) -> list[tuple[_Suspect, Row]]:
        found = []
        for each in suspects:
            # An earlier one may have shown that the difference is in a value that is made up.
            runs = await self._cases.masked(each.case, each.runs)
            row = self._cases.judge.row(each.case, runs)
            if not _is_kept(row) or self._kept[_key(row)] >= _ROWS_OF_A_CAUSE:
                continue
            row = await self._cases.confirm(each.case, runs)
            if edit_findings.shows_something(row) or may_hide_one(row):
                self._kept[_key(row)] += 1
                found.append((each, row))
            elif row.change in ("flaky", "unmeasured"):
                self.edited.unsure += 1
        return found

    def _cuts_of(self, whole: CutPoint) -> Iterator[CutPoint]:
        ks = range(whole.of)
        if whole.of > _LONGEST_TABLE:
            return iter(first_cuts(self._cases.shared.case(whole).stream, whole, ks))
        return (structs.replace(whole, k=k) for k in ks)

    async def _cut(self, cut: CutPoint) -> Row:
        row = await self._cases.run(self._cases.shared.case(cut))
        self.done += 1
        self._report()
        return row


def _is_kept(row: Row) -> bool:
    return edit_findings.shows_something(row) or row.change in ("flaky", "unmeasured")


def _key(row: Row) -> Hashable:
    return edit_findings.cause_of(row), row.change
