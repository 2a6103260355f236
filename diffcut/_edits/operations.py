"""What the rows in `variants` are made of. A path has dots, and `*` for every item of a list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from diffcut._common.values import Json, ValuePath, leaves, part_at
from diffcut._edits.edit import ABSENT, Item, with_value
from diffcut._streams.stream import type_of

Operation: TypeAlias = Callable[[list[Item]], list[Item]]
"""It returns equal items if the stream has no event that it is for."""

FIRST, LAST, EVERY = slice(1), slice(-1, None), slice(None)


class Events(NamedTuple):
    """Some of a stream's JSON objects."""

    which: slice = EVERY
    type: str = ""
    has: str = ""
    """A path to a value that is neither null nor an empty text."""

    def among(self, items: Sequence[Item]) -> list[int]:
        return [at for at, item in enumerate(items) if self._fits(item.payload)][self.which]

    def _fits(self, payload: Json) -> bool:
        if not isinstance(payload, dict) or self.type not in ("", type_of(payload)):
            return False
        found = (part_at(payload, path) for path in places(payload, self.has))
        return not self.has or any(value not in (None, "") for value in found)


def places(value: Json, dotted: str, path: ValuePath = ()) -> Iterator[ValuePath]:
    """Where a path leads. Only its last key may be missing."""
    key, _, rest = dotted.partition(".")
    keys: Sequence[str | int] = [key] if isinstance(value, dict) else []
    if isinstance(value, list):
        keys = range(len(value))[: None if key == "*" else int(key == "0")]
    for each in keys:
        here = (*path, each)
        yield from places(part_at(value, (each,)), rest, here) if rest else [here]


def put(events: Events, values: Mapping[str, Json]) -> Operation:
    """A value may be ABSENT, or a function of the old one."""

    def operation(items: list[Item]) -> list[Item]:
        chosen = {*events.among(items)}
        return [
            item._replace(payload=_with_values(item.payload, values)) if at in chosen else item
            for at, item in enumerate(items)
        ]

    return operation


def add(events: Events, new: Item, *, before: bool = False) -> Operation:
    return _beside(events, lambda _: [new], before=before)


def add_copy(events: Events, *copies: Mapping[str, Json], before: bool = False) -> Operation:
    """New events that are like a chosen one, but for some values."""
    return _beside(events, lambda item: [_copy(item, each) for each in copies], before=before)


def both(first: Operation, second: Operation) -> Operation:
    """The second applies only if the first does."""
    return lambda items: second(done) if (done := first(items)) != items else items


def more_text(events: Events, path: str, pieces: Sequence[str]) -> Operation:
    """Further pieces of text. An event that repeats all of the text gets them too."""

    def texts(items: list[Item]) -> str:
        payloads = (items[at].payload for at in events.among(items))
        return "".join(
            str(part_at(it, place) or "") for it in payloads for place in places(it, path)
        )

    def operation(items: list[Item]) -> list[Item]:
        if not (found := events.among(items)):
            return items
        # The event with the fewest fields holds no role or finish reason, which must not repeat.
        at = min(reversed(found), key=lambda at: len([*leaves(items[at].payload)]))
        new = [_copy(items[at], {path: piece}) for piece in pieces]
        done = [*items[:at], *new, *items[at:]]
        old, whole, own = texts(items), texts(done), {*events.among(done)}
        return [
            item if number in own else item._replace(payload=_replaced(item.payload, old, whole))
            for number, item in enumerate(done)
        ]

    return operation


def renumbered(items: list[Item], key: str) -> list[Item]:
    """For a format whose events count themselves."""
    counted = Events(has=key).among(items)
    numbers = {at: number for number, at in enumerate(counted)}
    return [
        item._replace(payload=_with_values(item.payload, {key: numbers[at]}))
        if at in numbers
        else item
        for at, item in enumerate(items)
    ]


def _beside(events: Events, new: Callable[[Item], list[Item]], *, before: bool) -> Operation:
    def operation(items: list[Item]) -> list[Item]:
        done = [*items]
        for at in reversed(events.among(items)):
            place = at if before else at + 1
            done[place:place] = new(items[at])
        return done

    return operation


def _copy(item: Item, values: Mapping[str, Json]) -> Item:
    return Item(_with_values(item.payload, values), name=item.name)


def _with_values(payload: Json, values: Mapping[str, Json]) -> Json:
    """The same object if nothing changes, so that the event keeps its bytes."""
    done = payload
    for dotted, value in values.items():
        for path in [*places(done, dotted)]:
            done = with_value(done, path, value(part_at(done, path)) if callable(value) else value)
    return payload if done == payload else done


def _replaced(payload: Json, old: str, new: str) -> Json:
    for path in [path for path, leaf in leaves(payload) if leaf == old]:
        payload = with_value(payload, path, new)
    return payload


def without(events: Events, *paths: str) -> Operation:
    return put(events, dict.fromkeys(paths, ABSENT))
