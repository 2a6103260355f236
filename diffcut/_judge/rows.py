"""From the runs of one case on each side to its row."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import structs

from diffcut._cases.case import Case
from diffcut._judge import changes, costs, verdicts
from diffcut._judge.controls import Standards
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._model.place import Place
from diffcut._model.records import Cost, CutPoint, Outcome, Row
from diffcut._model.verdicts import DEFECTS, Change, Side
from diffcut._streams import framings
from diffcut._streams.places import places

Runs = dict[Side, list[Observation]]
_Form = tuple[str, str]
"""A stream's name and a spelling."""


class RowJudge:
    """It remembers what the controls and the whole streams of one measurement have shown."""

    def __init__(self) -> None:
        self.standards: dict[str, Standards] = {}
        self.connection_noise: dict[CutPoint, int] = {}
        """The cuts at which the number of connections differed between repeats, and by how much."""
        self._added_errors: dict[str, ErrorSigns] = {}
        self._failures: dict[_Form, changes.Failures] = {}
        self._between_frames: dict[_Form, frozenset[int]] = {}
        self._places: dict[_Form, Callable[[int], Place]] = {}
        self._words: Callable[[Place], str] = cache(str)

    def row(self, case: Case, runs: Runs) -> Row:
        outcomes = {side: self.outcome(side, case, runs[side]) for side in runs}
        change: Change | None = None
        dearer: tuple[Cost, ...] = ()
        if "build" not in outcomes:
            if not any(map(verdicts.ends_by_chance, (*runs["baseline"], *runs["candidate"]))):
                dearer = costs.differing(runs["baseline"], runs["candidate"])
            change = changes.change(self._pair(case, outcomes, dearer))
        for side in outcomes if "cpu_ms" in dearer else ():
            cpu_ms = costs.least(runs[side], "cpu_ms")
            outcomes[side] = structs.replace(outcomes[side], cpu_ms=cpu_ms)
        place = None if case.cut.cuts == "events" else self._place(case)
        sides: dict[str, Any] = {str(side): each for side, each in outcomes.items()}
        return Row(
            **structs.asdict(case.cut),
            where=self._words(place) if place else None,
            place=place,
            change=change,
            costs=dearer,
            **sides,
        )

    def outcome(self, side: Side, case: Case, runs: Sequence[Observation]) -> Outcome:
        cut = case.cut
        standards, judged = self.standards[cut.stream], self._judge(side, case, runs)
        if cut.is_control and side in standards.broken:
            broken = verdicts.Judgement("broken", standards.broken[side])
            judged = [broken if each.verdict in DEFECTS else each for each in judged]
        if not any(map(verdicts.ends_by_chance, runs)) and (spread := costs.spread(runs)):
            self.connection_noise[cut] = max(self.connection_noise.get(cut, 0), spread)
        return verdicts.outcome_of(runs, judged)

    def remember_whole(self, case: Case, row: Row, runs: Runs) -> None:
        """How a side fails on a spelling's whole stream bears on the spelling's other cuts."""
        # A failure that comes and goes is no finding, so it must not cover for the other cuts.
        if row.change not in (None, "flaky") and not self.standards[row.stream].error:
            before, after = (
                changes.failure(verdicts.outcome_of(runs[it], self._judge(it, case, runs[it])))
                for it in ("baseline", "candidate")
            )
            self._failures[row.stream, row.spelling] = before, after

    def _pair(
        self, case: Case, outcomes: Mapping[Side, Outcome], dearer: tuple[Cost, ...]
    ) -> changes.Pair:
        cut, standards = case.cut, self.standards[case.cut.stream]
        return changes.Pair(
            outcomes["baseline"],
            outcomes["candidate"],
            cut,
            final_event=case.probe.final_event and not standards.error,
            inside_frame=self._is_inside_frame(case),
            failures=self._failures.get((cut.stream, cut.spelling), (None, None)),
            items=len(standards.against["baseline"].delivered),
            is_wrapped=bool(case.probe.imports.named),
            costs=dearer,
        )

    def _judge(
        self, side: Side, case: Case, runs: Sequence[Observation]
    ) -> list[verdicts.Judgement]:
        cut, stream, standards = case.cut, case.stream, self.standards[case.cut.stream]
        if cut.traits.sends_error and cut.stream not in self._added_errors:
            self._added_errors[cut.stream] = ErrorSigns.of(stream, framings.added_errors(stream))
        return [
            verdicts.judge(
                run,
                standards.error or standards.against[side],
                cut,
                case.probe.terminal,
                added_error=self._added_errors[cut.stream] if cut.traits.sends_error else None,
                is_large=case.is_large,
            )
            for run in runs
        ]

    def _is_inside_frame(self, case: Case) -> bool:
        if (form := (case.cut.stream, case.cut.spelling)) not in self._between_frames:
            self._between_frames[form] = framings.between_frames(case.stream)
        return not case.cut.is_whole and case.offset not in self._between_frames[form]

    def _place(self, case: Case) -> Place:
        if (form := (case.cut.stream, case.cut.spelling)) not in self._places:
            self._places[form] = places(case.stream)
        return self._places[form](case.cut.k)


def fails_whole(row: Row) -> bool:
    """Whether a compared side cannot take this whole, cleanly ended stream."""
    return any(side != "release" and changes.failure(each) for side, each in row.outcomes())
