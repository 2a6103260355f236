"""Values that an SDK makes up, such as ids, clocks and its own version. They are masked.

A place is found where the repeats of one case differ. From then on, a value of the same kind is
masked there in every item, unless the stream sent it. Anything else that varies stays in view.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from diffcut._common.values import Json, ValuePath, is_number, leaves
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import variation
from diffcut._model.digests import MARK
from diffcut._model.verdicts import Side
from diffcut._streams.stream import Stream

HIDDEN = "<varies>"
TOKEN = re.compile(r"[\w-]+(?:[:.+][\w-]+)*", re.ASCII)
"""A date, a time of day or a version is one token, since its parts take turns to change."""

_Kind: TypeAlias = Literal["clock", "version", "id", "number"]
_LOG, _ANY = "request_log", -1
_FIELDS = ("settled", "error", "delivered", "content", "result", "saved", "notes", _LOG)
_OF_THE_SDK = ("error", "error_fields", "delivered", "result", _LOG)
"""In the other fields, the probe has chosen to show a version."""
_NUMBER = re.compile(r"-?\d[\d:.TZ+e-]*[a-z]{0,2}")
_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_SHORT_VERSION = re.compile(r"\d+\.\d+[\w.+-]*")
_ID = re.compile(r"(?=.*(?:\d|[a-z][A-Z]|[A-Z]{2}[a-z])).{6,}")
_SURELY_ID = re.compile(r".*(?:[0-9a-f]{8}-[0-9a-f]{4}-|(?=[a-zA-Z]*\d)[0-9a-zA-Z]{16}).*")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")
_TIME_KEY = re.compile(r"(?i:time|duration|elapsed|latency|took|seconds|[-_]ms$|^ms$)|Ms$")
_RECENT = 26 * 3600
"""Seconds. A time may lack its zone."""
_MOST_STREAMS = 100
_LARGE = 1000
"""A smaller whole number is mostly a count, and it is news if a count varies."""


class _Place(NamedTuple):
    path: ValuePath
    after: str | None
    """In a text, the token before. None for a number."""
    kind: _Kind
    size: int = 0
    """Of an id, which may look like a word by chance."""


class _Token(NamedTuple):
    path: ValuePath
    after: str | None
    value: Json


class MadeUp:
    """`given` is the probe's text. The SDK made up none of it but the builds' `versions`."""

    def __init__(
        self, now: Callable[[], float], given: str = "", versions: Collection[str] = ()
    ) -> None:
        self._now, self._given, self._versions = now, given, {*versions}
        self._places: dict[Side | None, set[_Place]] = defaultdict(set)
        """By the side that has them, or under None for all sides."""
        self._trees: dict[Side, Json] = {}
        self._sent: dict[bytes, set[Json]] = {}

    @property
    def names(self) -> list[str]:
        """Of the places in what the probe observes."""
        paths = {it.path for places in self._places.values() for it in places}
        keys = ([str(path[0]), *(it for it in path[1:] if isinstance(it, str))] for path in paths)
        return sorted({".".join(each) for each in keys if each[0] != _LOG})

    def learn(
        self, side: Side, runs: Sequence[Observation], stream: Stream, *, is_series: bool = False
    ) -> bool:
        """From runs of one case. In a series of fresh ones, any number that rises is a counter."""
        runs = [self.hide(side, run, stream) for run in runs]
        clocks = (it for it in self._tokens(runs[0], _FIELDS, stream) if self._is_clock(it.value))
        found = {_place(it, "clock") for it in clocks}
        # Requests that race may come in another order, and then do not line up.
        orders = {tuple((it["method"], len(it)) for it in run.request_log) for run in runs}
        for tokens in self._differing(runs, _FIELDS if len(orders) == 1 else _FIELDS[:-1], stream):
            if kind := self._kind_of_repeats(tokens, is_series):
                found.update(_place(token, kind) for token in tokens)
        hidden = [self._hide(_tree(found), run, stream) for run in runs]
        if any(variation(hidden[0], run) for run in hidden[1:]):  # Then the build is not steady.
            found = {it for it in found if it.kind == "clock" or it.path[0] == _LOG}
        # A duration may be equal in all of the other side's repeats.
        shared = {it for it in found if it.kind == "clock" or _is_duration(it)}
        return self._add(None, shared) | self._add(side, found - shared)

    def learn_between(self, before: Observation, after: Observation, stream: Stream) -> bool:
        """Versions differ only between the builds."""
        found: set[_Place] = set()
        for old, new in self._unlike_texts(before, after, stream):
            texts = [old.value, new.value]
            # With one dot, it may as well be a timeout or the version of an API.
            is_version = old.path[-1] == "user-agent" or not self._versions.isdisjoint(texts)
            shape = _SHORT_VERSION if is_version else _VERSION
            if len({shape.sub("", text) for text in texts}) == 1:
                found.update(_place(it, "version") for it in (old, new))
        return self._add(None, found)

    def unlike_ids(self, before: Observation, after: Observation, stream: Stream) -> set[Hashable]:
        """Their places. Only a new import can tell an id that is made then from a checksum."""
        pairs = self._unlike_texts(before, after, stream)
        return {_place(it[0], "id") for it in pairs if all(_SURELY_ID.match(t.value) for t in it)}

    def _unlike_texts(
        self, before: Observation, after: Observation, stream: Stream
    ) -> Iterator[Sequence[_Token]]:
        for pair in self._differing([before, after], _OF_THE_SDK, stream):
            texts = [it.value for it in pair if isinstance(it.value, str)]
            if len(texts) > 1 and not any(it in self._given for it in {*texts} - self._versions):
                yield pair

    def hide(self, side: Side, seen: Observation, stream: Stream) -> Observation:
        """The same object if there is nothing to mask."""
        if side not in self._trees:
            sides = [*self._places] if side == "release" else [None, side]
            self._trees[side] = _tree(it for each in sides for it in self._places[each])
        return self._hide(self._trees[side], seen, stream)

    def has_places_in_answer(self) -> bool:
        return any(it.path[0] != _LOG for places in self._places.values() for it in places)

    def own_numbers(self, seen: Observation, stream: Stream) -> list[str]:
        """Those that did not come from the stream. Without any, there can be no clock."""
        texts = (str(it.value) for it in self._tokens(seen, _FIELDS[:-1], stream))
        return [text for text in texts if _NUMBER.fullmatch(text)]

    def _add(self, side: Side | None, places: set[_Place]) -> bool:
        if is_new := not places <= self._places[side]:
            self._places[side] |= places
            self._trees.clear()
        return is_new

    def _tokens(self, seen: Observation, fields: Sequence[str], stream: Stream) -> Iterator[_Token]:
        """Those that may be made up."""
        for path, leaf in leaves({name: _value(seen, name) for name in fields}):
            yield from (it for it in _split(path, leaf) if not self._was_sent(it, stream))

    def _differing(
        self, runs: Sequence[Observation], fields: Sequence[str], stream: Stream
    ) -> Iterator[Sequence[_Token]]:
        """For each position at which the runs have different tokens, those tokens."""
        values = [{name: _value(run, name) for name in fields} for run in runs]
        unlike = [name for name in fields if any(it[name] != values[0][name] for it in values)]
        first, *others = (dict(leaves({name: it[name] for name in unlike})) for it in values)
        for path, leaf in first.items():
            if all(path in it for it in others) and any(it[path] != leaf for it in others):
                split = [[*_split(path, it[path])] for it in (first, *others)]
                for tokens in zip(*split, strict=True) if len({*map(len, split)}) == 1 else ():
                    is_own = not any(self._was_sent(it, stream) for it in tokens)
                    if is_own and len({it.value for it in tokens}) > 1:
                        yield tokens

    def _kind_of_repeats(self, tokens: Sequence[_Token], is_series: bool) -> _Kind | None:
        values, path = [it.value for it in tokens], tokens[0].path
        if all(map(self._is_clock, values)):
            return "clock"
        if not all(_NUMBER.fullmatch(str(it)) for it in values):
            return "id" if all(isinstance(it, str) and _ID.fullmatch(it) for it in values) else None
        is_count = all(str(it).isdigit() and int(it) < _LARGE for it in values)
        rises = is_series and is_count and all(int(a) <= int(b) for a, b in pairwise(values))
        is_timed = path[0] in (_LOG, "error") or _TIME_KEY.search(str(path[-1]))
        return "number" if rises or is_timed or not is_count else None

    def _is_clock(self, value: Json) -> bool:
        text, moments = str(value), []
        if not text[:1].isdigit() or len(text) < len("12:00:00"):
            return False
        with suppress(ValueError, OverflowError, OSError):
            moments = [datetime.fromisoformat(text).timestamp()] * ("T" in text)
        with suppress(ValueError):
            moments += [float(text) / 10**digits for digits in (0, 3, 6, 9)]
        is_recent = any(abs(each - self._now()) < _RECENT for each in moments)
        return is_recent or bool(_TIME_OF_DAY.fullmatch(text))

    def _was_sent(self, token: _Token, stream: Stream) -> bool:
        """A short number counts only under its own key, since any stream has a few."""
        if stream.body not in self._sent:
            if len(self._sent) > _MOST_STREAMS:  # A search makes thousands.
                self._sent.clear()
            events = [[event.payload, event.id] for event in stream.events]
            tokens = [it for path, leaf in leaves(events) for it in _split(path, leaf)]
            self._sent[stream.body] = {*map(_mark, tokens)}
        return _mark(token) in self._sent[stream.body]

    def _hide(self, tree: Json, seen: Observation, stream: Stream) -> Observation:
        def masked(token: _Token, places: Collection[_Place]) -> Json:
            fits = (self._fits(it, token.value) for it in places if it.after == token.after)
            return HIDDEN if any(fits) and not self._was_sent(token, stream) else token.value

        def walk(value: Json, nodes: Sequence[Json], path: ValuePath) -> Json:
            if isinstance(value, dict | list):
                is_list, changed = isinstance(value, list), {}
                for key, item in enumerate(value) if isinstance(value, list) else value.items():
                    inner = [it[k] for it in nodes for k in (key, *[_ANY] * is_list) if k in it]
                    if inner and (new := walk(item, inner, (*path, key))) is not item:
                        changed[key] = new
                if changed and isinstance(value, list):
                    return [changed.get(at, item) for at, item in enumerate(value)]
                return {**value, **changed} if changed and isinstance(value, dict) else value
            places = [place for node in nodes for place in node.get(None, ())]
            new = [masked(token, places) for token in _split(path, value)] if places else []
            if HIDDEN not in new:
                return value
            rest = iter(new)
            return _PART.sub(lambda _: next(rest), value) if isinstance(value, str) else HIDDEN

        old = {name: _value(seen, name) for name in tree}
        new = {name: it for name, it in walk(old, [tree], ()).items() if it is not old[name]}
        if seen.error and "error" in new:
            new["error"] = replace(seen.error, message=new["error"])
        return replace(seen, **new) if new else seen

    def _fits(self, place: _Place, value: Json) -> bool:
        if place.kind == "clock":
            return self._is_clock(value)
        if place.kind == "version":
            return bool(_SHORT_VERSION.search(str(value)))
        if place.kind == "number":
            return bool(_NUMBER.fullmatch(str(value)))
        return isinstance(value, str) and (len(value) == place.size or bool(_ID.fullmatch(value)))


_PART = re.compile(f"{HIDDEN}|{TOKEN.pattern}", re.ASCII)


def _value(seen: Observation, name: str) -> Json:
    return (seen.error and seen.error.message) if name == "error" else getattr(seen, name)


def _split(path: ValuePath, leaf: Json) -> Iterator[_Token]:
    if path[-1] == MARK:  # It stands for all of a download, so it never may be masked.
        return
    if is_number(leaf):
        yield _Token(path, None, leaf)
    elif isinstance(leaf, str):
        for before, token in pairwise(["", *_PART.findall(leaf)]):
            # The token before may be made up too.
            yield _Token(
                path, HIDDEN if re.search(r"\d", before) or _ID.match(before) else before, token
            )


def _mark(token: _Token) -> Json:
    text = str(token.value)
    return (token.path[-1], text) if len(text) <= len("1000") and _NUMBER.fullmatch(text) else text


def _place(token: _Token, kind: _Kind) -> _Place:
    """A last index stays, as in a pair of an id and a text. Delivered texts are all of a kind."""
    *outer, last = token.path
    is_any = isinstance(last, int) and outer == ["delivered"] and token.after is not None
    path = (*(_ANY if isinstance(key, int) else key for key in outer), _ANY if is_any else last)
    return _Place(path, token.after, kind, len(token.value) if kind == "id" else 0)


def _is_duration(place: _Place) -> bool:
    is_timed = place.after is not None or _TIME_KEY.search(str(place.path[-1]))
    return place.kind == "number" and bool(is_timed)


def _tree(places: Iterable[_Place]) -> Json:
    """By key, with each node's own places under None."""
    root: Json = {}
    for place in places:
        node = root
        for key in place.path:
            node = node.setdefault(key, {})
        node.setdefault(None, []).append(place)
    return root
