"""Whether a client handed the server's error on to its consumer."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus

from diffcut._common.values import Json, canonical, is_listed, strings_in
from diffcut._judge.observation import Observation
from diffcut._model.endings import Extra
from diffcut._model.records import Refusal
from diffcut._streams.payloads import payload
from diffcut._streams.stream import Event, Stream, is_error, is_error_value, type_of

_NAMES_AN_ERROR = re.compile(r"error|fail|exception", re.IGNORECASE)
_NAMES_AN_END = re.compile(r"done|finish|end|stop|complete|success", re.IGNORECASE)
_TELLING_LENGTH = 4
"""A shorter text would be found inside other text by chance."""


@dataclass(frozen=True)
class ErrorSigns:
    """The texts by which a stream's error can be recognised in what a consumer was handed."""

    whole: frozenset[str]
    """These count as a value of their own."""
    within: frozenset[str]
    """These count inside a longer text too, since the rest of the stream never says them."""
    message: str = ""
    """What the server says went wrong, if a caller could tell it from other text."""
    code: int | None = None
    """The number with which the transport fails, where no error event is sent."""

    @classmethod
    def of(cls, stream: Stream, added: Sequence[Event] = ()) -> "ErrorSigns":
        """Of the error events that an ending has `added`, or else of the stream's own."""
        signs, others, errors = {"error"}, [], []
        for event in (*stream.events, *added):
            names = [event.name or "", type_of(event.payload)]
            # A stream that `fails` names has its error in a form of its own, such as RUN_ERROR.
            if event in added or is_error(event) or any(map(_NAMES_AN_ERROR.search, names)):
                inner = event.payload.get("error") if isinstance(event.payload, dict) else None
                errors.append(inner or event.payload)
                signs.update(names, strings_in(errors[-1]))
            else:
                others += [*names, *strings_in(event.payload)]
        whole, rest = signs.difference(others, [""]), "".join(others)
        within = {sign for sign in whole if len(sign) >= _TELLING_LENGTH and sign not in rest}
        message = _message_in(errors[-1]) if errors else ""
        code = stream.transport.failure_code if added and Extra.ERROR not in stream.extras else None
        return cls(frozenset(whole), frozenset(within), message * (message in within), code)

    @classmethod
    def of_refusal(cls, stream: Stream, refusal: Refusal) -> "ErrorSigns":
        error = payload(refusal.body)
        signs = cls.of(stream, [Event(error if isinstance(error, dict) else {}, 0)])
        return replace(signs, code=None if refusal.status == HTTPStatus.OK else refusal.status)

    def relayed(self, seen: Observation, terminal: Sequence[Json]) -> bool | None:
        """None where the error event was handed over, and the probe did not show its message."""
        if not self.message:
            return None
        # An SDK may quote the event as JSON.
        forms = self.message, json.dumps(self.message)[1:-1]
        if any(form in text for text in (*seen.blame.messages, *_texts(seen)) for form in forms):
            return True
        return None if self.handed_on(seen, terminal) else False

    def handed_on(self, seen: Observation, terminal: Sequence[Json]) -> bool:
        if any(map(is_error_value, [seen.settled, *seen.delivered])):
            return True
        told = canonical([seen.settled, seen.delivered[-1:], seen.notes])
        if self.code and re.search(rb"\b%d\b" % self.code, told):
            return True
        # With no control to say which terminal item is the good one, its name has to.
        last = seen.delivered[-1] if seen.delivered else None
        if is_listed(last, terminal) and not _NAMES_AN_END.search(type_of(last)):
            return True
        return any(
            text in self.whole or any(sign in text for sign in self.within) for text in _texts(seen)
        )


def _texts(seen: Observation) -> Iterator[str]:
    return strings_in([seen.settled, seen.delivered, seen.content, seen.result, seen.notes])


def _message_in(error: Json) -> str:
    """Its `message`, at any depth, or else its longest text."""
    if isinstance(error, dict):
        if isinstance(error.get("message"), str):
            return str(error["message"])
        if inner := [value for value in error.values() if is_error_value(value)]:
            return _message_in(inner[0].get("error") or inner[0])
    return max(strings_in(error), key=len, default="")
