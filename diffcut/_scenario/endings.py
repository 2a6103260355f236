"""The ways in which a cut can end. A new one is a row of ENDINGS: other code asks for traits."""

from dataclasses import dataclass
from enum import Enum, auto


class Move(Enum):
    """A step of a scenario that is not bytes to send. Every transport can make each of them."""

    WAIT_FOR_READ = auto()
    """Until the client has read what was sent. Two writes would otherwise merge into one read."""
    WAIT_FOR_CONSUMER = auto()
    """Until it has handed that on, since some clients discard their buffer on a failure."""
    FINISH = auto()
    CLOSE = auto()
    RESET = auto()
    HOLD = auto()


@dataclass(frozen=True)
class Traits:
    moves: tuple[Move, ...]
    """What the server does once it has sent the cut's bytes."""
    completes: bool = False
    """The stream ends properly, so a client that gets all of it has to succeed."""
    stays_open: bool = False
    """The client cannot know that no more is coming, so a timeout is its right outcome."""
    counts_items: bool = False
    """The whole stream is sent, and the consumer stops of its own accord after k items."""
    by_default: bool = False

    @property
    def fails_connection(self) -> bool:
        return not (self.completes or self.counts_items)


ENDINGS = {
    "clean": Traits((Move.FINISH,), completes=True, by_default=True),
    "drop": Traits((Move.WAIT_FOR_CONSUMER, Move.CLOSE), by_default=True),
    "reset": Traits((Move.WAIT_FOR_CONSUMER, Move.RESET)),
    "stall": Traits((Move.HOLD,), stays_open=True),
    "abort": Traits((Move.FINISH,), counts_items=True),
}
CLEAN = "clean"
"""The ending of controls and of splits."""
