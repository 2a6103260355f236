"""The main job: two builds, one plan of cuts, and what changed at each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from diffcut._builds.context import BuildContext
from diffcut._builds.ecosystem import Recipe
from diffcut._builds.environments import Environment, Wanted, build_all
from diffcut._builds.origins import Published
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import Bench, earlier_run, measure
from diffcut._commands.options import AT_RELEASE, Options
from diffcut._commands.sides import MERGE_BASE, Sides, check_usage, line_up, read_patch
from diffcut._guard import order
from diffcut._guard.current import Claim, Permit, require_current
from diffcut._model.result import Result, Side


def compare(probe: str | Path, baseline: str, candidate: str, options: Options) -> Result:
    check_usage(baseline, candidate, options)
    job, patch, earlier = Job.read(probe, options), read_patch(options), earlier_run(options)
    with job.build_context() as context:
        sides = line_up(baseline, candidate, patch, options, context)
        guard = _Guard(job, context, sides, baseline, candidate)
        current = guard.is_current()
        guard.refuse_early()

        recipes = job.recipes(sides.origins, job.interpreter(sides.origins, context), context)
        newer = guard.is_newer(recipes)
        wanted = {
            side: Wanted(recipes[side], patch if side == "candidate" else None) for side in recipes
        }
        alike = options.as_of != AT_RELEASE
        built = build_all(wanted, frozenset(job.free(context)), context, alike=alike)
        permit = current & guard.confirm(newer, built)

        bench = Bench(sides, built, guard.command())
        if options.onto_release:
            bench = _with_the_published_baseline(bench)
        return measure(permit, job, context, bench, earlier)


@dataclass(frozen=True)
class _Guard:
    """Applies the guard's rules to one sides, each as soon as its facts are known."""

    job: Job
    context: BuildContext
    sides: Sides
    baseline: str
    candidate: str

    def is_current(self) -> Permit:
        options, origins = self.job.options, self.sides.origins
        sides = ["release"] if "release" in origins else [*origins]
        claims = [self.sides.claim(side) for side in origins if side in sides]
        if options.patch and self.sides.isolation:
            would_pass = self.command(baseline="latest", candidate="latest")
        elif isinstance(origins["candidate"], Published) and not options.patch:
            same = origins["baseline"] == origins["candidate"]
            would_pass = self.command(baseline="latest" if same else None, candidate="latest")
        else:
            would_pass = self.command(baseline="latest")
        return require_current(
            self.context.releases, claims, allow_stale=options.allow_stale, would_pass=would_pass
        )

    def refuse_early(self) -> None:
        """Releases and archives state their versions, so they can be refused unbuilt."""
        old, new = self.sides.claim("baseline"), self.sides.claim("candidate")
        if old.version and new.version:
            self._order(old, new, self.sides.origins["baseline"] == self.sides.origins["candidate"])

    def is_newer(self, recipes: Mapping[Side, Recipe]) -> Permit | None:
        """None where both sides are one release, and so a dependency must decide."""
        old, new = recipes["baseline"], recipes["candidate"]
        return self._order(
            replace(self.sides.claim("baseline"), version=old.package.version),
            replace(self.sides.claim("candidate"), version=new.package.version),
            _hashes(old) == _hashes(new),
        )

    def confirm(self, newer: Permit | None, built: Mapping[Side, Environment]) -> Permit:
        old, new = built["baseline"].contents, built["candidate"].contents
        if (old.files, old.version, old.dependencies) == (new.files, new.version, new.dependencies):
            raise order.same_contents(self._label())
        newer = newer or order.by_dependency(
            self.context.ecosystem.scheme,
            self.job.free(self.context),
            old.dependencies,
            new.dependencies,
            allow_unproven=self.job.options.allow_unproven_order,
        )
        return order.require_difference(newer, self._label(), same_files=old.files == new.files)

    def command(
        self, *, baseline: str | None = None, candidate: str | None = None, onto: bool = False
    ) -> str:
        """The command for this comparison, or for one that differs from it as given."""
        origins, options = self.sides.origins, self.job.options
        if baseline is None and self.baseline != MERGE_BASE:
            baseline = as_typed(self.baseline, origins.get("release", origins["baseline"]))
        candidate = candidate or as_typed(self.candidate, origins["candidate"])
        sides = ["--baseline", baseline or MERGE_BASE, "--candidate", candidate]
        options = replace(options, onto_release=options.onto_release or onto)
        return options.command("compare", self.job.named, *sides)

    def _order(self, old: Claim, new: Claim, same_archives: bool) -> Permit | None:
        sides = self.sides
        if same_archives and not sides.patch:
            if not self.job.free(self.context):
                raise order.same_contents(self._label())
            return None
        if sides.isolation:
            return sides.isolation
        if sides.history and sides.history.contains:
            edited = sides.history.dirty or bool(sides.patch)
            return order.by_history(replace(sides.history, dirty=edited))
        return order.by_version(
            self.context.releases,
            old,
            new,
            sides.history,
            allow_unproven=self.job.options.allow_unproven_order,
            remedies=[
                self.command(baseline="latest", onto=True),
                self.command(baseline=MERGE_BASE),
            ],
        )

    def _label(self) -> str:
        labels = dict.fromkeys(self.sides.claim(side).label for side in ("baseline", "candidate"))
        return f"{self.context.package} {' and '.join(labels)}"


def _hashes(recipe: Recipe) -> list[str]:
    return [archive.sha256 for archive in (recipe.package, *recipe.siblings)]


def _with_the_published_baseline(bench: Bench) -> Bench:
    """If the tag builds to the published files, the release itself can be the baseline."""
    built, origins = bench.environments, bench.sides.origins
    if built["baseline"].contents.files != built["release"].contents.files:
        remark = (
            "The release's tag does not build to the very files that were published. So the "
            "baseline is that build, and the published release stands in a third column."
        )
        return replace(bench, remarks=(remark,))
    kept: dict[Side, Side] = {"baseline": "release", "candidate": "candidate"}
    sides = replace(bench.sides, origins={new: origins[old] for new, old in kept.items()})
    return Bench(sides, {new: built[old] for new, old in kept.items()}, bench.command)
