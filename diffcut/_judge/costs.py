"""Connections, processor time and pauses. They vary by nature, so only a clear gap is a change."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from diffcut._judge.observation import Observation
from diffcut._model.records import Cost, Row

_TIMES_AS_LONG = 3
_NOTICEABLE_MS = 200
_TIMES_AS_OFTEN = 3
"""Chance spoils the repeats of many cuts for each one at which it sets the two builds apart."""

Runs = Sequence[Observation]


def differing(before: Runs, after: Runs) -> tuple[Cost, ...]:
    """After one run on each side, this only says what is worth repeating."""
    if any(run.cpu_ms is None for run in (*before, *after)):
        return ()
    found: list[Cost] = []
    ours, theirs = _connections(before), _connections(after)
    # More requests need more connections, and the number of requests is compared anyway.
    is_like = len({(run.requests, len(run.request_log)) for run in (*before, *after)}) == 1
    if is_like and (min(ours) > max(theirs) or min(theirs) > max(ours)):
        found.append("connections")
    if _is_slower(before, after) or _is_slower(after, before):
        found.append("cpu_ms")
    pauses = [[run.pause_ms or 0 for run in runs] for runs in (before, after)]
    if any(_is_clearly_longer(min(a), max(b)) for a, b in (pauses, pauses[::-1])):
        found += ["pause_ms"] * (min(len(run.request_log) for run in (*before, *after)) > 1)
    return tuple(found)


def spread(runs: Runs) -> int:
    """By how much the number of connections differs between runs that are otherwise alike."""
    counts = _connections([run for run in runs if run.requests == runs[0].requests])
    return max(counts, default=0) - min(counts, default=0)


def within_noise(rows: Sequence[Row], spreads: Sequence[int]) -> list[Row]:
    """The rows whose difference in connections may be chance, given the spreads at other cuts."""
    gaps = [
        (row, (row.candidate.connections or 0) - (row.baseline.connections or 0))
        for row in rows
        if row.baseline and row.candidate and "connections" in row.costs
    ]
    times = Counter(gap for _, gap in gaps)
    return [
        row
        for row, gap in gaps
        if abs(gap) <= max(spreads) and times[gap] < _TIMES_AS_OFTEN * len(spreads)
    ]


def least(runs: Runs, cost: Cost) -> int | None:
    return min((n for run in runs if (n := getattr(run, cost)) is not None), default=None)


def _connections(runs: Runs) -> list[int]:
    return [run.connections for run in runs if run.connections is not None]


def _is_slower(slow: Runs, fast: Runs) -> bool:
    # An SDK's first call costs far more than a later one, so it is held only against a first call.
    is_warm = any(run.is_warm for run in slow)
    peers = [run for run in fast if run.is_warm == is_warm]
    if is_warm or len(slow) == 1:
        peers = peers or list(fast)
    if not peers:
        return False
    usual, quickest = median(run.cpu_ms or 0 for run in peers), least(slow, "cpu_ms") or 0
    return _is_clearly_longer(quickest, usual)


def _is_clearly_longer(ms: float, usual: float) -> bool:
    return ms >= max(_TIMES_AS_LONG * usual, usual + _NOTICEABLE_MS)
