"""What one build did at some cuts, in the everyday words of one table cell."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from diffcut._common.values import same
from diffcut._common.words import clip, count
from diffcut._judge import value_words
from diffcut._judge.first_difference import shortfall
from diffcut._judge.symptoms import aspects, own_contrasts
from diffcut._model.observed import OBSERVED
from diffcut._model.records import Outcome
from diffcut._model.transport_traits import TransportTraits
from diffcut._model.verdicts import DEFECTS, FLAWS, MOVES, VERDICTS, Verdict
from diffcut._report.document import Code, Line, Tone, Toned, join, with_code
from diffcut._report.excerpts import against, by_identity, difference, in_brief, returned, stray
from diffcut._report.matrix import Entry, Matrix

_IN_WORDS = ("error", "notes", "unclosed")
_COMPARED = [name for name, it in OBSERVED.items() if name not in _IN_WORDS and not it.is_racy]
_NOUNS = {name: observable.noun for name, observable in OBSERVED.items()}
_BULKY = {name: _NOUNS[name] for name in ("content", "result", "delivered", "saved")}
_EXPLAINED = {name for name, traits in VERDICTS.items() if traits.needs_reason}
_WRONG = {name for name, traits in VERDICTS.items() if traits.is_wrong_answer}
_FIELDS = {"settled": "what it returns", "weak": "what is lost", "verdict": "how it ends", **_BULKY}


class Wording:
    """The parts of a cell. One of these serves one table, and remembers the values it has seen."""

    def __init__(self, matrix: Matrix, transport: TransportTraits) -> None:
        self._matrix = matrix
        self._transport = transport
        self._verdicts = {name: it.cell or transport.leaves_open for name, it in VERDICTS.items()}
        self._same = by_identity(same)
        self._in_brief = by_identity(in_brief)
        self._against = by_identity(against)
        self._difference = by_identity(difference)
        self._returned = by_identity(returned)
        self._stray = by_identity(stray)

    def changes(self, before: Outcome, after: Outcome) -> tuple[str, ...]:
        """The fields that differ, and that the verdicts and the errors' names do not show."""
        names = [n for n in _COMPARED if not self._same(getattr(before, n), getattr(after, n))]
        if bool(before.error) != bool(after.error) and "settled" in names:
            names.remove("settled")
        if before.error and after.error and before.error.name == after.error.name:
            fields = ("type", "code", "message")
            names += [n for n in fields if getattr(before.error, n) != getattr(after.error, n)]
        return tuple(names)

    def detail(self, entry: Entry, column: int, changes: Sequence[str]) -> Line:
        """What tells apart cuts with one verdict: a reason, a returned value, a message."""
        own, other, control = self._view(entry, column)
        if own is None:
            return ()
        parts: list[Line] = []
        # Where both builds end alike, how they end would only bury what differs.
        ends_alike = bool(changes) and other is not None and other.verdict == own.verdict
        shows_sign = own.verdict == "reported" and not (own.error or own.reason or ends_alike)
        has_only_reason = own.verdict == "broken" and not (own.error or control or own.flaw)
        if own.reason and (own.verdict in _EXPLAINED or has_only_reason):
            parts.append((clip(own.reason, 160),))
        elif shows_sign:
            parts.append(self._sign(own, control))
        parts += self._beside_the_other(entry, column)
        if own.relayed is not None:
            # An error may hold the whole response, which diffcut does not look into.
            lost = "is not in the error's text" if own.error else "is lost"
            fate = "reaches the caller" if own.relayed else lost
            parts.append((f"the server's message {fate}",))
        if own.unclosed and own.verdict != "leaked":
            who = "garbage collection" if own.unclosed == "collected" else "closing the client"
            late, is_open = f"only {who} closes the {self._transport.noun}", own.unclosed == "open"
            parts.append((f"it {self._transport.leaves_open}" if is_open else late,))
        if other:
            fields = (f for f in changes if f not in _BULKY and not (f == "settled" and shows_sign))
            parts += [self._field(own, other, field) for field in fields]
        if "connections" in entry.row.costs and own.connections is not None:
            parts.append((f"it {self._transport.opens(own.connections)}",))
        if "cpu_ms" in entry.row.costs and own.cpu_ms is not None:
            parts.append((f"it needs {own.cpu_ms:,} ms of processor time",))
        if "pause_ms" in entry.row.costs and own.pause_ms is not None and entry.status not in MOVES:
            parts.append((f"it waits {own.pause_ms:,} ms before its next request",))
        return join("; ", parts)

    def _beside_the_other(self, entry: Entry, column: int) -> Iterator[Line]:
        """The flaws and the contrasts, which only a comparison of the two builds shows."""
        before, after = entry.row.baseline, entry.row.candidate
        if not (self._matrix.compared and before and after) or column > 1:
            return
        own, flaw = (before, after)[column], before.flaw or after.flaw
        if flaw and flaw.kind == "value" and flaw.path:
            place, new, old, has_other_length = value_words.sides(flaw.path, before, after)
            verb = "has" if has_other_length else "is"
            yield with_code(f"{place} {verb} {(old, new)[column]}")
        elif own.flaw and own.flaw.kind == "late":
            yield (Toned(FLAWS["late"].effect, "bad"),)
        if entry.row.contrasts and aspects(entry.row):
            return  # Most are the same at every cut, and would bury what is particular to this one.
        for field, contrasts in groupby(own_contrasts(entry.row) * column, lambda it: it.field):
            if OBSERVED.get(field) and OBSERVED[field].is_racy:
                yield with_code(value_words.of_contrasts([*contrasts], before, after))

    def excerpt(self, entry: Entry, column: int, changes: Sequence[str]) -> Line:
        """The place at which the content is wrong or differs. It is seldom the same at two cuts."""
        own, other, control = self._view(entry, column)
        if own is None:
            return ()
        wrong = self._wrong(own, control)
        if other and (flaw := own.flaw or other.flaw) and flaw.kind == "late" and column < 2:
            return (f"the caller has {count(own.while_open or 0, 'item')} by then",)
        field = next((name for name in _BULKY if name in changes), None)
        # Where only the old answer is wrong, its own cell shows the place.
        if other and column == 1 and field and (own.is_defect or other.verdict not in _WRONG):
            found = self._difference(getattr(own, field), getattr(other, field), _BULKY[field])
            return join("; ", [wrong, ("compared with before, ", *found)])
        if other and column > 1 and field:
            return join("; ", [wrong, self._likeness(entry, own, field)])
        return wrong

    def cell(
        self, outcomes: Sequence[Outcome], detail: Line, excerpt: Line, *, timed: bool
    ) -> Line:
        """Outcomes with one gist, such as "hangs for 403 ms, then `REQUEST_TIMEOUT`".

        `timed` is whether the time to an error is of interest, as it is beside a hang.
        """
        first = outcomes[0]
        head = _head(first, self._verdicts[first.verdict], _time(outcomes), timed)
        for verdict in first.verdicts:
            if verdict != first.verdict:
                head += (", or ", Toned(self._verdicts[verdict], _tone(verdict)))
        if first.weak and not first.verdicts:
            head += (" ", Toned("(a weak point)", "doubt"))
        varying = clip(" and ".join(_FIELDS.get(name, name) for name in first.flaky), 120)
        flaky = (f"repeats differ in {varying}",) if varying else ()
        separator = ": " if first.verdict in _EXPLAINED and first.reason else "; "
        return join(separator, [head, join("; ", [detail, excerpt, flaky])])

    def _likeness(self, entry: Entry, own: Outcome, field: str) -> Line:
        """Which of two builds that differ a third is like. To say nothing would imply the first."""
        for outcome, phrase in zip(entry.outcomes, ("before", "after"), strict=False):
            if outcome and self._same(getattr(own, field), getattr(outcome, field)):
                return (f'{_BULKY[field]} is as under "{phrase}"',)
        return (f"{_BULKY[field]} is unlike both others",)

    def _wrong(self, own: Outcome, control: Outcome | None) -> Line:
        if own.verdict == "unsaved":
            return self._difference(own.saved, own.content, _BULKY["saved"])
        is_altered = own.verdict == "altered"
        if control and is_altered and (found := self._stray(own.delivered, control.delivered)):
            return found
        is_wrong = is_altered or (own.verdict in ("silent", "broken") and not own.error)
        if control and is_wrong and (lack := shortfall(own, control)):
            field = lack[0]
            return self._difference(getattr(own, field), getattr(control, field), _NOUNS[field])
        return ()

    def _view(self, entry: Entry, column: int) -> tuple[Outcome | None, ...]:
        """A column's outcome, the side that it is contrasted with, and its control."""
        other = entry.outcomes[0 if column == 1 else 1] if self._matrix.compared else None
        control = self._matrix.columns[column].controls.get(entry.row.content_name)
        if control is None and other and other.verdict == "intact" and entry.row.is_whole:
            control = other
        return entry.outcomes[column], other, control

    def _sign(self, own: Outcome, control: Outcome | None) -> Line:
        """All that tells a caller of the cut, where nothing is raised."""
        if control is None:
            return ("the probe returned ", *self._in_brief(own.settled))
        if own.delivered and self._same(own.settled, control.settled):
            return ("its last item is ", *self._in_brief(own.delivered[-1]))
        return self._returned(own.settled, control.settled)

    def _field(self, own: Outcome, other: Outcome, field: str) -> Line:
        if field == "requests":
            return (f"it asks for the stream {count(own.requests, 'time')}",)
        if field == "settled":
            mine, theirs = (
                self._in_brief(a.settled, b.settled) for a, b in ((own, other), (other, own))
            )
            if mine == theirs and not self._same(own.settled, other.settled):
                return self._difference(own.settled, other.settled, _NOUNS[field])
            return ("the probe returned ", *mine)
        if field in OBSERVED:
            value = self._against(getattr(own, field), getattr(other, field))
            return (f"{_NOUNS[field]} is ", value)
        if own.error is None:
            return ()
        value = self._against(getattr(own.error, field), getattr(other.error, field, None))
        return (f"its {field} is ", value)


def gist(outcome: Outcome | None) -> object:
    """What cuts must share to share a cell."""
    if outcome is None:
        return None
    ending = outcome.error and outcome.error.name, outcome.told, outcome.relayed
    was_killed = outcome.was_killed and outcome.reason
    return (
        outcome.verdict,
        outcome.verdicts,
        outcome.flaky,
        outcome.weak,
        was_killed,
        outcome.flaw,
        *ending,
    )


def _head(outcome: Outcome, words: str, time: str, timed: bool) -> Line:
    verdict, reason = outcome.verdict, outcome.reason
    said = Toned(words, _tone(verdict))
    error = Code(clip(outcome.error.name, 60)) if outcome.error else None
    if outcome.flaw and outcome.flaw.kind in ("answer", "unraised"):
        return (Toned(FLAWS[outcome.flaw.kind].effect, "bad"),)
    if verdict == "hung":
        if reason:
            return (said, f" ({clip(reason, 160)})")
        waits = (said, f" for {time}") if time else (said,)
        return (*waits, ", then ", error) if error else waits
    if verdict == "unjudged" and reason:
        return (clip(outcome.why.brief, 160),)
    if error and verdict in ("reported", "broken", "unjudged"):
        return (Toned("raises", said.tone), " ", error, f" in {time}" * bool(timed and time))
    if error and verdict not in _EXPLAINED:
        return (said, ", and raises ", error)
    if error and error.text not in (reason or ""):
        return ("raises ", error, " and ", said)
    if verdict == "reported" and reason:
        return ("fails" if outcome.weak else "hands the error event on",)
    if verdict == "reported" and outcome.told != "announced":
        return ("loses part of the answer with no error" if outcome.weak else "ends with no error",)
    return (said,)


def _tone(verdict: Verdict) -> Tone:
    return "bad" if verdict in DEFECTS else "doubt" if verdict == "unmeasured" else "plain"


def _time(outcomes: Sequence[Outcome]) -> str:
    times = sorted(outcome.elapsed_ms for outcome in outcomes)
    least, median, most = times[0], times[(len(times) - 1) // 2], times[-1]
    if not most:
        return ""
    return f"{median:,} ms" if most <= least * 1.1 else f"{least:,}–{most:,} ms"
