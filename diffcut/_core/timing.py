"""Telling a client that waited out its timeout from one that a busy machine held up."""

import re
from dataclasses import dataclass

_TIMEOUT_WORDS = re.compile(r"time[d\s_-]*out|deadline", re.IGNORECASE)
_NEARLY = 0.9
_NOTICEABLE = 0.2


@dataclass(frozen=True)
class Timing:
    """The clocks of one run, in seconds."""

    timeout: float
    elapsed: float
    waited: float
    """The longest silence after the stream had ended or stalled. Zero if it never did."""
    cpu: float = 0
    starved: float = 0
    """Time spent ready to run with no core free. Zero where the system does not say."""
    starved_since_end: float = 0


def names_a_timeout(words: str) -> bool:
    return _TIMEOUT_WORDS.search(words) is not None


def waited_out(timing: Timing, *, says_so: bool, read_timeout: bool, requests: int) -> bool:
    """Whether the client sat until a timeout although the stream had ended.

    `says_so` is whether its error or its settled value speaks of a timeout. Words alone prove
    nothing, as some SDKs use them for any broken connection, and neither does a slow run.
    """
    waited = timing.waited - timing.starved_since_end
    took_timeout = timing.elapsed >= _NEARLY * timing.timeout
    if says_so:
        kept_reconnecting = requests > 1 and took_timeout and timing.starved < timing.timeout / 4
        return kept_reconnecting or waited >= min(_NOTICEABLE, timing.timeout / 4)
    idle = timing.elapsed - timing.cpu - timing.starved
    return read_timeout and took_timeout and min(waited, idle) >= timing.timeout * 0.6


def timed_out_too_soon(timing: Timing, *, says_so: bool, waited: bool) -> bool:
    """Whether the timeout struck while the stream was still arriving, as on a busy machine."""
    return says_so and not waited and timing.elapsed >= _NEARLY * timing.timeout
