"""Clocks and counters in what a probe observes: numbers that rise from one run to the next."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from diffcut._common.values import Json
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import variation
from diffcut._model.observed import OBSERVED

HIDDEN = "<varies>"

_FIELDS = [name for name, observable in OBSERVED.items() if not observable.from_server]
_NUMBER = re.compile(r"[0-9]+(?:[-:./T][0-9]+)*")
"""A date or a time of day is one number, since its parts take turns to change."""


class NumberPath(NamedTuple):
    path: tuple[str | int, ...]
    """A field of the observation, then keys and indexes."""
    number: int | None = None
    """In a text, which of its numbers."""

    @property
    def name(self) -> str:
        field, *keys = self.path
        return str(field) + "".join("[]" if isinstance(key, int) else f".{key}" for key in keys)


NumberPaths: TypeAlias = frozenset[NumberPath]


def own_numbers(seen: Observation, body: bytes) -> list[str]:
    """The numbers that did not come from the stream. Without any, there can be no clock."""
    sent = set(_NUMBER.findall(body.decode("latin-1")))
    return [text for _, text in _numbers(seen) if text not in sent]


def rising(runs: Sequence[Observation]) -> NumberPaths:
    """Where numbers rise over runs made one after another, if that is all that varies."""
    series = [dict(_numbers(seen)) for seen in runs]
    places = frozenset(
        place
        for place in series[0]
        if all(place in numbers for numbers in series)
        and _rises([numbers[place] for numbers in series])
    )
    first, *others = (hide(seen, places) for seen in runs)
    return frozenset() if any(variation(first, other) for other in others) else places


def hide(seen: Observation, places: Collection[NumberPath]) -> Observation:
    if not places:
        return seen
    leading = {place.path[:end] for place in places for end in range(1, len(place.path) + 1)}

    def hidden(value: Json, path: tuple[str | int, ...]) -> Json:
        if path not in leading:
            return value
        if isinstance(value, dict):
            return {key: hidden(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [hidden(item, (*path, at)) for at, item in enumerate(value)]
        if isinstance(value, str):
            order = iter(range(len(value)))
            return _NUMBER.sub(
                lambda found: HIDDEN if NumberPath(path, next(order)) in places else found[0], value
            )
        return HIDDEN if _is_number(value) and NumberPath(path) in places else value

    return replace(seen, **{field: hidden(getattr(seen, field), (field,)) for field in _FIELDS})


def _numbers(seen: Observation) -> Iterator[tuple[NumberPath, str]]:
    def inside(value: Json, path: tuple[str | int, ...]) -> Iterator[tuple[NumberPath, str]]:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from inside(item, (*path, key))
        elif isinstance(value, str):
            yield from (
                (NumberPath(path, n), text) for n, text in enumerate(_NUMBER.findall(value))
            )
        elif _is_number(value):
            yield NumberPath(path), str(value)

    for field in _FIELDS:
        yield from inside(getattr(seen, field), (field,))


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _rises(texts: Sequence[str]) -> bool:
    try:
        numbers = [float(text) for text in texts]
    except ValueError:  # Dates and times are padded with zeros, so they sort as text.
        return [*texts] == sorted(texts) and texts[0] != texts[-1]
    # A fraction of one is a random number or a duration, which rises only by chance.
    return numbers == sorted(numbers) and texts[0] != texts[-1] and numbers[-1] >= 1
