"""`diffcut sweep`: one build alone, with one probe or with all of the project's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from diffcut._builds.origins import Published
from diffcut._builds.sources import locate
from diffcut._commands.job import Job
from diffcut._commands.options import SPECS, Options
from diffcut._commands.pipeline import Choice, Method, measure, prepare
from diffcut._commands.project import ProjectFile
from diffcut._commands.result_fields import made_now
from diffcut._commands.selection import is_in_current_folder, require_own_names
from diffcut._commands.sides import Sides, as_typed, with_history
from diffcut._commands.targets import Target, open_targets
from diffcut._common.errors import UsageError
from diffcut._common.words import did_you_mean
from diffcut._guard.rules import ForSweep
from diffcut._judge import acceptance
from diffcut._judge.results import Interrupted, ProjectSweep, Result

_HERE = "."
_OF_ONE_PROBE = ("only", "shard", "resume")


def sweep(probe: str | Path, source: str | None, options: Options, project: ProjectFile) -> Result:
    job = Job.read(probe, options)
    source = source or (_HERE if options.unpublished else "latest")
    with open_targets([job], options) as [target]:
        measured = measure([prepare(target, _one_build(target, source))], Method())
    is_the_only = all(
        Path(each).absolute() == job.probe.path or each == job.probe.name for each in project.probes
    )
    results = _with_accepted(measured.results, options, project, has_all_probes=is_the_only)
    return measured._replace(results=results).only()


def sweep_project(source: str | None, options: Options, project: ProjectFile) -> ProjectSweep:
    probes = project.listings()
    _check_usage([each.argument for each in probes], options, project)
    require_own_names(probes)
    options.on_message(f"Probes: {', '.join(each.name for each in probes)}")
    prepared, remarks = [], []
    with open_targets([Job.read(each.argument, options) for each in probes], options) as targets:
        for target in targets:
            own = source or (_HERE if is_in_current_folder(target.context) else "latest")
            if source is None:
                remarks.append(_which_build(target.context.package, own))
            prepared.append(prepare(target, _one_build(target, own)))
        measured = measure(prepared, Method())
    first = prepared[0].choice.sides.origins["build"]
    build = ("--build", as_typed(source, first)) if source else ()
    found = ProjectSweep(
        **made_now(options),
        command=options.command("sweep", *build),
        cautions=tuple(_for_other_probes(project, [each.name for each in probes])),
        remarks=tuple(dict.fromkeys(remarks)),
        results=_with_accepted(measured.results, options, project, has_all_probes=True),
    )
    if not measured.is_complete:
        raise Interrupted(found)
    return found


def _check_usage(probes: Sequence[str], options: Options, project: ProjectFile) -> None:
    if not probes:
        where = f"{project.name} lists none" if project.name else "this folder has no project file"
        raise UsageError(
            f"No probe is named, and {where}.",
            "Name one, as in `diffcut sweep probe.py`, or put this line into "
            f'{project.name or "diffcut.toml"}:\n  probes = ["probes/*"]',
        )
    for name in _OF_ONE_PROBE:
        if getattr(options, name) is not None:
            raise UsageError(
                f"{SPECS[name].flag} is for one probe, and none is named.",
                f"Name it, as in: diffcut sweep {probes[0]} --build .",
            )


def _one_build(target: Target, source: str) -> Choice:
    options, context, history = target.options, target.context, None
    found = locate(source, context, options.build_command)
    if context.releases.latest:
        found, history = with_history(target, found, Published(context.releases.latest))

    def command(job: Job, build: str = "") -> str:
        return options.command("sweep", job.named, "--build", build or as_typed(source, found))

    would_pass = command(target.jobs[0], "latest")
    guard = ForSweep(
        context.releases, would_pass, options.allow_stale, options.allow_unproven_order, history
    )
    return Choice(Sides({"build": found}), guard, command)


def _which_build(package: str, source: str) -> str:
    if source == _HERE:
        return f"{package} was built from the current folder."
    return f"The current folder does not hold {package}, so its latest release was measured."


def _with_accepted(
    results: list[Result], options: Options, project: ProjectFile, *, has_all_probes: bool
) -> list[Result]:
    """Each result gets the project's entries for its probe, and names those that did not occur.

    It names one only if all the probes that it is for have had their chance to show it.
    """
    results = [
        replace(
            it, project=project.name, accept=acceptance.entries_of(it.probe.name, project.accept)
        )
        for it in results
    ]
    replayed = {"streams": options.streams, "conversation": options.conversation}
    if any((value or None) != (project.defaults.get(k) or None) for k, value in replayed.items()):
        return results

    def is_unseen(entry: str) -> bool:
        own = [result for result in results if entry in result.accept]
        return (
            ("/" in entry or has_all_probes)
            and all(
                acceptance.is_conclusive(r) and not acceptance.occurs(entry, r.findings)
                for r in own
            )
            and any(acceptance.was_tried(entry, result) for result in own)
        )

    return [replace(each, unseen=tuple(filter(is_unseen, each.accept))) for each in results]


def _for_other_probes(project: ProjectFile, probes: Sequence[str]) -> Iterator[str]:
    for entry in project.accept:
        if (probe := entry.rpartition("/")[0]) and probe not in probes:
            guess = did_you_mean(probe, probes, "Correct or remove that entry.")
            yield f"{project.name} accepts {entry}, but lists no probe named {probe}. {guess}"
