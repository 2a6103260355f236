"""A finding in one sentence, built from its trigger and its symptom."""

import re
from collections import Counter
from collections.abc import Sequence

from diffcut._cases.wire_forms import spelling_phrase
from diffcut._common.values import Json, canonical, strings_in
from diffcut._common.words import clip, count, either
from diffcut._judge import first_difference
from diffcut._judge.cut_status import controls
from diffcut._judge.symptoms import WEAK, Symptom
from diffcut._judge.triggers import Trigger
from diffcut._model.endings import ENDINGS
from diffcut._model.observed import OBSERVED
from diffcut._model.place import PARTS, SPECIAL_PARTS
from diffcut._model.records import AS_RECORDED, Outcome, ResultRecord, Row
from diffcut._model.verdicts import VERDICTS, Side

_LONGEST_QUOTE = 80


def of_problem(
    triggers: Sequence[Trigger],
    symptom: Symptom,
    rows: Sequence[Row],
    example: Row,
    side: Side,
    result: ResultRecord,
) -> str:
    own: Outcome = getattr(example, side)
    whole = controls(result, side).get(example.stream)
    if symptom.kind == "broken" and not own.error and whole:
        effect, character = _wrong_answer(own, whole, example, result)
        if triggers[0].kind == "spelling":
            return _capital(f"{character or _spellings(triggers)} {effect}")
    elif symptom.kind == "altered" and whole:
        effect = _alteration(own, whole)
    elif symptom.kind == "leaked":
        effect = result.probe.traits.leaves_open
    else:
        effect = _effect(symptom, own)
    return f"A call {effect} {_circumstance(triggers, rows, result)}"


def of_change(
    triggers: Sequence[Trigger],
    symptom: Symptom,
    rows: Sequence[Row],
    example: Row,
    result: ResultRecord,
) -> str:
    before, after, kind = example.baseline, example.candidate, symptom.kind
    assert before and after
    when = _circumstance(triggers, rows, result)
    if kind == "note":
        old, new = (_note(each, symptom.detail) for each in (before, after))
        return f'The probe\'s note "{_quote(symptom.detail)}" goes from {old} to {new} {when}'
    if kind == "raises":
        names = [_quote(r.baseline.error.name) for r in rows if r.baseline and r.baseline.error]
        effect = f"raises {_quote(symptom.detail)}" + f" in place of {either(names)}" * bool(names)
    elif kind == "stops raising":
        effect = f"no longer raises {_quote(symptom.detail)}"
    elif kind == "requests":
        effect = f"asks for the stream {count(after.requests, 'time')}, not {before.requests:,},"
    elif kind == "connections":
        effect = f"{result.probe.traits.opens(after.connections or 0)}, not {before.connections},"
    elif kind == "cpu_ms":
        effect = f"needs {after.cpu_ms or 0:,} ms of processor time, not {before.cpu_ms or 0:,} ms,"
    elif kind in OBSERVED:
        effect = OBSERVED[kind].changed or f"differs in {OBSERVED[kind].noun}"
    else:
        effect = "ends in another way"
    return f"A call {effect} {when}"


def _effect(symptom: Symptom, own: Outcome) -> str:
    kind = symptom.kind
    if kind == WEAK:
        if own.told == "implied":
            return "loses part of the answer and raises nothing"
        if own.verdict != "reported":
            return "waits on beyond its timeout"
    if kind == "hung":
        return "hangs" if own.reason else "waits out its timeout"
    if (traits := VERDICTS[own.verdict]).effect:
        has_reason = traits.needs_reason and own.reason
        return f"{traits.effect} ({_quote(own.why.brief)})" if has_reason else traits.effect
    return f"raises {_quote(own.error.name)}" if own.error else "fails"


def _wrong_answer(own: Outcome, whole: Outcome, row: Row, result: ResultRecord) -> tuple[str, str]:
    """What became of the answer, and the character at which it breaks off, if it does."""
    found = first_difference.shortfall(own, whole)
    if found is None:
        return "gives a wrong answer", ""
    field, gap = found
    if field == "settled":
        return "changes what the call returns", ""
    if character := _breaks_off_at(gap, row, result):
        return "cuts the data short", character
    if gap.kind == "adds":
        return "adds to the answer", ""
    items = first_difference.gap(own.delivered, whole.delivered)
    if items and items.kind == "lacks" and items.items and len(items.path) == 1:
        if not own.delivered:
            return "loses every event", ""
        if items.items == 1 and items.path[0] in (0, len(own.delivered)):
            return f"loses the {'last' if items.path[0] else 'first'} event", ""
        return "loses events", ""
    return "loses part of the answer" if gap.kind == "lacks" else "garbles the answer", ""


def _breaks_off_at(gap: first_difference.Mismatch, row: Row, result: ResultRecord) -> str:
    """The unprintable character that follows, on the wire, a text that was handed on cut short."""
    sent = (s for s in result.streams if (s.stream, s.spelling) == (row.stream, row.spelling))
    body = next((each.body for each in sent), b"").decode(errors="replace")
    if gap.kind == "lacks" and isinstance(gap.wanted, str):
        following = gap.wanted[:1]
    else:
        text = next(strings_in(gap.got), "")[-_LONGEST_QUOTE:]
        found = re.search(re.escape(text) + r"([^\0-\x7f])", body) if text else None
        following = found[1] if found else ""
    is_cause = following in body and not following.isascii() and not following.isprintable()
    return f"a raw U+{ord(following):04X}" if is_cause else ""


def _alteration(own: Outcome, whole: Outcome) -> str:
    known = Counter(map(canonical, whole.delivered))
    surplus = Counter(map(canonical, own.delivered)) - known
    if not surplus:
        return "skips or reorders events"
    return (
        "repeats events"
        if surplus.keys() <= known.keys()
        else "hands on something that was not sent"
    )


def _circumstance(triggers: Sequence[Trigger], rows: Sequence[Row], result: ResultRecord) -> str:
    trigger = triggers[0]
    if trigger.kind == "spelling":
        return f"on a stream with {_spellings(triggers)}"
    spelled = f", on a stream with {_spellings(triggers)}" * (trigger.spelling != AS_RECORDED)
    if trigger.kind == "stream":
        named = f" {_quote(trigger.name)}" * (len({sent.stream for sent in result.streams}) > 1)
        if any(sent.fails for sent in result.streams if sent.stream == trigger.name):
            return f"when the stream{named} ends in an error"
        return f"on the complete stream{named}"
    if trigger.kind == "split":
        parts = (part for part, name in SPECIAL_PARTS.items() if name == trigger.name)
        place = "".join(f", split {PARTS[part]}" for part in parts)
        return f"when the stream arrives in two reads{place}{spelled}"
    transport = result.probe.traits
    is_any_end = len({ENDINGS[each.name].completes for each in triggers}) > 1
    clause = f"the {transport.noun} ends early" if is_any_end else transport.clause(trigger.name)
    if trigger.kind == "end":
        return f"when {clause} after the whole answer{spelled}"
    is_inside = all(row.place and row.place.relation == "in" for row in rows)
    return f"when {clause}{' in the middle of an event' * is_inside}{spelled}"


def _spellings(triggers: Sequence[Trigger]) -> str:
    return either([spelling_phrase(each.spelling) for each in triggers], most=len(triggers))


def _note(outcome: Outcome, name: str) -> str:
    value: Json = outcome.notes.get(name)
    return _quote(canonical(value).decode()) if name in outcome.notes else "unset"


def _quote(text: str) -> str:
    return clip(text, _LONGEST_QUOTE)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
