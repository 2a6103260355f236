"""Observed values in a few words: the start of one, or the place where two part."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from diffcut._common.values import Json, same, shared_start
from diffcut._common.words import clip, count
from diffcut._judge.first_difference import Mismatch, gap
from diffcut._model.digests import digest_in, in_words
from diffcut._report.document import Code, Line

_LENGTH = 60
_SHORT = 40
_CONTEXT = 20
_ENTRIES = 4096

T = TypeVar("T")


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


def difference(got: Json, wanted: Json, noun: str = "the answer") -> Line:
    """Such as "item 3 of the answer, under `delta`, lacks `"aus"`"."""
    found = gap(got, wanted)
    if found is None:
        return ()
    more = 0
    if isinstance(got, list) and isinstance(wanted, list) and len(got) == len(wanted):
        more = sum(not same(*pair) for pair in zip(got, wanted, strict=True)) - 1
    also = f", and {count(more, 'more item')} differ{'s' * (more == 1)}"
    return (*_first_difference(found, noun), *[also] * bool(more))


def _first_difference(found: Mismatch, noun: str) -> Line:
    if found.kind == "differs":
        own, other = in_brief(found.got, found.wanted), in_brief(found.wanted, found.got)
        return (*_place(found.path, noun), " is ", *own, " in place of ", *other)
    lacks = found.kind == "lacks"
    value, verb = (found.wanted, " lacks ") if lacks else (found.got, " has an extra ")
    *outer, last = found.path or (None,)
    if found.items and isinstance(last, int):
        rest = f" and {found.items - 1:,} more" if found.items > 1 else ""
        item = (f"item {last + 1} (", *in_brief(value[0]), f"){rest}")
        return (*_place(outer, noun), verb, *item)
    if isinstance(last, str) and None in (found.got, found.wanted):
        field = ("the field " if lacks else "field ", Code(clip(last, _LENGTH)))
        return (*_place(outer, noun), verb, *field, " (", *in_brief(value), ")")
    return (*_place(found.path, noun), verb, *in_brief(value))


def returned(value: Json, whole: Json) -> Line:
    """What the probe returned at a cut, beside what it returns for the whole stream."""
    own, usual = in_brief(value, whole), in_brief(whole, value)
    if own == usual:
        return difference(value, whole, "what the probe returned")
    return ("the probe returned ", *own, ", where a whole stream gives ", *usual)


def stray(delivered: list[Json], wanted: list[Json]) -> Line:
    """What keeps the items from being the start of those that the whole stream gives."""
    at = shared_start(delivered, wanted)
    if at == len(delivered):
        return ()
    # Where the next wanted item stands in its place, one was skipped, and none is wrong.
    is_skip = at + 1 < len(wanted) and same(delivered[at], wanted[at + 1])
    return difference(delivered[: at + 1], wanted[: at + 1 + is_skip], "what it handed on")


def label(item: Json) -> str | None:
    """The name that an event gives itself."""
    names = (item.get(key) for key in ("type", "event", "method")) if isinstance(item, dict) else ()
    return next((clip(name, _LENGTH) for name in names if isinstance(name, str) and name), None)


def _place(path: Sequence[str | int | None], noun: str) -> Line:
    if path and isinstance(path[0], int):
        noun, path = f"item {path[0] + 1} of {noun}", path[1:]
    if not path:
        return (noun,)
    keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return (noun, ", under ", Code(clip(keys.removeprefix("."), 2 * _LENGTH)), ",")


def in_brief(value: Json, other: Json = None) -> Line:
    """A long list or object is named, since a clipped piece of its JSON would tell nothing."""
    if digest := digest_in(value):
        return (in_words(digest),)
    if isinstance(value, str) and isinstance(other, dict | list) and len(value) > _CONTEXT:
        return ("text ending in ", Code(f"…{value[-_CONTEXT:]}"))
    if not isinstance(value, dict | list) or len(_json(value)) <= _SHORT:
        return (against(value, other),)
    if isinstance(value, list):
        return (f"a list of {count(len(value), 'item')}",)
    if name := label(value):
        return ("the ", Code(name), " object")
    return ("an object with ", Code(clip(", ".join(value), _LENGTH)))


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
