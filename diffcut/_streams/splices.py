"""Replacing parts of a body, and finding where its offsets lie afterwards."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple


class Splice(NamedTuple):
    """A list of these is in the order of the body, and no two overlap."""

    start: int
    end: int
    text: bytes

    @property
    def growth(self) -> int:
        return len(self.text) - (self.end - self.start)


def spliced(body: bytes, splices: Iterable[Splice]) -> bytes:
    parts, kept = [], 0
    for splice in splices:
        parts += [body[kept : splice.start], splice.text]
        kept = splice.end
    return b"".join([*parts, body[kept:]])


def moved(offsets: Iterable[int], splices: Sequence[Splice]) -> Iterator[int]:
    """Where each offset lies after the splices. What is inserted at an offset comes after it."""
    starts = [splice.start for splice in splices]
    growth = [0, *accumulate(splice.growth for splice in splices)]
    for offset in offsets:
        before = bisect_left(starts, offset)
        if before and offset < splices[before - 1].end:
            start, _, text = splices[before - 1]
            yield start + growth[before - 1] + min(offset - start, len(text))
        else:
            yield offset + growth[before]
