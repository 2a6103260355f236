"""`diffcut compare`: two builds, one plan of cuts, and what changed at each."""

from dataclasses import replace
from pathlib import Path

from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.origins import Published
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import measure
from diffcut._commands.options import Options
from diffcut._commands.sides import MERGE_BASE, Sides, check_usage, find_sides
from diffcut._guard.rules import ForComparison
from diffcut._model.result import Result


def compare(probe: str | Path, baseline: str, candidate: str, options: Options) -> Result:
    check_usage(baseline, candidate, options)
    job = Job.read(probe, options)
    with job.ask_registry() as context:
        sides = find_sides(baseline, candidate, job.patch, options, context)
        command, guard = _command_and_guard(baseline, candidate, job, sides, context)
        built = job.build(sides, context, guard.check)
        permit = guard.permit(built.claims())
        return measure(permit, job, context, built.without_rebuilt_release(), command)


def _command_and_guard(
    baseline: str, candidate: str, job: Job, sides: Sides, context: BuildContext
) -> tuple[str, ForComparison]:
    """The command that repeats this comparison, and a guard that can suggest others."""
    options, origins = job.options, sides.origins
    if baseline != MERGE_BASE:
        baseline = as_typed(baseline, origins.get("release", origins["baseline"]))
    candidate = as_typed(candidate, origins["candidate"])

    def command(old: str, new: str, options: Options = options) -> str:
        return options.command("compare", job.named, "--baseline", old, "--candidate", new)

    if job.patch and sides.isolation:
        would_pass = command("latest", "latest")
    elif isinstance(origins["candidate"], Published) and not job.patch:
        is_one_release = origins["baseline"] == origins["candidate"]
        would_pass = command("latest" if is_one_release else baseline, "latest")
    else:
        would_pass = command("latest", candidate)
    return command(baseline, candidate), ForComparison(
        context.releases,
        would_pass,
        options.allow_stale,
        options.allow_unproven_order,
        sides.history,
        isolation=sides.isolation,
        is_patched=job.patch is not None,
        free=job.free(context),
        remedies=[
            command("latest", candidate, replace(options, onto_release=True)),
            command(MERGE_BASE, candidate),
        ],
    )
