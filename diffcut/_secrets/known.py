"""The credentials that have been seen, and their replacement wherever they stand."""

import os
import re
from bisect import bisect, insort
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from diffcut._secrets import readings
from diffcut._secrets.finding import (
    LONGEST,
    SHORTEST,
    find,
    fits,
    is_distinct,
    is_mixed,
    is_possible,
    kind_of,
    without_prefix,
)
from diffcut._secrets.masks import mask_of
from diffcut._secrets.readings import DEEPEST, READERS, WITHIN, Reader

Keeps = Callable[[str], bool]

_FEW = 100
_LONG_PART = 20
_ATTEMPTS = 20
_WORD = re.compile("[A-Z]?[a-z]{0,7}")


class Secrets:
    def __init__(self) -> None:
        self._masks: dict[str, str] = {}
        self._by_start: dict[str, list[str]] = {}
        """Sorted, under their first characters."""
        self._taken: set[str] = set()

    def __len__(self) -> int:
        return len(self._masks)

    def add(self, value: str) -> None:
        value = without_prefix(value)[:LONGEST]
        if value in self._masks or not is_possible(value):
            return
        longer, shared = self._nearest(value)
        if shared == len(value):  # What a cut leaves of a credential gets the start of its mask.
            mask = self._masks[longer][:shared]
        else:
            masks = (mask_of(value, attempt) for attempt in range(_ATTEMPTS))
            mask = next((each for each in masks if each not in self._taken), mask_of(value))
        self._masks[value] = mask
        self._taken.add(mask)
        insort(self._by_start.setdefault(value[:SHORTEST], []), value)

    def learn_variables(self) -> None:
        for name, value in os.environ.items():
            is_secret = fits(kind_of(name), value) and is_distinct(value) and len(value) >= 8
            if is_secret and not os.path.lexists(value):  # Such as PWD.
                self.add(value)

    def learn(self, text: str) -> str:
        """Returns every reading of the text, for `holds` and `holds_new`."""
        every = [*_every_reading(text, READERS, DEEPEST, is_joined=False)]
        known = len(self)
        for reading, is_joined in sorted(every, key=lambda each: each[1]):
            for span in find(reading):
                value = _plain(reading[span.start : span.stop])
                if is_distinct(value):
                    self._add_joined(value, known) if is_joined else self.add(value)
        return "\0".join(reading for reading, _ in every)

    def _add_joined(self, value: str, known: int) -> None:
        """Where one piece alone looks like a credential, the next may or may not be more of it."""
        first, shared = self._nearest(value)
        if not shared or shared < len(first):
            self.add(value)
            return
        rest = value[shared:]
        is_other = _WORD.fullmatch(rest) or any(self._edits(rest, _nothing))
        if not is_other and first not in islice(self._masks, known):
            self.add(value)
            self._masks[first] = self._masks.get(value, self._masks[first])[:shared]

    def holds(self, learnt: str) -> bool:
        """Whether `hide` may change the text for which `learn` returned this."""
        return any(self._edits(learnt, _nothing))

    def holds_new(self, learnt: str, since: int) -> bool:
        """The same, only for the credentials that came after the first so many."""
        return any(secret[:_LONG_PART] in learnt for secret in islice(self._masks, since, None))

    def hide(self, text: str, keeps: Keeps | None = None) -> str:
        """The text with a mask for each credential, but for those that it `keeps`."""
        if not self.holds(self.learn(text)):
            return text
        return self._hide(text, keeps or _nothing, READERS, DEEPEST)

    def _hide(self, text: str, keeps: Keeps, readers: Sequence[Reader], depth: int) -> str:
        # The readings come first, since the text itself may show only a part of a credential.
        for reader in readers if depth else ():
            if reading := reader(text):
                new = self._hide(reading.text, keeps, WITHIN[reader], depth - 1)
                text = text if new == reading.text else reading.write_back(new)
        return readings.overwritten(text, self._edits(text, keeps))

    def _edits(self, text: str, keeps: Keeps) -> Iterator[tuple[int, str]]:
        done = 0
        for start in self._starts(text):
            if start >= done and (found := self._at(text, start)):
                secret, size = found
                done = start + size
                if not keeps(secret):
                    yield start, self._masks[secret][:size]
        # A password such as "swordfish" is replaced only under its name.
        for span in find(text):
            value = text[span.start : span.stop]
            if not (is_distinct(value) or keeps(value)) and value == _plain(value):
                yield span.start, self._masks.get(value) or mask_of(value)

    def _starts(self, text: str) -> Iterator[int]:
        starts = self._by_start
        if len(starts) > _FEW:
            return (at for at in range(len(text)) if text[at : at + SHORTEST] in starts)
        present = [re.escape(start) for start in [*starts] if start in text]
        matches = re.finditer(f"(?={'|'.join(present)})", text) if present else ()
        return (match.start() for match in matches)

    def _at(self, text: str, start: int) -> tuple[str, int] | None:
        """The credential that begins there, and how much of it. A cut may have taken its end."""
        secret, shared = self._nearest(text[start : start + LONGEST])
        if shared == len(secret) or shared >= _LONG_PART:
            return secret, shared
        for size in range(shared, SHORTEST - 1, -1):
            if secret[:size] in self._masks:
                return secret[:size], size
        part, following = secret[:shared], text[start + shared : start + shared + 1]
        is_telling = is_mixed(part) or re.search("[a-z][A-Z].*[A-Z]", part)
        return (secret, shared) if is_telling and not following.isalnum() else None

    def _nearest(self, text: str) -> tuple[str, int]:
        """The credential that has the longest start in common with the text, and that length."""
        known = self._by_start.get(text[:SHORTEST], [])
        at = bisect(known, text)
        pairs = [
            (each, len(os.path.commonprefix([each, text])))  # noqa: RUF071 (they are no paths)
            for each in known[at - bool(at) : at + 1]
        ]
        return max(pairs, key=lambda pair: pair[1], default=("", 0))


def _nothing(_: str) -> bool:
    return False


def _plain(value: str) -> str:
    for _ in range(DEEPEST):
        value = reading.text if (reading := readings.unescaped(value)) else value
    return value


def _every_reading(
    text: str, readers: Sequence[Reader], depth: int, *, is_joined: bool
) -> Iterator[tuple[str, bool]]:
    yield text, is_joined
    for reader in readers if depth else ():
        if reading := reader(text):
            is_now = is_joined or reader is readings.joined
            yield from _every_reading(reading.text, WITHIN[reader], depth - 1, is_joined=is_now)


SECRETS = Secrets()
"""Those of this process. One that a probe or a command names may come back in any log or error."""
