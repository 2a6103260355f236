"""JSON values as probes observe them, and what it means for two to be the same."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any

_encode = msgspec.json.Encoder(order="sorted").encode


def canonical(value: Json) -> bytes:
    """One spelling per value, whatever the order of its keys."""
    return _encode(value)


def compact(value: Json) -> str:
    """With its keys in their own order, as a server would send it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def json_without_commands(text: str) -> str:
    """The same JSON with no `##[`, which a GitHub Actions log takes for a command."""
    return text.replace("##[", "#\\u0023[")


def same(left: Json, right: Json) -> bool:
    """Equality as JSON sees it. Python alone would call `true` and `1` equal."""
    return left is right or (left == right and canonical(left) == canonical(right))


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
        if same(item, entry):
            return True
        if isinstance(item, dict):
            wanted = entry if isinstance(entry, dict) else {"type": entry}
            if all(key in item and same(item[key], value) for key, value in wanted.items()):
                return True
    return False
