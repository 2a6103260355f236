"""Outcomes as a saved file has them: each long value as a patch, so that the file stays small."""

from typing import Any

import msgspec
from msgspec import structs

from diffcut._common.values import Json, canonical
from diffcut._model.records import SIDES, Control, Outcome, Row
from diffcut._results.patches import Patcher, PatchError, diff

FROM_CONTROL, FROM_PREVIOUS = "from_control", "from_previous"
_PATCHED: dict[str, type] = {
    **dict.fromkeys(("settled", "content", "result", "saved"), object),
    **dict.fromkeys(("delivered", "request_log", "printed"), list),
    **dict.fromkeys(("notes", "error_fields"), dict),
}
_NOTHING = Outcome("intact")
_PLAIN_TEXT = 40
_SMALL_PATCH = 200


class _Bases:
    """What an outcome may be a patch of. Give it the controls first, and then the rows in order."""

    def __init__(self) -> None:
        self._controls: dict[tuple[str, str], Outcome] = {}
        self._previous: dict[str | None, Outcome] = {}

    def of(self, holder: Row | Control, side: str) -> dict[str, Outcome]:
        """A control follows the one before it, of whichever side."""
        if isinstance(holder, Control):
            return {FROM_PREVIOUS: self._previous.get(None, _NOTHING)}
        control = self._controls.get((holder.stream, side), _NOTHING)
        return {FROM_CONTROL: control, FROM_PREVIOUS: self._previous.get(side, _NOTHING)}

    def add(self, holder: Row | Control, side: str, outcome: Outcome) -> None:
        self._previous[None if isinstance(holder, Control) else side] = outcome
        if isinstance(holder, Control):
            self._controls[holder.stream, side] = outcome


class Shortener:
    def __init__(self) -> None:
        self._bases = _Bases()
        self._patches: dict[tuple[int, int], Json] = {}
        """By the ids of values, all of which the result holds."""

    def __call__(self, holder: Row | Control) -> dict[str, Any]:
        sides: dict[str, Any] = {side: it for side in SIDES if (it := getattr(holder, side))}
        rest = structs.asdict(holder).items()
        fields = {key: value for key, value in rest if value is not None and value != ()}
        return fields | {side: self._outcome(holder, side, it) for side, it in sides.items()}

    def _outcome(self, holder: Row | Control, side: str, outcome: Outcome) -> dict[str, Any]:
        written: dict[str, Any] = {"verdict": outcome.verdict}
        for name, value in structs.asdict(outcome).items():
            usual = getattr(_NOTHING, name)
            if value is usual or (usual is not None and value == usual):
                continue
            is_long = isinstance(value, dict | list) or (
                isinstance(value, str) and value[_PLAIN_TEXT:]
            )
            if name in _PATCHED and is_long:
                key, patch = self._shortest(self._bases.of(holder, side), name, value)
                written.setdefault(key, {})[name] = patch
            else:
                written[name] = value
        self._bases.add(holder, side, outcome)
        return written

    def _shortest(self, bases: dict[str, Outcome], name: str, value: Json) -> tuple[str, Json]:
        choices = []
        for key, outcome in bases.items():
            ids = id(base := getattr(outcome, name)), id(value)
            patch = self._patches.get(ids) or diff(base, value)
            choices.append((size := len(canonical(patch)), key, patch))
            if size <= _SMALL_PATCH:
                self._patches[ids] = patch
                break
        return min(choices)[1:]


class _Patches(msgspec.Struct):
    from_control: dict[str, msgspec.Raw] = {}
    from_previous: dict[str, msgspec.Raw] = {}


SidePatches = msgspec.defstruct("SidePatches", [(side, _Patches | None, None) for side in SIDES])
"""All that a row or a control has beyond its record."""


class Restorer:
    def __init__(self, patcher: Patcher) -> None:
        self._bases, self._patcher = _Bases(), patcher
        self._values: dict[tuple[int, bytes], tuple[Json, Json]] = {}
        """Each with its base, whose id stays its own in that way."""

    def __call__(self, holder: Row | Control, side: str, outcome: Outcome, patches: Any) -> Outcome:
        values = {}
        for key, earlier in self._bases.of(holder, side).items():
            for name, raw in getattr(getattr(patches, side), key).items():
                if name in _PATCHED:  # Others are of a later release.
                    values[name] = self._value(getattr(earlier, name), bytes(raw), name)
        outcome = structs.replace(outcome, **values)
        self._bases.add(holder, side, outcome)
        return outcome

    def _value(self, base: Json, patch: bytes, name: str) -> Json:
        if (key := (id(base), patch)) not in self._values:
            self._values[key] = self._patcher.apply(base, msgspec.json.decode(patch)), base
        if not isinstance(value := self._values[key][0], _PATCHED[name]):
            raise PatchError(f"gives `{name}` a value of the wrong type")
        return value
