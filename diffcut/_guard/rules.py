"""What the guard asks of each command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from diffcut._common.errors import GuardError
from diffcut._guard import order
from diffcut._guard.current import Claim, Permit, Releases, require_current
from diffcut._guard.order import History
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

    def _current(self, claims: Sequence[Claim]) -> Permit:
        return require_current(
            self.releases, claims, allow_stale=self.allow_stale, would_pass=self.would_pass
        )


@dataclass(frozen=True)
class ForComparison(Rules):
    """One side is the latest release, the candidate is the newer, and the two differ."""

    isolation: order.Isolation | None = None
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
            raise order.same_contents(self._label(claims))
        newer = newer or order.by_dependency(
            self.releases.scheme,
            self.free,
            old.dependencies,
            new.dependencies,
            allow_unproven=self.allow_unproven,
        )
        same_files = old.files == new.files
        return current & order.require_difference(newer, self._label(claims), same_files=same_files)

    def _is_current(self, claims: Claims) -> Permit:
        return self._current([claims["release"]] if "release" in claims else [*claims.values()])

    def _is_newer(self, claims: Claims) -> Permit | None:
        """None where both sides are one release, and so a dependency must decide."""
        old, new, history = claims["baseline"], claims["candidate"], self.history
        if old.source == new.source and not self.is_patched:
            if not self.free:
                raise order.same_contents(self._label(claims))
            return None
        if self.isolation:
            return order.isolated(self.isolation)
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

    def _label(self, claims: Claims) -> str:
        labels = dict.fromkeys((claims["baseline"].label, claims["candidate"].label))
        return f"{self.releases.scheme.normalise(self.releases.name)} {' and '.join(labels)}"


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
                    return self._unproven(Claim(label))
        return self._current([claim])

    def _unproven(self, claim: Claim) -> Permit:
        try:
            return self._current([claim])
        except GuardError as refusal:
            if advice := order.advice_for_sweep(self.history):
                refusal.hint = f"{advice}\n{refusal.hint}"
            raise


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
