"""`diffcut sweep`: one build alone."""

from pathlib import Path

from diffcut._builds.origins import Published
from diffcut._builds.sources import locate
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import measure
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides, with_history
from diffcut._guard.rules import ForSweep
from diffcut._model.result import Result


def sweep(probe: str | Path, source: str, options: Options) -> Result:
    job = Job.read(probe, options)
    with job.ask_registry() as context:
        releases, found = context.releases, locate(source, context, options.build_command)
        origin, history = with_history(found, Published(releases.latest), options, context)
        would_pass = options.command("sweep", job.named, "--build", "latest")
        guard = ForSweep(
            releases, would_pass, options.allow_stale, options.allow_unproven_order, history
        )
        built = job.build(Sides({"build": origin}, job.patch), context, guard.check)
        command = options.command("sweep", job.named, "--build", as_typed(source, origin))
        return measure(guard.permit(built.claims()), job, context, built, command)
