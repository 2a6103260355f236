"""Edits of any JSON event. They may make a stream illegal, so no build is held to them alone.

Each is made once for each kind of place, and so a long stream gets no more than a short one.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from diffcut._common.values import (
    Json,
    ValuePath,
    compact,
    is_number,
    leaves,
    names_in,
    part_at,
    path_text,
)
from diffcut._common.words import clip
from diffcut._edits.diff_words import DiffWords
from diffcut._edits.edit import ABSENT, Edit, Item, edit_name, items_of, with_value, written
from diffcut._model.records import EditInfo
from diffcut._streams import grpc_frames
from diffcut._streams.stream import Stream, type_of

_KINDS = ("type", "event", "object", "method", "kind")
"""The keys under which an object says what it is."""
_DEEPEST = 7
_PLAINEST_FIRST = ("null", "shift", "omit", "empty", "add", "insert", "set", "copy")
_SAMPLES: dict[str, Callable[[int], Json]] = {
    "add": lambda number: f"sample-{number}",
    "add-object": lambda number: {"id": f"sample-{number}"},
    "add-list": lambda number: [{"id": f"sample-{number}"}],
    "add-number": lambda number: 700 + number,
}
"""The values for a field whose type is not known."""
_IF_EMPTY = "In Protocol Buffers, that is a message in which every field has its default."
_IF_SPACED = "A reader has to take only one space off, after the colon."
_IF_LONG = "A message may be that long."
_LONG = 1 << 17
"""More than HTTP/2 lets a server send before the client makes room."""
_UNKNOWN_FIELD = b"\xfa\xff\xff\xff\x0f\x80\x80\x08"
"""To Protocol Buffers, the field with the highest number follows, with `_LONG` bytes."""


class _Place(NamedTuple):
    event: int
    path: ValuePath
    value: Json
    kind: Hashable
    """Equal for the places that a client most likely treats alike."""


def mechanical(
    stream: Stream, words: DiffWords, covered: set[Hashable], *, only_named: bool = False
) -> list[Edit]:
    """The plainest first. `covered` has the kinds of place of earlier streams, and gets these."""
    editor = _Editor(stream, covered)

    def is_named(edit: Edit) -> bool:
        return edit.field in words.fields

    def order(edit: Edit) -> tuple[bool, int]:
        return not is_named(edit), (*_PLAINEST_FIRST, edit.operation).index(edit.operation)

    edits = [
        *editor.of_indexes(),
        *(edit for edit in editor.of_values() if is_named(edit) or not only_named),
        *editor.of_events(),
        *editor.of_words(words),
    ]
    return sorted({edit.name: edit for edit in edits}.values(), key=order)


def malformed(stream: Stream) -> Iterator[Edit]:
    """Edits of how the events are written, for a client that reads them from a wire."""
    return _Editor(stream, set()).of_frames()


class _Editor:
    def __init__(self, stream: Stream, covered: set[Hashable]) -> None:
        self._stream, self._items = stream, items_of(stream)
        self._objects = [at for at, it in enumerate(self._items) if isinstance(it.payload, dict)]
        places: dict[Hashable, _Place] = {}
        for at in self._objects:
            event = stream.events[at]
            # Most clients build their state from the first event, and add the others to it.
            for place in _places(at, event.payload, (), (at == self._objects[0], event.name)):
                places.setdefault(place.kind, place)
        self._every_place = [*places.values()]
        self._places = [place for kind, place in places.items() if kind not in covered]
        covered.update(places)

    def of_values(self) -> Iterator[Edit]:
        first = self._items[self._objects[0]].payload if self._objects else None
        for place in (place for place in self._places if place.path):
            path, value, put = place.path, place.value, partial(self._put, place)
            if isinstance(path[-1], int):
                yield from self._of_list_item(place)
                continue
            if value is not None:
                yield put("null", "is null", None)
            yield put("omit", "is missing", ABSENT)
            if value and isinstance(value, str | list | dict) and path[-1] not in _KINDS:
                yield put("empty", "is empty", type(value)())
            if _is_index(path, value):
                yield put("shift", "is one higher", value + 1)
            own = self._items[place.event].payload
            has_room = isinstance(part_at(first, path[:-1]), dict) and part_at(first, path) is None
            if value is not None and has_room and (path[1:] or type_of(own) == type_of(first)):
                words = f"is as in {self._event(place.event)} already"
                yield self._put(place._replace(event=self._objects[0]), "copy", words, value)

    def _of_list_item(self, place: _Place) -> Iterator[Edit]:
        at, outer = int(place.path[-1]), place.path[:-1]
        items = part_at(self._items[place.event].payload, outer)
        put = partial(self._put, place, at=outer)
        yield put("repeat", "comes twice", [*items[: at + 1], *items[at:]])
        if len(items) > 1:
            yield self._put(place, "omit", "is missing", ABSENT)
        if at + 1 < len(items):
            swapped = [*items[:at], items[at + 1], items[at], *items[at + 2 :]]
            yield put("swap", "and the next item are swapped", swapped)

    def of_indexes(self) -> Iterator[Edit]:
        found = (it.path for it in self._places if it.path and _is_index(it.path, it.value))
        for keys in dict.fromkeys(map(names_in, found)):
            words = f"every `{'.'.join(keys)}` is one higher"
            made = partial(self._shifted, keys)
            yield self._edit("shift", f"-{'.'.join(keys)}", words, made, field=keys[-1])

    def _shifted(self, keys: tuple[str, ...]) -> list[Item]:
        items = [*self._items]
        for at in self._objects:
            for path, value in leaves(items[at].payload):
                if names_in(path) == keys and is_number(value):
                    items[at] = items[at]._replace(
                        payload=with_value(items[at].payload, path, value + 1)
                    )
        return items

    def of_events(self) -> Iterator[Edit]:
        items = self._items
        # Events that are no objects, such as binary messages, all count as one kind.
        others = () if self._objects else range(len(items))[:2]
        for at in dict.fromkeys(place.event for place in self._places) or others:
            event, number = self._event(at), at + 1
            changes = {"repeat": (f"{event} comes twice", [items[at]] * 2, 1)}
            if at + 1 < len(items):  # To drop the last event is a cut.
                changes["omit"] = f"{event} is missing", [], 1
                changes["swap"] = f"{event} and the next are swapped", [items[at + 1], items[at]], 2
            for name, (words, new, length) in changes.items():
                yield self._edit(name, f"@{number}", words, partial(self._with, at, new, length))

    def of_frames(self) -> Iterator[Edit]:
        stream, items = self._stream, self._items
        for at in self._objects[:2][-1:]:
            text = compact(items[at].payload)
            half, null = (items[at]._replace(payload=it) for it in (text[: len(text) // 2], None))
            changes = {"halve": ("holds only half of its JSON", half), "null": ("is `null`", null)}
            if stream.framing in ("sse", "ndjson") and at + 1 < len(items):
                own = stream.body[stream.events[at - 1].end * bool(at) : stream.events[at].end]
                joined = Item(None, raw=re.sub(rb"(\r\n|[\r\n])\Z", b"", own))
                changes["join"] = "lacks the line end that closes it", joined
            for name, (words, new) in changes.items():
                made = partial(self._with, at, [new], 1)
                yield self._edit(name, f"@{at + 1}", f"{self._event(at)} {words}", made)
        if stream.framing == "sse":
            # No JSON allows U+FEFF there, but a text may have it anywhere.
            data = items[0].payload
            text = f"{data}\ufeff" if isinstance(data, str) else compact(data)
            spaced = partial(self._with, 0, [items[0]._replace(payload=f" {text} ")], 1)
            if "\n" not in text:
                yield self._edit(
                    "pad", "@1", "spaces surround the first event's data", spaced, _IF_SPACED
                )
        if stream.framing == "grpc":
            first = grpc_frames.messages(stream.body)[0]
            filler = (b"" if self._objects else _UNKNOWN_FIELD) + b" " * _LONG
            empty, long = (Item(None, raw=grpc_frames.frame(it)) for it in (b"", first + filler))
            added, padded = partial(self._with, 0, [empty], 0), partial(self._with, 0, [long], 1)
            yield self._edit("insert", "-empty", "an empty message comes first", added, _IF_EMPTY)
            yield self._edit(
                "pad", "@1", "the first message has a further 128 KiB", padded, _IF_LONG
            )
        if stream.framing == "sse" and any(event.name for event in stream.events):
            unnamed = [Item(item.payload, name="") for item in items]
            yield self._edit("omit", "-names", "no event has a name or an id", unnamed.copy)

    def of_words(self, words: DiffWords) -> Iterator[Edit]:
        for field in words.fields if any(isinstance(it.value, dict) for it in self._places) else ():
            yield from self._adding(field, [*_SAMPLES])
        sent = {(path[-1], leaf) for item in self._items for path, leaf in leaves([item.payload])}
        for key, text in (pair for pair in words.values if pair not in sent):
            found = [
                it for it in self._places if it.path[-1:] == (key,) and isinstance(it.value, str)
            ]
            if key in _KINDS and (events := [it for it in found if len(it.path) == 1]):
                yield self._inserting(events[len(events) // 2].event, key, text)
            for place in (it for it in found if it.path[1:] or key not in _KINDS):
                yield self._put(place, "set", f"is `{text}`", text, is_guess=key in _KINDS)

    def _adding(self, field: str, samples: Sequence[str]) -> Iterator[Edit]:
        """Most of a diff's words are no fields. So each goes everywhere at once, to begin with."""
        sample, *others = samples
        holders = (it for it in self._every_place if isinstance(it.value, dict))
        lacking = [
            it._replace(path=(*it.path, field)) for it in holders if it.value.get(field) is None
        ]
        values = {place.kind: _SAMPLES[sample](number) for number, place in enumerate(lacking, 1)}

        def everywhere() -> list[Item]:
            items = [*self._items]
            for at, path, _, kind in lacking:
                items[at] = items[at]._replace(
                    payload=with_value(items[at].payload, path, values[kind])
                )
            return items

        def narrower() -> Iterator[Edit]:
            for it in lacking:
                yield self._put(it, sample, "is added", values[it.kind], is_guess=True)

        if lacking:
            words = f"`{field}` is added to each kind of object"
            instead = partial(self._adding, field, others) if others else tuple
            more: Json = {"is_guess": True, "narrower": narrower, "instead": instead}
            yield self._edit(sample, f"-{field}", words, everywhere, field=field, **more)

    def _inserting(self, at: int, key: str, text: str) -> Edit:
        model = self._items[at]
        new = Item({**model.payload, key: text})
        words = f"an event whose `{key}` is `{text}` follows {self._event(at)}"
        made = partial(self._with, at, [model, new], 1)
        return self._edit("insert", f"-{key}={text}", words, made, field=key, is_guess=True)

    def _put(
        self,
        place: _Place,
        operation: str,
        words: str,
        value: Json,
        at: ValuePath | None = None,
        *,
        is_guess: bool = False,
    ) -> Edit:
        item, path = self._items[place.event], place.path

        def made() -> list[Item]:
            new = item._replace(payload=with_value(item.payload, at or path, value))
            return self._with(place.event, [new], 1)

        text = f"={value}" * (operation == "set")
        where = f"-{'.'.join(map(str, path))}{text}@{place.event + 1}"
        words = f"`{clip(path_text(path), 80)}` {words} in {self._event(place.event)}"
        return self._edit(
            operation, where, words, made, field=names_in(path)[-1], is_guess=is_guess
        )

    def _with(self, at: int, new: Sequence[Item], length: int) -> list[Item]:
        return [*self._items[:at], *new, *self._items[at + length :]]

    def _edit(
        self,
        operation: str,
        where: str,
        words: str,
        items: Callable[[], list[Item]],
        reason: str = "",
        **more: Json,
    ) -> Edit:
        stream, name = self._stream, edit_name("edit", operation + where)
        info = EditInfo(words, reason)
        return Edit(name, info, lambda: written(stream, items()), operation=operation, **more)

    def _event(self, at: int) -> str:
        name = clip(type_of(self._items[at].payload), 60)
        return f"event {at + 1}" + f" (`{name}`)" * bool(name) if at else "the first event"


def _places(
    event: int, value: Json, path: ValuePath, kind: tuple[Hashable, ...]
) -> Iterator[_Place]:
    if isinstance(value, dict):
        kind += tuple(value[key] for key in _KINDS if isinstance(value.get(key), str))
    yield _Place(event, path, value, (kind, type(value).__name__, value in ("", [], {})))
    if len(path) < _DEEPEST and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(
                event, item, (*path, key), (*kind, key if isinstance(key, str) else 0)
            )


def _is_index(path: ValuePath, value: Json) -> bool:
    return str(path[-1]).lower().endswith("index") and is_number(value)
