"""What a registry says of a package, and where a build stands among its releases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Protocol

from diffcut._common.errors import GuardError, UsageError
from diffcut._common.words import count
from diffcut._model.records import Guard

_DAYS_A_MONTH = 30.44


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


@dataclass(frozen=True)
class Permit:
    """The guard's word that a run may go ahead. No probe code runs without one."""

    guard: Guard
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Claim:
    """What is known of one side."""

    label: str
    version: str | None = None
    """None for a source tree that is yet to be built."""
    published: bool = False
    """Whether it is the registry's own file, with no patch."""
    source: object = None
    """Equal for sides that come from the same place, or were packed into the same archives."""
    files: str = ""
    """Once it is installed: a digest of all code and data, without the version numbers."""
    dependencies: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Releases:
    """A package's releases, with the latest as this run means it."""

    scheme: Scheme
    name: str
    listed: tuple[Release, ...] = ()
    latest: Release | None = None
    """None for a package that the registry does not have."""
    line: str | None = None
    newest: Release | None = None
    """The latest release, whatever the line."""

    @classmethod
    def of(cls, scheme: Scheme, catalog: Catalog, line: str | None) -> "Releases":
        latest = catalog.latest
        if line is not None and not scheme.within(latest.version, line):
            inside = usable([r for r in catalog.releases if scheme.within(r.version, line)])
            if not inside:
                raise UsageError(
                    f"{catalog.name} has no release in the line {line}.",
                    f"Its latest release is {latest.version}. Change --line, or drop it.",
                )
            latest = inside[-1]
        return cls(scheme, catalog.name, catalog.releases, latest, line, catalog.latest)

    def require_latest(self) -> Release:
        if self.latest is None:
            raise UsageError(
                f"{self.name} is unpublished, so it has no release to measure.",
                "Name a folder, a branch or an archive for each build. The baseline may also be "
                "HEAD, for a folder's last commit, or merge-base.",
            )
        return self.latest

    def find(self, version: str) -> Release | None:
        identical = self.scheme.identical
        return next((r for r in self.listed if identical(r.version, version)), None)

    def named(self, text: str) -> Release:
        """`latest`, `previous`, or a version that the registry has."""
        latest = self.require_latest()
        if text == "latest":
            return latest
        if text == "previous":
            earlier = self.between(None, latest.version)
            if not earlier:
                raise UsageError(
                    f"{self.name} has no release before {latest.version}.",
                    "Name a file, a folder or a branch to compare it with.",
                )
            return earlier[-1]
        if self.scheme.is_version(text) and (release := self.find(text)):
            return release
        close = get_close_matches(text, [r.version for r in reversed(self.listed)])
        guess = f"Close to it: {', '.join(close)}. " if close else ""
        raise UsageError(
            f"The registry has no {self.name} {text}.",
            f"{guess}The latest release is {latest.version}.",
        )

    def between(self, low: str | None, high: str) -> list[Release]:
        """The final, unyanked releases strictly between two versions."""
        compare = self.scheme.compare
        return [
            release
            for release in usable(self.listed)
            if (low is None or compare(low, release.version) < 0)
            and compare(release.version, high) < 0
        ]

    def is_latest(self, claim: Claim) -> bool:
        latest = self.require_latest().version
        return claim.published and self.scheme.identical(str(claim.version), latest)

    def standing(self, claim: Claim) -> str:
        """Where a side stands, such as "1.2.0 is 14 releases and 3 months behind"."""
        if not claim.published or claim.version is None:
            return f"{claim.label} is not a published release"
        latest = self.require_latest()
        if self.scheme.compare(claim.version, latest.version) >= 0:
            return f"{claim.version} is not that release"
        behind = count(len(self.between(claim.version, latest.version)) + 1, "release")
        age = _age(self.find(claim.version), latest)
        return f"{claim.version} is {behind}{f' and {age}' if age else ''} behind"

    def headline(self) -> str:
        within = f" in the line {self.line}" if self.line else ""
        return f"the latest release of {self.name}{within} is {self.require_latest().version}"


def parse_date(value: object) -> datetime | None:
    """A registry's date for a release, if it gives one."""
    try:
        date = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def needless_waiver(releases: Releases) -> GuardError:
    return GuardError(
        f"Refused: --unpublished is for a package with no release, and {releases.headline()}.",
        "Drop --unpublished, or `unpublished` from the project file. If that release is of someone "
        "else's package with the same name, give your own registry as --index-url.",
    )


def usable(releases: Sequence[Release]) -> list[Release]:
    """The final releases that are not yanked. Failing those, pre-releases, as in PEP 440."""
    kept = [release for release in releases if not release.yanked]
    return [release for release in kept if release.final] or kept


def _age(old: Release | None, new: Release) -> str | None:
    # A backport can be younger than the latest release, and some indexes give no dates.
    if not (old and old.published and new.published and old.published < new.published):
        return None
    days = (new.published - old.published).days
    if days < 2 * _DAYS_A_MONTH:
        return count(days, "day") if days else "less than a day"
    return count(round(days / _DAYS_A_MONTH), "month")
