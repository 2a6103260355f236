"""A probe, as its header describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from diffcut._common.values import Json
from diffcut._model.records import Ending, Exclusion
from diffcut._model.transport_traits import HTTP, TransportTraits
from diffcut._streams.stream import Stream

Later: TypeAlias = Literal["same", "whole", "resume"]


@dataclass(frozen=True)
class Reply:
    """A scripted answer to the requests that `when` describes."""

    when: Mapping[str, Json]
    """`method`, `path`, `body`, `headers.NAME` or `json.A.B`, each with a value or a glob."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    stream: bool = False
    """Give the stream, ahead of any later rule that would match."""
    times: int | None = None
    """How many requests of one cut it answers. None means all."""


@dataclass(frozen=True)
class Exchange:
    """One request of a recorded conversation, and its response."""

    method: str
    path: str
    reply: Reply
    stream: Stream | None = None
    """The body, if it was streamed. Such an exchange is a turn."""


@dataclass(frozen=True)
class Imports:
    """The local files that a probe may import. Paths start at the probe's folder."""

    named: tuple[str, ...] = ()
    """As the header writes them."""
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    search: tuple[str, ...] = ()
    """The folders in which Python looks for a module."""
    folder: str = "."
    """The path to the probe's folder from one that holds all of these."""


@dataclass(frozen=True)
class Probe:
    name: str
    path: Path
    text: str
    """The file, decoded, with LF line ends. Workers run this, not the file."""
    ecosystem: str
    package: str
    streams: tuple[Stream, ...]
    description: str = ""
    excluded: tuple[Exclusion, ...] = ()
    dependencies: tuple[str, ...] = ()
    requires: str | None = None
    """The runtimes that the probe itself needs: `requires-python` or `requires-node`."""
    terminal: tuple[Json, ...] = ()
    failure: tuple[Json, ...] = ()
    """Settled values with which the SDK says that the run failed."""
    endings: tuple[Ending, ...] | None = None
    timeout: float = 2.0
    wire: bool = True
    final_event: bool = True
    """Whether the stream's last event tells a client that the answer is complete."""
    edits: bool | Literal["named"] = True
    """Whether `verify` varies what the server says."""
    later: Later = "same"
    """What a second request for the stream gets."""
    replies: tuple[Reply, ...] = ()
    conversation: tuple[Exchange, ...] = ()
    function: str = "replay"
    """The one of the file's functions that makes the call."""
    transport: TransportTraits = HTTP
    imports: Imports = Imports()
