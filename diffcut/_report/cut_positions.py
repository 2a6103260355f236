"""The first column of a table: where and how the response stops, in everyday words."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from diffcut._cases.wire_forms import spelling_phrase
from diffcut._common.values import Json
from diffcut._common.words import clip, count, either
from diffcut._model.records import AS_RECORDED, Row, Sent
from diffcut._model.transport_traits import TransportTraits
from diffcut._report import ranges
from diffcut._report.document import Code, Line, with_code
from diffcut._report.excerpts import label
from diffcut._streams.framings import as_text

_NAMED_SPELLINGS = 2
_LONGEST_NAME = 40
_LONGEST_EVENT = 1 << 20
_FIELD = re.compile(r"^(event|data): ?(.*?)\r?$", re.MULTILINE)
_ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason")
_TEXT_KEYS = ("content", "text", "arguments")


class Positions:
    def __init__(self, streams: Sequence[Sent], transport: TransportTraits) -> None:
        self._transport = transport
        self._sent = {(sent.stream, sent.spelling): sent for sent in streams}

    def describe(self, rows: Sequence[Row], *, name_stream: bool, name_edit: bool = True) -> Line:
        """For rows of one stream and one kind, such as "after 0–3 of 4 events (dropped)"."""
        first = rows[0]
        line: Line = (Code(clip(first.stream, 80)), ": ") if name_stream else ()
        sent = self._sent.get((first.stream, first.spelling))
        edit = with_code(f"when {sent.edit.words}") if sent and sent.edit else ()
        if edit and not first.has_edited_events:
            return (*line, *edit)
        line += self._where(rows)
        if first.cuts != "splits" and not all(row.is_complete for row in rows):
            alike = (row for row in rows if _unit(row) == _unit(first))
            endings = (self._transport.brief(row.ending) for row in alike)
            line += (f" ({either(endings, most=len(rows))})",)
        if first.edit_kind:
            return (*line, ", ", *(edit if edit and name_edit else ("with the edit",)))
        places = ranges.places(rows) if first.cuts != "events" else ""
        return (*line, _spellings(rows), f": {places}" if places else "")

    def _where(self, rows: Sequence[Row]) -> Line:
        first, ks = rows[0], {row.k for row in rows}
        numbers, unit = ranges.numbers(ks, "cut"), _unit(first)
        if "…" not in numbers:
            numbers = " or ".join(numbers.rsplit(", ", 1))
        if first.cuts == "splits":
            return (f"at its end, having come in two pieces split at byte {numbers}",)
        sent = self._sent.get((first.stream, first.spelling))
        if sent and sent.file and unit == "event":
            return (f"after all {count(sent.file.size, 'byte')}",)
        if not first.of:
            return ("at once",)
        if ks == {first.of}:
            whole = f"its only {unit}" if first.of == 1 else f"all {count(first.of, unit)}"
            return (f"after {whole}",)
        counted = f"after {numbers} of {count(first.of, unit)}"
        if unit == "event" and (name := self._last_event(first, max(ks))):
            return (counted, ", the last being " if len(ks) == 1 else ", up to ", *name)
        return (counted,)

    def _last_event(self, row: Row, k: int) -> Line:
        sent = self._sent.get((row.stream, row.spelling if row.edit_kind else AS_RECORDED))
        if sent is None or len(sent.steps) != row.of or not 0 < k <= row.of:
            return ()
        step = sent.body[sent.steps[k - 2] if k > 1 else 0 : sent.steps[k - 1]]
        return _name_of(as_text(sent.content_type, step)[:_LONGEST_EVENT].decode(errors="replace"))


def one_cut(row: Row) -> str:
    """Such as "after 3 events", to tell one cut from the others of its table row."""
    if row.cuts == "splits":
        return f"when split at byte {row.k:,}"
    return f"after {count(row.k, _unit(row))}"


def _unit(row: Row) -> str:
    if row.cuts != "events":
        return "byte"
    return "item" if row.traits.counts_items else "event"


def _name_of(step: str) -> Line:
    fields = _FIELD.findall(step)
    name = next((value for field, value in fields if field == "event"), "message")
    if name and name != "message":
        return (Code(clip(name, _LONGEST_NAME)),)
    if not fields and step.lstrip().startswith(":"):
        return ("a comment",)
    data = "\n".join(value for field, value in fields if field == "data").strip() or step.strip()
    with suppress(ValueError, RecursionError):
        return _name_of_payload(json.loads(data))
    is_word = 0 < len(data) <= _LONGEST_NAME and data.isprintable() and not {*data} & {*'"{\ufffd'}
    return (Code(data),) if is_word else ()


def _name_of_payload(payload: Json) -> Line:
    if name := payload if isinstance(payload, str) else label(payload):
        return (Code(clip(name, _LONGEST_NAME)),)
    for key in ("result", "error") if isinstance(payload, dict) else ():
        if payload.get(key) is not None:
            return (f"the {key}",)
    # The chunks of a chat differ only in what they hold.
    texts = [*_texts(payload)]
    for keys in (_ENDING_KEYS, _TEXT_KEYS):
        for key, text in texts:
            if key in keys:
                pair = f"{key}: {json.dumps(text, ensure_ascii=False)}"
                return (Code(clip(pair, _LONGEST_NAME)),)
    return ()


def _texts(value: Json, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string that is not empty, at any depth, with the key that it stands under."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _texts(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) and value:
        yield key, value


def _spellings(rows: Sequence[Row]) -> str:
    names = [*dict.fromkeys(row.spelling for row in rows)]
    others = [name for name in names if name != AS_RECORDED]
    if not others:
        return ""
    if len(others) > _NAMED_SPELLINGS:
        ways = f"written in {len(others)} other ways ({clip(', '.join(others), 160)})"
    else:
        ways = "with " + either(clip(spelling_phrase(name), 100) for name in others)
    return f", as recorded or {ways}" if AS_RECORDED in names else f", {ways}"
