"""JSON values as probes observe them, and what it means for two to be the same."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import is_
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
ValuePath: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a value."""

BYTES = "$bytes"
"""The only key of the object that stands for bytes, so that they differ from text."""

_encode = msgspec.json.Encoder(order="sorted").encode


def canonical(value: Json) -> bytes:
    """One spelling per value, whatever the order of its keys."""
    return _encode(value)


def compact(value: Json) -> str:
    """With its keys in their own order, as a server would send it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def names_in(path: ValuePath) -> tuple[str, ...]:
    """Its keys, without the indexes of lists."""
    return tuple(key for key in path if isinstance(key, str))


def path_text(path: Sequence[str | int]) -> str:
    """As code writes it: `choices[0].delta`."""
    return "".join(f"[{it}]" if isinstance(it, int) else f".{it}" for it in path).removeprefix(".")


def json_without_commands(text: str) -> str:
    """The same JSON with no `##[`, which a GitHub Actions log takes for a command."""
    return text.replace("##[", "#\\u0023[")


def identical(left: Json, right: Json) -> bool:
    """Equality as JSON sees it. Python alone would call `true` and `1` equal."""
    return left is right or (left == right and canonical(left) == canonical(right))


def same(left: Json, right: Json) -> bool:
    """Equality as a caller sees it, to whom a field that is null and one that is absent agree."""
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return all(same(item, right.get(key)) for key, item in left.items()) and all(
            key in left or item is None for key, item in right.items()
        )
    if isinstance(left, list) and isinstance(right, list):
        is_shared = len(left) == len(right) and all(map(is_, left, right))
        return is_shared or (len(left) == len(right) and all(map(same, left, right)))
    return bool(left == right) and identical(left, right)


def unlike_parts(old: Json, new: Json, path: ValuePath) -> Iterator[ValuePath]:
    """The innermost places at which two values that stand at `path` are not the `same`."""
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from unlike_parts(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from unlike_parts(*pair, (*path, at))
    elif not same(old, new):
        yield path


def fingerprint(value: Json) -> bytes:
    """Equal for values that are the `same`."""
    return canonical(_without_nulls(value))


def _without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def leaves(value: Json, path: ValuePath = ()) -> Iterator[tuple[ValuePath, Json]]:
    """The texts, numbers and truth values in a value, in order."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    elif value is not None:
        yield path, value


def part_at(value: Json, path: ValuePath) -> Json:
    """None where the path leads nowhere."""
    for key in path:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key] if 0 <= key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: Json) -> str | None:
    """Of a string, or of bytes as a result holds them."""
    text = value.get(BYTES) if isinstance(value, dict) else value
    return text if isinstance(text, str) else None


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_empty(value: Json) -> bool:
    """Whether a value shows nothing: null, or text and containers with nothing in them."""
    if isinstance(value, dict):
        return all(map(is_empty, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_empty, value))
    return value is None or value == ""


def is_deeper(value: Json, levels: int) -> bool:
    """Whether lists and tables are nested more than so many levels deep."""
    holders: list[Json] = [[value]]
    for _ in range(levels + 1):
        items = (item for it in holders for item in (it.values() if isinstance(it, dict) else it))
        if not (holders := [item for item in items if isinstance(item, dict | list)]):
            return False
    return True


def shared_start(left: Sequence[Json], right: Sequence[Json]) -> int:
    """How many items or characters two values have in common at their start."""
    pairs = enumerate(zip(left, right, strict=False))
    unlike = (at for at, (a, b) in pairs if a is not b and not same(a, b))
    return next(unlike, min(len(left), len(right)))


def shared_text(one: str, other: str) -> int:
    """The same by halving, since a loop over the characters of thousands of long texts is slow."""
    ends = range(1, min(len(one), len(other)) + 1)
    return bisect_left(ends, True, key=lambda end: not other.startswith(one[:end]))


def is_subsequence(part: Iterable[object], whole: Iterable[object]) -> bool:
    """Whether the whole has all of the part in the same order, perhaps with more in between."""
    rest = iter(whole)
    return all(item in rest for item in part)


def strings_in(value: Json) -> Iterator[str]:
    """The texts in a value, in order, without its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def is_listed(item: Json, entries: Sequence[Json]) -> bool:
    """Whether a header's list, `terminal` or `failure`, describes an item.

    An entry matches an equal item. An object also matches an entry that names its `type`, and a
    table whose keys it has with the same values.
    """
    for entry in entries:
        if same(item, entry) or item == {BYTES: entry}:
            return True
        if isinstance(item, dict):
            wanted = entry if isinstance(entry, dict) else {"type": entry}
            if all(key in item and same(item[key], value) for key, value in wanted.items()):
                return True
    return False
