"""`diffcut sweep`: one build alone."""

from dataclasses import replace
from pathlib import Path

from diffcut._builds.environments import Wanted, build_all
from diffcut._builds.origins import Published
from diffcut._builds.sources import locate
from diffcut._builds.workshop import Workshop
from diffcut._core import order
from diffcut._core.errors import GuardError
from diffcut._core.guard import Claim, Permit, require_current
from diffcut._core.order import History
from diffcut._core.result import Guard, Result
from diffcut._jobs.job import Job, as_typed
from diffcut._jobs.lineup import Lineup, read_patch, with_history
from diffcut._jobs.measure import Bench, earlier_run, measure
from diffcut._jobs.options import Options


def sweep(probe: str | Path, source: str, options: Options) -> Result:
    job, patch, earlier = Job.read(probe, options), read_patch(options), earlier_run(options)
    with job.workshop() as shop:
        found = locate(source, shop, options.build_command)
        origin, history = with_history(found, Published(shop.releases.latest), options, shop)
        if origin.claim.version:
            _not_stale(origin.claim, history, job, shop)

        lineup = Lineup({"build": origin}, patch)
        recipe = job.recipes(lineup.origins, job.interpreter(lineup.origins, shop), shop)["build"]
        claim = replace(origin.claim, version=recipe.package.version)
        permit = _not_stale(claim, history, job, shop)
        built = build_all({"build": Wanted(recipe, patch)}, frozenset(), shop)

        command = options.command("sweep", job.named, "--build", as_typed(source, origin))
        return measure(permit, job, shop, Bench(lineup, built, command), earlier)


def _not_stale(claim: Claim, history: History | None, job: Job, shop: Workshop) -> Permit:
    """The build is the latest release, or is shown to be newer than that."""
    releases, options = shop.releases, job.options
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
