"""Which git tags could be a release's, going by their names."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_PREFIX = r"(?i)(?:(.+?)(?:@|==|[-/_:]))??v?"
_ANY_VERSION = r"\d+\.\d.*"
_OF_ANY_PACKAGE = {"", "release", "releases"}
_MOST = 8
"""Each tag's tree is checked out to be looked at, and a monorepo may have dozens with a number."""


class Tag(NamedTuple):
    name: str
    is_doubtful: bool
    """Whether the name may well be another package's, so that its tree has to state the version."""


def release_tags(
    tags: Collection[str], name: str, folder: Sequence[str], version: str
) -> list[Tag]:
    """The likeliest first. `folder` is the path to the package within its repository."""
    # A monorepo often drops the start of a name: langgraph-sdk is tagged sdk==0.4.3.
    spelled = [re.findall(r"[a-z0-9]+", text.lower()) for text in (name, "/".join(folder))]
    own = {"".join(words[start:]) for words in spelled for start in range(len(words))}
    has_own_tags = any(prefix in own for _, prefix in _prefixes(tags, _ANY_VERSION))
    found = sorted(_prefixes(tags, re.escape(version)), key=lambda each: (-len(each[1]), each[0]))
    return [
        *(Tag(tag, False) for tag, prefix in found if prefix in own),
        # A package at the top of its repository owns the bare tags. One in a folder may not.
        *(Tag(t, has_own_tags and bool(folder)) for t, p in found if p in _OF_ANY_PACKAGE),
        *(Tag(t, True) for t, p in found if not has_own_tags and p not in own | _OF_ANY_PACKAGE),
    ][:_MOST]


def _prefixes(tags: Collection[str], version: str) -> Iterator[tuple[str, str]]:
    """The tags that end with a version, each with the letters and digits before it."""
    for tag in tags:
        if found := re.fullmatch(_PREFIX + version, tag):
            yield tag, re.sub(r"[^a-z0-9]", "", (found[1] or "").lower())
