"""The ways in which a cut can end. A new one is a row of ENDINGS: other code asks for traits."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias


class Move(Enum):
    """A step of a case that is not bytes to send."""

    WAIT_FOR_READ = auto()
    """Until the client has read what was sent. Two writes would otherwise merge into one read."""
    WAIT_FOR_CONSUMER = auto()
    """Until it has handed that on, since some clients discard their buffer on a failure."""
    LINGER = auto()
    """Until it has left or fallen silent, as a server does that has no reason to close."""
    HOLD_IF_STOPPED = auto()
    """Wait for the consumer. If it has stopped, hold, and take no further step."""
    END_IF_GONE = auto()
    """If the client has left, take no further step. It cannot be blamed for what it never got."""
    FINISH = auto()
    FAIL = auto()
    """End with the transport's own kind of error, in place of an error event."""
    RESET_STREAM = auto()
    GO_AWAY = auto()
    OMIT_TRAILERS = auto()
    """End the stream properly, but with no status."""
    CLOSE = auto()
    RESET = auto()
    HOLD = auto()
    """Keep the stream open until the client closes it."""


FAILURES = (Move.FAIL, Move.RESET_STREAM, Move.GO_AWAY, Move.OMIT_TRAILERS)
"""The moves that only some transports have."""


class Extra(Enum):
    """An event that an ending adds to the stream. The value is the header key that gives it."""

    ERROR = "error_event"
    KEEP_ALIVE = "keep_alive"


class Repeat(NamedTuple):
    """Send these bytes again and again, until the client closes the stream."""

    data: bytes
    seconds: float


Step: TypeAlias = bytes | Move | Repeat


@dataclass(frozen=True)
class Traits:
    moves: tuple[Move | Extra, ...]
    """What the server does once it has sent the cut's bytes."""
    brief: str
    """How a table puts it, as in "after 2 of 4 events (dropped)"."""
    clause: str
    """How a sentence puts it, as in "A call hangs when the connection drops"."""
    completes: bool = False
    """The stream ends properly, so a client that gets all of it has to succeed."""
    stays_open: bool = False
    """The client cannot know that no more is coming, so a timeout is its right outcome."""
    counts_items: bool = False
    """The consumer stops of its own accord after k items, and gets events until it does."""
    in_process: bool = False
    """It needs no connection, so it suits a probe with `wire = false`."""
    by_default: bool = False
    only_on: tuple[str, ...] = ()
    """The transports that have it, if not all do."""

    @property
    def fails_connection(self) -> bool:
        return not (self.completes or self.counts_items)

    @property
    def extra(self) -> Extra | None:
        return next((move for move in self.moves if isinstance(move, Extra)), None)

    @property
    def sends_error(self) -> bool:
        return Extra.ERROR in self.moves

    @property
    def keeps_alive(self) -> bool:
        return Extra.KEEP_ALIVE in self.moves

    @property
    def needs_whole_events(self) -> bool:
        return self.counts_items or self.extra is not None

    @property
    def holds(self) -> bool:
        """The response may be unfinished when the probe returns, for the client to close."""
        return self.stays_open or self.counts_items


ENDINGS = {
    "clean": Traits(
        (Move.FINISH,),
        "closed",
        "the server closes the response early",
        completes=True,
        in_process=True,
        by_default=True,
    ),
    "drop": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.CLOSE), "dropped", "the connection drops", by_default=True
    ),
    "reset": Traits((Move.WAIT_FOR_CONSUMER, Move.RESET), "reset", "the connection is reset"),
    "stall": Traits((Move.HOLD,), "stalled", "the server falls silent", stays_open=True),
    # Node's fetch can hang if it is aborted between a body's arrival and its last read.
    "abort": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.FINISH),
        "the caller stops reading",
        "the caller stops reading",
        counts_items=True,
        in_process=True,
    ),
    "error": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.END_IF_GONE, Extra.ERROR, Move.FINISH),
        "an error event follows",
        "the server sends an error event",
        in_process=True,
    ),
    "trickle": Traits(
        (Move.WAIT_FOR_CONSUMER, Extra.KEEP_ALIVE),
        "only keep-alives follow",
        "the server sends nothing but keep-alives",
        stays_open=True,
    ),
    "rst-stream": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.RESET_STREAM),
        "stream reset",
        "the server resets the stream",
        only_on=("http2", "grpc"),
    ),
    "goaway": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.GO_AWAY, Move.WAIT_FOR_READ, Move.CLOSE),
        "GOAWAY",
        "the server sends GOAWAY and leaves",
        only_on=("http2", "grpc"),
    ),
    "no-trailers": Traits(
        (Move.WAIT_FOR_CONSUMER, Move.OMIT_TRAILERS),
        "no status",
        "the stream ends with no status",
        only_on=("grpc",),
    ),
}
CLEAN = "clean"
"""The ending of controls and of splits."""
DROP = "drop"
"""What a clean ending amounts to, where the response has promised a greater length."""
STALL = "stall"
"""The ending after which a timeout is right."""
