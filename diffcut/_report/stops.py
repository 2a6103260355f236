"""The first column of a table: where and how the response stops, in everyday words."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from diffcut._model.result import AS_RECORDED, Row, Sent
from diffcut._model.values import Json
from diffcut._model.words import either
from diffcut._report import ranges
from diffcut._report.document import Code, Line
from diffcut._report.excerpts import label
from diffcut._report.text import clip
from diffcut._streams.spellings import spelling_phrase

TITLE = "the response stops"
_NAMED_SPELLINGS = 2
_LONGEST_NAME = 40
_LONGEST_EVENT = 1 << 20
_FIELD = re.compile(r"^(event|data): ?(.*?)\r?$", re.MULTILINE)
_ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason")
_TEXT_KEYS = ("content", "text", "arguments")


class Stops:
    def __init__(self, streams: Sequence[Sent]) -> None:
        self._recorded = {s.stream: s for s in streams if s.spelling == AS_RECORDED}

    def describe(self, rows: Sequence[Row], *, name_stream: bool) -> Line:
        """For rows of one stream and one kind, such as "after 0–3 of 4 events (dropped)"."""
        first = rows[0]
        stream = (Code(clip(first.stream, 80)), ": ") if name_stream else ()
        endings = either((row.traits.brief for row in rows), most=len(rows))
        is_plain = first.cuts == "splits" or all(row.is_complete for row in rows)
        return (*stream, *self._where(rows), f" ({endings})" * (not is_plain), _spellings(rows))

    def _where(self, rows: Sequence[Row]) -> Line:
        first, ks = rows[0], {row.k for row in rows}
        numbers = ranges.numbers(ks, "cut")
        numbers = numbers if "…" in numbers else " or ".join(numbers.rsplit(", ", 1))
        if first.cuts == "splits":
            return (
                f"only at its end, but comes in two reads, split at byte {numbers}{_places(rows)}",
            )
        unit = (
            "bytes" if first.cuts == "bytes" else "items" if first.traits.counts_items else "events"
        )
        if ks == {first.of}:
            return (f"after all {first.of:,} {unit}",)
        counted = f"after {numbers} of {first.of:,} {unit}"
        if unit != "events":
            return (counted + _places(rows),)
        name = self._name(first.stream, max(ks))
        return (
            (counted, ", the last being " if len(ks) == 1 else ", up to ", *name)
            if name
            else (counted,)
        )

    def _name(self, stream: str, k: int) -> Line:
        """Of the event that a cut at k follows."""
        sent = self._recorded.get(stream)
        if sent is None or not 0 < k <= len(sent.steps):
            return ()
        step = sent.body[sent.steps[k - 2] if k > 1 else 0 : sent.steps[k - 1]]
        return _name_of(step[:_LONGEST_EVENT].decode(errors="replace"))


def _name_of(step: str) -> Line:
    fields = _FIELD.findall(step)
    name = next((value for field, value in fields if field == "event"), "message")
    data = "\n".join(value for field, value in fields if field == "data") or step.strip()
    if name and name != "message":
        return (Code(clip(name, _LONGEST_NAME)),)
    if data.startswith(":"):
        return ("a comment",)
    with suppress(ValueError, RecursionError):
        return _name_of_payload(json.loads(data))
    is_word = len(data) <= _LONGEST_NAME and data.isprintable() and '"' not in data
    return (Code(data),) if data and is_word else ()


def _name_of_payload(payload: Json) -> Line:
    if name := label(payload):
        return (Code(name),)
    if isinstance(payload, str):
        return (Code(clip(payload, _LONGEST_NAME)),)
    if isinstance(payload, dict) and (
        key := next((k for k in ("result", "error") if k in payload), "")
    ):
        return (f"the {key}",)
    for keys in (_ENDING_KEYS, _TEXT_KEYS):  # Chunks of a chat differ only in what they hold.
        if found := _find(payload, keys):
            return (
                Code(
                    clip(f"{found[0]}: {json.dumps(found[1], ensure_ascii=False)}", _LONGEST_NAME)
                ),
            )
    return ()


def _find(value: Json, keys: Sequence[str]) -> tuple[str, str] | None:
    pairs = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, item in pairs:
        if (
            found := (str(key), item)
            if key in keys and isinstance(item, str) and item
            else _find(item, keys)
        ):
            return found
    return None


def _places(rows: Sequence[Row]) -> str:
    return f": {places}" if (places := ranges.places(rows)) else ""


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
