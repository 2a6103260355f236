"""npm's rules for versions, ranges, names and specs."""

import re
from functools import cmp_to_key, lru_cache
from typing import Any

import nodesemver

from diffcut._common.errors import UsageError
from diffcut._common.redact import redact

_NUMBER = r"(?:0|[1-9][0-9]{0,15})"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_VERSION = re.compile(
    rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-{_LABEL}(?:\.{_LABEL})*)?(?:\+[0-9A-Za-z.-]+)?"
)
# Capitals are no longer accepted for new packages, but old ones such as JSONStream have them.
_NAME = re.compile(r"(?:@[\w~-][\w.~-]*/[\w~-]|[A-Za-z0-9])[\w.~-]*", re.ASCII)
_TAG = re.compile(r"[A-Za-z][\w.-]*(?<!\.tgz)(?<!\.tar)(?<!\.gz)", re.ASCII)
_LONGEST_NAME = 214


class SemVer:
    def is_version(self, text: str) -> bool:
        return _VERSION.fullmatch(text) is not None

    def compare(self, left: str, right: str) -> int:
        return int(_version(left).compare(_version(right)))

    def identical(self, left: str, right: str) -> bool:
        return left.removeprefix("v") == right.removeprefix("v")

    def is_placeholder(self, version: str) -> bool:
        parsed = _version(version)
        # 0.0.1 can be a release, but 0.0.1-dev.3 is what a build counts up from when it has no tag.
        return (parsed.major, parsed.minor) == (0, 0) and (
            parsed.patch == 0 or (parsed.patch == 1 and not is_final(version))
        )

    def within(self, version: str, line: str) -> bool:
        wanted = _range(line)
        if wanted is None:
            raise UsageError(
                f"'{line}' is not a range of npm versions.", "Write one such as '<2' or '^1.4'."
            )
        parsed = _version(version)
        # A preview of 1.5.0 belongs to the line <2, and a preview of 2.0.0 does not.
        release = _version(f"{parsed.major}.{parsed.minor}.{parsed.patch}")
        return bool(wanted.test(parsed) or wanted.test(release))

    def normalise(self, name: str) -> str:
        if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
            raise UsageError(
                f"'{name}' is not the name of an npm package.", "Write NAME or @SCOPE/NAME."
            )
        return name

    def named_by(self, requirement: str) -> str:
        return split_spec(requirement)[0]


SCHEME = SemVer()
in_order = cmp_to_key(SCHEME.compare)


def split_spec(requirement: str) -> tuple[str, str]:
    """The name in a spec such as `zod@^4`, and its version, range or dist-tag."""
    text = requirement.strip()
    name, _, wanted = text[1:].partition("@")
    name, wanted = text[:1] + name, wanted.strip() or "*"
    if not _NAME.fullmatch(name) or not (is_range(wanted) or _TAG.fullmatch(wanted)):
        raise UsageError(
            f"'{redact(requirement)}' is not a package with an npm version, range or dist-tag.",
            "Write one such as zod, zod@^4 or @scope/name@1.2.3.",
        )
    return name, wanted.removeprefix("=") if SCHEME.is_version(wanted[1:]) else wanted


def is_range(text: str) -> bool:
    return _range(text) is not None


def is_final(version: str) -> bool:
    return "-" not in version.partition("+")[0]


def satisfies(version: str, wanted: str) -> bool:
    """Whether npm would take this version for that range."""
    parsed = _range(wanted)
    return parsed is not None and SCHEME.is_version(version) and parsed.test(_version(version))


@lru_cache(maxsize=16_384)
def _version(text: str) -> Any:
    if not SCHEME.is_version(text):
        raise UsageError(f"'{text}' is not an npm version.", "Write one such as 1.2.3.")
    return nodesemver.make_semver(text, loose=False)


@lru_cache(maxsize=1024)
def _range(text: str) -> Any:
    try:
        return nodesemver.make_range(text, loose=False)
    except (ValueError, TypeError):
        return None
