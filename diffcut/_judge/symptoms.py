"""What is wrong at one cut, or what differs there, in a form that cuts of one cause share."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from diffcut._common.values import same
from diffcut._judge.contrasts import ERROR_FIELDS
from diffcut._judge.value_words import subject_of, value_at
from diffcut._model.observed import differences
from diffcut._model.records import Contrast, Outcome, Row
from diffcut._model.verdicts import FATAL, FLAWS, MOVES

WEAK = "weak"
LATE = FLAWS["late"].in_id
_QUOTED_OR_NUMBER = re.compile(r"""\B(?:'[^']*'|"[^"]*"|`[^`]*`)\B|\b\w*\d\w*""")
_WORDS_OF_A_REASON = 12
"""A reason's start says what failed. Its end often quotes the stream, which differs at each cut."""


class Symptom(NamedTuple):
    kind: str
    """A verdict or WEAK. For a change it is what differs: a field of the outcome, or a cost."""
    detail: str = ""
    """What tells two causes of one kind apart, such as an exception's name."""


def problem(outcome: Outcome) -> Symptom:
    verdict, error = outcome.verdict, outcome.error
    if outcome.flaw and (name := FLAWS[outcome.flaw.kind].in_id):
        return Symptom(name)
    if outcome.weak and not outcome.is_defect:
        return Symptom(WEAK, "" if outcome.told == "implied" else outcome.told or "waiting")
    if verdict in ("crashed", "violated"):
        return Symptom(verdict, gist(outcome.why.in_id))
    if verdict == "hung":
        return Symptom(verdict, "killed" if outcome.reason else "")
    # Beside the other verdicts, an exception comes from the cut and not from the defect.
    return Symptom(verdict, error.name if error and verdict in ("broken", "reported") else "")


def aspects(row: Row) -> list[Symptom]:
    """All that differs between the two sides but for their contrasts, the most telling first."""
    before, after = row.baseline, row.candidate
    if not (before and after):
        return []
    found = [*_differences(before, after), *map(Symptom, row.costs)]
    # A file may come from a release that saw a difference where this one sees none.
    return found or [Symptom("verdict")] * (row.change == "changed" and not row.contrasts)


def of_contrasts(row: Row, field: str) -> list[Symptom]:
    before, after = row.baseline, row.candidate
    if not (before and after):
        return []
    subjects = (subject_of(it, before, after) for it in own_contrasts(row) if it.field == field)
    return [Symptom(field, subject) for subject in dict.fromkeys(subjects)]


def own_contrasts(row: Row) -> list[Contrast]:
    """A call that ends in another way may well print something else, or make other requests."""
    before, after = row.baseline, row.candidate
    if not (before and after):
        return []
    ends_alike = bool(before.error) == bool(after.error) and before.requests == after.requests
    is_news = ends_alike and (row.change not in MOVES or row.is_complete)
    own = (it for it in row.contrasts if is_news or (it.baseline and it.candidate))
    return [it for it in own if not _repeats_the_message(it, before, after)]


def _repeats_the_message(contrast: Contrast, before: Outcome, after: Outcome) -> bool:
    """Whether it is a field of the error that only has a part of a message which has changed."""
    old, new = value_at(before, contrast.baseline), value_at(after, contrast.candidate)
    if contrast.field != ERROR_FIELDS or not (before.error and after.error):
        return False
    is_quoted = isinstance(old, str) and old in before.error.message and isinstance(new, str)
    return is_quoted and new in after.error.message and before.error.message != after.error.message


def _differences(before: Outcome, after: Outcome) -> Iterator[Symptom]:
    fields = {*differences(before, after)} - {*before.flaky, *after.flaky}
    if FATAL.issuperset((before.verdict, after.verdict)):  # A clock decides how far those get.
        fields &= {"error"}
    old, new = (each.error.name if each.error else "" for each in (before, after))
    if old != new and "error" in fields:
        yield Symptom("raises", new) if new else Symptom("stops raising", old)
        fields -= {"error", "settled", "result"}
    if before.verdict != after.verdict and not (before.verdicts or after.verdicts):
        yield Symptom("verdict", after.verdict)
    if fields & {"content", "delivered"}:
        yield Symptom("content")
        if all(
            each.delivered and same(each.settled, each.delivered[-1]) for each in (before, after)
        ):
            fields.discard("settled")  # The probe only returns the last item.
    for name in sorted(fields - {"content", "delivered", "notes"}):
        yield Symptom(name)
    for name in before.notes | after.notes if "notes" in fields else ():
        if not same(before.notes.get(name), after.notes.get(name)):
            yield Symptom("note", name)


def gist(reason: str) -> str:
    # The name that is not defined is the cause, and no quotation from the stream.
    is_about_a_name = re.match(r"(\w+ \w+: )?(Name|Reference|Attribute|Import)Error", reason)
    text = reason if is_about_a_name else _QUOTED_OR_NUMBER.sub(" ", reason)
    return " ".join(re.findall(r"\w+", text)[:_WORDS_OF_A_REASON])
