"""The one condition by which a script tells that a finding's symptom is there.

A script keeps what its call showed in a record whose fields the tests here name. The judge needs
the control and many runs to weigh one symptom against another. A script needs neither: it knows
which symptom to look for, and has the sound values as literals.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from diffcut._cases.case import Case as Scenario
from diffcut._common import limits
from diffcut._common.values import Json, is_listed, same
from diffcut._judge import symptoms
from diffcut._judge.error_signs import ErrorSigns
from diffcut._model.observed import differences, without_durations
from diffcut._model.records import Outcome, Row
from diffcut._repro.choice import Chosen, UnscriptableError
from diffcut._streams import framings

_SHOWN = ("content", "delivered", "settled")
_NEARLY, _NOTICEABLE = 0.9, 0.3
"""Of a timeout. A call has hung if it took the first, and the second after the stream's end."""
_STAND_IN = re.compile(r"<(varies|port|folder|scratch|env|address|duration|\d+ spaces)>")
"""What diffcut writes in place of a value that differs from run to run."""
_USE_THE_REPORT = "Quote the report instead, whose command runs this cut with diffcut."


class Test(NamedTuple):
    how: str
    """The templates say what each kind means."""
    field: str = ""
    value: Json = None
    holds: bool = True

    def __invert__(self) -> "Test":
        return self._replace(holds=not self.holds)


Clause: TypeAlias = Sequence[Test]


@dataclass(frozen=True)
class Check:
    expected: str
    """What a sound build does, in words that lead up to `values`."""
    any_of: Sequence[Clause]
    """The symptom is there if all the tests of one clause hold."""
    values: Mapping[str, Json] = field(default_factory=dict)
    shown: Sequence[str] = ("settled", "content")
    """The fields to print, beside the error."""
    process_ends: bool = False
    """Whether the symptom is that the process dies, which only another process can see."""
    needs_open_stream: bool = False
    """Whether it takes a server that holds the rest back once the consumer has stopped."""
    may_wait: bool = False
    """Otherwise a call that never ends has another problem, and the script cannot tell."""
    may_not_ask: bool = False
    """Whether the symptom comes before the request for the stream."""

    @property
    def tests(self) -> list[Test]:
        return [test for clause in self.any_of for test in clause]

    @property
    def fields(self) -> set[str]:
        notes = ["notes"] * any(test.how == "mentions" for test in self.tests)
        return {*self.shown, *notes, *(test.field for test in self.tests)}


class _Case(NamedTuple):
    row: Row
    scenario: Scenario
    own: Outcome
    better: Outcome | None
    whole: Outcome | None


def check_for(chosen: Chosen, row: Row, scenario: Scenario) -> Check:
    case = _Case(row, scenario, chosen.outcome(row), chosen.better(row), chosen.whole(row))
    check = _check(chosen, case)
    shown = _as_json(
        [*check.values.values(), without_durations(_as_json(check.values.get("notes")))]
    )
    if found := _STAND_IN.search(shown):
        raise UnscriptableError(
            f"What the probe observes holds a value that differs from run to run: {found[0]}.",
            "Leave that value out in the probe, and measure again.",
        )
    is_killed = any(each and each.was_killed for each in (case.own, case.better))
    return replace(check, may_wait=check.may_wait or is_killed)


def _check(chosen: Chosen, case: _Case) -> Check:
    if chosen.finding.change == "changed":
        return _changed(case, chosen.difference(case.row))
    symptom = symptoms.problem(case.own)
    kind = f"{symptom.kind} {symptom.detail}".strip() if symptom.kind == symptoms.WEAK else None
    if (make := _CHECKS.get(kind or symptom.kind)) is None:
        raise UnscriptableError(f"No check is known for '{symptom.kind}'.", _USE_THE_REPORT)
    return make(case)


def _whole(case: _Case) -> Outcome:
    if case.whole is None:
        raise UnscriptableError(
            "No build took the whole stream, so the result does not say what to expect.",
            "Compare with a release that takes it, and give that result.",
        )
    return case.whole


def _untold(case: _Case) -> list[Test]:
    """The call raises nothing, and gives no sign of failure that the probe's header names."""
    probe, whole = case.scenario.probe, case.whole
    usual = [*case.own.delivered[-1:], *(whole.delivered[-1:] if whole else ())]
    ends = [each for each in probe.terminal if not any(is_listed(it, [each]) for it in usual)]
    return [
        ~Test("set", "error"),
        *[~Test("listed", "settled", [*probe.failure])] * bool(probe.failure),
        *[~Test("last", "delivered", ends)] * bool(ends),
    ]


def _silent(case: _Case) -> Check:
    whole = _whole(case)
    return Check(
        "an error, or another sign that this is less than the whole answer:",
        [[*_untold(case), Test("same", "settled"), ~Test("same", "content")]],
        {"settled": case.own.settled, "content": whole.content},
    )


def _implied(case: _Case) -> Check:
    whole = _whole(case)
    name = "delivered" if same(case.own.content or None, whole.content or None) else "content"
    return Check(
        "an error, as this is less than the whole answer:",
        [[*_untold(case), ~Test("same", name)]],
        {name: getattr(whole, name)},
        ("settled", name),
    )


def _broken(case: _Case) -> Check:
    own, better = case.own, case.better
    if (
        own.error
        and not own.requests
        and ((better and better.requests) or case.scenario.stream.fails)
    ):
        tests = [Test("raises", "error", _start(own))]
        return Check("a request for the stream", [tests], may_not_ask=True)
    right = better if better and not (better.error or better.is_defect) else _whole(case)
    wrong = [name for name in _SHOWN if name in differences(own, right)]
    if not (wrong or own.error):
        raise UnscriptableError("The result does not show what is wrong.", _USE_THE_REPORT)
    usual = "delivered" if right.content is None else "content"
    names = [usual, "settled"] if own.error else [*dict.fromkeys([wrong[0], usual])]
    if right.delivered and same(right.settled, right.delivered[-1]) and names[1:] == ["settled"]:
        names.pop()  # The probe only returns the last item.
    return Check(
        "no error, and",
        [[Test("set", "error")], *([~Test("same", name)] for name in names)],
        {name: getattr(right, name) for name in names},
        names,
    )


def _altered(case: _Case) -> Check:
    whole, terminal = _whole(case), [*case.scenario.probe.terminal]
    # Where the probe reads several streams, the items go on after a cut in one of them.
    has_gaps = whole.requests > 1 or bool(case.scenario.probe.conversation)
    return Check(
        "only these items, in this order:" if has_gaps else "only the first items of",
        [[~Test("among" if has_gaps else "begins", "delivered", terminal)]],
        {"delivered": whole.delivered},
        ["delivered"],
    )


def _swallowed(case: _Case) -> Check:
    own, stream = case.own, case.scenario.stream
    signs = ErrorSigns.of(stream, framings.added_errors(stream) * case.row.traits.sends_error)
    texts = {*map(_as_json, signs.whole), *(_as_json(each)[1:-1] for each in signs.within)}
    texts |= {str(signs.code)} if signs.code else set()
    usual = _as_json([own.settled, own.delivered, own.content, own.notes])
    texts = {text for text in texts if text not in usual}
    shortest = sorted(text for text in texts if not any(each in text for each in texts - {text}))
    tests = [*_untold(case), *[~Test("mentions", value=shortest)] * bool(shortest)]
    told = "an error, or another sign that the server has reported one"
    if case.scenario.probe.later == "same" or case.whole is None or stream.fails:
        return Check(told, [tests])
    # To ask again and get the answer is no swallowing.
    resent = [[*tests, ~Test("same", "content")], [*tests, ~Test("above", "requests", 1)]]
    return Check(f"{told}, or the whole answer:", resent, {"content": case.whole.content})


def _unsaved(case: _Case) -> Check:
    # A probe that is stopped by an exception may never look at the store.
    looked = [Test("set", "saves")] if case.own.error or case.row.traits.counts_items else []
    clauses = [[Test("unsaved"), Test("set", "saves")]]
    clauses += [] if looked else [[Test("unsaved"), ~Test("set", "error")]]
    return Check("what is saved is what was shown", clauses, shown=["saved", "content"])


def _violated(case: _Case) -> Check:
    return Check("the probe's rule holds", [[Test("set", "violation")]], shown=["violation"])


def _leaked(case: _Case) -> Check:
    expected = (
        f"once the call has given up, it no longer {case.scenario.probe.transport.leaves_open}"
    )
    return Check(
        expected, [[Test("set", "left_open")]], shown=["left_open"], needs_open_stream=True
    )


def _waiting(case: _Case) -> Check:
    expected = f"the call ends, as its timeout is {case.scenario.timeout:g} s"
    return Check(expected, [[Test("set", "running")]], shown=["seconds"], may_wait=True)


def _hung(case: _Case) -> Check:
    own, timeout = case.own, case.scenario.timeout
    if case.row.traits.stays_open:
        return _waiting(case)
    # A probe that does not read `cut.timeout` may have set a lower limit of its own.
    limit = timeout if own.reason else min(timeout, own.elapsed_ms / 1000)
    tests = [
        Test("above", "seconds", round(_NEARLY * limit, 2)),
        Test("above", "waited", round(_NOTICEABLE * limit, 2)),
    ]
    loops = [[Test("above", "requests", limits.REQUESTS)]] * (own.requests > limits.REQUESTS)
    shown = ["seconds", *["requests"] * (own.requests > 1)]
    expected = "the call ends promptly, with no timeout"
    clauses = [tests, *loops, *[[Test("set", "running")]] * own.was_killed]
    return Check(expected, clauses, shown=shown, needs_open_stream=True, may_wait=True)


def _crashed(case: _Case) -> Check:
    own, reason = case.own, case.own.reason or ""
    if reason.startswith("the process"):
        return Check("the process lives on", [], process_ends=True)
    if reason.startswith("it called sys.exit"):
        return Check("the process lives on", [[Test("raises", "error", "SystemExit")]])
    if reason.startswith("its own code failed") and own.error:
        tests = [Test("raises", "error", _start(own))]
        return Check("no failure in the SDK's own code", [tests])
    return Check("no error that nothing can catch", [[Test("set", "uncaught")]], shown=["uncaught"])


def _changed(case: _Case, difference: symptoms.Symptom) -> Check:
    own, before, kind = case.own, case.better, difference.kind
    assert before
    expected = "as on the baseline,"
    if kind in ("raises", "stops raising", "error"):
        if before.error is None:
            return Check(f"{expected} no error", [[Test("set", "error")]])
        start = _start(before) if kind == "error" or _is_same_type(own, before) else None
        start = start or f"{before.error.type}:"
        if own.error and f"{own.error.type}: {own.error.message}".startswith(start):
            raise UnscriptableError("The two errors begin alike.", _USE_THE_REPORT)
        return Check(f"{expected} {start.removesuffix(':')}", [[~Test("raises", "error", start)]])
    name = {"note": "notes"}.get(kind, kind)
    if kind == "content" and same(own.content, before.content):
        name = "delivered"
    if name not in (*_SHOWN, "saved", "notes", "requests", "connections"):
        what = {"cpu_ms": "processor time", "unclosed": "when garbage is collected"}
        raise UnscriptableError(
            f"The builds differ only in {what.get(kind, 'how diffcut judges them')}, which one run "
            "of a script cannot show.",
            _USE_THE_REPORT,
        )
    return Check(expected, [[~Test("same", name)]], {name: getattr(before, name)}, [name])


def _is_same_type(one: Outcome, other: Outcome) -> bool:
    return bool(one.error and other.error and one.error.type == other.error.type)


def _start(outcome: Outcome) -> str:
    """An error as a script spells it, up to the first part that may differ from run to run."""
    error = outcome.error
    assert error
    return f"{error.type}: {re.split(r'<|…|[0-9]', error.message)[0][:120]}".rstrip()


def _as_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


_CHECKS: dict[str, Callable[[_Case], Check]] = {
    "crashed": _crashed,
    "hung": _hung,
    "violated": _violated,
    "swallowed": _swallowed,
    "broken": _broken,
    "altered": _altered,
    "unsaved": _unsaved,
    "silent": _silent,
    "leaked": _leaked,
    "reported": _broken,  # It fails although the whole answer has come.
    "weak": _implied,
    "weak raised": _broken,
    "weak announced": _broken,
    "weak waiting": _waiting,
}
