"""The observed values of a page, as text. Each distinct one is written once.

What a cut delivers mostly starts with what the cut before it delivered. So a text is written as
the length of the start that it shares with an earlier one, and the rest. The page thus has whole
values, in which it can find a difference wherever that lies.
"""

import hashlib
from collections.abc import Hashable
from typing import NamedTuple

from diffcut._common.values import Json, canonical, shared_text
from diffcut._report.excerpts import by_identity
from diffcut._report.text import printable

_LONG, _SHORT = 500_000, 200
_BUDGET = 20_000_000
"""Characters after which further texts are clipped short, so that the page still opens."""


class Written(NamedTuple):
    earlier: int
    shared: int
    """In UTF-16 units, as JavaScript counts."""
    rest: str
    is_clipped: bool = False


class Texts:
    """Two values have one index exactly if they are equal. Index 0 stands for none."""

    def __init__(self) -> None:
        self.written = [Written(0, 0, "")]
        self._indexes: dict[bytes, int] = {}
        self._latest: dict[Hashable, tuple[int, str, int]] = {}
        """By kind, an index, its text, and that text's length on the page."""
        self._size = 0
        self._digest = by_identity(lambda value: hashlib.sha256(canonical(value)).digest())

    def of_text(self, text: str | None, kind: Hashable = None) -> int:
        """Texts of one `kind` are likely to start alike."""
        if not text:
            return 0
        digest = hashlib.sha256(b"text " + text.encode(errors="surrogatepass")).digest()
        return self._indexes.get(digest) or self._write(digest, text, kind)

    def of_value(self, value: Json, kind: Hashable) -> int:
        if value is None:
            return 0
        digest = self._digest(value)
        return self._indexes.get(digest) or self._write(digest, _lay_out(value), kind)

    def _write(self, digest: bytes, text: str, kind: Hashable) -> int:
        index = self._indexes[digest] = len(self.written)
        earlier, known, length = self._latest.get(kind, (0, "", 0))
        start = shared_text(known, text)
        shared = length - _length(printable(known[start:]))
        rest, room = text[start:], _LONG if self._size < _BUDGET else _SHORT
        if is_clipped := len(rest) > room:
            gap = f"\n… {len(rest) - room:,} characters left out …\n"
            rest = rest[: room // 2] + gap + rest[-room // 2 :]
        rest = printable(rest)
        if not is_clipped:
            self._latest[kind] = index, text, shared + _length(rest)
        self._size += len(rest)
        self.written.append(Written(earlier, shared, rest, is_clipped))
        return index


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _lay_out(value: Json) -> str:
    """JSON, with a list's items on a line each."""
    if isinstance(value, list):
        return "[" + b",\n ".join(map(canonical, value)).decode() + "]"
    return canonical(value).decode()
