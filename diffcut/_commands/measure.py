"""From built environments and a permit to a result."""

import platform
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from importlib import metadata

from msgspec.structs import replace

from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.environments import differing
from diffcut._builds.loaded import unloaded_patch
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides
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
)
from diffcut._model.shards import row_order
from diffcut._runner.measurement import Measured, Task
from diffcut._runner.run import run_plan
from diffcut._scenario.endings import Extra
from diffcut._scenario.plan import select, share
from diffcut._streams.stream import Stream
from diffcut._system.files import digest

Chooser = Callable[[list[Cut]], list[Cut]]


def measure(
    permit: Permit,
    job: Job,
    context: BuildContext,
    built: Sides,
    command: str,
    choose: Chooser | None = None,
) -> Result:
    options, earlier = job.options, job.earlier
    blank = replace(_blank(permit, job, context, built), command=command)
    if earlier:
        _check_resumable(earlier, blank, str(options.resume))
    task = Task(
        job.probe,
        job.plan,
        choose=choose or _chooser(options),
        known=[*filter(_is_current, earlier.rows)] if earlier else (),
        jobs=options.jobs,
        isolate=options.isolate,
        say=options.on_message,
        progress=options.on_progress,
        show_log=None if options.only is None else partial(_show_log, options, set()),
    )
    measured = Measured()
    try:
        run_plan(permit, context.ecosystem, built.environments, task, measured)
    except KeyboardInterrupt:
        if not measured.rows:
            raise
        raise Interrupted(_filled(blank, job, measured, complete=False)) from None
    result = _filled(blank, job, measured, complete=True)
    return _with_patch_checked(result, built, measured)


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


def _blank(permit: Permit, job: Job, context: BuildContext, built: Sides) -> Result:
    """The result as far as it is known before any cut has run."""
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
        diffcut=metadata.version("diffcut"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        package=Package(
            probe.ecosystem, context.package, context.releases.latest.version, options.line
        ),
        probe=ProbeInfo(
            probe.name, probe_digest, probe.timeout, [*probe.terminal], [*probe.failure]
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
            sampled=job.plan.sampled,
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
