"""Which of a stream's events say that the server has failed."""

from collections.abc import Sequence

from diffcut._common.values import Json
from diffcut._streams.stream import DONE, Event


def is_error(event: Event) -> bool:
    return event.name == "error" or is_error_value(event.payload)


def ends_in_error(events: Sequence[Event]) -> bool:
    last = next((event for event in reversed(events) if event.payload != DONE), None)
    return last is not None and is_error(last)


def is_error_value(value: Json) -> bool:
    """Some servers send `"error": false` or `""` with every event."""
    if not isinstance(value, dict):
        return False
    return type_of(value) in ("error", "response.failed") or bool(value.get("error"))


def type_of(value: Json) -> str:
    name = value.get("type") if isinstance(value, dict) else value
    return name if isinstance(name, str) and " " not in name else ""
