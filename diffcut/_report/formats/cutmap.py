"""The data from which the page's script draws the cuts. Each distinct value is written once."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from diffcut._model.result import DEFECTS, OBSERVED, Outcome, Result, Row, Sent
from diffcut._model.values import Json, canonical, json_without_commands
from diffcut._report.document import text_of
from diffcut._report.excerpts import by_identity
from diffcut._report.grouping import gather
from diffcut._report.matrix import RANK, STANDINGS, Entry, Matrix
from diffcut._report.text import clip, one_line, printable

T = TypeVar("T", bound=Hashable)

_FIELDS = [name for name in OBSERVED if name != "error"] + ["relayed", "connections"]
_LONG, _SHORT = 4_000, 200
_BUDGET = 20_000_000
"""Characters of values after which the rest are clipped short, so that the page still opens."""


class _Pool(Generic[T]):
    def __init__(self) -> None:
        self.indexes: dict[T, int] = {}

    def index(self, item: T) -> int:
        return self.indexes.setdefault(item, len(self.indexes))


class CutMaps:
    """Two values have one index exactly if they are equal, however much of them is shown."""

    def __init__(self) -> None:
        self._maps: list[Json] = []
        self._texts: list[str] = [""]
        self._digests: dict[bytes, int] = {}
        self._written = 0
        self._outcomes: _Pool[tuple[object, ...]] = _Pool()
        self._bodies: _Pool[Sent] = _Pool()
        self._value = by_identity(self._new_value)

    def add(self, matrix: Matrix, results: Sequence[Result]) -> int:
        """Takes in one map, and gives the number by which the page refers to it."""
        sent = {(each.stream, each.spelling): each for r in results for each in r.streams}
        strips = gather(matrix.entries, lambda entry: entry.row.series)
        strips.sort(key=lambda entries: min(RANK[entry.standing] for entry in entries))
        titles = ["".join(map(text_of, column.title)) for column in matrix.columns]
        self._maps.append(
            {
                "columns": [_label(title) for title in titles],
                "compared": matrix.compared,
                "strips": [self._strip(entries, sent) for entries in strips],
            }
        )
        return len(self._maps) - 1

    def as_json(self) -> str:
        """Safe inside a script element, which only a `<` could end."""
        data = {
            "findings": list(STANDINGS),
            "defects": sorted(DEFECTS),
            "fields": ["told", "error", "reason", *_FIELDS, "repeats differ in"],
            "texts": self._texts,
            "outcomes": list(self._outcomes.indexes),
            "bodies": [
                {
                    "base64": b64encode(sent.body).decode(),
                    "steps": sent.steps,
                    "padding": sent.padding,
                }
                for sent in self._bodies.indexes
            ],
            "maps": self._maps,
        }
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return json_without_commands(text.replace("<", "\\u003c"))

    def _strip(self, entries: list[Entry], sent: dict[tuple[str, str], Sent]) -> Json:
        row = entries[0].row
        body = sent.get((row.stream, row.spelling))
        return {
            "stream": _label(row.stream),
            "spelling": _label(row.spelling),
            "kind": row.cuts,
            "ending": row.ending,
            "countsItems": row.traits.counts_items,
            "adds": _added(row, body),
            "of": row.of,
            "body": body and self._bodies.index(body),
            "cuts": [self._cut(entry) for entry in sorted(entries, key=lambda each: each.row.k)],
        }

    def _cut(self, entry: Entry) -> tuple[object, ...]:
        """k, finding and place, then for each column its outcome and how long that took."""
        cut: list[object] = [entry.row.k, RANK[entry.standing], self._text(entry.row.where)]
        for outcome in entry.outcomes:
            cut += (self._outcome(outcome), outcome.elapsed_ms) if outcome else (None, 0)
        return tuple(cut)

    def _outcome(self, outcome: Outcome) -> int:
        """Its verdicts, then a text for each of the fields."""
        error = outcome.error
        code = f" [{error.code}]" if error and error.code is not None else ""
        weak = f"{outcome.told or 'not told'} (a weak point)"
        return self._outcomes.index(
            (
                tuple(dict.fromkeys((outcome.verdict, *outcome.verdicts))),
                self._text(weak if outcome.weak else outcome.told),
                self._text(f"{error.type}{code}: {error.message}" if error else None),
                self._text(outcome.reason),
                *(self._value(getattr(outcome, field)) for field in _FIELDS),
                self._text(", ".join(outcome.flaky)),
            )
        )

    def _text(self, text: str | None) -> int:
        if not text:
            return 0
        digest = hashlib.sha256(b"text " + text.encode(errors="surrogatepass")).digest()
        return self._digests.get(digest) or self._keep(digest, text)

    def _new_value(self, value: Json) -> int:
        if value is None or value in ([], {}):
            return 0 if value is None else self._text(json.dumps(value))
        digest = hashlib.sha256(canonical(value)).digest()
        return self._digests.get(digest) or self._keep(digest, _lay_out(value))

    def _keep(self, digest: bytes, text: str) -> int:
        room = _LONG if self._written < _BUDGET else _SHORT
        if len(text) > room:
            gap = f"\n… {len(text) - room:,} characters left out …\n"
            text = text[: room // 2] + gap + text[-room // 2 :]
        self._written += len(text)
        self._digests[digest] = len(self._texts)
        self._texts.append(printable(text))
        return self._digests[digest]


def _added(row: Row, sent: Sent | None) -> str:
    """What the ending sends after the cut, in base64."""
    if not (sent and row.traits.extra):
        return ""
    return b64encode(sent.error_event if row.traits.sends_error else sent.keep_alive).decode()


def _lay_out(value: Json) -> str:
    """JSON, with a list's items on a line each."""
    if isinstance(value, list):
        return "[" + ",\n ".join(canonical(item).decode() for item in value) + "]"
    return canonical(value).decode()


def _label(text: str) -> str:
    return one_line(clip(text, 200))
