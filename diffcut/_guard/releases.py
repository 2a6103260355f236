"""What a registry says about a package, and how its versions are ordered."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


class Scheme(Protocol):
    """One ecosystem's rules for versions and names. Pure."""

    def is_version(self, text: str) -> bool:
        """Whether the text is one exact version."""

    def compare(self, left: str, right: str) -> int:
        """Below, at or above zero. A local or build suffix (`+abc`) is no evidence of order."""

    def identical(self, left: str, right: str) -> bool:
        """Whether both spell one version, suffix included."""

    def is_placeholder(self, version: str) -> bool:
        """Whether a build tool wrote this for want of a real version, as in `0.0.0-preview-1a`."""

    def within(self, version: str, line: str) -> bool:
        """Whether a version lies in a range such as `<2`. UsageError if that is no range."""

    def normalise(self, name: str) -> str:
        """A package's name as this ecosystem compares it. UsageError if it is no name."""

    def named_by(self, requirement: str) -> str:
        """The normalised name in a requirement. UsageError if it is no requirement."""


@dataclass(frozen=True)
class Release:
    version: str
    published: datetime | None = None
    """With a time zone, where the registry gives a date at all."""
    requires: str | None = None
    """The runtimes that it accepts: `Requires-Python`, or `engines.node`."""
    final: bool = True
    """False for a pre-release."""
    yanked: bool = False
    deprecated: bool = False


@dataclass(frozen=True)
class Catalog:
    name: str
    releases: tuple[Release, ...]
    """Lowest version first."""
    latest: Release
    """By the registry's own rule, whatever the runtime."""
