"""What the guard asks of each command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from diffcut._common.errors import GuardError
from diffcut._guard import order
from diffcut._guard.current import Claim, Permit, Releases
from diffcut._guard.order import History, SameContentsError
from diffcut._model.records import Guard
from diffcut._model.verdicts import Side

Claims = Mapping[Side, Claim]


@dataclass(frozen=True)
class Rules:
    releases: Releases
    would_pass: str = ""
    """The command that a refusal as stale suggests."""
    allow_stale: bool = False
    allow_unproven: bool = False
    history: History | None = None
    """What git says of the baseline, or for a sweep of the latest release, in the newer build."""

    def _current(self, sides: Sequence[Claim], advice: str = "") -> Permit:
        """The first rule: one of the sides is the latest release, if the package has any."""
        releases = self.releases
        if releases.newest is None:
            return Permit(Guard(waivers=("unpublished",)))
        cautions = [
            f"{releases.name} {side.version} has been {'yanked' if it.yanked else 'deprecated'}."
            for side in sides
            if side.published and (it := releases.find(str(side.version)))
            if it.yanked or it.deprecated
        ]
        if releases.latest != releases.newest:
            newest = releases.newest.version
            cautions.append(f"Outside the line {releases.line}, the latest release is {newest}.")
        if any(map(releases.is_latest, sides)):
            return Permit(Guard(), tuple(cautions))
        standings = "; ".join(dict.fromkeys(map(releases.standing, sides)))
        if not self.allow_stale:
            raise GuardError(
                f"Refused as stale: {releases.headline()}, and {standings}.",
                f"{advice}This would pass:\n  {self.would_pass}\n"
                "For a maintained older line, give --line. To measure anyway, give --allow-stale.",
            )
        stale = f"Not current: {releases.headline()}, and {standings}."
        return Permit(Guard(waivers=("allow-stale",)), (stale, *cautions))


@dataclass(frozen=True)
class ForComparison(Rules):
    """One side is the latest release, the candidate is the newer, and the two differ."""

    isolation: Permit | None = None
    is_patched: bool = False
    free: Sequence[str] = ()
    """The dependencies that are pinned for one side."""
    remedies: Sequence[str] = ()

    def check(self, claims: Claims) -> None:
        """Refuse as early as the facts allow: a release states its version before it is built."""
        self._is_current(claims)
        if claims["baseline"].version and claims["candidate"].version:
            self._is_newer(claims)

    def permit(self, claims: Claims) -> Permit:
        old, new = claims["baseline"], claims["candidate"]
        current, newer = self._is_current(claims), self._is_newer(claims)
        if (old.files, old.version, old.dependencies) == (new.files, new.version, new.dependencies):
            raise self._same_contents(old, new)
        newer = newer or order.by_dependency(
            self.releases.scheme,
            self.free,
            old.dependencies,
            new.dependencies,
            allow_unproven=self.allow_unproven,
        )
        cautions = [*current.cautions, *newer.cautions]
        if old.files == new.files:
            if newer.guard.order != "newer-version":
                raise self._same_contents(old, new)
            cautions.append("The two sides have the same files. Only their version numbers differ.")
        waivers = (*current.guard.waivers, *newer.guard.waivers)
        return Permit(structs.replace(newer.guard, waivers=waivers), tuple(cautions))

    def _is_current(self, claims: Claims) -> Permit:
        return self._current([claims["release"]] if "release" in claims else [*claims.values()])

    def _is_newer(self, claims: Claims) -> Permit | None:
        """None where both sides are one release, and so a dependency must decide."""
        old, new, history = claims["baseline"], claims["candidate"], self.history
        if old.source == new.source and not self.is_patched:
            if not self.free:
                raise self._same_contents(old, new)
            return None
        if self.isolation:
            return self.isolation
        if history and history.contains:
            return order.by_history(replace(history, dirty=history.dirty or self.is_patched))
        return order.by_version(
            self.releases,
            old,
            new,
            history,
            allow_unproven=self.allow_unproven,
            remedies=self.remedies,
        )

    def _same_contents(self, old: Claim, new: Claim) -> SameContentsError:
        labels = " and ".join(dict.fromkeys((old.label, new.label)))
        package = self.releases.scheme.normalise(self.releases.name)
        return SameContentsError.of(f"{package} {labels}")


class ForSweep(Rules):
    """The build is the latest release, or is shown to be newer than that."""

    def check(self, claims: Claims) -> None:
        if claims["build"].version:
            self.permit(claims)

    def permit(self, claims: Claims) -> Permit:
        claim, releases, history = claims["build"], self.releases, self.history
        if history and history.contains:
            if history.ahead or history.dirty:
                return order.by_history(history)
            evidence = f"the commit of {history.tag}"
            return Permit(Guard("contains-release", evidence=evidence, commits=0))
        if releases.latest and not releases.is_latest(claim):
            latest = Claim(releases.latest.version, releases.latest.version, published=True)
            try:
                return order.by_version(
                    releases, latest, claim, history, allow_unproven=self.allow_unproven
                )
            except GuardError:
                if not claim.published:
                    label = f"{claim.label} ({claim.version}), which nothing shows to be newer,"
                    advice = f"{history.advice_for_sweep()}\n" if history else ""
                    return self._current([Claim(label)], advice)
        return self._current([claim])


@dataclass(frozen=True)
class ForBisection:
    """Old versions are the purpose here, so only the order of the two ends is guarded."""

    releases: Releases
    low: Claim
    high: Claim

    def check(self, claims: Claims) -> None:
        self.permit(claims)

    def permit(self, _claims: Claims) -> Permit:
        return order.by_version(self.releases, self.low, self.high, None, allow_unproven=False)


class ForCheck(Rules):
    """The version is the latest release, or above it."""

    def is_ahead(self, version: str) -> bool:
        """A pre-release or a local build above the latest release is not stale. A yanked one is."""
        releases, scheme = self.releases, self.releases.scheme
        release = releases.find(version)
        if not scheme.is_version(version) or (release and release.yanked):
            return False
        in_line = releases.line is None or scheme.within(version, releases.line)
        return in_line and scheme.compare(version, releases.require_latest().version) > 0

    def permit(self, version: str) -> Permit:
        return self._current([Claim(version, version, self.releases.find(version) is not None)])
