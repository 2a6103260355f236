"""Observed values in a few words: the start of one, or the place where two part."""

import json
import operator

from diffcut._model.values import Json, is_empty, same
from diffcut._report.document import Code, Line
from diffcut._report.text import clip

_LENGTH = 60
_CONTEXT = 20


def show(value: Json) -> Code:
    """As JSON, so that `true` and `"true"` differ."""
    return Code(clip(_json(value), _LENGTH))


def against(value: Json, other: Json) -> Code:
    """A value, from shortly before the place where it parts from the other."""
    text = _json(value)
    if len(text) <= _LENGTH:
        return Code(text)
    start = max(_shared(text, _json(other)) - _CONTEXT, 0)
    return Code(clip("…" + text[start:] if start else text, _LENGTH))


def loss(got: Json, wanted: Json) -> Line:
    """What is missing from a value, or failing that, what stands in its place."""
    return _gap(got, wanted) or (against(got, wanted), " in place of ", against(wanted, got))


def stray(delivered: list[Json], wanted: list[Json]) -> Line:
    """The first item that keeps `delivered` from being a prefix of `wanted`."""
    for number, (item, due) in enumerate(zip(delivered, wanted, strict=False), start=1):
        if not same(item, due):
            return (f"item {number} is ", against(item, due), ", not ", against(due, item))
    if len(delivered) > len(wanted):
        return (f"item {len(wanted) + 1} is extra: ", show(delivered[len(wanted)]))
    return ()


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
    start = _shared(left, right)
    end = _shared(left[start:][::-1], right[start:][::-1])
    return left[start : len(left) - end], right[start : len(right) - end]


def _shared(left: Json, right: Json) -> int:
    equal = operator.eq if isinstance(left, str) else same
    unlike = (at for at, pair in enumerate(zip(left, right, strict=False)) if not equal(*pair))
    return next(unlike, min(len(left), len(right)))


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
