"""The steps that all measuring commands share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from diffcut._builds.ecosystem import BuildContext, Ecosystem, Interpreter, Recipe, Settings
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._builds.environments import Wanted, build_all, names_a_location
from diffcut._builds.origins import Origin, Published
from diffcut._builds.patch import Patch
from diffcut._builds.pulls import GITHUB, parse_pull
from diffcut._cases.plan import Plan, make_plan, series_of
from diffcut._commands.options import AT_RELEASE, Options
from diffcut._commands.sides import Sides
from diffcut._common import limits
from diffcut._common.errors import UnknownPackageError, UsageError
from diffcut._common.redact import redact
from diffcut._common.words import count
from diffcut._guard.current import Releases, Scheme, needless_waiver
from diffcut._guard.rules import Claims
from diffcut._model.records import Result, Results, Side
from diffcut._probe.loading import load_probe
from diffcut._probe.probe import Probe
from diffcut._results import saved
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.files import expanded, shown_path

# A release's siblings are often published some minutes after it.
_AFTER_A_RELEASE = timedelta(hours=6)
_PIN = re.compile(r".[<>=@]")


@dataclass(frozen=True)
class Job:
    """The user's inputs, all read and checked before the registry is asked."""

    probe: Probe
    plan: Plan
    options: Options
    named: str
    """The probe as the command line names it."""
    patch: Patch | None
    earlier: Result | None
    """The interrupted run to resume."""

    @classmethod
    def read(cls, name: str | Path, options: Options) -> "Job":
        probe = load_probe(name, options.streams, options.fails, options.conversation)
        probe = replace(probe, timeout=options.timeout or probe.timeout)
        of_one_row = series_of(options.only or "")
        chosen = of_one_row or (options.cuts, options.endings, options.spellings)
        thorough = options.thorough and not of_one_row
        sampled = options.sample and options.only is None
        plan = make_plan(probe, *chosen, thorough=thorough, sampled=sampled)
        if thorough:
            options.on_message(f"The plan has about {count(plan.size(), 'cut')} a side.")
        named = shown_path(name) if "/" in str(name) else str(name)
        patch = Patch.read(Path(options.patch)) if options.patch else None
        earlier = saved.read(Path(options.resume)) if options.resume else None
        if isinstance(earlier, Results):
            raise UsageError(
                f"{options.resume} is from `diffcut verify` or a project's sweep, which cannot be "
                "resumed.",
                "Drop --resume, or run that command again.",
            )
        return cls(probe, plan, options, named, patch, earlier)

    @classmethod
    def without_probe(cls, ecosystem: str, package: str, options: Options) -> "Job":
        """One that can only build. That is enough to see that a change ships nothing."""
        probe = Probe("", Path(), "", ecosystem, package, ())
        return cls(probe, Plan((), {}), options, "PROBE", None, None)

    @contextmanager
    def ask_registry(self, *, is_alone: bool = True) -> Iterator[BuildContext]:
        """Unless the package `is_alone` in its run, --unpublished may be meant for another."""
        cache = Cache.default()
        with cache.in_use(), cache.scratch() as scratch:
            ecosystem = ecosystem_for(self.probe.ecosystem, self.options, cache)
            ecosystem.sandbox.prepare()
            self._check_requirements(ecosystem.scheme)
            releases = releases_of(ecosystem, self.probe.package, self.options)
            if is_alone and self.options.unpublished and releases.latest:
                raise needless_waiver(releases)
            yield BuildContext(
                ecosystem, releases, cache=cache, scratch=scratch, say=self.options.on_message
            )

    def build(
        self,
        sides: Sides,
        context: BuildContext,
        check: Callable[[Claims], None] = lambda _: None,
        interpreter: Interpreter | None = None,
    ) -> Sides:
        """Pack and install every side. `check` may refuse before each of those steps."""
        check(sides.claims())
        self._require_confinement(sides, context)
        interpreter = interpreter or self.interpreter(sides.origins, context)
        sides = replace(sides, recipes=self._recipes(sides.origins, interpreter, context))
        check(sides.claims())
        wanted = {
            side: Wanted(recipe, sides.patch if side in ("candidate", "build") else None)
            for side, recipe in sides.recipes.items()
        }
        free, alike = frozenset(self.free(context)), self.options.as_of != AT_RELEASE
        return replace(sides, environments=build_all(wanted, free, context, alike=alike))

    def interpreter(self, origins: Mapping[Side, Origin], context: BuildContext) -> Interpreter:
        """One runtime for all sides, so that it cannot be the cause of a difference."""
        needs = {
            f"{context.package} {each.claim.label}": each.requires for each in origins.values()
        }
        needs[f"probe {self.probe.name}"] = self.probe.requires
        return context.ecosystem.interpreter({who: need for who, need in needs.items() if need})

    def _require_confinement(self, sides: Sides, context: BuildContext) -> None:
        others = [it.claim.label for it in sides.origins.values() if not isinstance(it, Published)]
        others += [sides.patch.name] if sides.patch else []
        requirements = (it for side in sides.origins for it in self._requirements(side))
        others += map(redact, filter(names_a_location, requirements))
        if others:
            context.ecosystem.sandbox.require(others[-1])

    def _recipes(
        self, origins: Mapping[Side, Origin], interpreter: Interpreter, context: BuildContext
    ) -> dict[Side, Recipe]:
        """Fetch or build each side's archives."""

        def recipe(side: Side) -> Recipe:
            package, *siblings = origins[side].pack(interpreter, context)
            # A later pin replaces an earlier one for the same package.
            named = {context.ecosystem.scheme.named_by(r): r for r in self._requirements(side)}
            as_of = self._as_of(side, origins[side])
            return Recipe(interpreter, package, tuple(siblings), tuple(named.values()), as_of)

        return dict(zip(origins, process.side_by_side(recipe, origins), strict=True))

    def free(self, context: BuildContext) -> tuple[str, ...]:
        """The dependencies that are pinned for one side."""
        pins = (*self.options.baseline_with, *self.options.candidate_with)
        return tuple(dict.fromkeys(map(context.ecosystem.scheme.named_by, pins)))

    def _check_requirements(self, scheme: Scheme) -> None:
        package = scheme.normalise(self.probe.package)
        for requirement in {*self._requirements("baseline"), *self._requirements("candidate")}:
            is_own = scheme.named_by(requirement) == package
            is_pin = requirement not in self.probe.dependencies and _PIN.search(requirement)
            if is_own and is_pin:
                raise UsageError(
                    f"{requirement} pins the package that is being measured.",
                    "Give its version as --baseline, --candidate or --build.",
                )

    def _requirements(self, side: Side) -> tuple[str, ...]:
        own = {"baseline": self.options.baseline_with, "candidate": self.options.candidate_with}
        return (*self.probe.dependencies, *self.options.with_, *own.get(side, ()))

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


def sharing_builds(jobs: Iterable[Job]) -> list[list[Job]]:
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        probe = job.probe
        key = probe.ecosystem, probe.package, probe.dependencies, probe.requires
        groups.setdefault(key, []).append(job)
    return [*groups.values()]


def ask_registries(
    groups: Sequence[Sequence[Job]], stack: ExitStack
) -> list[tuple[list[Job], BuildContext]]:
    """--unpublished stays with the packages that need it, and is refused if none does."""
    contexts = [stack.enter_context(jobs[0].ask_registry(is_alone=False)) for jobs in groups]
    if groups and groups[0][0].options.unpublished and all(c.releases.latest for c in contexts):
        raise needless_waiver(contexts[0].releases)

    def narrowed(job: Job, releases: Releases) -> Job:
        if not (job.options.unpublished and releases.latest):
            return job
        off = (*job.options.switched_off, "unpublished")
        return replace(job, options=replace(job.options, unpublished=False, switched_off=off))

    return [
        ([narrowed(job, context.releases) for job in jobs], context)
        for jobs, context in zip(groups, contexts, strict=True)
    ]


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


def as_typed(source: str, origin: Origin) -> str:
    """A source for the command that reproduces a run: `latest` moves on, a version does not."""
    if isinstance(origin, Published):
        return origin.release.version
    pull = parse_pull(source)
    if pull and not pull.host and not pull.clone_url.startswith(f"https://{GITHUB}/"):
        source = f"{pull.clone_url.removesuffix('.git')}/pull/{pull.number}"
    return shown_path(source) if "://" not in source and source.startswith("/") else redact(source)
