"""`diffcut compare`: two builds, one plan of cuts, and what changed at each."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffcut._builds import history
from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.sources import locate
from diffcut._commands.criteria import for_comparison
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import measure
from diffcut._commands.options import Options
from diffcut._commands.selection import Selector
from diffcut._commands.sides import (
    FROM_HISTORY,
    HEAD,
    MERGE_BASE,
    Sides,
    check_usage,
    sides_for,
    start_of,
)
from diffcut._common.errors import DiffcutError, UsageError
from diffcut._common.words import some
from diffcut._guard.order import SameContentsError
from diffcut._guard.rules import ForComparison
from diffcut._model.records import Result


def compare(
    probe: str | Path, baseline: str, candidate: str | None, keywords: Mapping[str, Any]
) -> Result:
    if candidate is None and baseline != HEAD:
        raise UsageError(
            "--candidate is required.", "Name the newer build, such as . for the current folder."
        )
    candidate = "." if candidate is None else candidate
    check_usage(baseline, candidate, Options.read(keywords, "compare"))
    job, cautions = for_comparison(probe, candidate, keywords)
    options = job.options
    with job.ask_registry() as context:
        new = locate(candidate, context, options.build_command)
        sides = sides_for(baseline, candidate, new, job.patch, options, context)
        command, guard = command_and_guard(baseline, candidate, job, sides, context)
        with _naming_what_is_touched(new, baseline, options, context):
            built = job.build(sides, context, guard.check)
            permit = guard.permit(built.claims())
        permit = replace(permit, cautions=(*cautions, *permit.cautions))
        return measure(permit, job, context, built.without_rebuilt_release(), command)


@contextmanager
def _naming_what_is_touched(
    new: Origin, baseline: str, options: Options, context: BuildContext
) -> Iterator[None]:
    """In a monorepo, equal builds mostly mean that the probe is for another package."""
    try:
        yield
    except SameContentsError as refusal:
        if baseline == HEAD:
            refusal.hint = "The uncommitted edits change no file that the package installs."
        with suppress(DiffcutError):
            if isinstance(new, Unbuilt) and new.tree.commit:
                files = history.changed_files(new.tree, start_of(new.tree, baseline, options))
                touched = Selector(context).in_tree(new.tree, files, ()).touched
                if others := [each.name for each in touched if each.name != context.package]:
                    refusal.hint = (
                        f"The change touches {some(others)}, and the probe measures "
                        f"{context.package}. `diffcut verify` picks the probes that fit a change."
                    )
        raise


def command_and_guard(
    baseline: str, candidate: str, job: Job, sides: Sides, context: BuildContext
) -> tuple[str, ForComparison]:
    """The command that repeats this comparison, and a guard that can suggest others."""
    options, origins = job.options, sides.origins
    if baseline not in FROM_HISTORY:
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
