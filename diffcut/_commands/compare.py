"""`diffcut compare`: two builds, one plan of cuts, and what changed at each."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffcut._builds import history
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.sources import locate
from diffcut._commands.criteria import for_comparison
from diffcut._commands.options import Options
from diffcut._commands.pipeline import Choice, Method, measure, prepare
from diffcut._commands.selection import Selector
from diffcut._commands.sides import (
    FROM_HISTORY,
    HEAD,
    MERGE_BASE,
    as_typed,
    check_usage,
    sides_for,
    start_of,
)
from diffcut._commands.targets import Target, open_targets
from diffcut._common.errors import DiffcutError, UsageError
from diffcut._common.words import some
from diffcut._guard.order import SameContentsError
from diffcut._guard.rules import ForComparison
from diffcut._judge.results import Result


def compare(
    probe: str | Path, baseline: str, candidate: str | None, keywords: Mapping[str, Any]
) -> Result:
    if candidate is None and baseline != HEAD:
        raise UsageError(
            "--candidate is required.", "Name the newer build, such as . for the current folder."
        )
    candidate = "." if candidate is None else candidate
    check_usage(baseline, candidate, Options.read(keywords, "compare"))
    job, criteria = for_comparison(probe, candidate, keywords)
    with open_targets([job], criteria.options) as [target]:
        new = locate(candidate, target.context, target.options.build_command)
        choice = two_builds(target, baseline, candidate, new)
        traces = choice.sides.isolation is not None and target.options.only is None
        try:
            prepared = prepare(target, choice, traces_lines=traces, cautions=criteria.cautions)
        except SameContentsError as refusal:
            refusal.hint = _why_the_same(target, baseline, new) or refusal.hint
            raise
        return measure([prepared], Method()).only()


def two_builds(target: Target, baseline: str, candidate: str, new: Origin) -> Choice:
    """`new` is what the source `candidate` has been found to be."""
    options, patch = target.options, target.patch
    sides = sides_for(target, baseline, candidate, new)
    origins, first = sides.origins, next((job.named for job in target.jobs), "PROBE")
    if baseline not in FROM_HISTORY:
        baseline = as_typed(baseline, origins.get("release", origins["baseline"]))
    candidate = as_typed(candidate, origins["candidate"])

    def command(old: str, new: str, probe: str = first, options: Options = options) -> str:
        return options.command("compare", probe, "--baseline", old, "--candidate", new)

    if patch and sides.isolation:
        would_pass = command("latest", "latest")
    elif isinstance(origins["candidate"], Published) and not patch:
        is_one_release = origins["baseline"] == origins["candidate"]
        would_pass = command("latest" if is_one_release else baseline, "latest")
    else:
        would_pass = command("latest", candidate)
    guard = ForComparison(
        target.context.releases,
        would_pass,
        options.allow_stale,
        options.allow_unproven_order,
        sides.history,
        isolation=sides.isolation,
        is_patched=patch is not None,
        free=target.free,
        remedies=[
            command("latest", candidate, options=replace(options, onto_release=True)),
            command(MERGE_BASE, candidate),
        ],
    )
    return Choice(sides, guard, lambda job: command(baseline, candidate, job.named))


def _why_the_same(target: Target, baseline: str, new: Origin) -> str | None:
    """In a monorepo, equal builds mostly mean that the probe is for another package."""
    package = target.context.package
    with suppress(DiffcutError):
        if isinstance(new, Unbuilt) and new.tree.commit:
            files = history.changed_files(new.tree, start_of(new.tree, baseline, target.options))
            touched = Selector(target.context).in_tree(new.tree, files, ()).touched
            if others := [each.name for each in touched if each.name != package]:
                return (
                    f"The change touches {some(others)}, and the probe measures {package}. "
                    "`diffcut verify` picks the probes that fit a change."
                )
    if baseline == HEAD:
        return "The uncommitted edits change no file that the package installs."
    return None
