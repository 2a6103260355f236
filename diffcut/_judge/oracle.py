"""Two builds hand over different things for one whole stream. Which of them, if either, is wrong?

The stream decides. A build is wrong if it lacks a value that the stream carried and the other hands
over, or has a less supported one in its place. Values are compared by column, which is all that
stand under the same keys. So it does not matter how the items line up.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from diffcut._common.values import (
    Json,
    ValuePath,
    fingerprint,
    is_number,
    is_subsequence,
    leaves,
    same,
    strings_in,
)
from diffcut._judge.carried import Carried, Support, atom, deep_leaves, is_prose, keys_of
from diffcut._model.observed import ANSWER_FIELDS, Observed
from diffcut._streams.stream import DONE

FIELDS = ("result", *(name for name in ANSWER_FIELDS if name != "result"), "saved")
_MOST_VALUES = 40
"""Of those in one column that only one build has. They are taken from both ends."""
_TELLING_PIECE = 4


class Ruling(NamedTuple):
    """Each is a path, which begins with a field of `Observed`."""

    wrong_before: ValuePath | None = None
    wrong_after: ValuePath | None = None
    other_change: ValuePath | None = None
    """A value of the older build that has gone, for which the stream faults neither."""


class _Field:
    """One build's value of one field."""

    def __init__(self, seen: Observed, name: str) -> None:
        self.seen, self.name, self.value = seen, name, getattr(seen, name)
        self.paths: dict[ValuePath, list[ValuePath]] = defaultdict(list)
        self.columns: dict[ValuePath, list[Json]] = defaultdict(list)
        for path, leaf in deep_leaves(self.value, (name,)):
            if leaf != "":
                self.paths[keys := keys_of(path)].append(path)
                self.columns[keys].append(leaf)

    @cached_property
    def _texts(self) -> dict[ValuePath, str]:
        return {keys: "".join(strings_in(column)) for keys, column in self.columns.items()}

    def _count(self, keys: ValuePath, value: Json) -> int:
        if isinstance(value, str):
            return self._texts.get(keys, "").count(value)
        return self.columns.get(keys, []).count(value)

    def has_elsewhere(self, keys: ValuePath, value: Json, other: "_Field") -> bool:
        """Whether another of its columns holds a value more often than in the other build."""
        return any(
            self._count(each, value) > other._count(each, value)
            for each in self.columns
            if each != keys
        )

    def unknown_key(self, keys: ValuePath) -> str | None:
        """The one on this path that its objects never have, not even with a null."""
        holders = [self.value]
        for key in keys[1:]:
            tables = [it for it in holders if isinstance(it, dict)]
            if isinstance(key, str) and tables and not any(key in it for it in tables):
                return key
            lists = (it for it in holders if isinstance(it, list))
            holders = [it.get(key) for it in tables] if key else [x for it in lists for x in it]
        return None

    @cached_property
    def repeats_an_item(self) -> bool:
        items = self.value if isinstance(self.value, list) else ()
        return len({*map(fingerprint, items)}) < len(items)


class _Column(NamedTuple):
    field: _Field
    keys: ValuePath

    @property
    def values(self) -> list[Json]:
        return self.field.columns.get(self.keys, [])

    @property
    def text(self) -> str:
        return "".join(strings_in(self.values))

    def beyond(self, other: "_Column") -> list[Json]:
        """The values that it has more often than the other."""
        rest = Counter(map(_typed, self.values))
        rest.subtract(map(_typed, other.values))
        found = [value for (_, value), times in rest.items() if times > 0]
        return found[: _MOST_VALUES // 2] + found[_MOST_VALUES // 2 :][-_MOST_VALUES // 2 :]

    def first_unlike(self, other: "_Column") -> ValuePath:
        ours, theirs = (
            dict(zip(it.field.paths.get(self.keys, ()), it.values, strict=True))
            for it in (self, other)
        )
        paths = sorted(ours.keys() | theirs.keys())
        return next(path for path in paths if not same(ours.get(path), theirs.get(path)))


def _typed(value: Json) -> tuple[type, Json]:
    return type(value), value


def rule(
    before: Observed,
    after: Observed,
    stream: Carried,
    is_known: Callable[[ValuePath], bool] = lambda _: False,
) -> Ruling:
    """`is_known` says which columns to pass over."""
    found: list[list[ValuePath]] = [[], [], []]
    for name in (it for it in FIELDS if not same(getattr(before, it), getattr(after, it))):
        fields = _Field(before, name), _Field(after, name)
        for keys in fields[0].columns | fields[1].columns:
            old, new = (_Column(field, keys) for field in fields)
            if same(old.values, new.values) or is_known(keys):
                continue
            if _is_wrong(new, old, stream):
                found[1].append(old.first_unlike(new))
            elif _is_wrong(old, new, stream) and not _is_new_field(old, new, stream):
                found[0].append(old.first_unlike(new))
            elif any(old.beyond(new)):
                found[2].append(old.first_unlike(new))
    return Ruling(*(next(iter(paths), None) for paths in found))


def _is_wrong(own: _Column, other: _Column, stream: Carried) -> bool:
    if own.text == other.text and all(isinstance(it, str) for it in (*own.values, *other.values)):
        return False  # The same text, in other pieces.
    if _spoils_a_series(own, other, stream):
        return True
    lost, kept = (_lost(a, b, stream) for a, b in ((own, other), (other, own)))
    if lost and kept:
        return _is_better(lost, kept, own.keys, stream)
    return bool(lost) if lost or kept else _spoils_a_longer_text(own, other, stream)


def _spoils_a_series(own: _Column, other: _Column, stream: Carried) -> bool:
    """The other has just what the stream sent. This one has it out of order, or with more."""
    pieces = stream.pieces_of(other.text)
    if not pieces or stream.pieces_of(own.text) or len(own.text) < len(other.text):
        return False
    if Counter(map(_typed, own.values)) == Counter(map(_typed, other.values)):
        return True
    extra = [
        value
        for value in own.beyond(other)
        if stream.support(own.keys, value) <= Support.PART
        or own.values.count(value) > stream.times(value)
    ]
    # An SDK may add an event of its own, with a name or an id. Text is another matter.
    if is_prose(other.text):
        return extra not in ([], [DONE])
    return bool(extra) and own.field.repeats_an_item and all(it in pieces for it in extra)


def _lost(own: _Column, other: _Column, stream: Carried) -> tuple[Support, Json] | None:
    """The best supported value that the other has, and this one has too seldom."""
    keys, stand_ins, found = own.keys, own.beyond(other), []
    counts = Counter(map(atom, own.values))
    for value in other.beyond(own):
        support, times = stream.support(keys, value), counts[atom(value)]
        if not support or times >= min(stream.times(value), other.values.count(value)):
            continue
        is_joined = support in (Support.PART, Support.WHOLE) and value not in own.values
        if is_joined and own.values[1:] and str(value) in own.text:
            continue  # It has that text in pieces.
        # Such as an id on every item, of which an empty one is no longer handed over.
        is_constant = len({*map(atom, other.values)}) == 1 and not is_prose(other.text)
        if times and is_constant and keys[2:] and _items(own) < _items(other):
            continue
        has_moved = own.field.has_elsewhere(keys, value, other.field)
        is_replaced = stand_ins and support >= Support.SAME_KEY
        # A small number is easily equal to one of the stream's by chance.
        is_chance = support is Support.SOMEWHERE and is_number(value) and abs(value) < 10
        if (is_replaced or not has_moved) and not (is_chance and any(stand_ins)):
            found.append((support, value))
    return max(found, key=lambda each: each[0], default=None)


def _items(column: _Column) -> int:
    return len(column.field.value) if isinstance(column.field.value, list) else 1


def _is_better(
    one: tuple[Support, Json], other: tuple[Support, Json], keys: ValuePath, stream: Carried
) -> bool:
    (support, value), (rival_support, rival) = one, other
    if isinstance(value, str) and isinstance(rival, str):
        short, long = sorted((value, rival), key=len)
        is_joined = stream.support(keys, long) in (Support.PART, Support.WHOLE)
        if is_joined and len(short) < len(long) and is_subsequence(short, long):
            return value is long
    if support != rival_support:
        return support > rival_support
    # A stream may correct a value, such as a count of tokens. The final object takes the last.
    is_final = keys[0] != "delivered" and support is Support.SAME_KEY and bool(value)
    return is_final and stream.last_event(keys, value) > stream.last_event(keys, rival)


def _spoils_a_longer_text(own: _Column, other: _Column, stream: Carried) -> bool:
    """For a text that holds the stream's pieces among others, such as a line to display."""
    ours, theirs, keys = own.text, other.text, own.keys
    for whole, pieces in stream.prose.items() if ours and theirs else ():
        for piece in [*dict.fromkeys(pieces)][: _MOST_VALUES**2]:
            got, usual = ours.count(piece), theirs.count(piece)
            if got == usual:
                continue
            sent = max(each.count(piece) for each in stream.prose if whole in each)
            if got < min(usual, sent):
                if not own.field.has_elsewhere(keys, piece, other.field):
                    return True
            elif 0 < usual <= sent < got and len(piece.strip()) >= _TELLING_PIECE:
                return True
    return False


def _is_new_field(old: _Column, new: _Column, stream: Carried) -> bool:
    """It mends no loss, unless it is a field of the stream's whose value the caller never got."""
    if (key := old.field.unknown_key(old.keys)) is None:
        return False
    had = {atom(it) for name in FIELDS for _, it in deep_leaves(getattr(old.field.seen, name))}
    return not stream.has_key(key) or had.issuperset(map(atom, new.values))


def loses_the_answer(seen: Observed, stream: Carried) -> ValuePath | None:
    """With no sound run to hold it against: the field that lacks the stream's text, if one does."""
    answers = [text for text in stream.prose if not text.startswith(("{", "["))]
    for name in ("result", "content", "settled") if answers else ():
        value = getattr(seen, name)
        texts = [*texts_by_column(value)]
        if any(whole in text for whole in stream.prose for text in texts):
            continue
        is_part = name != "settled" and any(is_prose(it) and stream.is_part(it) for it in texts)
        if is_part or (_has_a_hollow(value) and not any(map(is_prose, texts))):
            return (name,)
    return None


def texts_by_column(value: Json) -> Iterator[str]:
    columns: dict[ValuePath, list[str]] = defaultdict(list)
    for path, leaf in leaves(value):
        columns[keys_of(path)] += strings_in(leaf)
    return map("".join, columns.values())


def _has_a_hollow(value: Json) -> bool:
    inner: Sequence[Json] = [*value.values()] if isinstance(value, dict) else value
    return value in ("", []) or (isinstance(inner, list) and any(map(_has_a_hollow, inner)))
