"""Replacing parts of a body, and finding where its offsets lie afterwards."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple


class Edit(NamedTuple):
    """A list of these is in the order of the body, and no two overlap."""

    start: int
    end: int
    text: bytes

    @property
    def growth(self) -> int:
        return len(self.text) - (self.end - self.start)


def edited(body: bytes, edits: Iterable[Edit]) -> bytes:
    parts, kept = [], 0
    for edit in edits:
        parts += [body[kept : edit.start], edit.text]
        kept = edit.end
    return b"".join([*parts, body[kept:]])


def moved(offsets: Iterable[int], edits: Sequence[Edit]) -> Iterator[int]:
    """Where each offset lies after the edits. What is inserted at an offset comes after it."""
    starts = [edit.start for edit in edits]
    growth = [0, *accumulate(edit.growth for edit in edits)]
    for offset in offsets:
        before = bisect_left(starts, offset)
        if before and offset < edits[before - 1].end:
            start, _, text = edits[before - 1]
            yield start + growth[before - 1] + min(offset - start, len(text))
        else:
            yield offset + growth[before]
