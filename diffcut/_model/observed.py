"""What is observed of one run. A new observation is a field of `Observed`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_type_hints

from msgspec import Meta, Struct

from diffcut._common.values import Json, fingerprint, same
from diffcut._model.reasons import Reason

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
Unclosed: TypeAlias = Literal["open", "collected", "with-client"]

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


class Heard(NamedTuple):
    """A request, or a message where both ends send those."""

    method: str
    path: str
    query: str
    headers: Mapping[str, str]
    body: bytes
    has_ended: bool | None = None


@dataclass
class Served:
    """What diffcut's own end saw of one run. Times are seconds since the epoch."""

    requests: int = 0
    connections: int = 0
    replied: bool = False
    refused: bool = False
    """Whether a request got an edit's answer."""
    heard: list[Heard] = field(default_factory=list)
    longest_pause: float = 0
    """Between the server's last move and the client's next request."""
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
    texts = (without_durations(fingerprint(notes).decode()) for notes in (left, right))
    return same(left, right) or len(set(texts)) == 1


class Observable(NamedTuple):
    """How a field of `Observed` is got, compared and put into words."""

    label: str
    """Its heading on the page."""
    noun: str
    is_same: Callable[[Json, Json], bool] = same
    from_server: Callable[[Served], Json] | None = None
    """For a value that needs no more than the server saw."""
    is_racy: bool = False
    """Chance has a part in it, so only what holds in every repeat is compared."""


class Observed(Struct, frozen=True, gc=False, kw_only=True):
    """Comparing, repeating, auditing, saving and reporting take in every field here."""

    settled: Annotated[Json, Observable("Value that the probe returned", "the returned value")] = (
        None
    )
    """What the probe's `replay` returned."""
    error: Annotated[
        Raised | None,
        Observable("Exception", "the error", _same_error),
    ] = None
    delivered: Annotated[
        list[Json], Observable("Items that the SDK delivered", "what it handed on")
    ] = []
    """The items given to `cut.deliver`. `content`, `result`, `saved` and `notes` are like it."""
    content: Annotated[Json, Observable("Content shown to the caller", "the answer")] = None
    result: Annotated[Json, Observable("Final object", "the final object")] = None
    saved: Annotated[Json, Observable("Content saved", "what it saved")] = None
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
        Observable("The stream was", "how it closes", from_server=lambda it: it.unclosed),
    ] = None
    """Set if the client gave up on a response, and left it to garbage collection, to the
    closing of its whole pool of connections, or open."""
    request_log: Annotated[
        list[Json], Observable("Requests that the SDK sent", "the requests", is_racy=True)
    ] = []
    """Each request or message, with its `method`, `path`, `query`, `headers` and `body`. On HTTP/2,
    `end` says whether it was complete when it was answered."""
    printed: Annotated[
        list[str], Observable("Lines that were printed", "the output", is_racy=True)
    ] = []
    """The distinct lines of the process's output, warnings included."""
    while_open: Annotated[
        Count | None,
        Observable("Items delivered while the stream was open", "the early items", is_racy=True),
    ] = None
    """The number of items that the caller had when the server was about to break off."""
    error_fields: Annotated[
        dict[str, Json], Observable("Other fields of the exception", "the error", is_racy=True)
    ] = {}
    """What a handler can read beside `error`, such as `status_code`, and the type of its cause."""


OBSERVED: dict[str, Observable] = {
    name: get_type_hints(Observed, include_extras=True)[name].__metadata__[-1]
    for name in Observed.__struct_fields__
}
ANSWER_FIELDS = ("content", "result", "delivered", "settled")
"""Those in which a caller gets the answer, the most telling first."""
DATA_FIELDS = (*ANSWER_FIELDS, "saved")
"""Those that may hold what the stream carried."""
_STEADY = {name: each.is_same for name, each in OBSERVED.items() if not each.is_racy}


def answer_field(seen: Observed) -> str:
    """Where a probe shows no content, the final object stands for it."""
    return "result" if seen.content is None and seen.result is not None else "content"


def differences(left: Observed, right: Observed) -> tuple[str, ...]:
    """The fields that differ, but for the racy ones. Durations do not count."""
    return tuple(
        name
        for name, is_same in _STEADY.items()
        if not is_same(getattr(left, name), getattr(right, name))
    )
