"""Turning the lines that a worker sends into an observation. envs/README.md has the protocol."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from diffcut._judge.blame import Thrown, blame
from diffcut._judge.noise import Scrubber
from diffcut._judge.observation import Observation
from diffcut._model import limits
from diffcut._model.result import Raised
from diffcut._model.values import Json

_T = TypeVar("_T")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MESSAGE_LENGTH = 2_000
_TOO_LARGE = f"it observed more than {limits.OBSERVATION_BYTES // limits.MIB} MiB"
_TOO_DEEP = f"it observed a value nested more than {limits.NESTING} levels deep"


class Values:
    """Parses each distinct value once, so that the cuts which saw it share one copy."""

    def __init__(self) -> None:
        self._known: dict[bytes, Json] = {}

    def parse(self, text: str) -> Json:
        key = _key(text)
        if key not in self._known:
            self._known[key] = _parse(text)
        return self._known[key]

    def parse_all(self, texts: str) -> list[Json]:
        """One value a line."""
        key = _key(f"\n{texts}")
        if key not in self._known:
            self._known[key] = [self.parse(text) for text in texts.split("\n") if text]
        items: list[Json] = self._known[key]
        return items

    def share(self, value: _T) -> _T:
        shared: _T = self._known.setdefault(_key(f" {value!r}"), value)
        return shared


class Clocks(msgspec.Struct, frozen=True):
    cpu: float = 0
    starved: float = 0
    starved_ever: float = 0


@dataclass
class Transcript:
    """One cut's lines so far, kept as text until the cut is over."""

    delivered: list[str] = field(default_factory=list)
    last: dict[str, str] = field(default_factory=dict)
    """The latest `content`, `saved`, `settled` and `error`; the first `violate` and `crash`."""
    notes: dict[str, str] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)
    """`events` and `timeout` once the probe has read them; `abort` once `deliver` has raised."""
    trace: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def too_large(self) -> bool:
        return self.size > limits.OBSERVATION_BYTES

    def take(self, kind: str, text: str) -> None:
        if kind == "deliver":
            self.delivered.append(text)
            self.size += len(text)
        elif kind == "thrown":
            self.trace.append(text)
            self.size += len(text)
        elif kind == "mark":
            self.marks.add(text)
        elif kind == "note":
            name, _, value = text.partition("\t")
            self._replace(self.notes, name, value)
        elif kind in ("content", "saved"):
            kept, _, rest = text.partition(" ")
            self._replace(self.last, kind, self.last.get(kind, "")[: int(kept)] + rest)
        elif kind not in self.last:
            self._replace(self.last, kind, text)

    def observation(self, values: Values, scrub: Scrubber) -> Observation:
        """What the worker saw. The caller adds what the server and the clock saw."""
        if self.too_large:
            return Observation(unmeasured=_TOO_LARGE)

        def data(kind: str) -> Json:
            return values.parse(scrub.data(self.last.get(kind, "null")))

        def words(kind: str) -> str | None:
            return _short(scrub.message(_parse(self.last[kind]))) if kind in self.last else None

        blamed = blame([_thrown(text, scrub) for text in self.trace])
        try:
            notes = {_parse(name): _note(text, scrub) for name, text in sorted(self.notes.items())}
            return Observation(
                settled=data("settled"),
                error=values.share(self._error(scrub)),
                delivered=values.parse_all(scrub.data("\n".join(self.delivered))),
                content=data("content"),
                saved=data("saved"),
                notes=values.share(notes),
                declared_saved="saved" in self.last,
                read_timeout="timeout" in self.marks,
                violation=words("violate"),
                crash=words("crash") or blamed.client,
                unmeasured=words("unmeasured") or blamed.probe,
                blame=blamed,
            )
        except RecursionError:
            return Observation(unmeasured=_TOO_DEEP)

    def _error(self, scrub: Scrubber) -> Raised | None:
        if "error" not in self.last:
            return None
        error = _parse(self.last["error"])
        return Raised(error["type"], _short(scrub.message(error["message"])), error.get("code"))

    def _replace(self, texts: dict[str, str], key: str, text: str) -> None:
        self.size += len(text) - len(texts.get(key, ""))
        texts[key] = text


def _thrown(text: str, scrub: Scrubber) -> Thrown:
    facts = _parse(text)
    return Thrown(**facts | {"message": _short(scrub.message(facts["message"]))})


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _short(message: str) -> str:
    return message if len(message) <= _MESSAGE_LENGTH else f"{message[:_MESSAGE_LENGTH]}…"


def _note(text: str, scrub: Scrubber) -> Json:
    value = _parse(scrub.data(text))
    return scrub.message(value) if isinstance(value, str) else value


def _parse(text: str) -> Json:
    value = json.loads(text)
    needs_a_look = "\\ud" in text or text.count("[") + text.count("{") > limits.NESTING
    return _checked(value, 0) if needs_a_look else value


def _checked(value: Json, depth: int) -> Json:
    """Half a surrogate pair has no UTF-8 form, so it is spelled out."""
    if isinstance(value, str):
        return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", value)
    if isinstance(value, list | dict) and depth >= limits.NESTING:
        raise RecursionError
    if isinstance(value, list):
        return [_checked(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {_checked(key, 0): _checked(item, depth + 1) for key, item in value.items()}
    return value
