"""Error events in a stream, and whether a client handed one on to its consumer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from diffcut._judge.observation import Observation
from diffcut._model.values import Json, is_listed, strings_in
from diffcut._streams.stream import DONE, Event, Stream

_NAMES_AN_ERROR = re.compile(r"error|fail|exception", re.IGNORECASE)
_NAMES_AN_END = re.compile(r"done|finish|end|stop|complete|success", re.IGNORECASE)
_TELLING_LENGTH = 4
"""A shorter text would be found inside other text by chance."""


def is_error(event: Event) -> bool:
    return event.name == "error" or _is_error_value(event.payload)


def ends_in_error(events: Sequence[Event]) -> bool:
    last = next((event for event in reversed(events) if event.payload != DONE), None)
    return last is not None and is_error(last)


@dataclass(frozen=True)
class ErrorSigns:
    """The texts by which a stream's error can be recognised in what a consumer was handed."""

    whole: frozenset[str]
    """These count as a value of their own."""
    within: frozenset[str]
    """These count inside a longer text too, since the rest of the stream never says them."""

    @classmethod
    def of(cls, stream: Stream) -> "ErrorSigns":
        signs, others = {"error"}, []
        for event in stream.events:
            names = [event.name or "", _type_of(event.payload)]
            # A stream that `fails` names has its error in a form of its own, such as RUN_ERROR.
            if is_error(event) or any(map(_NAMES_AN_ERROR.search, names)):
                inner = event.payload.get("error") if isinstance(event.payload, dict) else None
                signs.update(names, strings_in(inner or event.payload))
            else:
                others += [*names, *strings_in(event.payload)]
        whole, rest = signs.difference(others, [""]), "".join(others)
        within = (sign for sign in whole if len(sign) >= _TELLING_LENGTH and sign not in rest)
        return cls(frozenset(whole), frozenset(within))

    def handed_on(self, seen: Observation, terminal: Sequence[Json]) -> bool:
        if any(map(_is_error_value, [seen.settled, *seen.delivered])):
            return True
        # With no control to say which terminal item is the good one, its name has to.
        last = seen.delivered[-1] if seen.delivered else None
        if is_listed(last, terminal) and not _NAMES_AN_END.search(_type_of(last)):
            return True
        texts = strings_in([seen.settled, seen.delivered, seen.content, seen.notes])
        return any(
            text in self.whole or any(sign in text for sign in self.within) for text in texts
        )


def _is_error_value(value: Json) -> bool:
    """Some servers send `"error": false` or `""` with every event."""
    if not isinstance(value, dict):
        return False
    return _type_of(value) in ("error", "response.failed") or bool(value.get("error"))


def _type_of(value: Json) -> str:
    name = value.get("type") if isinstance(value, dict) else value
    return name if isinstance(name, str) and " " not in name else ""
