"""What each transport can carry, and the words for it. Other code asks for these traits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from diffcut._common.words import count
from diffcut._model.endings import ENDINGS

Framing: TypeAlias = Literal["sse", "ndjson", "eventstream", "websocket", "grpc", "body"]
"""A `body` is a plain file, with no events."""

FAILURE = "The server has failed on purpose"
"""What a transport's own way to fail says."""


@dataclass(frozen=True)
class TransportTraits:
    name: str
    framings: tuple[Framing, ...]
    """The first is that of items which have no framing yet."""
    has_messages: bool = True
    """Whether both ends send messages over one open link. Otherwise each request has a response."""
    has_exit: bool = False
    """Whether the server is a process, for whose exit a client may wait before it reads."""
    lingers: bool = False
    """Whether a server stays after its last message, so that a client may take a close amiss."""
    has_status: bool = False
    """Whether a status follows the last event, and says whether the stream is complete."""
    fails_by: str = ""
    """How the server reports an error where the probe has no `error_event`, if it can."""
    failure_code: int | None = None
    """The number that goes with that, if a caller could tell it from other numbers."""
    noun: str = "stream"
    never_asked: str = "neither requested the stream nor read cut.events"
    leaves_open: str = "leaves the connection open"
    connection: tuple[str, str] = ("opens", "connection")
    endings: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The `brief` and the `clause` of each ending that is not worded as on HTTP."""

    @property
    def ending_names(self) -> list[str]:
        return [name for name, it in ENDINGS.items() if self.name in (it.only_on or [self.name])]

    def opens(self, connections: int) -> str:
        verb, noun = self.connection
        return f"{verb} {count(connections, noun)}"

    def brief(self, ending: str) -> str:
        return self.endings[ending][0] if ending in self.endings else ENDINGS[ending].brief

    def clause(self, ending: str) -> str:
        return self.endings[ending][1] if ending in self.endings else ENDINGS[ending].clause


HTTP = TransportTraits(
    "http", ("sse", "ndjson", "eventstream", "body"), has_messages=False, noun="response"
)
HTTP2 = replace(HTTP, name="http2", leaves_open="leaves the stream open")
GRPC = TransportTraits(
    "grpc",
    ("grpc",),
    has_messages=False,
    has_status=True,
    fails_by="ends the call with the status 13, INTERNAL",
    failure_code=13,
    leaves_open="leaves the call open",
    endings={
        "clean": ("status OK", "the call ends early with the status OK"),
        "error": ("an error follows", "the server reports an error"),
    },
)
_WEBSOCKET = TransportTraits(
    "websocket",
    ("websocket",),
    lingers=True,
    fails_by="closes the socket with the code 1011",
    failure_code=1011,
    never_asked="opened no WebSocket to cut.url",
    leaves_open="leaves the socket open",
    endings={
        "clean": ("closed", "the server closes the socket early"),
        "error": ("an error follows", "the server reports an error"),
    },
)
_STDIO = TransportTraits(
    "stdio",
    ("ndjson",),
    has_exit=True,
    fails_by="writes a line to stderr and exits with the status 1",
    never_asked="did not start cut.command",
    leaves_open="leaves the child process running",
    connection=("starts", "child process"),
    endings={
        "clean": ("exit 0", "the child process exits early with the status 0"),
        "drop": ("exit 1", "the child process exits with the status 1"),
        "reset": ("killed", "the child process is killed"),
        "stall": ("stalled", "the child process falls silent"),
        "error": ("an error follows", "the child process reports an error"),
        "trickle": ("only keep-alives follow", "the child process sends nothing but keep-alives"),
    },
)
TRANSPORT_TRAITS = {each.name: each for each in (HTTP, HTTP2, GRPC, _WEBSOCKET, _STDIO)}
