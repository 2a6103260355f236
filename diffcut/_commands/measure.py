"""From built environments and a permit to a result."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.loaded import unloaded_patch
from diffcut._cases.plan import select, share
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.results import Chooser, Setup, blank_result, filled
from diffcut._commands.sides import Sides
from diffcut._common.errors import MeasureError, UsageError
from diffcut._coverage.changed_code import changes_between
from diffcut._coverage.lines_run import LinesRun
from diffcut._guard.current import Permit
from diffcut._model.records import Interrupted, Result, Row, Side, Unfit
from diffcut._runner.measurement import Budget, Measured, Task
from diffcut._runner.run import MOST_PROBES_AT_ONCE, Run, run_all


class Measurements(NamedTuple):
    results: list[Result]
    unfit: tuple[Unfit, ...]
    lines_run: list[LinesRun]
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
    setups: Sequence[Setup],
    options: Options,
    budget: Budget | None = None,
    last: Collection[str] = (),
) -> Measurements:
    """After Ctrl-C, it returns what there is, if there is anything.

    The probes named in `last` wait for the others, and so cannot use up their budget.
    """
    blanks = [blank_result(setup) for setup in setups]
    first = sum(setup.job.probe.name not in last for setup in setups)
    progress = _Progress(first or len(setups), options.on_progress)
    runs = [
        _run(
            setup,
            blank,
            partial(progress.report, number) if budget or setups[1:] else options.on_progress,
            budget,
        )
        for number, (setup, blank) in enumerate(zip(setups, blanks, strict=True))
    ]
    is_complete = True
    try:
        for is_last in (False, True):
            if batch := [run for run in runs if (run.task.probe.name in last) == is_last]:
                run_all(batch, options.jobs)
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
            result = filled(blank, setup.job, run.measured, complete=is_complete)
            # To `verify`, a patch that is never loaded is a change that was not reached.
            is_checked = is_complete and budget is None
            results.append(
                _with_patch_checked(result, setup.built, run.measured) if is_checked else result
            )
    return Measurements(
        results,
        tuple(Unfit(name, " ".join(error.message.split())) for name, error in errors.items()),
        [run.measured.lines_run for run in runs if run.measured.lines_run],
        is_complete,
    )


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
