"""Judging a client that hands on the bytes of an event stream, and so knows of no events."""

import re
from collections.abc import Iterable, Sequence

from diffcut._cases.case import Case
from diffcut._cases.wire_forms import breaks_an_archive, has_length
from diffcut._common.values import BYTES, Json, part_at, text_of
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import Judgement
from diffcut._model.observed import answer_field
from diffcut._streams.stream import Stream

CAUTION = (
    "The probe passes on the bytes of stream {} as they are, so many cuts cannot be judged. "
    "To send it as a download, set body = true in the probe's header."
)
_TELLING_START = 8
_NOT_ASCII = re.compile(r"\\x[0-9a-f]{2}|[^\x00-\x7f]")


def is_unparsed(stream: Stream, controls: Sequence[Observation]) -> bool:
    """If only one build hands on the bytes, that is a change. An item for each event is parsed."""
    if stream.is_body or "body" not in stream.transport.framings:
        return False
    sound = [seen for seen in controls if not seen.failure]

    def are_the_bytes(values: Iterable[Json]) -> bool:
        texts = [_ascii(value) for value in values]
        sent = all(texts) and _ascii(stream.body.decode(errors="replace"))
        return sent in texts and len({text[:_TELLING_START] for text in texts}) == 1

    are_reads = any(len(seen.delivered) < len(stream.steps) for seen in sound)
    are_delivered = are_reads and are_the_bytes(seen.delivered for seen in sound)
    return are_delivered or are_the_bytes(map(_answer, sound))


def judge(found: Judgement, seen: Observation, case: Case) -> Judgement:
    """What is left of a defect where the client has handed on just what was sent."""
    cut, stream = case.cut, case.stream
    if found.verdict not in ("broken", "altered", "swallowed", "silent"):
        return found
    shown, sent = _ascii(_answer(seen)), _ascii(stream.body.decode(errors="replace"))
    has_more = case.refusal or cut.traits.extra or case.is_large or stream.echoes
    if not (has_more or sent.startswith(shown)) or (seen.failure and cut.is_complete):
        return found
    if seen.error:
        return Judgement("reported", told="raised")
    ends_properly = cut.traits.completes and not cut.is_whole
    ends_properly &= not (has_length(cut.spelling) or breaks_an_archive(cut.spelling))
    is_loss = shown != sent and not (has_more or ends_properly or found.verdict == "altered")
    return found if is_loss else Judgement("unjudged")


def _answer(seen: Observation) -> Json:
    return getattr(seen, answer_field(seen)) or seen.saved or seen.delivered


def _ascii(value: Json) -> str:
    """A read may end inside a character, and a client may guess the wrong encoding."""
    pieces = value if isinstance(value, list) else [value]
    return _NOT_ASCII.sub("", "".join(map(_text, pieces)))


def _text(piece: Json) -> str:
    """Node gives bytes that are no text as numbers."""
    numbers = part_at(piece, (BYTES,))
    if isinstance(numbers, list):
        return "".join(chr(it) for it in numbers if it in range(128))
    return text_of(piece) or ""
