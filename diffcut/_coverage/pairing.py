"""Which file of the baseline became which of the candidate."""

from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import TypeAlias

from diffcut._coverage.generated_text import without_hash

Pair: TypeAlias = tuple[str | None, str | None]
Reader: TypeAlias = Callable[[str], str]

_LEAST_ALIKE = 0.5
_MOST_COMPARISONS = 40_000


def pair_up(
    old: Collection[str], new: Collection[str], read_old: Reader, read_new: Reader
) -> list[Pair]:
    """By path, then by contents. A file with no counterpart is paired with None."""
    pairs: list[Pair] = [(path, path) for path in sorted(old) if path in new]
    gone = {path: _lines(read_old(path)) for path in sorted(old) if path not in new}
    come = {path: _lines(read_new(path)) for path in sorted(new) if path not in old}
    # Each round compares only files with the same key, so the early ones are cheap.
    rounds: list[tuple[Callable[[str, frozenset[str]], object], float]] = [
        (lambda path, _: without_hash(path), 0),
        (lambda path, lines: (PurePosixPath(path).suffix, lines), 0),
        (lambda path, _: PurePosixPath(path).name, _LEAST_ALIKE),
        (lambda path, _: PurePosixPath(path).suffix, _LEAST_ALIKE),
    ]
    for key, least in rounds:
        groups: dict[object, tuple[list[str], list[str]]] = {}
        for side, files in enumerate((gone, come)):
            for path, lines in files.items():
                groups.setdefault(key(path, lines), ([], []))[side].append(path)
        for before, after in groups.values():
            if len(before) * len(after) > _MOST_COMPARISONS:
                continue
            scored = [(_alike(gone[a], come[b]), a, b) for a in before for b in after]
            for score, a, b in sorted(scored, key=lambda each: -each[0]):
                if score >= least and a in gone and b in come:
                    del gone[a], come[b]
                    pairs.append((a, b))
    return [*pairs, *((path, None) for path in gone), *((None, path) for path in come)]


def _lines(text: str) -> frozenset[str]:
    return frozenset(map(str.strip, text.split("\n")))


def _alike(old: frozenset[str], new: frozenset[str]) -> float:
    return len(old & new) / max(len(old), len(new))
