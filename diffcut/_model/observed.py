"""What is observed of one run. A new observation is a field of `Observed`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_type_hints

from msgspec import Meta, Struct

from diffcut._common.values import Json, canonical, same
from diffcut._model.reasons import Reason

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
Unclosed: TypeAlias = Literal["open", "collected"]

_DURATION = re.compile(
    r"(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[nµum]?s|secs?|(?:milli)?seconds?)\b"
)


class Raised(Struct, frozen=True):
    """The exception with which a replay ended."""

    type: str
    message: str = ""
    code: str | int | None = None
    """The exception's own `code`, such as `REQUEST_TIMEOUT`, where it has one."""

    @property
    def name(self) -> str:
        """The code where it is a constant of the client's. Others are numbers, or the server's."""
        code = self.code
        return code if isinstance(code, str) and code.isupper() and code != "ERROR" else self.type


@dataclass
class Served:
    """What diffcut's own end saw of one run. Times are seconds since the epoch."""

    requests: int = 0
    connections: int = 0
    replied: bool = False
    ignored: bytes = b""
    """The client's last message to which no rule had an answer."""
    sends: list[float] = field(default_factory=list)
    ended: float | None = None
    """When the answer to the last request had ended or stalled."""
    starved_at_end: float = 0
    present: float | None = None
    """When the client was first found to be there still, just before an ending's error event."""
    unclosed: Unclosed | None = None
    killed: Reason | None = None
    crash: Reason | None = None
    unmeasured: str | None = None


def without_durations(text: str) -> str:
    return _DURATION.sub("<duration>", text)


def _same_error(left: Raised | None, right: Raised | None) -> bool:
    if left is None or right is None or left == right:
        return left == right
    return (left.type, left.code) == (right.type, right.code) and (
        without_durations(left.message) == without_durations(right.message)
    )


def _same_notes(left: Json, right: Json) -> bool:
    texts = (without_durations(canonical(notes).decode()) for notes in (left, right))
    return same(left, right) or len(set(texts)) == 1


class Observable(NamedTuple):
    """How a field of `Observed` is got, compared and put into words."""

    label: str
    """Its heading on the page."""
    noun: str
    changed: str = ""
    """How a title puts a difference in it, as in "A call returns another value"."""
    is_same: Callable[[Json, Json], bool] = same
    from_server: Callable[[Served], Json] | None = None
    """Without this, the value comes from the probe, through the worker's journal."""


class Observed(Struct, frozen=True, gc=False, kw_only=True):
    """Comparing, repeating, auditing, saving and reporting take in every field here."""

    settled: Annotated[
        Json,
        Observable(
            "Value that the probe returned", "what the probe returned", "returns another value"
        ),
    ] = None
    """What the probe's `replay` returned."""
    error: Annotated[
        Raised | None,
        Observable("Exception", "the error", "raises its error with another message", _same_error),
    ] = None
    delivered: Annotated[
        list[Json], Observable("Items that the SDK delivered", "what it handed on")
    ] = []
    """The items given to `cut.deliver`. `content`, `saved` and `notes` come from `cut` too."""
    content: Annotated[
        Json, Observable("Content shown to the caller", "the answer", "hands on something else")
    ] = None
    saved: Annotated[Json, Observable("Content saved", "what it saved", "saves something else")] = (
        None
    )
    notes: Annotated[
        dict[str, Json], Observable("Values that the probe noted", "the notes", is_same=_same_notes)
    ] = {}
    requests: Annotated[
        Count,
        Observable("Requests for the stream", "the requests", from_server=lambda it: it.requests),
    ] = 0
    """How often the client asked for the stream."""
    unclosed: Annotated[
        Unclosed | None,
        Observable(
            "The stream was",
            "how it closes",
            "closes the stream in another way",
            from_server=lambda it: it.unclosed,
        ),
    ] = None
    """Set if the client gave up on a response, and left it open or to garbage collection."""


OBSERVED: dict[str, Observable] = {
    name: get_type_hints(Observed, include_extras=True)[name].__metadata__[-1]
    for name in Observed.__struct_fields__
}


def differences(left: Observed, right: Observed) -> tuple[str, ...]:
    """The fields that differ. Durations do not count; ports and paths are gone by now."""
    return tuple(
        name
        for name, observable in OBSERVED.items()
        if not observable.is_same(getattr(left, name), getattr(right, name))
    )
