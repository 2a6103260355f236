"""Python's rules for versions, names and requirements."""

import re
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from diffcut._common.errors import UsageError
from diffcut._common.redact import redact
from diffcut._guard.current import Scheme

# What setuptools-scm and its kin count up from when they find no tag.
_UNTAGGED = ((0, 1), (0, 0, 1))


class _Pep440:
    def is_version(self, text: str) -> bool:
        try:
            Version(text)
        except InvalidVersion:
            return False
        return True

    def compare(self, left: str, right: str) -> int:
        first, second = (Version(Version(text).public) for text in (left, right))
        return (first > second) - (first < second)

    def identical(self, left: str, right: str) -> bool:
        return Version(left) == Version(right)

    def is_placeholder(self, version: str) -> bool:
        parsed = Version(version)
        return not any(parsed.release) or (parsed.is_devrelease and parsed.release in _UNTAGGED)

    def within(self, version: str, line: str) -> bool:
        specifiers = parse_range(line)
        if not specifiers:
            raise UsageError(
                f"'{line}' is not a range of versions.", "Write one such as '<2' or '==1.*'."
            )
        return specifiers.contains(version, prereleases=True)

    def normalise(self, name: str) -> str:
        try:
            return canonicalize_name(name, validate=True)
        except InvalidName:
            raise UsageError(
                f"'{redact(name)}' is not the name of a Python package.",
                "Give the name alone, as you would to pip: letters, digits, '-', '_' and '.'.",
            ) from None

    def named_by(self, requirement: str) -> str:
        return canonicalize_name(parse_requirement(requirement).name)


SCHEME: Scheme = _Pep440()


def parse_requirement(text: str) -> Requirement:
    with suppress(InvalidRequirement):
        requirement = Requirement(text.strip())
        # npm's `httpx@0.27` would pass for a URL, and so would one that hides a line break.
        if not requirement.url or re.fullmatch(r"[\w+]+:/\S+", requirement.url):
            return requirement
    raise UsageError(
        f"'{redact(text)}' is not a Python requirement.",
        "Write one such as 'httpx==0.27.2', 'httpx<1' or 'httpx @ URL'.",
    )


def parse_range(text: str | None) -> SpecifierSet:
    """Empty where the text is no range: installers pass over a malformed `Requires-Python` too."""
    try:
        return SpecifierSet(text or "")
    except InvalidSpecifier:
        return SpecifierSet()


def accepts(requires: str | None, python: str) -> bool:
    """Whether a `Requires-Python` admits a Python. As in pip, 3.14.0rc1 counts as 3.14.0."""
    return parse_range(requires).contains(Version(python).base_version)
