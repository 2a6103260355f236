"""All that keeps a run from being sure."""

from collections.abc import Sequence
from typing import NamedTuple

from diffcut._judge.cut_status import content_differs, status_of
from diffcut._model.records import ResultRecord, Row, is_unmeasured, severities
from diffcut._model.verdicts import Severity


class Doubts(NamedTuple):
    """The numbers are of cuts, unless their names say otherwise."""

    unsteady: int
    suspect: int
    """Of the unsteady ones, those at which only the build under test showed a defect."""
    varying_defects: int
    unmeasured: int
    release_unmeasured: int
    unjudged: int
    """They read as fine, although too little was seen of them to say so."""
    streams_unmeasured: int
    streams_left_out: int
    streams_with_other_answers: int
    """The builds' content differs on the whole stream, and no row shows that."""
    is_interrupted: bool
    is_part_of_plan: bool
    is_out_of_time: bool
    skipped: int
    """For lack of time."""


def doubts_of(results: Sequence[ResultRecord]) -> Doubts:
    rows = [(row, status_of(row)) for result in results for row in result.rows]
    unsteady = [row for row, status in rows if status == "flaky"]
    thirds = (row.release for row, status in rows if row.release and status != "unmeasured")
    builds = (row.build for row, _ in rows if row.build)
    excluded = [each for result in results for each in result.excluded]
    doubtful = {each.stream for each in excluded if each.in_doubt}
    plans = [result.plan for result in results]
    return Doubts(
        unsteady=len(unsteady),
        suspect=sum(map(_is_suspect, unsteady)),
        varying_defects=sum(each.is_defect and bool(each.verdicts) for each in builds),
        unmeasured=sum(status == "unmeasured" for _, status in rows),
        release_unmeasured=sum(map(is_unmeasured, thirds)),
        unjudged=sum(_is_unjudged(row) for row, _ in rows),
        streams_unmeasured=len(doubtful),
        streams_left_out=len({each.stream for each in excluded} - doubtful),
        streams_with_other_answers=sum(map(_unreported_answers, results)),
        is_interrupted=not all(plan.complete for plan in plans),
        is_part_of_plan=any(p.only is not None or (p.shard and p.shard[1] > 1) for p in plans),
        is_out_of_time=any(plan.out_of_time for plan in plans),
        skipped=sum(plan.skipped for plan in plans),
    )


def may_hide_a_problem(result: ResultRecord) -> bool:
    """Whether something that could not be measured may be a regression or a defect."""
    nothing = not result.rows and result.plan.shard is None
    if nothing or not result.plan.complete or any(map(may_hide_one, result.rows)):
        return True
    return any(exclusion.in_doubt for exclusion in result.excluded)


def may_hide_one(row: Row) -> bool:
    if row.edit_kind == "edit":  # No build has to cope with a mechanical edit.
        return False
    if any(is_unmeasured(outcome) for _, outcome in row.outcomes()):
        return True
    if row.build is not None:
        # Even where every repeat has a defect, accepting one says nothing of the others.
        return row.build.may_be_defect and bool(row.build.verdicts)
    if row.change != "flaky" or row.baseline is None or row.candidate is None:
        return row.change == "unmeasured"
    before, after = severities(row.baseline)[1], severities(row.candidate)[1]
    return before < after and before < Severity.DEFECT


def _is_suspect(row: Row) -> bool:
    own = row.candidate or row.build
    return bool(own and own.may_be_defect and not (row.baseline and row.baseline.may_be_defect))


def _is_unjudged(row: Row) -> bool:
    own = row.candidate or row.build
    if not own or own.verdict != "unjudged" or own.weak or row.edit_kind:
        return False
    # A caller that has stopped reading has nothing more to be told.
    return row.change in (None, "unchanged") and not row.traits.counts_items


def _unreported_answers(result: ResultRecord) -> int:
    streams = {control.stream for control in result.controls if content_differs(control)}
    if streams:
        streams -= {r.stream for r in result.rows if r.is_control and r.change != "unchanged"}
    return len(streams)
