"""Observed values in a few words: the start of one, or the place where two part."""

import json
from collections.abc import Callable
from typing import TypeVar

from diffcut._model.values import Json, is_empty, same, shared_start
from diffcut._report.document import Code, Line
from diffcut._report.text import clip

_LENGTH = 60
_CONTEXT = 20
T = TypeVar("T")

_ENTRIES = 4096


def show(value: Json) -> Code:
    """As JSON, so that `true` and `"true"` differ."""
    return Code(clip(_json(value), _LENGTH))


def against(value: Json, other: Json) -> Code:
    """A value, from shortly before the place where it parts from the other."""
    text = _json(value)
    if len(text) <= _LENGTH:
        return Code(text)
    start = max(shared_start(text, _json(other)) - _CONTEXT, 0)
    return Code(clip("…" + text[start:] if start else text, _LENGTH))


def loss(got: Json, wanted: Json) -> Line:
    """What is missing from a value, or failing that, what stands in its place."""
    return _gap(got, wanted) or (against(got, wanted), " in place of ", against(wanted, got))


def stray(delivered: list[Json], wanted: list[Json]) -> Line:
    """The first item that keeps `delivered` from being a prefix of `wanted`."""
    at = shared_start(delivered, wanted)
    if at < min(len(delivered), len(wanted)):
        item, due = delivered[at], wanted[at]
        return (f"item {at + 1} is ", against(item, due), ", not ", against(due, item))
    return (f"item {at + 1} is extra: ", show(delivered[at])) if at < len(delivered) else ()


def _gap(got: Json, wanted: Json) -> Line:
    """The one piece that was lost or added, however deep it lies, if that is all the difference."""
    if is_empty(got) and not is_empty(wanted):
        return ("lost ", show(wanted))
    if isinstance(got, dict) and isinstance(wanted, dict) and got.keys() == wanted.keys():
        unlike = [key for key in got if not same(got[key], wanted[key])]
        return _gap(got[unlike[0]], wanted[unlike[0]]) if len(unlike) == 1 else ()
    if not isinstance(got, str | list) or type(got) is not type(wanted):
        return ()
    extra, missing = _middles(got, wanted)
    if not extra or not missing:
        return ("added ", show(extra)) if extra else ("lost ", show(missing))
    one_item = isinstance(got, list) and len(extra) == len(missing) == 1
    return _gap(extra[0], missing[0]) if one_item else ()


def _middles(left: Json, right: Json) -> tuple[Json, Json]:
    """Two strings or lists without the start and the end that they share."""
    start = shared_start(left, right)
    end = shared_start(left[start:][::-1], right[start:][::-1])
    return left[start : len(left) - end], right[start : len(right) - end]


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def by_identity(function: Callable[..., T]) -> Callable[..., T]:
    """The function, remembering its recent answers. JSON values cannot be hashed; their ids can."""
    known: dict[tuple[int, ...], tuple[T, object]] = {}

    def remembered(*values: object) -> T:
        key = tuple(map(id, values))
        if key not in known:
            if len(known) >= _ENTRIES:
                known.clear()
            known[key] = function(*values), values  # Held, so that no id is used again.
        return known[key][0]

    return remembered
