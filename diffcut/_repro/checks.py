"""What a script compares its observations with, taken from the saved rows.

A check has two lists of alternatives, each of which is a list of tests. Those under `problem`
describe the run that had the problem, and those under `sound` the runs that do not have it. A
player that sees neither cannot tell.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from diffcut._cases.case import Case
from diffcut._common import limits
from diffcut._common.values import Json, is_listed, part_at, same
from diffcut._judge import symptoms
from diffcut._judge.blame import Thrown, blame
from diffcut._judge.contrasts import ERROR_FIELDS, LOG, PRINTED
from diffcut._judge.cut_status import controls
from diffcut._judge.edited import ShownTexts
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.triggers import as_id
from diffcut._judge.value_words import subject_of, value_at
from diffcut._model.digests import digest_in, strays
from diffcut._model.observed import DATA_FIELDS, answer_field, without_durations
from diffcut._model.records import Outcome, Row
from diffcut._model.verdicts import FLAWS
from diffcut._repro.choice import Chosen, UnscriptableError
from diffcut._repro.players.player import passes
from diffcut._streams import framings

_NAMES = {"settled": "returned", "delivered": "items"}
"""A script's reader does not know diffcut's words."""
_AS_SAVED = ("content", "result", "saved", "notes", "requests", "connections")
_NEARLY, _NOTICEABLE = 0.9, 0.3
"""Of a timeout. A call has hung if it took the first, and the second after the stream's end."""
_STAND_IN = re.compile(
    r"<(port|folder|scratch|env|address|duration|time|\d+ spaces|(credential|digest) .+?)>"
)
"""What diffcut writes in place of a value that differs from run to run."""
USE_THE_REPORT = "Quote the report instead, whose command runs this cut with diffcut."


class Test(NamedTuple):
    name: str
    how: str
    """One of the players' `COMPARISONS`, perhaps with a "not" in it."""
    value: Json

    def __invert__(self) -> "Test":
        verb, _, rest = self.how.partition(" ")
        how = self.how.replace(" not", "") if " not" in self.how else f"{verb} not {rest}"
        return self._replace(how=how.strip())


Alternatives: TypeAlias = Sequence[Sequence[Test]]
_NO_ERROR, _ENDS = Test("error", "is", None), Test("running", "is", False)
_UNTOLD = (_NO_ERROR, Test("announced", "is", False))


@dataclass(frozen=True)
class Check:
    expected: str
    """What a sound build does, in words."""
    problem: Alternatives
    sound: Alternatives
    allowed: Sequence[str] = ()
    """Those of the players' `DOUBTS` that are part of the symptom."""
    needs_open_stream: bool = False
    """Whether it takes a server that holds the rest back once the consumer has stopped."""
    linger: float = 0
    """The seconds for which to watch a call that has ended."""


@dataclass(frozen=True)
class Measured:
    """The saved runs that bear on one cut."""

    chosen: Chosen
    row: Row
    case: Case
    has_stray_errors: bool

    @property
    def own(self) -> Outcome:
        return self.chosen.outcome(self.row)

    @property
    def better(self) -> Outcome | None:
        """In a comparison, what the side without the problem did."""
        row = self.row
        sides = {"fixed": row.candidate, "regressed": row.baseline, "changed": row.baseline}
        return sides.get(self.chosen.finding.change or "")

    @property
    def control(self) -> Outcome | None:
        """A sound run of the whole stream."""
        return controls(self.chosen.result, self.chosen.side).get(self.row.content_name)

    @property
    def whole(self) -> Outcome:
        if (whole := self.control) is None:
            raise UnscriptableError(
                "No build took the whole stream, so the result does not say what to expect.",
                "Compare with a release that takes it, and give that result.",
            )
        return whole

    @property
    def failing_items(self) -> list[Json]:
        """The final items with which neither this run nor the whole stream ends."""
        runs = (self.own, self.control)
        usual = [item for run in runs if run for item in run.delivered[-1:]]
        final = self.case.probe.terminal
        return [each for each in final if not any(is_listed(item, [each]) for item in usual)]

    @property
    def raises_its_crash(self) -> bool:
        """Whether the crash is the error that the caller got, and nothing beside it."""
        if (error := self.own.error) is None:
            return False
        thrown = Thrown(error.type, error.message, builtin=True)
        return not self.has_stray_errors or blame([thrown]).client is not None

    def facts(self, run: Outcome) -> dict[str, Json]:
        """What a player would see of a saved run."""
        probe, digests = self.case.probe, self.digests(run)
        seconds = run.elapsed_ms / 1000 if run.verdict == "hung" or run.was_killed else 0.0
        last_is_failure = any(is_listed(item, self.failing_items) for item in run.delivered[-1:])
        return {
            "error": run.error and f"{run.error.type}: {run.error.message}",
            "returned": run.settled,
            "items": run.delivered,
            "inner_items": [item for item in run.delivered if not is_listed(item, probe.terminal)],
            "output": [run.settled, run.delivered, run.content, run.result, run.notes],
            "sent": run.request_log,
            "items_while_open": run.while_open or 0,
            "announced": last_is_failure or is_listed(run.settled, probe.failure),
            "looked_at_store": run.saved is not None,
            "violation": run.reason if run.verdict == "violated" else None,
            "crash": run.reason if run.verdict == "crashed" else None,
            "left_open": run.unclosed == "open",
            "running": run.was_killed,
            **dict.fromkeys(("seconds", "since_first_end", "since_last_end"), seconds),
            **{name: getattr(run, name) for name in _AS_SAVED},
            **{name: {k: it[k] for k in ("size", "matches")} for name, it in digests.items()},
            "unlike_the_file": any(map(strays, digests.values())),
        }

    def digests(self, run: Outcome) -> dict[str, Json]:
        found = {_NAMES.get(it, it): digest_in(getattr(run, it)) for it in DATA_FIELDS}
        return {name: digest for name, digest in found.items() if digest}

    @property
    def answer(self) -> str:
        """The observation that shows whether the caller has all of the answer."""
        name = answer_field(self.whole)
        usual = "items" if getattr(self.whole, name) is None else name
        return next(iter(self.digests(self.whole)), usual)

    def as_in(self, run: Outcome, *names: str) -> list[Test]:
        facts = self.facts(run)
        return [
            Test(name, "is like", _start(run))
            if name == "error" and run.error
            else Test(name, "is", facts[name])
            for name in names
        ]

    def is_steady(self, test: Test) -> bool:
        """Whether its value is the same in every run."""
        text = json.dumps(test.value, ensure_ascii=False)
        if _STAND_IN.search(without_durations(text) if test.name == "notes" else text):
            return False
        # A value that varies while the verdict does not would pass for a change.
        flaky = {_NAMES.get(name, name) for name in self.own.flaky} - {"error"}
        return not (test.how == "is not" and test.name in flaky and not self.own.verdicts)


def check_for(measured: Measured) -> Check:
    own, better = measured.own, measured.better
    check = _of(measured)
    if measured.case.refusal:
        check = replace(check, allowed=[*check.allowed, "unasked"])
    for test in (test for tests in (*check.problem, *check.sound) for test in tests):
        if not measured.is_steady(test):
            raise UnscriptableError(
                "What the probe observes holds a value that differs from run to run, under "
                f"'{test.name}'.",
                "Leave that value out in the probe, and measure again.",
            )
    if "running" not in check.allowed and any(run and run.was_killed for run in (own, better)):
        problem = [[*tests, *[_ENDS] * (not own.was_killed)] for tests in check.problem]
        check = replace(check, problem=problem, allowed=[*check.allowed, "running"])
    return _with_the_other_build(check, measured, better) if better else check


def check_data(check: Check, measured: Measured) -> Json:
    probe, error = measured.case.probe, measured.own.error
    is_change = measured.chosen.finding.change == "changed"
    names = [test.name for tests in (*check.problem, *check.sound) for test in tests]
    return {
        "expected": check.expected,
        "problem": check.problem,
        "sound": check.sound,
        "allowed": check.allowed,
        "shown": [*dict.fromkeys(["error", *names])],
        "verdicts": ["It behaves as the baseline does.", "It differs from the baseline."]
        if is_change
        else ["The problem is gone.", "The problem is there."],
        "failing_values": probe.failure,
        "failing_items": measured.failing_items,
        "final_items": probe.terminal,
        "saved_error": error and error.type,
    }


def _with_the_other_build(check: Check, measured: Measured, better: Outcome) -> Check:
    """Make sure that the script exits with 0 on the build that lacks the problem."""
    facts = measured.facts(better)
    if any(passes(tests, facts.get) for tests in check.problem):
        raise UnscriptableError("A script would see the same on both builds.", USE_THE_REPORT)
    if any(passes(tests, facts.get) for tests in check.sound):
        return check
    names = [t.name for tests in check.problem for t in tests if not passes([t], facts.get)]
    own_way = measured.as_in(better, *dict.fromkeys(["error", *names]))
    return replace(check, sound=[*check.sound, own_way])


def _of(measured: Measured) -> Check:
    if measured.chosen.finding.change == "changed":
        return _changed(measured)
    symptom = symptoms.problem(measured.own)
    kind = f"{symptom.kind} {symptom.detail}".strip() if symptom.kind == symptoms.WEAK else None
    if (make := _CHECKS.get(kind or symptom.kind)) is None:
        raise UnscriptableError(f"No check is known for '{symptom.kind}'.", USE_THE_REPORT)
    return make(measured)


def _by_signs(
    expected: str, signs: Sequence[Test], details: Sequence[Test] = (), sound: Alternatives = ()
) -> Check:
    """The problem is gone once one of its `signs` is. Other `details` alone prove nothing."""
    return Check(expected, [[*signs, *details]], [*([~sign] for sign in signs), *sound])


def _silent(it: Measured) -> Check:
    return _by_signs(
        "an error, or another sign that this is less than the whole answer",
        [*_UNTOLD, *it.as_in(it.own, "returned")],
        it.as_in(it.own, it.answer),
        [it.as_in(it.whole, it.answer)],
    )


def _implied(it: Measured) -> Check:
    own, whole = it.facts(it.own), it.facts(it.whole)
    name = "items" if same(own[it.answer] or None, whole[it.answer] or None) else it.answer
    expected = "an error, as this is less than the whole answer"
    return _by_signs(expected, _UNTOLD, it.as_in(it.own, name), [it.as_in(it.whole, name)])


def _swallowed(it: Measured) -> Check:
    stream, message = it.case.stream, _servers_message(it)
    signs = [*_UNTOLD, *[Test("output", "does not mention", message)] * bool(message)]
    shown = it.as_in(it.own, "returned", "items", "content", "notes")
    details = [test for test in shown if it.is_steady(~test)]
    expected = "an error, or another sign that the server has reported one"
    if it.case.refusal:  # To ask again and get the answer is no swallowing.
        return _by_signs(expected, [*signs, ~it.as_in(it.whole, "content")[0]], details)
    if it.case.probe.later == "same" or stream.fails or not it.control:
        return _by_signs(expected, signs, details)
    # To ask again and get the answer is no swallowing.
    resent = [Test("requests", "is above", 1), *it.as_in(it.whole, "content")]
    details += it.as_in(it.own, "requests")
    return _by_signs(f"{expected}, or the whole answer", signs, details, [resent])


def _broken(it: Measured) -> Check:
    own, better = it.own, it.better
    should_ask = ((better and better.requests) or it.case.stream.fails) and not it.case.refusal
    if own.error and not own.requests and should_ask:
        unasked = [Test("requests", "is", 0)]
        check = _by_signs("a request for the stream", unasked, it.as_in(own, "error"))
        return replace(check, allowed=["unasked"])
    if own.error and (it.case.refusal or not (better or it.control)):  # Nothing shows more.
        return _by_signs("no such error", [Test("error", "is like", f"{own.error.type}:")])
    if it.row.has_edited_events and not (own.error or better):
        if it.facts(own)["announced"]:
            return _by_signs("no sign of a failure", it.as_in(own, "announced"))
        return _text_lost(it)
    right = better if better and not (better.error or better.is_defect) else it.whole
    got, wanted = it.facts(own), it.facts(right)
    wrong = [n for n in ("content", "result", "items", "returned") if not same(got[n], wanted[n])]
    if own.flaw and own.flaw.path:
        field = str(own.flaw.path[0])
        wrong.sort(key=lambda name: name != _NAMES.get(field, field))
    usual = "items" if right.content is None else "content"
    if own.error:
        problem, names = [Test("error", "is like", f"{own.error.type}:")], [usual, "returned"]
    elif wrong:
        problem, names = it.as_in(own, "error", wrong[0]), [*dict.fromkeys([wrong[0], usual])]
    else:
        raise UnscriptableError("The result does not show what is wrong.", USE_THE_REPORT)
    return Check("no error, and the whole answer", [problem], [it.as_in(right, "error", *names)])


def _text_lost(it: Measured) -> Check:
    """No build has taken the edited stream, so only the stream says what is right."""
    recorded = next(each for each in it.case.probe.streams if each.name == it.row.stream)
    control = controls(it.chosen.result, it.chosen.side)[recorded.name]
    for field, text in ShownTexts(recorded, control).lost(
        it.own, it.case.stream, ("content", "result")
    ):
        is_there = Test(field, "does mention", text)
        return Check("all of the text", [[_NO_ERROR, ~is_there]], [[_NO_ERROR, is_there]])
    raise UnscriptableError("The probe does not put the lost text together.", USE_THE_REPORT)


def _altered(it: Measured) -> Check:
    if it.facts(it.own)["unlike_the_file"]:
        signs = [Test("unlike_the_file", "is", True), *[_NO_ERROR] * (not it.own.error)]
        return _by_signs("the file's own bytes, or an error", signs, it.as_in(it.own, it.answer))
    # Where the probe reads several streams, the items go on after a cut in one of them.
    has_gaps = it.whole.requests > 1 or it.chosen.result.conversation
    how, whole = "are among" if has_gaps else "are the first of", it.facts(it.whole)["inner_items"]
    expected = "only items of the whole answer, in their order"
    return Check(expected, [it.as_in(it.own, "items")], [[Test("inner_items", how, whole)]])


def _late(it: Measured) -> Check:
    had, due = it.own.while_open or 0, (it.better and it.better.while_open) or 0
    if due <= had:
        raise UnscriptableError("The probe delivers no item that comes late.", USE_THE_REPORT)
    signs = [Test("items_while_open", "is not above", due - 1)]
    return _by_signs("each item is handed over while the stream is open", signs)


def _message_lost(it: Measured) -> Check:
    signs = [Test(name, "does not mention", _servers_message(it)) for name in ("error", "output")]
    return _by_signs("the server's message reaches the caller", signs)


def _servers_message(it: Measured) -> str:
    stream = it.case.stream
    if refusal := it.case.refusal:
        return ErrorSigns.of_refusal(stream, refusal).message
    return ErrorSigns.of(stream, framings.added_errors(stream) * it.row.traits.sends_error).message


def _unsaved(it: Measured) -> Check:
    own, looked = it.own, Test("looked_at_store", "is", True)
    # A probe that is stopped by an exception may never look at the store.
    has_looked = own.error or it.row.traits.counts_items
    problem = [looked if has_looked else _NO_ERROR, *it.as_in(own, "saved", "content")]
    sound = [[Test(n, "is", v) for n in ("saved", "content")] for v in (own.content, own.saved)]
    sound += [[~looked, *[~_NO_ERROR] * (not it.row.traits.counts_items)]]
    return Check("what is saved is what was shown", [problem], sound)


def _violated(it: Measured) -> Check:
    return _by_signs("the probe's rule holds", [Test("violation", "is not", None)])


def _leaked(it: Measured) -> Check:
    expected = f"once the call has given up, it no longer {it.case.probe.transport.leaves_open}"
    check = _by_signs(expected, [Test("left_open", "is", True)])
    # The client's own timeout would close a leaked stream, so the script looks before that.
    return replace(check, needs_open_stream=True, linger=min(1, round(it.case.timeout / 2, 3)))


def _waiting(it: Measured) -> Check:
    timeout = it.case.timeout
    # The measured call was killed, and might have ended a little later.
    killed_after = 2 * timeout if it.row.traits.keeps_alive else it.own.elapsed_ms / 1000
    long = Test("since_last_end", "is above", round(killed_after, 2))
    expected = f"the call ends, as its timeout is {timeout:g} s"
    return Check(expected, [[~_ENDS], [long]], [[_ENDS, ~long]], allowed=["running"])


def _hung(it: Measured) -> Check:
    own, timeout = it.own, it.case.timeout
    if it.row.traits.stays_open:
        return _waiting(it)
    # A probe that does not read `cut.timeout` may have set a lower limit of its own.
    limit = timeout if own.was_killed else min(timeout, own.elapsed_ms / 1000)
    late = [
        Test("seconds", "is above", round(_NEARLY * limit, 2)),
        Test("since_first_end", "is above", round(_NOTICEABLE * limit, 2)),
    ]
    loops = [Test("requests", "is above", limits.REQUESTS)] * (own.requests > limits.REQUESTS)
    other_error = [~test for test in it.as_in(own, "error") if own.error]
    return Check(
        "the call ends promptly, with no timeout",
        [late, *[loops] * bool(loops), *[[~_ENDS]] * own.was_killed],
        [[_ENDS, ~late[0]], [_ENDS, ~late[1], *other_error]],
        allowed=["running"],
        needs_open_stream=True,
    )


def _crashed(it: Measured) -> Check:
    calm = [Test("crash", "is", None)]
    if it.raises_its_crash:
        calm += [~test for test in it.as_in(it.own, "error")]
    expected = "no failure in the SDK's own code, and no error that nothing can catch"
    return Check(expected, [[~test] for test in calm], [calm], allowed=["crash"], linger=1)


def _changed(it: Measured) -> Check:
    own, before, kind = it.own, it.better, _difference(it)
    assert before
    if kind == LOG:
        return _by_signs("as on the baseline", [~_request_as_before(it, before)])
    name = {"note": "notes", "raises": "error", "stops raising": "error", **_NAMES}.get(kind, kind)
    if name == "content" and same(own.content, before.content):
        name = "items"
    if name not in it.facts(own):
        what = {
            "cpu_ms": "processor time",
            "pause_ms": "how long they wait",
            "unclosed": "what closes the stream in the end",
            PRINTED: "what they print",
            ERROR_FIELDS: "a further field of their error",
        }
        raise UnscriptableError(
            f"The builds differ only in {what.get(kind, 'how diffcut judges them')}, which one run "
            "of a script cannot show.",
            USE_THE_REPORT,
        )
    [as_before] = it.as_in(before, name)
    if name == "error" and before.error and before.error.type != (own.error and own.error.type):
        as_before = as_before._replace(value=f"{before.error.type}:")
    if passes([as_before], it.facts(own).get):
        raise UnscriptableError("The two errors begin alike.", USE_THE_REPORT)
    return _by_signs("as on the baseline", [~as_before])


def _request_as_before(it: Measured, before: Outcome) -> Test:
    contrasts = (each for each in symptoms.own_contrasts(it.row) if each.field == LOG)
    contrast = min(
        contrasts,
        key=lambda each: as_id(subject_of(each, before, it.own)) not in it.chosen.finding.id,
    )
    path = contrast.baseline or contrast.candidate or ()
    request = value_at(before if contrast.baseline else it.own, path[:2])
    part = [*takewhile(lambda key: isinstance(key, str), path[2:])]
    names = [["method"], ["path"], ["body", "method"], ["body", "type"]]
    keys = [each for each in names if part_at(request, tuple(each))] + [part] * bool(part)
    parts = [[each, part_at(request, tuple(each))] for each in keys]
    return Test("sent", "does include" if contrast.baseline else "does not include", parts)


def _difference(it: Measured) -> str:
    """What a `changed` finding is about: the first difference that all of its rows share."""
    aspect, ids = it.chosen.finding.aspect, {*it.chosen.finding.rows}
    if any(each.field == aspect for each in it.row.contrasts):
        return aspect
    others = [symptoms.aspects(row) for row in it.chosen.result.rows if row.id in ids]
    own = symptoms.aspects(it.row)
    shared = [each for each in own if all(each in aspects for aspects in others)]
    return next((each.kind for each in shared or own if each.kind != "verdict"), "verdict")


def _start(run: Outcome) -> str:
    """An error as a player spells it, up to the first part that may differ from run to run."""
    assert run.error
    message = "" if "error" in run.flaky else re.split(r"<|…|[0-9]", run.error.message)[0]
    return f"{run.error.type}: {message[:120]}".rstrip()


_CHECKS: dict[str, Callable[[Measured], Check]] = {
    "crashed": _crashed,
    "hung": _hung,
    "violated": _violated,
    "swallowed": _swallowed,
    "broken": _broken,
    "altered": _altered,
    "unsaved": _unsaved,
    "silent": _silent,
    "leaked": _leaked,
    FLAWS["late"].in_id: _late,
    FLAWS["message"].in_id: _message_lost,
    "reported": _broken,  # It fails although the whole answer has come.
    "weak": _implied,
    "weak raised": _broken,
    "weak announced": _broken,
    "weak waiting": _waiting,
}
