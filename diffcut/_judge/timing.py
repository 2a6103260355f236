"""Joining the worker's journal with what the host saw, and telling a hang from a busy machine."""

from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from diffcut._cases.case import Case
from diffcut._common import limits
from diffcut._common.values import is_listed
from diffcut._common.words import clip
from diffcut._judge.blame import names_a_timeout
from diffcut._judge.journal import Journal, Values
from diffcut._judge.observation import Observation, no_rule_for
from diffcut._model.observed import OBSERVED, Served
from diffcut._model.reasons import Reason
from diffcut._probe.probe import Probe

_NEARLY = 0.9
_MOST = 0.6
_NOTICEABLE = 0.2
_SHOWN_MESSAGE = 160
_ABSENT = {
    "command": 'the probe read cut.command, which needs transport = "stdio" in its header',
    "url": 'the probe read cut.url, but with transport = "stdio" it has to start cut.command',
}
"""By the mark that a worker leaves, what to say of an address that the transport does not have."""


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


def observe(
    journal: Journal, served: Served, case: Case, values: Values, now: float
) -> tuple[Observation, bool]:
    """What was seen of a run, and whether a busy machine may have caused it."""
    probe, seen = case.probe, journal.observation(values)
    if case.stream.edit and seen.unmeasured == seen.blame.probe:
        # A probe need not cope with an edit. What it trips over is what the SDK has handed it.
        seen = replace(seen, unmeasured=None)
    [began, starved_before], *_ = journal.numbers("start") or [[now, 0]]
    [finished, cpu, starved], *_ = journal.numbers("end") or [[now, 0, 0]]
    sends, ended, starved_at_end = served.sends, served.ended, served.starved_at_end
    if not probe.wire:  # All of the stream is there from the start.
        sends, ended, starved_at_end = [began], began, starved_before
    traits, pauses = case.cut.traits, journal.numbers("pause")
    # A keep-alive that the probe is handed does not end the wait for the stream.
    silences = [[began, finished]] if traits.keeps_alive else pauses
    timing = Timing(
        case.timeout,
        elapsed=max(0, finished - began),
        waited=max([0, *(b - max(a, ended) for a, b in silences if ended is not None)]),
        cpu=cpu,
        starved=starved,
        starved_since_end=max(0, starved_before + starved - starved_at_end),
    )
    is_timeout = seen.blame.is_timeout or (
        isinstance(seen.settled, str) and names_a_timeout(seen.settled)
    )
    waited = waited_out(
        timing,
        raised=seen.error is not None,
        is_timeout=is_timeout,
        read_timeout=seen.read_timeout,
        requests=served.requests,
    )
    lags = (b - max(a, *earlier) for a, b in pauses if (earlier := [t for t in sends if t <= b]))
    seen = replace(
        seen,
        **{name: read(served) for name, it in OBSERVED.items() if (read := it.from_server)},
        elapsed_ms=round(timing.elapsed * 1000),
        unmeasured=served.unmeasured or seen.unmeasured,
        crash=seen.crash or served.crash,
        killed=served.killed,
        # An SDK that swallows the exception from `deliver` is not at fault for waiting on.
        waited_out=waited and not traits.stays_open and "abort" not in journal.marks,
        lag=max(lags, default=0),
        announced=not seen.error and is_listed(seen.settled, probe.failure),
        missed_error=probe.wire and traits.sends_error and not _was_there(served, finished),
        was_resent=served.requests > 1 and probe.later != "same",
        streams_read=max(served.requests, sum(bool(each.stream) for each in probe.conversation)),
        connections=served.connections,
        cpu_ms=round(cpu * 1000) if journal.numbers("end") else None,
        # On a busy machine, or with an import in between, a client is not pausing.
        pause_ms=round(min(served.longest_pause, max(0, timing.elapsed - cpu - starved)) * 1000),
    )
    if not (served.requests or served.refused or "events" in journal.marks):
        if absent := next((why for name, why in _ABSENT.items() if name in journal.marks), None):
            seen = replace(seen, unmeasured=absent)
        seen = seen if seen.unmeasured else _never_asked(seen, served, probe)
    # The host itself may be so short of a core that its keep-alives come too late.
    gaps = pairwise([*(t for t in sends if t < finished), finished]) if traits.keeps_alive else ()
    was_late = not served.killed and any(b - a > _NEARLY * timing.timeout for a, b in gaps)
    too_soon = timed_out_too_soon(timing, is_timeout=is_timeout, waited=waited)
    was_sending = case.is_large and (ended or now) >= finished
    if was_sending and (served.killed or too_soon) and served.requests == 1:
        return replace(seen, killed=Reason("still-reading")), False
    return seen, was_late or too_soon


def _was_there(served: Served, finished: float) -> bool:
    """Node rounds its times down to a millisecond."""
    return served.present is not None and served.present < finished + 0.001


def _never_asked(seen: Observation, served: Served, probe: Probe) -> Observation:
    """A client can fail that early. So can a probe that does not fit this version of it."""
    origin, ignored = (
        seen.blame.origin,
        clip(served.ignored.decode(errors="replace"), _SHOWN_MESSAGE),
    )
    if seen.failure and (origin == "client" or (origin == "call" and served.replied)):
        return replace(seen, before_request=True, ignored=ignored)
    cause = f" ({seen.failure})" if seen.failure else ""
    why = f"the probe {probe.transport.never_asked}{cause}"
    if probe.transport.has_messages and served.connections:
        why = f"the client sent no message that starts the stream{cause}{no_rule_for(ignored)}"
    if probe.conversation and served.replied:
        why = f"the probe ended before it came to this turn of the conversation{cause}"
    return replace(seen, unmeasured=why)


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
