"""Sets of cuts in a few words: which they are, and where in the stream they lie."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from diffcut._common.words import clip, count
from diffcut._model.place import Place
from diffcut._model.records import Row

_MOST_RUNS = 6
_MOST_PLACES = 2

_Run = tuple[int, int]


def numbers(values: Iterable[int], noun: str, most: int = _MOST_RUNS) -> str:
    """Such as "2–4, 7", or where that would be long, "3, 13, … 993 (100 cuts)"."""
    runs = _runs(sorted(set(values)))
    if len(runs) <= most:
        return ", ".join(map(_spell, runs))
    total = count(sum(last - first + 1 for first, last in runs), noun)
    period = f", repeating every {step}" if (step := _period(runs)) else ""
    return f"{_spell(runs[0])}, {_spell(runs[1])}, … {_spell(runs[-1])} ({total}{period})"


def places(rows: Sequence[Row]) -> str:
    """Such as "events 2–3, inside a UTF-8 character"."""
    events: dict[Place, set[int]] = defaultdict(set)
    others: dict[str, None] = {}
    for row in rows:
        if row.place and row.place.event:
            events[replace(row.place, event=0)].add(row.place.event)
        elif row.where:
            others[row.where] = None
    if len(events) > _MOST_PLACES:
        phrases = [f"in and around {_in_events(Place('in'), set().union(*events.values()))}"]
    else:
        phrases = [_in_events(place, found) for place, found in events.items()]
    phrases += [*others][:_MOST_PLACES] + ["elsewhere"] * (len(others) > _MOST_PLACES)
    return "; ".join(clip(phrase, 140) for phrase in phrases)


def _in_events(place: Place, events: set[int]) -> str:
    if len(events) == 1:
        return str(replace(place, event=min(events)))
    return place.describe(f"events {numbers(events, 'event')}", "their")


def _runs(values: Sequence[int]) -> list[_Run]:
    runs: list[_Run] = []
    for value in values:
        if runs and runs[-1][1] == value - 1:
            runs[-1] = runs[-1][0], value
        else:
            runs.append((value, value))
    return runs


def _period(runs: Sequence[_Run]) -> int | None:
    """The distance at which the runs repeat. The first may start late, and the last end early."""
    steps = {right[0] - left[0] for left, right in pairwise(runs[1:])}
    steps |= {right[1] - left[1] for left, right in pairwise(runs[:-1])}
    return steps.pop() if len(steps) == 1 else None


def _spell(run: _Run) -> str:
    first, last = run
    return str(first) if first == last else f"{first}–{last}"
