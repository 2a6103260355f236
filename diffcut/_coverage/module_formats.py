"""Files that are one module, built for several module systems, of which a program loads one."""

from collections.abc import Callable, Mapping, Set

from diffcut._coverage.generated_text import without_hash

_LEAST_SHARED = 0.6


def group_formats(
    words: Mapping[str, Set[str] | None], key: Callable[[str], str]
) -> list[list[str]]:
    """`words` has those of each file's changed lines, or None where they cannot be told.

    A like name is not enough, since all of a bundler's chunks may be called `chunk-HASH.js`. So
    the change has to be alike too, and where that is unknown, the hash has to match.
    """
    by_key: dict[str, list[list[str]]] = {}
    for path in sorted(words, key=lambda path: (words[path] is None, path)):
        groups = by_key.setdefault(key(without_hash(path)), [])
        for group in groups:
            own, other = words[path], words[group[0]]
            if _are_alike(own, other) if own and other else key(path) in map(key, group):
                group.append(path)
                break
        else:
            groups.append([path])
    return [group for groups in by_key.values() for group in groups if len(group) > 1]


def _are_alike(one: Set[str], other: Set[str]) -> bool:
    return len(one & other) >= _LEAST_SHARED * max(len(one), len(other))
