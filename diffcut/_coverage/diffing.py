"""The lines by which two texts differ."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

_MOST_PAIRS = 250_000
"""difflib may compare every line with every other, so it gets only stretches of this size."""
_DEEPEST = 8


def differing_lines(old: Sequence[str], new: Sequence[str]) -> tuple[set[int], set[int]]:
    """The numbers of the removed lines and of the added ones, from 1."""
    removed, added = set(range(1, len(old) + 1)), set(range(1, len(new) + 1))
    for before, after in _kept(old, new, range(len(old)), range(len(new)), _DEEPEST):
        removed.remove(before + 1)
        added.remove(after + 1)
    return removed, added


def _kept(
    old: Sequence[str], new: Sequence[str], left: range, right: range, depth: int
) -> Iterator[tuple[int, int]]:
    while left and right and old[left[0]] == new[right[0]]:
        yield left[0], right[0]
        left, right = left[1:], right[1:]
    while left and right and old[left[-1]] == new[right[-1]]:
        yield left[-1], right[-1]
        left, right = left[:-1], right[:-1]
    if not (left and right):
        return
    before, after = old[left.start : left.stop], new[right.start : right.stop]
    if len(left) * len(right) <= _MOST_PAIRS:
        for at, to, size in SequenceMatcher(None, before, after, False).get_matching_blocks():
            yield from zip(left[at : at + size], right[to : to + size], strict=True)
    elif depth and (anchors := [(left[at], right[to]) for at, to in _anchors(before, after)]):
        yield from anchors
        bounds = [(left.start - 1, right.start - 1), *anchors, (left.stop, right.stop)]
        for (at, to), (next_at, next_to) in pairwise(bounds):
            yield from _kept(old, new, range(at + 1, next_at), range(to + 1, next_to), depth - 1)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of the rarest lines that both have equally often."""
    in_old, in_new = Counter(old), Counter(new)
    rarest = min((n for line, n in in_old.items() if in_new[line] == n), default=0)
    positions: dict[str, list[int]] = {}
    for to, line in reversed([*enumerate(new)]):
        if in_old[line] == in_new[line] == rarest:
            positions.setdefault(line, []).append(to)
    pairs = [(at, positions[line].pop()) for at, line in enumerate(old) if line in positions]
    ends: list[tuple[int, int]] = []
    previous = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    run = ends[-1:]
    while run and (earlier := previous[run[-1]]):
        run.append(earlier)
    return run[::-1]
