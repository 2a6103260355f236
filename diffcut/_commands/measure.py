"""From built environments and a permit to a result."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

from msgspec.structs import replace

from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.environments import differing
from diffcut._builds.loaded import unloaded_patch
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides
from diffcut._coverage.changes import Changes, changes_between
from diffcut._coverage.reach import Reach, coverage_of
from diffcut._guard.current import Permit
from diffcut._judge.probe_warnings import probe_warnings
from diffcut._model import limits
from diffcut._model.errors import MeasureError, UsageError
from diffcut._model.result import (
    Build,
    Cut,
    Interrupted,
    Package,
    PlanInfo,
    ProbeInfo,
    Result,
    Row,
    Runtime,
    Sent,
    Side,
    Unfit,
)
from diffcut._model.shards import row_order
from diffcut._runner.measurement import Budget, Measured, Task
from diffcut._runner.run import MOST_PROBES_AT_ONCE, Run, run_all
from diffcut._scenario.endings import Extra
from diffcut._scenario.plan import select, share
from diffcut._streams.stream import Stream
from diffcut._system.files import digest

Chooser = Callable[[list[Cut]], list[Cut]]


@dataclass(frozen=True)
class Setup:
    """One probe, with all that it takes to measure it."""

    permit: Permit
    job: Job
    context: BuildContext
    built: Sides
    command: str
    choose: Chooser | None = None
    changes: Changes | None = None
    may_be_unfit: bool = False


class Measurements(NamedTuple):
    results: list[Result]
    unfit: tuple[Unfit, ...]
    reaches: list[Reach]
    is_complete: bool


def measure(
    permit: Permit,
    job: Job,
    context: BuildContext,
    built: Sides,
    command: str,
    choose: Chooser | None = None,
) -> Result:
    changes = None
    if permit.guard.order == "isolated" and job.options.only is None:
        sides = built.environments
        changes = changes_between(context.ecosystem, sides["baseline"], sides["candidate"])
    measured = measure_all(
        [Setup(permit, job, context, built, command, choose, changes)], job.options
    )
    if not measured.is_complete:
        raise Interrupted(measured.results[0])
    return measured.results[0]


def measure_all(
    setups: Sequence[Setup], options: Options, budget: Budget | None = None
) -> Measurements:
    """After Ctrl-C, it returns what there is, if there is anything."""
    blanks = [_blank(setup) for setup in setups]
    progress = _Progress(len(setups), options.on_progress)
    runs = [
        _run(
            setup,
            blank,
            partial(progress.report, number) if budget else options.on_progress,
            budget,
        )
        for number, (setup, blank) in enumerate(zip(setups, blanks, strict=True))
    ]
    is_complete = True
    try:
        run_all(runs, options.jobs)
    except KeyboardInterrupt:
        if not any(run.measured.rows for run in runs):
            raise
        is_complete = False
    errors = {run.task.probe.name: run.unfit for run in runs if run.unfit}
    if len(errors) == len(runs):
        raise next(iter(errors.values()))
    results = []
    for setup, blank, run in zip(setups, blanks, runs, strict=True):
        if not run.unfit:
            result = _filled(blank, setup.job, run.measured, complete=is_complete)
            # To `verify`, a patch that is never loaded is a change that was not reached.
            is_checked = is_complete and budget is None
            results.append(
                _with_patch_checked(result, setup.built, run.measured) if is_checked else result
            )
    return Measurements(
        results,
        tuple(Unfit(name, " ".join(error.message.split())) for name, error in errors.items()),
        [run.measured.reach for run in runs if run.measured.reach],
        is_complete,
    )


def made_now() -> dict[str, Any]:
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return {"diffcut": metadata.version("diffcut"), "created": created}


class _Progress:
    """Several probes' progress as one count, from the moment at which each knows its plan."""

    def __init__(self, probes: int, show: Callable[[int, int], None]) -> None:
        self._probes = probes
        self._show = show
        self._counts: dict[int, tuple[int, int]] = {}
        self._shown: int | None = None

    def report(self, probe: int, done: int, total: int) -> None:
        self._counts[probe] = done, total
        done, total = map(sum, zip(*self._counts.values(), strict=True))
        if len(self._counts) < min(self._probes, MOST_PROBES_AT_ONCE):
            return
        if self._shown is None:
            self._shown = 0
            self._show(0, total)
        if done > self._shown:
            self._show(done, total)
            self._shown = done


def _run(
    setup: Setup, blank: Result, progress: Callable[[int, int], None], budget: Budget | None
) -> Run:
    job, options, earlier = setup.job, setup.job.options, setup.job.earlier
    if earlier:
        _check_resumable(earlier, blank, str(options.resume))
    task = Task(
        job.probe,
        job.plan,
        choose=setup.choose or _chooser(options),
        known=[*filter(_is_current, earlier.rows)] if earlier else (),
        isolate=options.isolate,
        say=options.on_message,
        progress=progress,
        show_log=None if options.only is None else partial(_show_log, options, set()),
        budget=budget,
        changes=setup.changes,
    )
    environments = setup.built.environments
    return Run(setup.permit, setup.context.ecosystem, environments, task, setup.may_be_unfit)


def _is_current(row: Row) -> bool:
    """A row that an earlier diffcut saved may lack what decides its change, and is run again."""
    return all(
        (each.told or each.verdict != "reported")
        and (each.connections is not None or not row.traits.holds)
        for _, each in row.outcomes()
    )


def _chooser(options: Options) -> Chooser:
    if options.only is not None:
        return partial(select, only=options.only)
    if options.share:
        return partial(share, index=options.share[0], count=options.share[1])
    return list


def _show_log(options: Options, shown: set[Side], side: Side, log: str) -> None:
    """Once a side: repeats would say the same again."""
    if side not in shown:
        shown.add(side)
        options.on_message(f"Log of the {side}:\n{log.rstrip() or '(empty)'}")


def _blank(setup: Setup) -> Result:
    """The result as far as it is known before any cut has run."""
    permit, job, context, built = setup.permit, setup.job, setup.context, setup.built
    probe, options, environments = job.probe, job.options, built.environments
    builds = {side: _build(side, built) for side in environments}
    interpreter = next(iter(environments.values())).recipe.interpreter
    streams = [(stream.name, stream.content_type, stream.body) for stream in probe.streams]
    # These and the extras count only where they are used, so that earlier files can be resumed.
    further = [(each.method, each.path, each.reply) for each in probe.conversation]
    call = [probe.function] * (":" in probe.name)
    probe_digest = digest(probe.text, streams, probe.timeout, *call, *further)
    contents = sorted((side, build.contents) for side, build in builds.items())
    extras = [stream.name for stream in probe.streams if stream.fails]
    extras += ["sampled"] * job.plan.sampled
    plan_digest = digest(probe_digest, job.plan.series, contents, interpreter.version, *extras)
    left_out = [path for env in environments.values() for path in env.contents.left_out]
    remarks = [f"{stream.name}: {text}" for stream in probe.streams for text in stream.remarks]
    if probe.later == "resume":
        remarks += [
            f"{stream.name}: No event has an id, so its cuts cannot be resumed, and a second "
            "request gets all of it again. --spellings ids adds ids."
            for stream in probe.streams
            if not any(event.id for event in stream.events)
        ]
    third = environments.get("release")
    if third and options.frozen_at not in (None, third.recipe.as_of):
        remarks.append(
            f"The latest release is younger than --as-of {options.as_of}, so in its column the "
            "dependencies are frozen at its own date."
        )
    if left_out:
        remarks.append(f"The package ships none of these patched files: {', '.join(left_out)}.")
    is_pair = "baseline" in environments
    return Result(
        **made_now(),
        command=setup.command,
        package=Package(
            probe.ecosystem, context.package, context.releases.latest.version, options.line
        ),
        probe=ProbeInfo(
            probe.name,
            probe_digest,
            probe.timeout,
            [*probe.terminal],
            [*probe.failure],
            probe.wire,
            probe.description,
            probe.text,
        ),
        runtime=Runtime(
            interpreter.name,
            interpreter.version,
            context.ecosystem.installer,
            f"{platform.system()} {platform.machine()}",
            options.as_of,
        ),
        baseline=builds.get("baseline"),
        candidate=builds.get("candidate"),
        release=builds.get("release"),
        build=builds.get("build"),
        guard=permit.guard,
        cautions=permit.cautions,
        remarks=(*built.remarks, *built.gaps(), *remarks),
        dependencies=differing(environments["baseline"], environments["candidate"])
        if is_pair
        else (),
        expect_fix=options.expect_fix,
        plan=PlanInfo(
            digest=plan_digest,
            shard=options.share,
            only=options.only,
            sampled=job.plan.sampled or bool(job.plan.searched),
            untried=tuple(job.plan.untried()),
        ),
        streams=tuple(
            _sent(stream, spelling) for (_, spelling), stream in job.plan.streams.items()
        ),
    )


def _sent(stream: Stream, spelling: str) -> Sent:
    return Sent(
        stream.name,
        spelling,
        stream.content_type,
        stream.body,
        stream.steps,
        stream.fails,
        error_event=stream.extras.get(Extra.ERROR, b""),
        keep_alive=stream.extras.get(Extra.KEEP_ALIVE, b""),
        padding=None if stream.padded_at is None else (stream.padded_at, limits.PADDING_BYTES),
    )


def _build(side: Side, built: Sides) -> Build:
    environment, patch = built.environments[side], built.patch
    contents = environment.contents
    build = built.origins[side].describe(contents.version)
    return replace(
        build,
        patch=patch.name if patch and contents.patched else None,
        sha256=environment.recipe.package.sha256,
        contents=digest(contents.files, contents.version, contents.dependencies),
        dependencies=contents.dependencies,
    )


def _filled(blank: Result, job: Job, measured: Measured, *, complete: bool) -> Result:
    blind = probe_warnings(job.probe, measured.controls, [*measured.rows.values()])
    untried = (*blank.plan.untried, *measured.untried)
    return replace(
        blank,
        cautions=tuple(dict.fromkeys((*blank.cautions, *measured.cautions, *blind))),
        remarks=(*blank.remarks, *measured.remarks),
        plan=replace(blank.plan, size=measured.size, complete=complete, untried=untried),
        coverage=measured.reach and coverage_of([measured.reach]),
        excluded=tuple(measured.excluded),
        controls=tuple(measured.controls),
        rows=sorted(measured.rows.values(), key=row_order(blank)),
    )


def _check_resumable(earlier: Result, now: Result, name: str) -> None:
    if (earlier.plan.digest, earlier.plan.shard) != (now.plan.digest, now.plan.shard):
        raise UsageError(
            f"{name} is from another probe, plan, shard or build, so its rows cannot be reused.",
            f"It was made by:\n  {earlier.command}\nRun that with --resume, or drop --resume.",
        )


def _with_patch_checked(result: Result, built: Sides, measured: Measured) -> Result:
    """A package may ship the same code several times over, and run only one of them."""
    side: Side = "build" if result.build else "candidate"
    unloaded = unloaded_patch(built.environments[side], measured.loaded.get(side, ()))
    if not unloaded or any(
        row.change not in (None, "unchanged", "still-broken") for row in result.rows
    ):
        return result
    message = f"The patch changes only files that the probe did not load: {', '.join(unloaded)}."
    if result.plan.shard:  # Another shard may hold the cut at which they are loaded.
        return replace(result, cautions=(*result.cautions, message))
    raise MeasureError(
        message,
        "Patch the files that really run (built output, not sources), or give a folder or branch.",
    )
