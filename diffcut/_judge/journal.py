"""Reading the journal that a worker wrote of one cut. envs/README.md describes its lines."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from diffcut._common import limits
from diffcut._common.values import Json, canonical, is_deeper
from diffcut._judge.blame import Thrown, blame
from diffcut._judge.observation import Observation, Scrubber
from diffcut._model.observed import Raised, without_durations
from diffcut._model.reasons import Reason

_T = TypeVar("_T")
_Edit = tuple[bytes, list[str | int], Json]

_SURROGATE = re.compile("[\ud800-\udfff]")
_SHOWN = (b"deliver ", b"content ", b"result ", b"saved ")
_MESSAGE_LENGTH = 2_000
_LONGEST_KEY = 512
_TOO_LARGE = f"it observed more than {limits.OBSERVATION_BYTES // limits.MIB} MiB"
_TOO_DEEP = f"it observed a value nested more than {limits.NESTING} levels deep"


class Values:
    """Parses each distinct text once, so that the cuts which saw it share one copy."""

    def __init__(self) -> None:
        self._known: dict[str, dict[bytes, Any]] = defaultdict(dict)

    def parse(self, text: bytes) -> Json:
        return self._once("value", text, lambda: _parse(text))

    def items(self, lines: Sequence[bytes]) -> list[Json]:
        return self._once(
            "items", b"\n".join(lines), lambda: self._each("value", lines, self.parse)
        )

    def edited(self, lines: Sequence[bytes]) -> Json:
        """The value that a series of edits leaves."""
        return self._once(
            "edited", b"\n".join(lines), lambda: _apply(self._each("edit", lines, self._edit))
        )

    def adopt(self, seen: Observation, fields: Iterable[str]) -> Observation:
        """With one copy of each of these values, and of each item in them."""
        return replace(seen, **{name: self._adopt(getattr(seen, name)) for name in fields})

    def _adopt(self, value: Json) -> Json:
        if isinstance(value, list):
            return self.items([*map(msgspec.json.encode, value)])
        return value and self.parse(msgspec.json.encode(value))

    def share(self, value: _T) -> _T:
        return self._once("shared", repr(value).encode(), lambda: value)

    def _edit(self, line: bytes) -> _Edit:
        operation, where, text = line.split(b"\t", 2)
        path, value = _parse(where), self.parse(text)
        _check_depth(text, value, limits.NESTING - len(path))
        return self._once("edit", line, lambda: (operation, path, value))

    def _each(self, kind: str, lines: Sequence[bytes], read: Callable[[bytes], _T]) -> list[_T]:
        known = self._known[kind]
        return [known[line] if line in known else read(line) for line in lines]

    def _once(self, kind: str, text: bytes, make: Callable[[], _T]) -> _T:
        known = self._known[kind]
        key = text if len(text) <= _LONGEST_KEY else hashlib.sha256(text).digest()
        if key not in known:
            known[key] = make()
        value: _T = known[key]
        return value


class Journal:
    def __init__(
        self,
        data: bytes,
        scrub: Scrubber,
        open_until: int | None = None,
        limit: int = limits.OBSERVATION_BYTES,
    ) -> None:
        """`open_until` is its length when the server was about to break off."""
        self._scrub = scrub
        self._while_open = None if open_until is None else data[:open_until]
        self._limit, self._is_large = limit, len(data) > limit
        self._lines: dict[bytes, list[bytes]] = defaultdict(list)
        # A kill can leave the last line unfinished.
        for line in scrub.data(data).split(b"\n")[:-1]:
            kind, _, text = line.partition(b" ")
            self._lines[kind].append(text)
        self.marks = {text.decode() for text in self._lines[b"mark"]}

    def numbers(self, kind: str) -> list[list[float]]:
        return [[*map(float, text.split())] for text in self._lines[kind.encode()]]

    def observation(self, values: Values) -> Observation:
        """What the worker saw. The caller adds what the server and the clock saw."""
        lines = self._lines
        if "overflow" in self.marks:
            return Observation(unmeasured=_TOO_LARGE)
        blamed = blame([Thrown(**self._exception(text)) for text in lines[b"thrown"]])
        errors = [Raised(**self._exception(text)) for text in lines[b"error"]]
        try:
            notes = dict(sorted(dict(map(self._note, lines[b"note"])).items()))
            seen = Observation(
                settled=values.parse(next(iter(lines[b"settled"]), b"null")),
                error=values.share(errors[0]) if errors else None,
                error_fields=values.share(self._fields(errors[0]) if errors else {}),
                delivered=values.items(lines[b"deliver"]),
                content=values.edited(lines[b"content"]),
                result=values.edited(lines[b"result"]),
                saved=values.edited(lines[b"saved"]),
                notes=values.share(notes),
                declared_saved=bool(lines[b"saved"]),
                read_timeout="timeout" in self.marks,
                violation=self._words(b"violate"),
                crash=next(map(self._crash, lines[b"crash"]), None) or blamed.client,
                unmeasured=self._words(b"unmeasured") or blamed.probe,
                blame=blamed,
            )
        except RecursionError:
            return Observation(unmeasured=_TOO_DEEP)
        if (early := self._while_open) is not None:
            edits = lines[b"content"][: early.count(b"\ncontent ")]
            is_all = len(edits) == len(lines[b"content"])
            shown = seen.content if is_all else values.edited(edits)
            seen = replace(seen, while_open=early.count(b"\ndeliver "), content_while_open=shown)
        kept = [seen.settled, seen.delivered, seen.content, seen.result, seen.saved, seen.notes]
        is_too_large = self._is_large and len(canonical(kept)) > self._limit
        return Observation(unmeasured=_TOO_LARGE) if is_too_large else seen

    def _words(self, kind: bytes) -> str | None:
        return next((self._message(_parse(text)) for text in self._lines[kind]), None)

    def _crash(self, text: bytes) -> Reason:
        kind, detail = _parse(text)
        return msgspec.convert({"kind": kind, "detail": self._message(detail)}, Reason)

    def _exception(self, text: bytes) -> dict[str, Any]:
        facts: dict[str, Any] = _parse(text)
        return facts | {"message": self._message(facts["message"])}

    def _fields(self, error: Raised) -> dict[str, Json]:
        fields = self._scrub.value(_parse(next(iter(self._lines[b"fields"]), b"{}")))
        repeated = {
            "message": without_durations(error.message[:_MESSAGE_LENGTH]),
            "code": error.code,
        }
        return {key: it for key, it in fields.items() if it != repeated.get(key)}

    def _message(self, text: str) -> str:
        text = self._scrub.message(text)
        return text if len(text) <= _MESSAGE_LENGTH else f"{text[:_MESSAGE_LENGTH]}…"

    def _note(self, text: bytes) -> tuple[str, Json]:
        name, value = map(_parse, text.split(b"\t", 1))
        return name, self._scrub.message(value) if isinstance(value, str) else value


def without_keep_alives(data: bytes, idle: Sequence[slice]) -> bytes:
    """Leave out what a consumer shows from its first keep-alive on: a clock decides their number.

    In the `idle` parts of the journal only keep-alives were sent. They show as a repeated item.
    """
    for part in idle:
        items = [line for line in data[part].splitlines() if line.startswith(b"deliver ")]
        if len(set(items)) < len(items):
            rest = data[part.start :].splitlines(keepends=True)
            kept = (line for line in rest if not line.startswith(_SHOWN))
            return data[: part.start] + b"".join(kept)
    return data


def _apply(edits: Sequence[_Edit]) -> Json:
    """Parsed values are shared between cuts, so a container is copied before its first edit."""
    root: list[Json] = [None]
    own: dict[int, Json] = {}
    for operation, path, value in edits:
        holder: Json = root
        key: Json = 0
        for inner in path:
            if id(holder[key]) not in own:
                copy = holder[key] = holder[key].copy()
                own[id(copy)] = copy
            holder, key = holder[key], inner
        if operation == b"+":
            holder[key] += value
        elif key == len(holder):
            holder.append(value)
        else:
            holder[key] = value
    return root[0]


def _parse(text: bytes) -> Json:
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Half a surrogate pair has no UTF-8 form, so it is spelled out.
        written = json.dumps(json.loads(text), ensure_ascii=False)
        value = json.loads(_SURROGATE.sub(lambda half: rf"\\u{ord(half[0]):04x}", written))
    _check_depth(text, value, limits.NESTING)
    return value


def _check_depth(text: bytes, value: Json, levels: int) -> None:
    if text.count(b"[") + text.count(b"{") > levels and is_deeper(value, levels):
        raise RecursionError
