"""`diffcut sweep`: one build alone."""

from dataclasses import replace
from pathlib import Path

from diffcut._builds.context import BuildContext
from diffcut._builds.environments import Wanted, build_all
from diffcut._builds.origins import Published
from diffcut._builds.sources import locate
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import Bench, earlier_run, measure
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides, read_patch, with_history
from diffcut._guard import order
from diffcut._guard.current import Claim, Permit, require_current
from diffcut._guard.order import History
from diffcut._model.errors import GuardError
from diffcut._model.result import Guard, Result


def sweep(probe: str | Path, source: str, options: Options) -> Result:
    job, patch, earlier = Job.read(probe, options), read_patch(options), earlier_run(options)
    with job.build_context() as context:
        found = locate(source, context, options.build_command)
        origin, history = with_history(found, Published(context.releases.latest), options, context)
        if origin.claim.version:
            _not_stale(origin.claim, history, job, context)

        sides = Sides({"build": origin}, patch)
        recipe = job.recipes(sides.origins, job.interpreter(sides.origins, context), context)[
            "build"
        ]
        claim = replace(origin.claim, version=recipe.package.version)
        permit = _not_stale(claim, history, job, context)
        built = build_all({"build": Wanted(recipe, patch)}, frozenset(), context)

        command = options.command("sweep", job.named, "--build", as_typed(source, origin))
        return measure(permit, job, context, Bench(sides, built, command), earlier)


def _not_stale(claim: Claim, history: History | None, job: Job, context: BuildContext) -> Permit:
    """The build is the latest release, or is shown to be newer than that."""
    releases, options = context.releases, job.options
    if history and history.contains:
        if history.ahead or history.dirty:
            return order.by_history(history)
        return Permit(Guard("contains-release", evidence=f"the commit of {history.tag}", commits=0))
    if not releases.is_latest(claim):
        latest = Published(releases.latest).claim
        try:
            return order.by_version(
                releases, latest, claim, history, allow_unproven=options.allow_unproven_order
            )
        except GuardError:
            if not claim.published:
                claim = Claim(f"{claim.label} ({claim.version}), which nothing shows to be newer,")
    would_pass = options.command("sweep", job.named, "--build", "latest")
    return require_current(
        releases, [claim], allow_stale=options.allow_stale, would_pass=would_pass
    )
