"""From the runs of one case on each side to its row."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

from msgspec import structs

from diffcut._cases.case import Case
from diffcut._judge import bodies, changes, costs, edited, flaws, unparsed, verdicts
from diffcut._judge.contrasts import Contrasts
from diffcut._judge.controls import Standards
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._judge.symptoms import gist
from diffcut._model.observed import ANSWER_FIELDS, differences
from diffcut._model.place import Place
from diffcut._model.records import SIDES, Contrast, Cost, CutPoint, Outcome, Row
from diffcut._model.verdicts import DEFECTS, FLAWS, VERDICTS, Change, Side
from diffcut._streams import framings
from diffcut._streams.places import places

Runs = dict[Side, list[Observation]]
_Form = tuple[str, str]
"""A stream's name and a spelling."""


class RowJudge:
    """It remembers what the controls and the whole streams of one measurement have shown."""

    def __init__(self) -> None:
        self.standards: dict[str, Standards] = {}
        """By `content_name`."""
        self._recordings: dict[str, edited.Recording] = {}
        self.connection_noise: dict[CutPoint, int] = {}
        """The cuts at which the number of connections differed between repeats, and by how much."""
        self.contrasts = Contrasts()
        self._added_errors: dict[str, ErrorSigns] = {}
        self._failures: dict[_Form, changes.Failures] = {}
        self._between_frames: dict[_Form, frozenset[int]] = {}
        self._places: dict[_Form, Callable[[int], Place]] = {}
        self._words: Callable[[Place], str] = cache(str)

    def row(self, case: Case, runs: Runs) -> Row:
        if _is_edited_whole(case.cut):
            first = {side: seen[0] for side, seen in runs.items()}
            self.standards[case.cut.content_name] = self._recording(case).standards_for(case, first)
        outcomes = {side: self.outcome(side, case, runs[side]) for side in runs}
        change: Change | None = None
        dearer: tuple[Cost, ...] = ()
        contrasts: tuple[Contrast, ...] = ()
        if "build" not in outcomes:
            pair = self._pair(case, outcomes, runs)
            if case.stream.edit:
                change, pair = changes.under_edit(pair, self._recording(case).usual.beyond)
            change, dearer, contrasts = change or changes.change(pair), pair.costs, pair.contrasts
            outcomes |= {"baseline": pair.before, "candidate": pair.after}
        for side, cost in product(outcomes, {*dearer} - {"connections"}):
            outcomes[side] = structs.replace(
                outcomes[side], **{cost: costs.least(runs[side], cost)}
            )
        place = None if case.cut.cuts == "events" or case.stream.is_body else self._place(case)
        sides: dict[str, Any] = {str(side): each for side, each in outcomes.items()}
        return Row(
            **structs.asdict(case.cut),
            where=self._words(place) if place else None,
            place=place,
            change=change,
            costs=dearer,
            contrasts=contrasts,
            **sides,
        )

    def may_show_something(self, case: Case, runs: Runs) -> bool:
        """Of an edit's first runs. Most edits end here, so this is quick."""
        seen = [each[0] for each in runs.values()]
        if case.portions:  # To a client that does not reconnect, it is only a cut.
            controls = self.standards[case.cut.stream].against
            return any(runs[side][0].requests > controls[side].requests for side in runs)
        if case.cut.edit_kind != "edit":
            return not all(each.blame.probe for each in seen)
        contrasts = self.contrasts.suspected(*seen) or self.contrasts.confirmed(*runs.values())
        return bool(contrasts or verdicts.variation(*seen))

    def is_wrong_guess(self, case: Case, runs: Runs, *, adds_field: bool) -> bool:
        before, after = runs["baseline"][0], runs["candidate"][0]
        return self._recording(case).misfits(before, after) if adds_field else bool(after.failure)

    def forget(self, cut: CutPoint) -> None:
        if cut.has_edited_events:
            self.standards.pop(cut.content_name, None)

    def _recording(self, case: Case) -> edited.Recording:
        if (name := case.cut.stream) not in self._recordings:
            stream = next(each for each in case.probe.streams if each.name == name)
            self._recordings[name] = edited.Recording(stream, self.standards[name])
        return self._recordings[name]

    def outcome(self, side: Side, case: Case, runs: Sequence[Observation]) -> Outcome:
        cut = case.cut
        standards, judged = self.standards[cut.content_name], self._judge(side, case, runs)
        if cut.is_control and side in standards.broken:
            broken = verdicts.Judgement("broken", standards.broken[side])
            judged = [broken if each.verdict in DEFECTS else each for each in judged]
        if not any(map(verdicts.ends_by_chance, runs)) and (spread := costs.spread(runs)):
            self.connection_noise[cut] = max(self.connection_noise.get(cut, 0), spread)
        outcome = verdicts.outcome_of(runs, judged)
        is_standard = cut.is_control or _is_edited_whole(cut)
        if is_standard and (flaw := standards.flaws.get(side)) and not outcome.verdicts:
            reason = f"it {FLAWS[flaw.kind].effect}"
            return structs.replace(outcome, verdict="broken", reason=reason, flaw=flaw)
        return outcome

    def remember_whole(self, case: Case, row: Row, runs: Runs) -> None:
        """How a side fails on a spelling's whole stream bears on the spelling's other cuts."""
        # A failure that comes and goes is no finding, so it must not cover for the other cuts.
        if row.change not in (None, "flaky") and not self.standards[row.stream].error:
            before, after = (
                changes.failure(verdicts.outcome_of(runs[it], self._judge(it, case, runs[it])))
                for it in ("baseline", "candidate")
            )
            self._failures[row.stream, row.spelling] = before, after

    def follows_from_controls(self, row: Row) -> bool:
        """Whether the sides differ only as their controls do, so that each bears itself out."""
        before, after = row.baseline, row.candidate
        if not (before and after) or before.is_defect or after.is_defect or row.is_control:
            return False
        usual = self.standards[row.stream].unlike & {*ANSWER_FIELDS}
        is_alike = before.verdict == after.verdict and len(before.delivered) == len(after.delivered)
        return is_alike and usual.issuperset(differences(before, after))

    def _pair(self, case: Case, outcomes: Mapping[Side, Outcome], runs: Runs) -> changes.Pair:
        cut, standards = case.cut, self.standards[case.cut.content_name]
        before, after = runs["baseline"], runs["candidate"]
        by_chance = any(map(verdicts.ends_by_chance, (*before, *after)))
        contrasts = self.contrasts.confirmed(before, after)
        if case.stream.edit and contrasts:  # What differs without the edit has its own finding.
            controls = self.standards[cut.stream].against
            usual = self.contrasts.confirmed([controls["baseline"]], [controls["candidate"]])
            contrasts = tuple(
                it for it in contrasts if all(it.field != each.field for each in usual)
            )
        pair = changes.Pair(
            outcomes["baseline"],
            outcomes["candidate"],
            cut,
            final_event=case.probe.final_event and not (standards.error or case.stream.is_body),
            inside_frame=self._is_inside_frame(case),
            failures=self._failures.get((cut.stream, cut.spelling), (None, None)),
            items=len(standards.against["baseline"].delivered),
            is_wrapped=bool(case.probe.imports.named),
            costs=() if by_chance else costs.differing(before, after),
            contrasts=standards.contrasts * cut.is_control + contrasts,
            controls_differ=bool(standards.unlike) and not cut.has_edited_events,
            unlike=self.standards[cut.stream].unlike,
            has_wrong_control=bool(standards.flaws),
        )
        old, new = (
            flaws.Runs(outcomes[it], runs[it], standards.against[it], bool(failure))
            for it, failure in zip(SIDES, pair.failures, strict=False)
        )
        was, now = flaws.flaws(old, new, pair)
        return pair._replace(
            before=structs.replace(pair.before, flaw=was) if was else pair.before,
            after=structs.replace(pair.after, flaw=now) if now else pair.after,
        )

    def _judge(
        self, side: Side, case: Case, runs: Sequence[Observation]
    ) -> list[verdicts.Judgement]:
        return [self._verdict(side, case, run) for run in runs]

    def _verdict(self, side: Side, case: Case, run: Observation) -> verdicts.Judgement:
        if _is_edited_whole(case.cut):
            found = self._recording(case).judge(side, run, case)
        else:
            control = self.standards[case.cut.content_name].against[side]
            found = verdicts.as_sent(self._held_to(run, control, case), run, control, case)
        is_unparsed = self.standards[case.cut.stream].is_unparsed
        return unparsed.judge(found, run, case) if is_unparsed else found

    def _held_to(self, run: Observation, control: Observation, case: Case) -> verdicts.Judgement:
        cut, stream = case.cut, case.stream
        if case.refusal:
            return edited.judge_refused(run, control, case, case.refusal)
        if cut.traits.sends_error and cut.stream not in self._added_errors:
            self._added_errors[cut.stream] = ErrorSigns.of(stream, framings.added_errors(stream))
        return verdicts.judge(
            run,
            self.standards[cut.content_name].error or control,
            cut,
            case.probe.terminal,
            added_error=self._added_errors[cut.stream] if cut.traits.sends_error else None,
            is_large=case.is_large,
            against=partial(bodies.against_control, case) if stream.is_body else None,
        )

    def _is_inside_frame(self, case: Case) -> bool:
        if case.cut.is_whole or case.stream.is_body:
            return False
        if (form := (case.cut.stream, case.cut.spelling)) not in self._between_frames:
            self._between_frames[form] = framings.between_frames(case.stream)
        return case.offset not in self._between_frames[form]

    def _place(self, case: Case) -> Place:
        if (form := (case.cut.stream, case.cut.spelling)) not in self._places:
            self._places[form] = places(case.stream)
        return self._places[form](case.cut.k)


def _is_edited_whole(cut: CutPoint) -> bool:
    return cut.is_complete and cut.has_edited_events


def fails_whole(row: Row) -> bool:
    """Whether a compared side cannot take this whole, cleanly ended stream."""
    compared = (each for side, each in row.outcomes() if side != "release")
    return any(VERDICTS[each.verdict].fails_whole for each in compared)


def fail_unlike(runs: Runs) -> bool:
    """Whether both builds raise, one of them on purpose, and tell the caller different things."""
    seen = [each[0] for each in runs.values()]
    errors = (it.error for it in seen if it.error and not it.blame.probe)
    # From a bracket on, a message quotes data, of which it may have cut any part off.
    told = {(it.name, gist(re.split(r"[\[{]", it.message)[0])) for it in errors}
    return len(told) > 1 and not all(each.is_client_mistake for each in seen)
