"""What one build did at some cuts, in the words of one table cell."""

from collections.abc import Iterator, Sequence

from diffcut._model.result import DEFECTS, OBSERVED, Cost, Outcome, Raised, Verdict
from diffcut._model.values import same
from diffcut._model.words import count
from diffcut._report.document import Code, Line, Tone, Toned, join
from diffcut._report.excerpts import against, by_identity, loss, show, stray
from diffcut._report.matrix import Entry, Matrix
from diffcut._report.text import clip

_IN_WORDS = ("error", "notes", "unclosed")
_COMPARED = [name for name in OBSERVED if name not in _IN_WORDS]
_BULKY = ("content", "saved", "delivered")
_EXPLAINED: frozenset[Verdict] = frozenset({"violated", "crashed", "unmeasured", "leaked"})
_UNCLOSED = {
    "open": "the response was left open",
    "collected": "only garbage collection closed the response",
}


class Wording:
    """The parts of a cell. One of these serves one table, and remembers the values it has seen."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._same = by_identity(same)
        self._show = by_identity(show)
        self._against = by_identity(against)
        self._loss = by_identity(loss)
        self._stray = by_identity(stray)

    def changes(self, before: Outcome, after: Outcome) -> tuple[str, ...]:
        """The fields that differ, and that the verdicts and the errors' names do not show."""
        names = [n for n in _COMPARED if not self._same(getattr(before, n), getattr(after, n))]
        if bool(before.error) != bool(after.error) and "settled" in names:
            names.remove("settled")
        if before.error and after.error and name(before.error) == name(after.error):
            fields = ("type", "code", "message")
            names += [n for n in fields if getattr(before.error, n) != getattr(after.error, n)]
        return tuple(names)

    def detail(self, entry: Entry, column: int, changes: Sequence[str]) -> Line:
        """What tells apart cuts with one verdict: a reason, a settled value, a message."""
        own, other, control = self._view(entry, column)
        if own is None:
            return ()
        parts: list[Line] = []
        if own.verdict == "swallowed":
            parts.append(("no error reached the caller",))
        elif own.reason and (own.verdict in _EXPLAINED or own.weak or not own.error):
            parts.append((clip(own.reason, 160),))
        elif own.verdict == "reported" and not own.error:
            if control and own.delivered and self._same(own.settled, control.settled):
                parts.append(("ended with ", self._show(own.delivered[-1])))
            elif "settled" not in changes:
                parts.append(("settled ", self._show(own.settled)))
        if own.relayed is not None:
            parts.append((f"{'with' if own.relayed else 'without'} the server's message",))
        if own.unclosed and own.verdict != "leaked":
            parts.append((_UNCLOSED[own.unclosed],))
        if other:
            parts += [self._field(own, other, field) for field in changes if field not in _BULKY]
        return join(", ", [*parts, *((text,) for text in _costs(own, entry.row.costs))])

    def excerpt(self, entry: Entry, column: int, changes: Sequence[str]) -> Line:
        """A look at the content, which is seldom the same at two cuts."""
        own, other, control = self._view(entry, column)
        if own is None:
            return ()
        if other and (field := next((field for field in _BULKY if field in changes), None)):
            return self._field(own, other, field)
        if own.verdict == "unsaved":
            return ("saving ", *self._loss(own.saved, own.content))
        if control and own.verdict == "altered":
            return self._stray(own.delivered, control.delivered)
        if control and (lost_some(own) or own.verdict in ("silent", "broken")) and not own.error:
            return self._shortfall(own, control)
        return ()

    def _view(self, entry: Entry, column: int) -> tuple[Outcome | None, ...]:
        """A column's outcome, the side that it is contrasted with, and its control."""
        other = entry.outcomes[0 if column == 1 else 1] if self._matrix.compared else None
        control = self._matrix.columns[column].controls.get(entry.row.stream)
        return entry.outcomes[column], other, control

    def _shortfall(self, own: Outcome, control: Outcome) -> Line:
        for field in ("content", "delivered", "settled"):
            got, wanted = getattr(own, field), getattr(control, field)
            if not self._same(got, wanted):
                return (*(() if field == "content" else (f"{field}: ",)), *self._loss(got, wanted))
        return ()

    def _field(self, own: Outcome, other: Outcome, field: str) -> Line:
        if field in _COMPARED:
            return (f"{field} ", self._against(getattr(own, field), getattr(other, field)))
        if own.error is None:
            return ()
        theirs = getattr(other.error, field, None)
        return (f"{field} ", self._against(getattr(own.error, field), theirs))


def _costs(outcome: Outcome, costs: Sequence[Cost]) -> Iterator[str]:
    if "connections" in costs and outcome.connections is not None:
        yield count(outcome.connections, "connection")
    if "cpu_ms" in costs and outcome.cpu_ms is not None:
        yield f"{outcome.cpu_ms:,} ms of processor time"


def name(error: Raised) -> str:
    """The code where it tells more than the type. Many errors carry a number, or just "error"."""
    code = error.code
    if isinstance(code, str) and any(map(str.isalpha, code)) and code.lower() != "error":
        return code
    return error.type


def lost_some(outcome: Outcome) -> bool:
    """Whether it is the kind of weak point that has no reason of its own."""
    return outcome.weak and not outcome.reason


def gist(outcome: Outcome | None) -> object:
    """What cuts must share to share a cell."""
    if outcome is None:
        return None
    error = outcome.error and name(outcome.error)
    return outcome.verdict, outcome.verdicts, outcome.flaky, outcome.weak, outcome.relayed, error


def cell(outcomes: Sequence[Outcome], detail: Line, excerpt: Line) -> Line:
    """Outcomes with one gist, such as "hung: `REQUEST_TIMEOUT`, ~403 ms"."""
    first = outcomes[0]
    verdicts = dict.fromkeys((first.verdict, *first.verdicts))
    head = join(" or ", [(Toned(verdict, _tone(verdict)),) for verdict in verdicts])
    if first.weak and not first.verdicts:
        head += (" ", Toned("(weak point)", "doubt"))
    error = (Code(clip(name(first.error), 60)),) if first.error else ()
    time = _time(outcomes) if first.error or first.verdict == "hung" else ()
    flaky = (f"repeats differ in {clip(' and '.join(first.flaky), 80)}",) if first.flaky else ()
    return join(": ", [head, join(", ", [error, detail, excerpt, time, flaky])])


def _tone(verdict: Verdict) -> Tone:
    return "bad" if verdict in DEFECTS else "doubt" if verdict == "unmeasured" else "plain"


def _time(outcomes: Sequence[Outcome]) -> Line:
    times = sorted(outcome.elapsed_ms for outcome in outcomes)
    least, median, most = times[0], times[(len(times) - 1) // 2], times[-1]
    if not most:
        return ()
    return (f"~{median} ms" if most <= least * 1.1 else f"{least}–{most} ms",)
