"""The packages of a run: asking the registry about each, and building its sides."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from diffcut._builds.ecosystem import BuildContext, Ecosystem, Interpreter, Recipe, Settings
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._builds.environments import Environment, Wanted, build_all, names_a_location
from diffcut._builds.origins import Origin, Published
from diffcut._builds.patch import Patch
from diffcut._commands.job import Job
from diffcut._commands.options import AT_RELEASE, Options
from diffcut._common import limits
from diffcut._common.errors import UnknownPackageError, UsageError
from diffcut._common.redact import redact
from diffcut._guard.current import Releases, Scheme, needless_waiver
from diffcut._model.verdicts import Side
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.files import expanded

# A release's siblings are often published some minutes after it.
_AFTER_A_RELEASE = timedelta(hours=6)
_PIN = re.compile(r".[<>=@]")


class Needs(NamedTuple):
    """All that a build takes from a probe. Probes with equal needs share their builds."""

    ecosystem: str
    package: str
    dependencies: tuple[str, ...] = ()
    requires: str | None = None


@dataclass(frozen=True)
class Target:
    """A package to build, with the probes that are to measure it, if there are any."""

    needs: Needs
    jobs: Sequence[Job]
    options: Options
    patch: Patch | None
    """Laid over the candidate, or a sweep's build."""
    context: BuildContext

    @property
    def free(self) -> tuple[str, ...]:
        """The dependencies that are pinned for one side."""
        pins = (*self.options.baseline_with, *self.options.candidate_with)
        return tuple(dict.fromkeys(map(self.context.ecosystem.scheme.named_by, pins)))

    def interpreter(self, origins: Mapping[Side, Origin]) -> Interpreter:
        """One runtime for all sides, so that it cannot be the cause of a difference."""
        package = self.context.package
        ranges = {f"{package} {each.claim.label}": each.requires for each in origins.values()}
        ranges |= {f"probe {job.probe.name}": self.needs.requires for job in self.jobs[:1]}
        return self.context.ecosystem.interpreter({who: it for who, it in ranges.items() if it})

    def require_confinement(self, origins: Mapping[Side, Origin]) -> None:
        others = [it.claim.label for it in origins.values() if not isinstance(it, Published)]
        others += [self.patch.name] if self.patch else []
        requirements = (it for side in origins for it in self._requirements(side))
        others += map(redact, filter(names_a_location, requirements))
        if others:
            self.context.ecosystem.sandbox.require(others[-1])

    def pack(self, origins: Mapping[Side, Origin], interpreter: Interpreter) -> dict[Side, Recipe]:
        """Fetch or build each side's archives."""

        def recipe(side: Side) -> Recipe:
            package, *siblings = origins[side].pack(interpreter, self.context)
            # A later pin replaces an earlier one for the same package.
            named = {self.context.ecosystem.scheme.named_by(r): r for r in self._requirements(side)}
            as_of = self._as_of(side, origins[side])
            return Recipe(interpreter, package, tuple(siblings), tuple(named.values()), as_of)

        return dict(zip(origins, process.side_by_side(recipe, origins), strict=True))

    def install(self, recipes: Mapping[Side, Recipe]) -> Mapping[Side, Environment]:
        wanted = {
            side: Wanted(recipe, self.patch if side in ("candidate", "build") else None)
            for side, recipe in recipes.items()
        }
        alike = self.options.as_of != AT_RELEASE
        return build_all(wanted, frozenset(self.free), self.context, alike=alike)

    def _requirements(self, side: Side) -> tuple[str, ...]:
        own = {"baseline": self.options.baseline_with, "candidate": self.options.candidate_with}
        return (*self.needs.dependencies, *self.options.with_, *own.get(side, ()))

    def _as_of(self, side: Side, origin: Origin) -> datetime | None:
        if self.options.as_of != AT_RELEASE:
            frozen = self.options.frozen_at
            published = origin.release.published if isinstance(origin, Published) else None
            # The user chose no third column, and its release may need packages from after the date.
            if side == "release" and frozen and published and published > frozen:
                return published + _AFTER_A_RELEASE
            return frozen
        if not isinstance(origin, Published) or origin.release.published is None:
            raise UsageError(
                f"--as-of release needs a date for {origin.claim.label}, and none is known.",
                "Give --as-of a date.",
            )
        return origin.release.published + _AFTER_A_RELEASE


@contextmanager
def open_targets(jobs: Sequence[Job], options: Options) -> Iterator[list[Target]]:
    """Refuses --unpublished if no package needs it."""
    sharing: dict[Needs, list[Job]] = {}
    for job in jobs:
        probe = job.probe
        needs = Needs(probe.ecosystem, probe.package, probe.dependencies, probe.requires)
        sharing.setdefault(needs, []).append(job)
    with ExitStack() as stack:
        targets = [stack.enter_context(open_target(*each, options)) for each in sharing.items()]
        if targets and options.unpublished and all(it.context.releases.latest for it in targets):
            raise needless_waiver(targets[0].context.releases)
        yield targets


@contextmanager
def open_target(needs: Needs, jobs: Sequence[Job], options: Options) -> Iterator[Target]:
    patch = Patch.read(Path(options.patch)) if options.patch else None
    cache = Cache.default()
    with cache.in_use(), cache.scratch() as scratch:
        ecosystem = ecosystem_for(needs.ecosystem, options, cache)
        ecosystem.sandbox.prepare()
        _check_pins(needs, options, ecosystem.scheme)
        releases = releases_of(ecosystem, needs.package, options)
        if options.unpublished and releases.latest:  # It is meant for another package.
            off = (*options.switched_off, "unpublished")
            options = replace(options, unpublished=False, switched_off=off)
        say = options.on_message
        context = BuildContext(ecosystem, releases, cache=cache, scratch=scratch, say=say)
        yield Target(needs, jobs, options, patch, context)


def _check_pins(needs: Needs, options: Options, scheme: Scheme) -> None:
    for requirement in (*options.with_, *options.baseline_with, *options.candidate_with):
        is_own = scheme.named_by(requirement) == scheme.normalise(needs.package)
        if is_own and requirement not in needs.dependencies and _PIN.search(requirement):
            raise UsageError(
                f"{requirement} pins the package that is being measured.",
                "Give its version as --baseline, --candidate or --build.",
            )


def ecosystem_for(name: str, options: Options, cache: Cache) -> Ecosystem:
    settings = Settings(
        cache,
        say=options.on_message,
        index_url=options.index_url,
        installer=options.installer,
        python=options.python,
        node=options.node,
        install_scripts=options.install_scripts,
        sandbox=Sandbox(
            options.sandbox,
            tuple(expanded(path).resolve() for path in options.allow_read),
            options.allow_host,
            options.build_timeout or limits.BUILD_SECONDS,
        ),
    )
    return open_ecosystem(name, settings)


def releases_of(ecosystem: Ecosystem, package: str, options: Options) -> Releases:
    name = ecosystem.scheme.normalise(package)
    try:
        catalog = ecosystem.catalog(name)
    except UnknownPackageError as error:
        if options.unpublished:
            return Releases(ecosystem.scheme, name)
        error.hint += (
            " If it has never been published, give --unpublished to verify, compare or sweep."
        )
        raise
    return Releases.of(ecosystem.scheme, catalog, options.line)
