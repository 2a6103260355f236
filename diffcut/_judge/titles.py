"""A finding in one sentence, built from its trigger and its symptom."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import astuple

from diffcut._cases.wire_forms import spelling_phrase
from diffcut._common.values import fingerprint, same, strings_in
from diffcut._common.words import clip, count, either
from diffcut._judge import first_difference, value_words
from diffcut._judge.contrasts import ERROR_FIELDS, LOG, PRINTED
from diffcut._judge.cut_status import controls
from diffcut._judge.symptoms import WEAK, Symptom, aspects, own_contrasts
from diffcut._judge.triggers import Trigger
from diffcut._judge.value_words import code, set_off
from diffcut._model.digests import strays
from diffcut._model.endings import ENDINGS
from diffcut._model.observed import DATA_FIELDS
from diffcut._model.place import PARTS, SPECIAL_PARTS
from diffcut._model.records import AS_RECORDED, Outcome, ResultRecord, Row
from diffcut._model.verdicts import FLAWS, VERDICTS, Side
from diffcut._streams.stock import RICH

_LONGEST_QUOTE = 80
_CLOSES = {
    None: "closes the stream",
    "open": "leaves the stream open",
    "collected": "leaves closing the stream to garbage collection",
    "with-client": "leaves the stream open until the whole client is closed",
}


def of_problem(
    triggers: Sequence[Trigger],
    symptom: Symptom,
    rows: Sequence[Row],
    example: Row,
    side: Side,
    result: ResultRecord,
) -> str:
    own: Outcome = getattr(example, side)
    whole = controls(result, side).get(example.content_name)
    when, flaw = _circumstance(triggers, rows, result), own.flaw
    if flaw and flaw.kind == "value" and example.baseline and example.candidate:
        moved = value_words.moved(flaw.path or ("content",), example.baseline, example.candidate)
        return _stated(moved, triggers, when, result)
    if flaw:
        effect = FLAWS[flaw.kind].effect
        if flaw.kind == "unraised" and example.baseline and example.baseline.error:
            when += f", where it raised {_quote(example.baseline.error.name)} before"
    elif symptom.kind == "broken" and example.has_edited_events and own.reason:
        effect = "loses part of the answer and raises nothing"
    elif symptom.kind == "broken" and not own.error and whole:
        effect, character = _wrong_answer(own, whole, example, result)
        if not effect and (lack := first_difference.shortfall(own, whole)):
            place, got, wanted, has_other_length = value_words.sides((lack[0],), whole, own)
            verb = "has" if has_other_length else "is"
            return _capital(f"{place} {verb} {got} in place of {wanted} {when}")
        effect = effect or VERDICTS["broken"].cell
        if triggers[0].kind == "spelling":
            return _capital(f"{character or _spellings(triggers)} {effect}")
    elif symptom.kind == "altered" and whole:
        effect = _alteration(own, whole)
    elif symptom.kind == "leaked":
        effect = result.probe.traits.leaves_open
    else:
        effect = _effect(symptom, own)
    return f"A call {effect} {when}"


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
    if words := _difference(symptom, example, before, after):
        return _stated(words, triggers, when, result)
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
    elif kind == "pause_ms":
        ms = f"{after.pause_ms or 0:,} ms before its next request, not {before.pause_ms or 0:,} ms,"
        effect = f"waits {ms}"
    elif kind == "unclosed":
        effect = f"now {_CLOSES[after.unclosed]}, where the older build {_CLOSES[before.unclosed]},"
    else:
        now, was = (VERDICTS[it.verdict].cell or _CLOSES["open"] for it in (after, before))
        effect = f"now {now}, where the older build {was},"
    return f"A call {effect} {when}"


def _difference(symptom: Symptom, row: Row, before: Outcome, after: Outcome) -> str | None:
    """For a symptom that is a value, what it was and what it is."""
    kind = symptom.kind
    if kind == "note":
        old, new = (each.notes.get(symptom.detail) for each in (before, after))
        name = f"the probe's note {set_off(symptom.detail)}"
        if old is None or new is None:
            return f"{name} is {'no longer' if new is None else 'now'} set"
        return f"{name} is now {code(new, old)}, and was {code(old, new)}"
    if kind == "error" and before.error and after.error:
        old, new = next(
            pair
            for pair in zip(astuple(before.error), astuple(after.error), strict=True)
            if pair[0] != pair[1]
        )
        return f"the error now says {code(new, old)}, and said {code(old, new)}"
    contrasts = [each for each in own_contrasts(row) if each.field == kind]
    contrasts.sort(key=lambda it: value_words.subject_of(it, before, after) != symptom.detail)
    if contrasts and kind in (LOG, PRINTED, ERROR_FIELDS):
        return value_words.of_contrasts(contrasts, before, after)
    if contrasts and (row.edit_kind or symptom not in aspects(row)):
        return value_words.moved(contrasts[0].candidate or (kind,), before, after)
    if kind not in DATA_FIELDS:
        return None
    is_of_items = kind == "content" and same(before.content, after.content)
    return value_words.moved(("delivered" if is_of_items else kind,), before, after)


def _stated(words: str, triggers: Sequence[Trigger], when: str, result: ResultRecord) -> str:
    """What holds on the only stream, sent whole, needs no further word."""
    is_plain = triggers[0].kind == "stream" and not _needs_its_name(triggers[0].name, result)
    return _capital(words if is_plain else f"{when}, {words}")


def _needs_its_name(stream: str, result: ResultRecord) -> bool:
    """A rich stock stream is only an addition to the others."""
    names = {sent.stream for sent in result.streams} - {stream}
    return any(not name.endswith(RICH) for name in names)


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
    """What the answer has lost, if that is all, and any character at which it breaks off."""
    found = first_difference.shortfall(own, whole)
    if found is None or found[0] == "settled":
        return "", ""
    gap = found[1]
    if character := _breaks_off_at(gap, row, result):
        return "cuts the data short", character
    items = first_difference.gap(own.delivered, whole.delivered)
    if items and items.kind == "lacks" and items.items and len(items.path) == 1:
        if not own.delivered:
            return "loses every event", ""
        if items.items == 1 and items.path[0] in (0, len(own.delivered)):
            return f"loses the {'last' if items.path[0] else 'first'} event", ""
        return "loses events", ""
    return "loses part of the answer" * (gap.kind == "lacks" and found[0] == "content"), ""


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
    if any(strays(getattr(own, name)) for name in DATA_FIELDS):
        return "ends up with other bytes than the file's"
    known = Counter(map(fingerprint, whole.delivered))
    surplus = Counter(map(fingerprint, own.delivered)) - known
    if not surplus:
        return "skips or reorders events"
    return (
        "repeats events"
        if surplus.keys() <= known.keys()
        else "hands on something that was not sent"
    )


def _circumstance(triggers: Sequence[Trigger], rows: Sequence[Row], result: ResultRecord) -> str:
    trigger = triggers[0]
    if trigger.kind == "open":
        return "while the stream is open"
    if trigger.kind == "edit":
        return f"when {trigger.name}"
    if trigger.kind == "spelling":
        return f"on a stream with {_spellings(triggers)}"
    spelled = f", on a stream with {_spellings(triggers)}" * (trigger.spelling != AS_RECORDED)
    if trigger.kind == "stream":
        named = f" {_quote(trigger.name)}" * _needs_its_name(trigger.name, result)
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
    """A joined spelling has an "and" of its own, so it is not named beside others."""
    names = [each.spelling for each in triggers]
    single = [name for name in names if "+" not in name] or names[:1]
    return either(map(spelling_phrase, single), most=len(single))


def _quote(text: str) -> str:
    return clip(text, _LONGEST_QUOTE)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
