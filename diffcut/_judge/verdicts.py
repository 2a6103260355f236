"""Judging one cut against the control."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

from diffcut._cases.case import Case
from diffcut._cases.requests import Request
from diffcut._cases.wire_forms import breaks_an_archive, names_set_by
from diffcut._common import limits
from diffcut._common.values import (
    Json,
    canonical,
    is_empty,
    is_listed,
    leaves,
    part_at,
    same,
    shared_start,
    strings_in,
)
from diffcut._judge import costs
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation, spelled_alike
from diffcut._model.observed import ANSWER_FIELDS, OBSERVED, answer_field, differences
from diffcut._model.reasons import Reason
from diffcut._model.records import AS_RECORDED, CutPoint, Outcome, Told
from diffcut._model.verdicts import DEFECTS, VERDICTS, Verdict


class Judgement(NamedTuple):
    verdict: Verdict
    reason: Reason | str | None = None
    """Why, where the observation does not show it."""
    told: Told | None = None
    weak: bool = False
    relayed: bool | None = None


_Against = Callable[[Observation, Observation, CutPoint, Sequence[Json]], Judgement]


def judge(
    seen: Observation,
    standard: Observation | ErrorSigns,
    cut: CutPoint,
    terminal: Sequence[Json],
    *,
    added_error: ErrorSigns | None = None,
    is_large: bool = False,
    against: _Against | None = None,
) -> Judgement:
    """The first verdict that fits.

    The standard is the control. A stream that is meant to fail has none, only its error.
    `added_error` is the error event that the cut's ending sent. `against` takes the place of
    `against_control`.
    """
    against = against or against_control
    if found := how_it_ended(seen, cut):
        return found
    if added_error and not seen.missed_error:
        found = against_error(seen, added_error, terminal, has_error=True)
        # To ask again and get the answer is no swallowing.
        if found.verdict == "swallowed" and seen.was_resent and isinstance(standard, Observation):
            found = against_control(seen, standard, cut, terminal)
    elif isinstance(standard, ErrorSigns):
        # A consumer that stopped of its own accord never came to the error.
        has_error = cut.is_whole and not cut.traits.counts_items
        found = against_error(seen, standard, terminal, has_error=has_error)
    elif is_large and (seen.error or seen.announced):
        told: Told = "raised" if seen.error else "announced"
        found = Judgement("reported", "it refuses a large event", told, weak=True)
    else:
        found = against(seen, standard, cut, terminal)
        if found.verdict in DEFECTS and cut.spelling != AS_RECORDED:
            own, usual = (spelled_alike(it, names_set_by(cut.spelling)) for it in (seen, standard))
            found = against(own, usual, cut, terminal)
    is_leak = seen.unclosed == "open" and found.verdict not in DEFECTS
    return Judgement("leaked", "the stream was left open") if is_leak else found


def as_sent(found: Judgement, seen: Observation, control: Observation, case: Case) -> Judgement:
    """A client is not at fault if it hands over just what the server said was all."""
    is_looping = found.verdict == "hung" and case.probe.later == "same"
    if (is_looping or found.verdict == "altered") and _asks_for_the_rest(seen, control, case):
        return Judgement("unjudged", "it may have asked for the rest, and got the start again")
    is_short = found.verdict == "silent" or (found.told == "implied" and found.weak)
    is_short |= case.stream.is_body and found.verdict == "altered" and not seen.error
    if is_short and seen.request_log:
        case = case.as_accepted(Request("", "", seen.request_log[-1].get("headers", {})))
    if is_short and case.ends_properly:
        if not case.stream.is_body and len(case.stream.events) == 1:
            # Only the client knows whether the call has to have exactly one message.
            return Judgement("unjudged")
        # Only the missing end of the archive tells, and most clients let that pass by design.
        is_half = breaks_an_archive(case.cut.spelling)
        return Judgement("unjudged", told="implied", weak=True) if is_half else Judgement("intact")
    is_moved = case.refusal and case.refusal.status == HTTPStatus.TEMPORARY_REDIRECT
    if case.refusal and (case.stream.is_body or is_moved) and found.verdict == "swallowed":
        # An HTTP client leaves the status to its caller, and a redirect is no error.
        return Judgement("unjudged", told="implied", weak=True)
    return found


def _asks_for_the_rest(seen: Observation, control: Observation, case: Case) -> bool:
    """It may name a position in its query or its body, which diffcut's server cannot follow.

    A body with further items, such as the messages of a chat, is a new question and no position.
    """

    def asked(run: Observation) -> dict[bytes, set[bytes]]:
        found = defaultdict(set)
        for each in run.request_log:
            body = each.get("body")
            items = sum(isinstance(key, int) for path, _ in leaves(body) for key in path)
            call = [each["method"], each.get("path"), part_at(body, ("method",)), items]
            is_numbered = part_at(body, ("jsonrpc",))
            words = [each.get("query"), {**body, "id": None} if is_numbered else body]
            if not part_at(each, ("headers", "last-event-id")):
                found[canonical(call)].add(canonical(words))
        return found

    if case.stream.is_body or case.probe.conversation or not seen.requests > control.requests == 1:
        return False
    own, usual = asked(seen), asked(control)
    return any(own[call] - usual[call] for call in usual)


def how_it_ended(seen: Observation, cut: CutPoint) -> Judgement | None:
    """The verdicts that need no standard."""
    if seen.unmeasured:
        return Judgement("unmeasured", seen.unmeasured)
    if seen.before_request:
        return Judgement("broken", seen.failure)
    if seen.crash:
        return Judgement("crashed", seen.crash)
    if seen.is_still_reading:  # To be slow is no defect.
        return Judgement("unjudged", seen.killed)
    if seen.killed and cut.traits.stays_open and not seen.read_timeout:
        return Judgement("unjudged", Reason("no-timeout"))
    if seen.killed and cut.traits.keeps_alive and seen.requests <= limits.USUAL_REQUESTS:
        # Most timeouts are for a silence, by design. So this is no hang.
        return Judgement("unjudged", Reason("past-timeout"), weak=True)
    if seen.killed or (seen.waited_out and not cut.traits.stays_open):
        return Judgement("hung", seen.killed)
    return None if seen.violation is None else Judgement("violated", seen.violation)


def outcome_of(runs: Sequence[Observation], judgements: Sequence[Judgement]) -> Outcome:
    """One side's outcome from all its runs of a cut: the usual verdict, and what varied."""
    verdicts = [each.verdict for each in judgements]
    usual = verdicts.index(Counter(verdicts).most_common(1)[0][0])
    seen, judged = runs[usual], judgements[usual]
    weak = {each.weak for each in judgements if VERDICTS[each.verdict].may_be_weak}
    varied = {name for other in runs for name in variation(seen, other)}
    varied |= {name for name, kinds in (("verdict", {*verdicts}), ("weak", weak)) if len(kinds) > 1}
    return Outcome(
        verdict=judged.verdict,
        # A row's contrasts point into the first run.
        **{name: getattr(runs[0] if it.is_racy else seen, name) for name, it in OBSERVED.items()},
        elapsed_ms=seen.elapsed_ms,
        reason=None if judged.reason is None else str(judged.reason),
        cause=judged.reason if isinstance(judged.reason, Reason) else None,
        flaky=tuple(sorted(varied)),
        verdicts=tuple(sorted(set(verdicts))) if "verdict" in varied else (),
        told=judged.told,
        weak=weak == {True},
        relayed=judged.relayed,
        connections=costs.least(runs, "connections"),
    )


def variation(one: Observation, other: Observation) -> tuple[str, ...]:
    """How two runs of the same cut disagree."""
    if one is other or (ends_by_chance(one) and ends_by_chance(other)):
        return ()
    ends = {
        "crash": bool(one.crash) != bool(other.crash),
        "hang": one.hung != other.hung,
        "violation": (one.violation is None) != (other.violation is None),
    }
    return (*differences(one, other), *(name for name, differs in ends.items() if differs))


def ends_by_chance(seen: Observation) -> bool:
    """Whether a clock decided how far it got: it was killed, or reconnected until its timeout."""
    return bool(seen.killed) or (seen.waited_out and seen.requests > 1)


def against_error(
    seen: Observation, signs: ErrorSigns, terminal: Sequence[Json], *, has_error: bool
) -> Judgement:
    if not (seen.error or seen.announced or signs.handed_on(seen, terminal)):
        return Judgement("swallowed" if has_error else "unjudged")
    relayed = signs.relayed(seen, terminal) if has_error else None
    how = None if seen.error or seen.announced else "the error event was handed on"
    return Judgement("reported", how, "raised" if seen.error else "announced", relayed=relayed)


def against_control(
    seen: Observation, control: Observation, cut: CutPoint, terminal: Sequence[Json]
) -> Judgement:
    if cut.is_whole and cut.traits.completes and (seen.error or _result_differs(seen, control)):
        return Judgement("broken")
    # Where the probe reads several streams, the items go on after a cut in one of them.
    in_common = _shared_with_gaps if control.streams_read > 1 else shared_start
    shared = in_common(seen.delivered, control.delivered)
    added = seen.delivered[shared:]
    if not all(is_listed(item, terminal) for item in added):
        return Judgement("altered")
    if _is_unsaved(seen, control, cut):
        return Judgement("unsaved")
    if seen.error:
        return Judgement("reported", told="raised")
    if seen.announced or (added and _has_own_end(seen, control, terminal)):
        return Judgement("reported", told="announced")
    got, wanted = (getattr(it, answer_field(control)) for it in (seen, control))
    has_all = same(got, wanted) or (got is None and is_empty(wanted))
    # A consumer that stopped of its own accord knows that it lacks the rest.
    stopped = cut.traits.counts_items
    if not same(seen.settled, control.settled):
        lost = not has_all or shared < len(control.delivered)
        return Judgement("reported", told="implied", weak=lost and not stopped)
    if wanted is None:
        return Judgement("unjudged")
    return Judgement("intact" if has_all else "unjudged" if stopped else "silent")


def _has_own_end(seen: Observation, control: Observation, terminal: Sequence[Json]) -> bool:
    """Whether the last item tells of the cut. The usual one with less in it does not."""
    last, usual = seen.delivered[-1], control.delivered[-1] if control.delivered else None
    if any(is_listed(last, [entry]) != is_listed(usual, [entry]) for entry in terminal):
        return True
    own, whole = [*strings_in(last)], [*strings_in(usual)]
    is_worded_alike = len(own) == len(whole) and all(map(str.startswith, whole, own))
    return same(seen.settled, control.settled) and not is_worded_alike


def _shared_with_gaps(items: Sequence[Json], whole: Sequence[Json]) -> int:
    """How many of the first items occur in the whole, in the same order."""
    rest = iter(whole)
    strays = (at for at, item in enumerate(items) if not any(same(item, each) for each in rest))
    return next(strays, len(items))


def _result_differs(seen: Observation, control: Observation) -> bool:
    return not set(ANSWER_FIELDS).isdisjoint(differences(seen, control))


def _is_unsaved(seen: Observation, control: Observation, cut: CutPoint) -> bool:
    if control.content is None and seen.content is None:
        return False
    # An exception or an abort may skip the probe's own look at the store; a normal end does not.
    never_saved = control.declared_saved and not seen.error and not cut.traits.counts_items
    if not (seen.declared_saved or never_saved):
        return False
    return not (same(seen.saved, seen.content) or (is_empty(seen.saved) and is_empty(seen.content)))
