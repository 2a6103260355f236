"""One JSON value written as its difference from another. docs/reference.md has the forms."""

from collections.abc import Iterator
from itertools import compress, count
from operator import is_not

from diffcut._common import limits
from diffcut._common.values import Json, canonical, identical, is_deeper, shared_text

SAME = True
_SHORT = 24
"""Characters, below which a text is quicker to write out than to refer to."""
_LARGE_ITEM = 400
"""Bytes, from which an item may well repeat the one before, as a snapshot does."""
_LOOK_BACK = 3
_MOST_SEARCHES = 20
_UNFIT = "does not fit its base"
_TOO_LARGE = "makes the result too large to open"


class PatchError(Exception):
    """A patch does not fit its base."""


def diff(base: Json, value: Json) -> Json:
    if identical(base, value):
        return SAME
    if isinstance(value, list) and value:
        return {"items": [*_items(base if isinstance(base, list) else [], value)]}
    if isinstance(base, str) and isinstance(value, str) and len(value) > _SHORT:
        return {"text": [*_text(base, value)]}
    if isinstance(base, dict) and isinstance(value, dict) and base.keys() & value.keys():
        keys = {
            key: diff(base[key], it) if key in base else {"new": it} for key, it in value.items()
        }
        changed = {key: it for key, it in keys.items() if it is not SAME}
        return {"keys": changed, "without": [key for key in base if key not in value]}
    return {"new": value}


def _text(base: str, value: str) -> Iterator[Json]:
    at = written = 0
    for _ in range(_MOST_SEARCHES):
        if (start := base.find(value[at : at + _SHORT])) < 0:
            at += _SHORT
        else:
            size = shared_text(base[start:], value[at:])
            yield from [value[written:at]] * (at > written)
            yield [start, start + size]
            at = written = at + size
        if at >= len(value):
            break
    yield from [value[written:]] * (written < len(value))


def _items(base: list[Json], value: list[Json]) -> Iterator[Json]:
    """Equal items are mostly one object, which makes a long run quick to find."""
    places: dict[bytes, int] | None = None
    at = start = 0
    while at < len(value):
        item, size = value[at], 0
        if start >= len(base) or not identical(base[start], item):
            places = places or {canonical(it): n for n, it in reversed([*enumerate(base)])}
            start = places.get(canonical(item), start)
        most = min(len(base) - start, len(value) - at)
        while size < most and identical(base[start + size], value[at + size]):
            unlike = map(is_not, base[start + size + 1 :], value[at + size + 1 :])
            size = next(compress(count(size + 1), unlike), most)
        yield [start, start + size] if size else _item(base, start, value, at)
        at, start = at + (size or 1), start + (size or 1)


def _item(base: list[Json], start: int, value: list[Json], at: int) -> Json:
    choices = [{"new": value[at]}]
    if start < len(base):
        choices.append({"from": start, "patch": diff(base[start], value[at])})
    elif len(canonical(value[at])) > _LARGE_ITEM:
        steps = range(1, min(at, _LOOK_BACK) + 1)
        choices += [{"back": n, "patch": diff(value[at - n], value[at])} for n in steps]
    return min(choices, key=lambda each: len(canonical(each)))


class Patcher:
    """A small file could ask for a vast value, so all that it makes is counted."""

    def __init__(self) -> None:
        self._room = 4 * limits.UNPACKED_BYTES
        self._sizes: dict[int, tuple[int, Json]] = {}
        """By the id of a list or a table, which is held so that its id stays its own."""

    def apply(self, base: Json, patch: Json) -> Json:
        value = self._apply(base, patch, limits.NESTING + 1)
        if self._size(value) > limits.OBSERVATION_BYTES:
            raise PatchError(_TOO_LARGE)
        return value

    def _apply(self, base: Json, patch: Json, levels: int) -> Json:
        match patch:
            case _ if levels < 0 or (
                isinstance(patch, dict) and is_deeper(patch.get("new"), levels)
            ):
                raise PatchError(f"is nested more than {limits.NESTING} levels deep")
            case True:
                return base
            case {"new": value}:
                return value
            case {"text": [*parts]} if isinstance(base, str):
                return "".join(it if isinstance(it, str) else self._run(base, it) for it in parts)
            case {"items": [*parts]}:
                return self._list(base if isinstance(base, list) else [], parts, levels - 1)
            case {"keys": dict(keys), "without": [*gone]} if isinstance(base, dict):
                self._charge(32 * len(base))
                new = {key: self._apply(base.get(key), it, levels - 1) for key, it in keys.items()}
                return {key: it for key, it in base.items() if key not in gone} | new
        raise PatchError(_UNFIT)

    def _list(self, base: list[Json], parts: list[Json], levels: int) -> list[Json]:
        items: list[Json] = []
        for part in parts:
            match part:
                case {"from": int(at), "patch": patch} if 0 <= at < len(base):
                    items.append(self._apply(base[at], patch, levels))
                case {"back": int(steps), "patch": patch} if 0 < steps <= len(items):
                    items.append(self._apply(items[-steps], patch, levels))
                case {"new": _}:
                    items.append(self._apply(None, part, levels))
                case _:
                    items += self._run(base, part)
        return items

    def _run(self, base: Json, part: Json) -> Json:
        match part:
            case [int(start), int(stop)] if 0 <= start <= stop <= len(base):
                self._charge((stop - start) * (8 if isinstance(base, list) else 1))
                return base[start:stop]
        raise PatchError(_UNFIT)

    def _charge(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise PatchError(_TOO_LARGE)

    def _size(self, value: Json) -> int:
        """No more than its JSON would take."""
        if not isinstance(value, dict | list):
            return len(value) if isinstance(value, str) else 1
        if id(value) not in self._sizes:
            parts = (*value, *value.values()) if isinstance(value, dict) else value
            self._sizes[id(value)] = 1 + sum(map(self._size, parts)), value
        return self._sizes[id(value)][0]
