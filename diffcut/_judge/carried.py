"""The values that a stream carries, whole or in pieces. No provider's key is known here."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from itertools import chain

from diffcut._common.errors import UsageError
from diffcut._common.values import Json, ValuePath, canonical, is_empty, is_number, leaves
from diffcut._streams.payloads import payload
from diffcut._streams.stream import DONE, Event, Stream

_Answer = tuple[int, tuple[Json, ...]]
"""A turn, and the indexes that tell its answers apart."""
_KEEP_ALIVE = re.compile(r"ping|heartbeat|keep[-_]?alive", re.IGNORECASE)
_NAME = re.compile(r"[\w.:/+=-]*", re.ASCII)
_MOST_WAYS = 16
"""In which the start of a text may be made of pieces. Only those that get furthest are followed."""


class Support(IntEnum):
    """How surely a value is the stream's."""

    NONE = 0
    PART = 1
    """A text made of some of the pieces, in their order."""
    SOMEWHERE = 2
    SAME_KEY = 3
    WHOLE = 4
    """All the pieces of a text."""


def atom(value: Json) -> Hashable:
    """Equal for the forms that an SDK may give one value, such as `tool_calls` and `tool-calls`."""
    if not isinstance(value, str):
        return (value,) if isinstance(value, bool) else repr(value).removesuffix(".0")
    if (parsed := json_in(value)) is not None:
        return canonical(parsed)
    return _name(value) or value if _NAME.fullmatch(value) else value


def json_in(text: str) -> Json:
    """The object or the list that a text spells, if it does."""
    with suppress(UsageError):
        if text.lstrip()[:1] in ("{", "[") and isinstance(
            it := payload(text.encode()), dict | list
        ):
            return it
    return None


def deep_leaves(value: Json, path: ValuePath = ()) -> Iterator[tuple[ValuePath, Json]]:
    """With those of any JSON that a text holds, after that text."""
    for place, leaf in leaves(value, path):
        yield place, leaf
        if isinstance(leaf, str):
            yield from leaves(json_in(leaf), place)


def keys_of(path: ValuePath) -> ValuePath:
    """The same for all the items of a list."""
    return tuple(key if isinstance(key, str) else 0 for key in path)


def is_prose(text: str) -> bool:
    """As opposed to names and ids."""
    return not _NAME.fullmatch(text)


@lru_cache(maxsize=4096)
def _name(text: str) -> str:
    return re.sub(r"(?<=[a-zA-Z])[-_]", "", text).lower()


def _last_key(path: ValuePath) -> str:
    return next((_name(key) for key in reversed(path) if isinstance(key, str)), "[]")


class Carried:
    def __init__(self, streams: Sequence[Stream]) -> None:
        """`streams` are all that one run reads, in order."""
        self._columns: dict[ValuePath, Counter[Hashable]] = defaultdict(Counter)
        self._places: dict[Hashable, dict[str, int]] = defaultdict(dict)
        """For each value, by the keys under which it stands, the last event that has it there."""
        texts: dict[ValuePath, dict[_Answer, list[str]]] = defaultdict(lambda: defaultdict(list))
        events = [(n, e) for n, it in enumerate(streams) for e in it.events if not _is_filler(e)]
        for at, (turn, event) in enumerate(events):
            whole = json.dumps(event.payload) if isinstance(event.payload, dict | list) else None
            fields = {"event": event.name, "id": event.id}
            for path, leaf in (*deep_leaves(event.payload, (0,)), *leaves(fields)):
                self._add(path, leaf, at)
            for path, leaf in leaves(whole, ("data",)):
                self._add(path, leaf, at)
            for path, text, indexes in texts_in(event.payload):
                texts[path][turn, indexes].append(text)
        self._series: list[list[str]] = []
        for path, parts in texts.items():
            turns: dict[object, list[str]] = defaultdict(list)
            for (turn, _), pieces in parts.items():
                turns[turn] += pieces
                for place, leaf in leaves(json_in("".join(pieces)) if pieces[1:] else None, path):
                    self._add(place, leaf, len(events))
            self._series += [*parts.values(), *turns.values(), [*chain(*turns.values())]]
        self._wholes = {"".join(pieces): pieces for pieces in self._series}
        self._joined = {atom(text) for text, pieces in self._wholes.items() if len({*pieces}) > 1}
        self._times: Counter[Hashable] = Counter()
        for column in self._columns.values():
            self._times |= column
        self._keys = {_name(k) for path in self._columns for k in path if isinstance(k, str)}
        self.prose = {text: pieces for text, pieces in self._wholes.items() if is_prose(text)}
        """The texts that are no names, each with its pieces."""

    def _add(self, path: ValuePath, leaf: Json, event: int) -> None:
        if leaf != "":
            self._columns[keys_of(path)][it := atom(leaf)] += 1
            self._places[it][_last_key(path)] = event

    def support(self, path: ValuePath, value: Json) -> Support:
        if (it := atom(value)) in self._joined or value in self.prose:
            return Support.WHOLE
        if _last_key(path) in self._places.get(it, ()):
            return Support.SAME_KEY
        # Any stream has a 0, a 1 and a `true` somewhere.
        is_telling = isinstance(value, str) or (is_number(value) and value not in (0, 1))
        if is_telling and it in self._places:
            return Support.SOMEWHERE
        return Support.PART if isinstance(value, str) and self.is_part(value) else Support.NONE

    def times(self, value: Json) -> int:
        """How often a caller can expect a value that the stream supports."""
        return self._times[atom(value)] or 1

    def last_event(self, path: ValuePath, value: Json) -> int:
        return self._places.get(atom(value), {}).get(_last_key(path), -1)

    def has_key(self, key: str) -> bool:
        return _name(key) in self._keys

    def pieces_of(self, text: str) -> list[str] | None:
        """If the text is all that the stream sent at one place."""
        return self._wholes.get(text)

    def is_part(self, text: str) -> bool:
        series = (pieces for whole, pieces in self._wholes.items() if len(whole) > len(text))
        return bool(text) and any(_is_made_of(text, pieces) for pieces in series)


def _is_made_of(text: str, pieces: Sequence[str]) -> bool:
    ends = [0]
    for piece in pieces:
        if found := [end + len(piece) for end in ends if text.startswith(piece, end)]:
            ends = sorted({*ends, *found})[-_MOST_WAYS:]
            if ends[-1] == len(text):
                return True
    return False


def texts_in(
    value: Json, path: ValuePath = (), indexes: tuple[Json, ...] = ()
) -> Iterator[tuple[ValuePath, str, tuple[Json, ...]]]:
    """Each with the numbers that say which of several answers it is a piece of."""
    if isinstance(value, dict):
        own = (it for key, it in value.items() if key.lower().endswith("index") and is_number(it))
        indexes += tuple(own)
        for key, item in value.items():
            yield from texts_in(item, (*path, key), indexes)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, (*path, 0), indexes)
    elif isinstance(value, str) and value:
        yield path, value, indexes


def _is_filler(event: Event) -> bool:
    name = event.payload.get("type") if isinstance(event.payload, dict) else event.payload
    return is_empty(event.payload) or name == DONE or bool(_KEEP_ALIVE.fullmatch(str(name)))
