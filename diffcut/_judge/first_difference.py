"""The first place at which two observed values part, however deep it lies."""

from typing import Literal, NamedTuple

from diffcut._common.values import Json, is_empty, same, shared_start
from diffcut._model.digests import digest_in
from diffcut._model.observed import ANSWER_FIELDS
from diffcut._model.records import Outcome


class Mismatch(NamedTuple):
    kind: Literal["lacks", "adds", "differs"]
    path: tuple[str | int, ...]
    """The keys and indexes that lead to the place."""
    got: Json
    """What stands there, or for `adds` only the surplus."""
    wanted: Json
    """What should stand there, or for `lacks` only the missing part."""
    items: int = 0
    """How many whole items of a list are missing or surplus. The path ends at the first."""


def gap(got: Json, wanted: Json, path: tuple[str | int, ...] = ()) -> Mismatch | None:
    if same(got, wanted):
        return None
    if digest_in(got) or digest_in(wanted):
        return Mismatch("differs", path, got, wanted)
    if got is None and isinstance(wanted, list) and wanted:
        got = []
    if isinstance(got, dict) and isinstance(wanted, dict):
        key = next(k for k in (*wanted, *got) if not same(got.get(k), wanted.get(k)))
        if key in got and key in wanted:
            return gap(got[key], wanted[key], (*path, key))
        return Mismatch(
            "adds" if key in got else "lacks", (*path, key), got.get(key), wanted.get(key)
        )
    if isinstance(got, str | list) and type(got) is type(wanted):
        start, surplus, missing = _middles(got, wanted)
        is_list = isinstance(got, list)
        if not (surplus and missing):
            items = len(surplus or missing) * is_list
            place = (*path, start) if is_list else path
            return Mismatch("adds" if surplus else "lacks", place, surplus, missing, items)
        if is_list:
            return _in_items(got, wanted, start, path)
    if is_empty(got) and not is_empty(wanted):
        return Mismatch("lacks", path, got, wanted)
    return Mismatch("differs", path, got, wanted)


def shortfall(own: Outcome, control: Outcome) -> tuple[str, Mismatch] | None:
    """The first of the fields that hold the answer in which a run is unlike the whole one."""
    for field in ANSWER_FIELDS:
        if found := gap(getattr(own, field), getattr(control, field)):
            return field, found
    return None


def _in_items(got: Json, wanted: Json, at: int, path: tuple[str | int, ...]) -> Mismatch | None:
    """Where both lists go on, a skipped item must not read as a wrong one."""
    is_skip = len(got) < len(wanted) and same(got[at], wanted[at + 1])
    if is_skip:
        return Mismatch("lacks", (*path, at), [], [wanted[at]], 1)
    return gap(got[at], wanted[at], (*path, at))


def _middles(left: Json, right: Json) -> tuple[int, Json, Json]:
    """Two strings or lists without the start and the end that they share, and that start's size."""
    start = shared_start(left, right)
    end = shared_start(left[start:][::-1], right[start:][::-1])
    return start, left[start : len(left) - end], right[start : len(right) - end]
