"""A run's result: what is known before any cut has run, and then what was measured."""

import hashlib
import platform
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from importlib import metadata
from typing import Any

from msgspec.structs import replace

from diffcut._builds.environments import Environment, differing
from diffcut._builds.origins import Unbuilt
from diffcut._cases.wire_forms import padded_at
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides
from diffcut._commands.targets import Target
from diffcut._common import limits
from diffcut._coverage.lines_run import coverage_of
from diffcut._guard.current import Permit
from diffcut._judge.probe_warnings import probe_warnings
from diffcut._judge.results import Result
from diffcut._model.endings import Extra
from diffcut._model.records import (
    Answered,
    BodyInfo,
    Build,
    Package,
    PlanInfo,
    ProbeInfo,
    Runtime,
    Sent,
)
from diffcut._model.verdicts import Side
from diffcut._probe.imports import counted
from diffcut._probe.probe import Exchange
from diffcut._results.shards import row_order
from diffcut._runner.measurement import Measured
from diffcut._sandbox.sandbox import Sandbox
from diffcut._streams.stream import Stream
from diffcut._system.files import digest


def made_now(options: Options) -> dict[str, Any]:
    return {
        "diffcut": metadata.version("diffcut"),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "sandbox": Sandbox(options.sandbox).means.names,
    }


def blank_result(
    target: Target,
    job: Job,
    sides: Sides,
    environments: Mapping[Side, Environment],
    permit: Permit,
    command: str,
) -> Result:
    """The result as far as it is known before any cut has run."""
    probe, options, context = job.probe, target.options, target.context
    builds = {side: _build(target, sides, side, each) for side, each in environments.items()}
    interpreter = next(iter(environments.values())).recipe.interpreter
    streams = [
        (it.name, it.content_type, it.body if it.is_kept else _sha256(it.body))
        for it in probe.streams
    ]
    further = [(each.method, each.path, each.reply) for each in probe.conversation]
    local = [(name, hashlib.sha256(data).digest()) for name, data in counted(probe.imports)]
    probe_digest = digest(probe.text, streams, probe.timeout, probe.function, further, local)
    contents = sorted((side, build.contents) for side, build in builds.items())
    cuts = job.plan.series, job.plan.sampled, [each.name for each in probe.streams if each.fails]
    plan_digest = digest(probe_digest, cuts, contents, interpreter.version)
    is_pair, latest = "baseline" in environments, context.releases.latest
    return Result(
        **made_now(options),
        command=command,
        package=Package(
            probe.ecosystem, context.package, latest.version if latest else "", options.line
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
            probe.transport.name,
            [*probe.imports.named],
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
        remarks=tuple(_remarks(job, sides, environments, options)),
        dependencies=differing(environments["baseline"], environments["candidate"])
        if is_pair
        else (),
        expect_fix=options.expect_fix,
        expect_same=options.expect_same,
        plan=PlanInfo(
            digest=plan_digest,
            shard=options.share,
            only=options.only,
            sampled=job.plan.sampled or bool(job.plan.searched),
        ),
        streams=tuple(
            _sent(stream, spelling) for (_, spelling), stream in job.plan.streams.items()
        ),
    )


def _remarks(
    job: Job, sides: Sides, environments: Mapping[Side, Environment], options: Options
) -> Iterator[str]:
    probe, third = job.probe, environments.get("release")
    if third and sides.is_onto_release:
        yield (
            "The release's tag does not build to the very files that were published. So the "
            "baseline is that build, and the published release stands in a third column."
        )
    trees = (origin.tree for origin in sides.origins.values() if isinstance(origin, Unbuilt))
    for gap in dict.fromkeys(gap for tree in trees for gap in tree.gaps):
        yield f"{gap} The build succeeded without that."
    yield from (f"{stream.name}: {text}" for stream in probe.streams for text in stream.remarks)
    for stream in probe.streams:
        if probe.later == "resume" and not (stream.is_body or any(it.id for it in stream.events)):
            yield (
                f"{stream.name}: No event has an id, so its cuts cannot be resumed, and a second "
                "request gets all of it again. --spellings ids adds ids."
            )
    if names := job.plan.left_out:
        yield (
            f"These spellings have no meaning on the transport {probe.transport.name}, and were "
            f"left out: {', '.join(names)}."
        )
    if third and options.frozen_at not in (None, third.recipe.as_of):
        yield (
            f"The latest release is younger than --as-of {options.as_of}, so in its column the "
            "dependencies are frozen at its own date."
        )
    if left_out := [path for each in environments.values() for path in each.contents.left_out]:
        yield f"The package ships none of these patched files: {', '.join(left_out)}."


@lru_cache(maxsize=1)
def _sha256(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


def _sent(stream: Stream, spelling: str) -> Sent:
    padded = padded_at(stream, spelling)
    return Sent(
        stream.name,
        spelling,
        stream.content_type,
        stream.body if stream.is_kept else b"",
        stream.steps,
        stream.fails,
        error_event=stream.extras.get(Extra.ERROR, b""),
        keep_alive=stream.extras.get(Extra.KEEP_ALIVE, b""),
        padding=None if padded is None else (padded, limits.PADDING_BYTES),
        edit=stream.edit,
        file=BodyInfo(len(stream.body), _sha256(stream.body)) if stream.is_body else None,
    )


def _answered(exchange: Exchange, asked_twice: bool, job: Job) -> Answered:
    reply, stream = exchange.reply, exchange.stream
    answered = Answered(exchange.method, exchange.path, reply.status, dict(reply.headers))
    if stream is None:
        return replace(answered, body=reply.body)
    if any(stream.name == each.name for each in job.probe.streams):
        return replace(answered, stream=stream.name, asked_twice=asked_twice)
    headers = {"content-type": stream.content_type, **reply.headers}
    return replace(answered, headers=headers, body=stream.body)  # The probe excludes this turn.


def _build(target: Target, sides: Sides, side: Side, environment: Environment) -> Build:
    contents, patch = environment.contents, target.patch
    return replace(
        sides.origins[side].describe(contents.version),
        start=sides.start if side == "baseline" else None,
        patch=patch.name if patch and contents.patched else None,
        sha256=environment.recipe.package.sha256,
        contents=digest(contents.files, contents.version, contents.dependencies),
        dependencies=contents.dependencies,
    )


def filled(blank: Result, job: Job, measured: Measured, *, complete: bool) -> Result:
    plain = [row for row in measured.rows.values() if not row.edit_kind]
    blind = probe_warnings(job.probe, measured.controls, plain)
    untried, edited = (*job.plan.untried(), *measured.untried), measured.edited
    sent = [it for it in blank.streams if it.stream not in measured.unfit_streams]
    sent += [_sent(stream, name) for (_, name), stream in edited.streams.items()]
    blank = replace(blank, streams=tuple(sent))
    return replace(
        blank,
        cautions=tuple(dict.fromkeys((*blank.cautions, *measured.cautions, *blind))),
        remarks=(*blank.remarks, *measured.remarks),
        plan=replace(
            blank.plan,
            size=measured.size + len(measured.rows) - len(plain),
            complete=complete,
            untried=tuple(each.text for each in untried),
            untried_names=tuple(dict.fromkeys(name for it in untried for name in it.names)),
            out_of_time=measured.out_of_time,
            skipped=measured.skipped,
            edits=dict(edited.tried),
            edits_failing=edited.failing,
        ),
        coverage=measured.lines_run and coverage_of([measured.lines_run]),
        excluded=tuple(measured.excluded),
        conversation=tuple(
            _answered(job.probe.conversation[number], asked_twice, job)
            for number, asked_twice in sorted(measured.answered.items())
        ),
        controls=tuple(measured.controls),
        rows=sorted(measured.rows.values(), key=row_order(blank)),
    )
