"""Telling a client that waited out its timeout from one that a busy machine held up."""

from dataclasses import dataclass

from diffcut._model import limits

_NEARLY = 0.9
_MOST = 0.6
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

    @property
    def took_timeout(self) -> bool:
        return self.elapsed >= _NEARLY * self.timeout


def waited_out(
    timing: Timing, *, raised: bool, is_timeout: bool, read_timeout: bool, requests: int
) -> bool:
    """Whether the client sat until a timeout although the stream had ended.

    `is_timeout` is whether its error's type or code, or its settled value, names a timeout. That
    proves nothing alone, as a prompt error can be one too. It only lets a shorter wait count.
    """
    timeout, waited = timing.timeout, timing.waited - timing.starved_since_end
    if not timing.took_timeout:
        # A probe that never read `cut.timeout` has set a limit of its own, which may be lower.
        return is_timeout and not read_timeout and waited >= _NEARLY * timeout / 2
    idle = timing.elapsed - timing.cpu - timing.starved
    if (read_timeout or raised) and min(waited, idle) >= _MOST * timeout:
        return True
    if requests > limits.USUAL_REQUESTS and (is_timeout or (raised and read_timeout)):
        return True
    kept_reconnecting = requests > 1 and timing.starved < timeout / 4
    return is_timeout and (kept_reconnecting or waited >= min(_NOTICEABLE, timeout / 4))


def timed_out_too_soon(timing: Timing, *, is_timeout: bool, waited: bool) -> bool:
    """Whether the timeout struck while the stream was still arriving, as on a busy machine."""
    return is_timeout and not waited and timing.took_timeout
