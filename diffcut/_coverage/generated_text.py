"""What a build writes anew each time: its version, and the hashes in the names of its files."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

# As in `src-AbC123.mjs`. Bundlers mostly write eight characters, which may all be letters.
_HASH = re.compile(r"(?<=[-.])(?:[\w-]{8}|(?=[a-z]*[A-Z\d])[A-Za-z\d]{6,32})(?=(?:\.[a-z]+)+$)")
_FILE_NAME = re.compile(r"""[/"'=]([\w.-]+)(?=\.(?:[cm]?js|d\.[cm]?ts)\b)""")
# setuptools-scm and hatch-vcs write these, each with a literal value.
_ASSIGNED = re.compile(
    r"""^(__(?:version|version_tuple|version_info|commit_id)__(?: = \w+)* = )"""
    r"""(?:None|"[^"\n]*"|'[^'\n]*'|\((?:[\d, ]|"[^"\n]*"|'[^'\n]*')*\))""",
    re.MULTILINE,
)
# A source map's positions move with the length of a stamp, and say nothing of their own.
_POSITIONS = re.compile(r'"mappings": ?"[\w+/,;]*"|sourceMappingURL=data:\S*|debugId\W+[\w-]{36}')


def without_hash(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + _HASH.sub("#", name, count=1)


class GeneratedText:
    """Makes the texts of two builds comparable, and keeps each line at its number."""

    def __init__(self, versions: Iterable[tuple[str, str]], renamed: Collection[str]) -> None:
        """`renamed` has the paths that one side lacks."""
        differing = {version for pair in versions if pair[0] != pair[1] for version in pair}
        # A version as short as 2.0 could also be a number, so it must be a whole string.
        patterns = [
            rf"(?<![\d.]){re.escape(version)}(?!\.?\d)"
            if version.count(".") > 1
            else rf"""(?<=["'`]){re.escape(version)}(?=\\?["'`])"""
            for version in sorted(differing, key=len, reverse=True)
        ]
        self._versions = [*differing]
        self._version = re.compile("|".join(patterns))
        hashes = (_HASH.search(PurePosixPath(path).name) for path in renamed)
        self._hashed = {each.string[: each.end()]: len(each[0]) for each in hashes if each}

    def remove(self, text: str) -> str:
        text = _POSITIONS.sub("", _ASSIGNED.sub(r"\1#", text.replace("\r\n", "\n")))
        if any(version in text for version in self._versions):
            text = self._version.sub("#", text)
        return _FILE_NAME.sub(self._without_hash, text) if self._hashed else text

    def _without_hash(self, name: re.Match[str]) -> str:
        length = self._hashed.get(name[1])
        return name[0][:-length] + "#" if length else name[0]
