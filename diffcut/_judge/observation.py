"""What one run of a probe showed, before any judgement."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from diffcut._common import limits
from diffcut._common.values import Json, canonical
from diffcut._judge.blame import Blame
from diffcut._model.observed import DATA_FIELDS, Observed, Raised, without_durations
from diffcut._model.reasons import Reason
from diffcut._streams.payloads import well_formed

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_PADDING = re.compile(rb" {1000,}")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,16}\b")
_MOMENT = re.compile(r"\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7,}(?:Z|[+-][\d:]+)")
"""To the nanosecond, as gRPC says when an error was made."""
_TIMINGS = re.compile(r"(?:,[A-Za-z ]+: \d+\.\d+s)+")
"""A list of what took how long. A step that took no time may be left out of it."""
_LOOPBACK_PORT = re.compile(r"""((?:127\.0\.0\.1|localhost)(?::|\\?['"], ?))\d{4,5}\b""")


class Observation(Observed, frozen=True, gc=False):
    elapsed_ms: int = 0
    declared_saved: bool = False
    read_timeout: bool = False
    unmeasured: str | None = None
    crash: Reason | None = None
    killed: Reason | None = None
    waited_out: bool = False
    violation: str | None = None
    lag: float = 0
    """The longest pause, in seconds, between two of its observations once the stream was sent."""
    blame: Blame = Blame()
    before_request: bool = False
    """Whether the client failed before it had asked for the stream, so that no cut can matter."""
    ignored: str = ""
    """Then also its last message to which no rule had an answer, if there was one."""
    announced: bool = False
    """Whether it settled with a value that the probe lists under `failure`."""
    missed_error: bool = False
    """Whether it had left by the time that the ending's error event was sent."""
    was_resent: bool = False
    """Whether its last request for the stream got the rest or all of it, in place of the cut."""
    streams_read: int = 1
    """The streamed responses that it got: other turns of a conversation, or further calls."""
    connections: int | None = None
    cpu_ms: int | None = None
    pause_ms: int | None = None
    content_while_open: Json = None
    is_warm: bool = False
    """Whether its process had run a cut before, and so had set the SDK up."""

    @property
    def hung(self) -> bool:
        return self.killed is not None or self.waited_out

    @property
    def is_still_reading(self) -> bool:
        return self.killed is not None and self.killed.kind == "still-reading"

    @property
    def is_client_mistake(self) -> bool:
        """Whether the stream led the client into a programming error, such as a `TypeError`."""
        has_read = not (self.unmeasured or self.before_request)
        return has_read and (self.crash is not None or self.blame.is_mistake)

    @property
    def failure(self) -> str | None:
        """How it raised, hung, crashed or announced a failure, if it did."""
        if self.unmeasured:
            return self.unmeasured
        how = str(end) if (end := self.crash or self.killed) else None
        if not how and self.error:
            how = f"it raised {describe(self.error)}"
        if not how and self.waited_out:
            how = "it waited out its timeout"
        if not how and self.announced:
            how = f"it settled with {canonical(self.settled).decode()}, which means a failure"
        if not self.before_request:
            return how
        return f"before it requested the stream, {how}{no_rule_for(self.ignored)}"


def no_rule_for(message: str) -> str:
    return f"; no rule under `replies` describes its message {message}" * bool(message)


def describe(error: Raised) -> str:
    return f"{error.type}: {error.message}" if error.message else error.type


def spelled_alike(seen: Observation, added: Collection[str]) -> Observation:
    """An item may show what a spelling is free to change: JSON as text, a header, or SSE's fields.

    `added` has the names of those that this spelling sets.
    """
    return replace(
        seen, **{name: _one_spelling(getattr(seen, name), added) for name in DATA_FIELDS}
    )


def _one_spelling(value: Json, added: Collection[str]) -> Json:
    if isinstance(value, list):
        return [_one_spelling(item, added) for item in value]
    if isinstance(value, dict):
        is_event_or_headers = "data" in value or any("-" in key for key in value)
        own = (key for key in value if not is_event_or_headers or _name(key) not in added)
        return {key: _one_spelling(value[key], added) for key in own}
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        if value.lstrip().startswith(("{", "[")):
            value = json.dumps(json.loads(value), separators=(",", ":"))
    return _ESCAPES.sub(lambda found: well_formed(json.loads(f'"{found[0]}"')), value)


def _name(key: str) -> str:
    return key.lower().replace("_", "").removeprefix("lastevent")


@dataclass(frozen=True)
class Scrubber:
    """Rewrites one cut's own port and folders, so that equal behaviour gives equal text."""

    port: int | None
    folders: Mapping[str, str]
    """Each path with its stand-in, inner folders first."""
    is_padded: bool = False

    def data(self, text: bytes) -> bytes:
        """For all that was observed. It may hold any number, so only whole addresses change."""
        if self.is_padded:  # A reader of plain text hands the spelling's white space on.
            text = text.replace(b" " * limits.PADDING_BYTES, b"")
            text = _PADDING.sub(lambda found: b"<%d spaces>" % len(found[0]), text)
        for path, name in self.folders.items():
            text = text.replace(path.encode(errors="replace"), name.encode())
        return text.replace(b"127.0.0.1:%d" % (self.port or 0), b"127.0.0.1:<port>")

    def message(self, text: str) -> str:
        """For an error's message or a note."""
        text = _LOOPBACK_PORT.sub(
            r"\1<port>", _ADDRESS.sub("0x<address>", self.data(text.encode()).decode())
        )
        text = _MOMENT.sub("<time>", _TIMINGS.sub("", text))
        if self.port and str(self.port) in text:
            text = re.sub(rf"(?<![\w.]){self.port}\b", "<port>", text)
        return text

    def value(self, value: Json) -> Json:
        """For the fields of an error, which may have the port as a number."""
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(self.value, value)]
        is_port = value is not None and value == self.port
        is_text = is_port or isinstance(value, str)
        return without_durations(self.message(str(value))) if is_text else value
