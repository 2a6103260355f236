"""Signs that a probe sees too little for its verdicts to mean much."""

import re
from collections.abc import Iterator, Sequence

from diffcut._common.values import fingerprint, is_empty, same, strings_in
from diffcut._common.words import some
from diffcut._model.digests import digest_in
from diffcut._model.endings import CLEAN
from diffcut._model.observed import differences
from diffcut._model.records import AS_RECORDED, SIDES, Control, Outcome, Row
from diffcut._probe.probe import Probe
from diffcut._streams.stream import Stream

_CHECK = "Check that it awaits the whole stream and swallows no exception."
_RETURN = "Return the SDK's own sign of completion, such as its finish reason or its status."

# These read Python and JavaScript alike. A function ends where a line is no longer indented.
_FUNCTION = r"(?m)^(?![\s#/]).*\b{}\b.*\n(?:[ \t)].*\n|\n)*"
_RETURNED = re.compile(r"(?:^|[;:{)])[ \t]*return\b(.*)", re.MULTILINE)
_LITERAL = re.compile(
    r"""(?:"[^"]*"|'[^']*'|`[^`$]*`|\w+:|\d|(?:[Tt]rue|[Ff]alse|None|null|undefined)\b"""
    r"|[-.,:;()\[\]{}\s])*+(?:(?:#|//).*)?"
)


def probe_warnings(probe: Probe, controls: Sequence[Control], rows: Sequence[Row]) -> Iterator[str]:
    """Cautions about the probe, the most basic first."""
    yield from (f"{stream.name}: {text}" for stream in probe.streams for text in stream.cautions)
    wholes = [each for control in controls for side in SIDES if (each := getattr(control, side))]
    # A probe that checks an invariant of its own may need to see no more.
    if ".violate(" not in probe.text:
        yield from _sees_too_little(probe, controls, wholes, rows)
    outcomes = [outcome for row in rows for _, outcome in row.outcomes()]
    # A download or a call that ends with a status has no other sign of a cut than an error.
    has_signs = not (probe.transport.has_status or any(each.is_body for each in probe.streams))
    is_silent = has_signs and any(outcome.verdict == "silent" for outcome in outcomes)
    if is_silent and _returns_a_constant(probe):
        yield (
            "The probe returns a constant, whatever the SDK says. So a cut reads as `silent` even "
            f"if the SDK tells of it without raising. {_RETURN}"
        )
    if probe.imports.named and (escaped := {*_newly_raised(rows)}):
        yield (
            f"The candidate lets {some(sorted(escaped))} out of the probe's local code, where the "
            "baseline raised nothing. Check whether a handler there was meant to catch that."
        )
    # With a single event, the last event and the whole content are the same thing.
    is_long = all(len(stream.events) > 1 for stream in probe.streams)
    is_implied = any(outcome.told == "implied" for outcome in outcomes)
    if is_long and is_implied and any(map(_returns_its_content, wholes)):
        yield (
            "The probe returns the content. So any cut that loses some reads as `reported`, even "
            f"if the SDK gave no sign of it. {_RETURN}"
        )


def _newly_raised(rows: Sequence[Row]) -> Iterator[str]:
    for before, after in ((row.baseline, row.candidate) for row in rows):
        if before and after and after.error and not (before.error or before.was_killed):
            yield after.error.type


def _sees_too_little(
    probe: Probe, controls: Sequence[Control], wholes: Sequence[Outcome], rows: Sequence[Row]
) -> Iterator[str]:
    """Each of these is said only if it holds for every stream on every side."""
    failing = {stream.name for stream in probe.streams if stream.fails}
    if all(control.stream in failing for control in controls):
        return
    wholes = [whole for whole in wholes if not whole.error]
    rows = [row for row in rows if row.stream not in failing]
    is_body = any(stream.is_body for stream in probe.streams)
    if _suffices(0, controls, rows):
        yield f"The probe sees the same in an empty stream as in the whole one. {_CHECK}"
    elif _suffices(1, controls, rows):
        yield f"The probe sees the same in the first event as in the whole stream. {_CHECK}"
    elif wholes and not any(_shows_content(whole, is_body=is_body) for whole in wholes):
        yield (
            "The probe shows no content for the whole stream, so a silent loss cannot be seen. "
            "Pass what a user would see to cut.content, or the final object to cut.result."
        )
    elif wholes and all(map(_shows_one_value, wholes)) and any(map(_has_variety, probe.streams)):
        yield (
            "All that the probe passes on looks the same, so a change in it cannot be seen. If "
            "those are objects with no public fields, pass on what a caller reads from them."
        )


def _shows_one_value(whole: Outcome) -> bool:
    shown = whole.content if isinstance(whole.content, list) else [whole.content or whole.result]
    return len(whole.delivered) > 1 and len({*map(fingerprint, [*whole.delivered, *shown])}) == 1


def _has_variety(stream: Stream) -> bool:
    return len({fingerprint(event.payload) for event in stream.events}) > 1


def _shows_content(whole: Outcome, *, is_body: bool) -> bool:
    of_a_body = (whole.delivered, digest_in(whole.saved)) * is_body
    return not is_empty([whole.content, whole.result, *of_a_body])


def _suffices(k: int, controls: Sequence[Control], rows: Sequence[Row]) -> bool:
    """Whether k events give all that the whole does. A last event may well add nothing."""
    by_stream = {control.stream: control for control in controls}
    wanted = AS_RECORDED, "events", CLEAN, k
    short = [r for r in rows if (r.spelling, r.cuts, r.ending, r.k) == wanted and r.of > 2 * k]
    return bool(short) and not any(
        seen.is_defect or differences(seen, getattr(by_stream[row.stream], side))
        for row in short
        for side, seen in row.outcomes()
    )


def _returns_a_constant(probe: Probe) -> bool:
    """Only the text can tell: an SDK that always says "stop" gives the same observations."""
    body = "".join(re.findall(_FUNCTION.format(probe.function), probe.text))
    returned = [text.strip(" ;") for text in _RETURNED.findall(body)]
    # An opening bracket at a line's end may go on with anything.
    literals = [t for t in returned if _LITERAL.fullmatch(t) and not t.endswith(("(", "[", "{"))]
    ends_with_one = not returned or returned[-1] in literals
    return bool(body) and ends_with_one and len(set(literals) - {""}) <= 1


def _returns_its_content(whole: Outcome) -> bool:
    """That is, the content itself, something that holds it, or its length."""
    shown = whole.delivered if is_empty(whole.content) else whole.content
    text = "".join(strings_in(shown))
    lengths = [len(text), len(whole.delivered), *([len(shown)] if isinstance(shown, list) else [])]
    if is_empty(shown):
        return False
    holds_it = bool(text) and text.strip() in "".join(strings_in(whole.settled))
    return holds_it or any(same(whole.settled, each) for each in (shown, *lengths))
