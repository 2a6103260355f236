"""The one way through: choose the builds, build, permit, run each case, and conclude.

`verify`, `compare`, `sweep` and `bisect` each make a `Choice` of builds for `prepare`, and give
`measure` a `Method`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec import structs

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.environments import Environment
from diffcut._builds.loaded import unloaded_patch
from diffcut._cases.plan import select, share
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.result_fields import blank_result, filled
from diffcut._commands.sides import Sides
from diffcut._commands.targets import Target
from diffcut._common.errors import MeasureError, UsageError
from diffcut._coverage.changed_code import Changes, changes_between
from diffcut._coverage.lines_run import LinesRun
from diffcut._guard.current import Permit
from diffcut._guard.rules import ForBisection, ForComparison, ForSweep
from diffcut._judge.results import Interrupted, Result
from diffcut._model.records import CutPoint, Unfit
from diffcut._model.verdicts import Side
from diffcut._runner.measurement import Budget, Measured, Task
from diffcut._runner.run import MOST_PROBES_AT_ONCE, Run, run_all

T = TypeVar("T")
Chooser = Callable[[list[CutPoint]], list[CutPoint]]


@dataclass(frozen=True)
class Choice:
    """Which builds of one package to make, and what the guard asks of them."""

    sides: Sides
    guard: ForComparison | ForSweep | ForBisection
    command: Callable[[Job], str]
    """The one that repeats a probe's run."""


@dataclass(frozen=True)
class Prepared:
    target: Target
    choice: Choice
    environments: Mapping[Side, Environment]
    permit: Permit
    changes: Changes | None
    traces_lines: bool


@dataclass(frozen=True)
class Method:
    """Which cases to run, and how strict to be. By default it is each probe's plan."""

    choose: Chooser | None = None
    search: Budget | None = None
    last: Collection[str] = ()
    """The probes that wait for the others, and so cannot use up their budget."""
    optional: Collection[str] = ()
    """The probes without which the run goes on, if they do not work with the baseline."""
    refuses_unloaded_patch: bool = True


class Measurements(NamedTuple):
    results: list[Result]
    unfit: tuple[Unfit, ...]
    lines_run: list[LinesRun]
    is_complete: bool
    """False after Ctrl-C."""

    def only(self) -> Result:
        if not self.is_complete:
            raise Interrupted(self.results[0])
        return self.results[0]


def prepare(
    target: Target,
    choice: Choice,
    *,
    traces_lines: bool = False,
    edited: Sequence[str] | None = None,
    interpreter: Interpreter | None = None,
    cautions: Sequence[str] = (),
) -> Prepared:
    """Build the sides and get the guard's permit. No probe has a part in this.

    Each step adds to what is known of the sides, and the guard refuses as soon as it can.
    """
    origins, guard = choice.sides.origins, choice.guard
    claims = {side: replace(origin.claim, source=origin) for side, origin in origins.items()}
    if target.patch and (new := claims.get("candidate")):
        label = f"{new.label} + {target.patch.name}"
        claims["candidate"] = replace(new, label=label, published=False)
    guard.check(claims)

    target.require_confinement(origins)
    recipes = target.pack(origins, interpreter or target.interpreter(origins))
    for side, recipe in recipes.items():
        hashes = [archive.sha256 for archive in recipe.archives]
        claims[side] = replace(claims[side], version=recipe.package.version, source=hashes)
    guard.check(claims)

    built = target.install(recipes)
    for side, environment in built.items():
        held = environment.contents
        claims[side] = replace(claims[side], files=held.files, dependencies=held.dependencies)
    permit = guard.permit(claims)
    permit = replace(permit, cautions=(*cautions, *permit.cautions))

    # If the release's tag builds to the published files, the release can be the baseline.
    if choice.sides.is_onto_release and claims["baseline"].files == claims["release"].files:
        sides = replace(choice.sides, origins=_release_as_baseline(origins))
        choice, built = replace(choice, sides=sides), _release_as_baseline(built)
    changes = None
    if traces_lines or ("baseline" in built and any(job.plan.edits for job in target.jobs)):
        pair = built["baseline"], built["candidate"]
        changes = changes_between(target.context.ecosystem, *pair, edited)
    return Prepared(target, choice, built, permit, changes, traces_lines)


def _release_as_baseline(sides: Mapping[Side, T]) -> dict[Side, T]:
    return {"baseline": sides["release"], "candidate": sides["candidate"]}


def measure(prepared: Sequence[Prepared], method: Method) -> Measurements:
    """Run every probe's cases. After Ctrl-C it returns what there is, if there is anything."""
    jobs = [(each, job) for each in prepared for job in each.target.jobs]
    options = prepared[0].target.options
    first = sum(job.probe.name not in method.last for _, job in jobs)
    together = _Progress(first or len(jobs), options.on_progress)
    blanks, runs = [], []
    for number, (each, job) in enumerate(jobs):
        sides, command = each.choice.sides, each.choice.command(job)
        blanks.append(
            blank_result(each.target, job, sides, each.environments, each.permit, command)
        )
        _check_resumable(job.earlier, blanks[-1], str(options.resume))
        is_alone = len(jobs) == 1 and not method.search
        progress = options.on_progress if is_alone else partial(together.report, number)
        runs.append(_run(each, job, method, progress))
    is_complete = _run_all(runs, method.last, options.jobs)
    errors = {run.task.probe.name: run.unfit for run in runs if run.unfit}
    if len(errors) == len(runs):
        raise next(iter(errors.values()))
    results = []
    for (each, job), blank, run in zip(jobs, blanks, runs, strict=True):
        if not run.unfit:
            result = filled(blank, job, run.measured, complete=is_complete)
            if is_complete and method.refuses_unloaded_patch:
                result = _with_patch_checked(result, each, run.measured)
            results.append(result)
    unfit = tuple(Unfit(name, " ".join(error.message.split())) for name, error in errors.items())
    traced = [run.measured.lines_run for run in runs if run.measured.lines_run]
    return Measurements(results, unfit, traced, is_complete)


def _run(prepared: Prepared, job: Job, method: Method, progress: Callable[[int, int], None]) -> Run:
    options = prepared.target.options
    # A shard or a bisection has only a part of the plan, and the first shard takes the edits.
    is_part = method.choose or options.only is not None or (options.share or [1])[0] > 1
    task = Task(
        replace(job.plan, edits=False) if is_part else job.plan,
        choose=method.choose or _chooser(options),
        known=[row for row in job.earlier.rows if not row.edit_kind] if job.earlier else (),
        isolate=options.isolate,
        say=options.on_message,
        progress=progress,
        show_log=None if options.only is None else partial(_show_log, options),
        budget=method.search,
        changes=prepared.changes,
        traces_lines=prepared.traces_lines,
        only=options.only,
    )
    ecosystem, environments = prepared.target.context.ecosystem, prepared.environments
    return Run(prepared.permit, ecosystem, environments, task, job.probe.name in method.optional)


def _run_all(runs: Sequence[Run], last: Collection[str], most_at_once: int | None) -> bool:
    """Returns whether they all finished."""
    try:
        for is_last in (False, True):
            if batch := [run for run in runs if (run.task.probe.name in last) == is_last]:
                run_all(batch, most_at_once)
    except KeyboardInterrupt:
        if not any(run.measured.rows for run in runs):
            raise
        return False
    return True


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
        # A probe that waits for its turn is taken to be like the others.
        total = total * max(self._probes, len(self._counts)) // len(self._counts)
        if self._shown is None:
            self._shown = 0
            self._show(0, total)
        if done > self._shown:
            self._show(done, total)
            self._shown = done


def _chooser(options: Options) -> Chooser:
    if options.only is not None:
        return partial(select, only=options.only)
    if options.share:
        return partial(share, index=options.share[0], count=options.share[1])
    return list


def _show_log(options: Options, side: Side, log: str) -> None:
    options.on_message(f"Log of the {side}:\n{log.rstrip() or '(empty)'}")


def _check_resumable(earlier: Result | None, now: Result, name: str) -> None:
    if earlier and (earlier.plan.digest, earlier.plan.shard) != (now.plan.digest, now.plan.shard):
        raise UsageError(
            f"{name} is from another probe, plan, shard or build, so its rows cannot be reused.",
            f"It was made by:\n  {earlier.command}\nRun that with --resume, or drop --resume.",
        )


def _with_patch_checked(result: Result, prepared: Prepared, measured: Measured) -> Result:
    """A package may ship the same code several times over, and run only one of them."""
    side: Side = "build" if result.build else "candidate"
    unloaded = unloaded_patch(prepared.environments[side], measured.loaded.get(side, ()))
    if not unloaded or any(
        row.change not in (None, "unchanged", "still-broken") for row in result.rows
    ):
        return result
    message = f"The patch changes only files that the probe did not load: {', '.join(unloaded)}."
    if result.plan.shard:  # Another shard may hold the cut at which they are loaded.
        return structs.replace(result, cautions=(*result.cautions, message))
    raise MeasureError(
        message,
        "Patch the files that really run (built output, not sources), or give a folder or branch.",
    )
