"""Differences in what two builds send and print, and in the further fields of their errors.

Requests race, a warning may come once in a process, and an error may hold a clock. So each kind of
difference counts only once it has held in many repeats of one case. From then on it counts wherever
it shows.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from diffcut._common.values import Json, ValuePath, identical, part_at, unlike_parts
from diffcut._judge.observation import Observation
from diffcut._judge.outputs import line_key
from diffcut._judge.verdicts import ends_by_chance
from diffcut._model.records import Contrast

LOG, PRINTED, ERROR_FIELDS = "request_log", "printed", "error_fields"
_MOST_SHOWN = 6
_MOST_ORDERED = 12
_MOST_FAILURES = 3
"""After which a difference in the requests is taken to be a race, and is no longer tried."""
_MOST_CONFIRMED = {PRINTED: 2, LOG: 8, ERROR_FIELDS: 8}
"""Rounds that confirm something. More would only add to a finding that is there already."""


class Key(NamedTuple):
    """What a difference is about. It is the same at every cut."""

    field: str
    subject: object
    """A line, a request, or a type of error."""
    part: object = None


class Contrasts:
    def __init__(self) -> None:
        self._confirmed: set[Key] = set()
        self._failures: Counter[Key] = Counter()
        self._rounds: Counter[str] = Counter()

    def confirmed(
        self, before: Sequence[Observation], after: Sequence[Observation]
    ) -> tuple[Contrast, ...]:
        found = _between(before[0], after[0]) if self._confirmed else {}
        return tuple(it for key, it in found.items() if key in self._confirmed)[:_MOST_SHOWN]

    def suspected(self, before: Observation, after: Observation) -> set[Key]:
        return {
            key
            for key in _between(before, after).keys() - self._confirmed
            if self._failures[key] < (1 if key.field == PRINTED else _MOST_FAILURES)
            and self._rounds[key.field] < _MOST_CONFIRMED[key.field]
        }

    def holding(
        self, keys: Collection[Key], before: Sequence[Observation], after: Sequence[Observation]
    ) -> set[Key]:
        """Those that every pair of repeats shows."""
        held = set(keys).intersection(*map(_between, before, after))
        for runs in (before, after):
            held = held.difference(*(_between(runs[0], run) for run in runs[1:]))
        return held

    def settle(self, suspected: set[Key], held: set[Key]) -> None:
        self._confirmed |= held
        self._failures.update(suspected - held)
        self._rounds.update({key.field for key in held})


def request_name(request: Json) -> str:
    """What a JSON-RPC call or an event calls itself."""
    body = part_at(request, ("body",))
    names = (body.get(key) for key in ("method", "type")) if isinstance(body, dict) else ()
    return next((name for name in names if isinstance(name, str)), "")


def _between(before: Observation, after: Observation) -> dict[Key, Contrast]:
    is_equal = all(getattr(before, it) is getattr(after, it) for it in _MOST_CONFIRMED)
    if is_equal or any(it.unmeasured or ends_by_chance(it) for it in (before, after)):
        return {}
    is_timed = any(it.waited_out or it.blame.is_timeout for it in (before, after))
    found = dict(_requests(before.request_log, after.request_log, is_timed=is_timed))
    if before.error and after.error and before.error.type == after.error.type:
        paths = unlike_parts(before.error_fields, after.error_fields, (ERROR_FIELDS,))
        found |= {Key(ERROR_FIELDS, before.error.type, it): Contrast(it, it) for it in paths}
    old, new = (
        {line_key(it): (PRINTED, n) for n, it in enumerate(r.printed)} for r in (before, after)
    )
    only = (line for line in new | old if (line in old) != (line in new))
    return found | {Key(PRINTED, it): Contrast(old.get(it), new.get(it)) for it in only}


def _requests(
    before: list[Json], after: list[Json], *, is_timed: bool
) -> Iterator[tuple[Key, Contrast]]:
    """In a run that ends at its timeout, a clock decides how often a request is repeated, and which
    of two timers comes first."""
    old, new = (_numbered(log, most_equal=2 if is_timed else len(log)) for log in (before, after))
    shared = [name for name in old if name in new]
    for name in shared:
        for part in _parts(before[old[name]], after[new[name]]):
            places = ((LOG, numbers[name], *part) for numbers in (old, new))
            yield Key(LOG, name[:-1], part), Contrast(*places)
    for name in (it for it in new | old if it not in shared and (it[-1] == 1 or not is_timed)):
        yield (
            Key(LOG, name),
            Contrast(*((LOG, it[name]) if name in it else None for it in (old, new))),
        )
    for first, second in combinations(shared[: 0 if is_timed else _MOST_ORDERED], 2):
        if new[second] < new[first]:
            key = Key(LOG, frozenset((first, second)))
            yield key, Contrast((LOG, old[second]), (LOG, new[second]))


def _numbered(log: list[Json], most_equal: int) -> dict[tuple[object, ...], int]:
    """By what each request is and how many like it came before, its place in the log."""
    times: Counter[tuple[object, ...]] = Counter()
    found: dict[tuple[object, ...], int] = {}
    for at, request in enumerate(log):
        if most_equal >= len(log) or log[:at].count(request) < most_equal:
            times[kind := (request["method"], request.get("path"), request_name(request))] += 1
            found[*kind, times[kind]] = at
    return found


def _parts(old: Json, new: Json, path: ValuePath = ()) -> Iterator[ValuePath]:
    """To a server, null and absent may well differ."""
    if identical(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            is_shared = key in old and key in new
            if is_shared or (not path and key != "body"):
                yield from _parts(old.get(key, {}), new.get(key, {}), (*path, key))
            else:
                yield (*path, key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from _parts(*pair, (*path, at))
    else:
        yield path
