"""`diffcut verify`: a change in, and what it does out."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from diffcut._builds.ecosystem import BuildContext, TreeContext
from diffcut._builds.origins import Origin, Published
from diffcut._commands import selection
from diffcut._commands.compare import command_and_guard
from diffcut._commands.job import Job, as_typed, ask_registries
from diffcut._commands.measure import measure_all
from diffcut._commands.options import Options
from diffcut._commands.results import Setup, made_now
from diffcut._commands.selection import PackageName
from diffcut._commands.sides import FROM_HISTORY, MERGE_BASE, Sides, check_usage, sides_for
from diffcut._commands.subject import Subject
from diffcut._common.errors import GuardError, LimitError, MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._common.words import clip, count, some
from diffcut._coverage.changed_code import changes_between
from diffcut._coverage.lines_run import coverage_of
from diffcut._guard.order import SameContentsError
from diffcut._model.records import Interrupted, Verification
from diffcut._runner.measurement import Budget
from diffcut._system.cache import Cache
from diffcut._system.files import shown_path

_BUDGET_SECONDS = 120
_REASON_LENGTH = 300


def verify(
    source: str | None,
    probes: Sequence[str | Path],
    baseline: str | None,
    keywords: Mapping[str, Any],
) -> Verification:
    options = Options.read(keywords, "verify")  # Without defaults: which apply is not known yet.
    source = source or ("latest" if options.patch else ".")
    check_usage(baseline or (source if options.patch else MERGE_BASE), source, options)
    cache = Cache.default()
    with cache.in_use(), cache.scratch() as scratch:
        context = TreeContext(cache=cache, scratch=scratch, say=options.on_message)
        change = Subject.find(source, probes, baseline, keywords, context)
        with ExitStack() as stack:
            attempt = _Attempt(change, stack, may_use_release=True)
            try:
                found = attempt.run()
            except MeasureError as error:
                if not attempt.lacks_commits or isinstance(error, LimitError):
                    raise
                return _on_merge_base(change, f"it could not be measured. {_brief(error)}")
            if found.outcome != "regressed" or not attempt.lacks_commits:
                return found
        again = _on_merge_base(change, f"it showed a new problem. {found.findings[0].title}.")
        return found if again.outcome == "regressed" else again


def _on_merge_base(change: Subject, what: str) -> Verification:
    """A diff can apply to the release, and still need code that has been merged since."""
    change.context.say("The change may need commits that the release lacks. Trying its merge base.")
    with ExitStack() as stack:
        found = _Attempt(change, stack, may_use_release=False).run()
    caution = (
        "This result is against the merge base, the commit from which the change starts. It may "
        f"need code that is not released yet, for on the release alone {what}"
    )
    return structs.replace(found, cautions=(caution, *found.cautions))


@dataclass
class _Attempt:
    """One go at a verification: build each package's sides, then measure all probes at once."""

    change: Subject
    stack: ExitStack
    may_use_release: bool
    lacks_commits: bool = False
    """Whether the change was put onto a release that lacks some of its merge base's commits."""
    _setups: list[Setup] = field(default_factory=list)
    _installed: set[str] = field(default_factory=set)
    _remarks: list[str] = field(default_factory=list)
    _typed: tuple[str, ...] = ()

    def run(self) -> Verification:
        change, options = self.change, self.change.options
        if names := [job.probe.name for job in change.probes]:
            change.context.say(f"Probes: {', '.join(names)}")
        for jobs, context in ask_registries(change.jobs(), self.stack):
            self._build(jobs, context)
        if not self._setups:
            self._confirm_that_nothing_ships()
        blank = self._blank()
        if not self._setups:
            return blank
        seconds = _BUDGET_SECONDS if options.budget is None else options.budget
        change.context.say(
            f"Searching with {count(len(self._setups), 'probe')} for up to {seconds:g} s"
        )
        # Of the two forms of an edited probe, one may not work with the baseline.
        setups = [
            replace(
                each, may_be_unfit=not change.given or each.job.probe.name in change.criteria.edited
            )
            for each in self._setups
        ]
        with change.criteria.explaining_edits():
            measured = measure_all(setups, options, Budget(seconds), last=change.criteria.added)
        found = structs.replace(
            blank,
            results=measured.results,
            unfit=measured.unfit,
            coverage=coverage_of(measured.lines_run) if measured.is_complete else None,
        )
        if not measured.is_complete:
            raise Interrupted(found)
        return found

    def _confirm_that_nothing_ships(self) -> None:
        """Otherwise that answer may only mean that the wrong package was built."""
        selected = self.change.selected
        for package in (*self._untested(), *selected.beside):
            job = Job.without_probe(*package, self.change.options)
            try:
                context = self.stack.enter_context(job.ask_registry(is_alone=False))
            except UsageError:  # The registry does not have it.
                differs = package not in selected.beside
            else:
                differs = self._build([job], context)
            if differs:
                raise selection.no_probe([package], self.change.selector)

    def _untested(self) -> list[PackageName]:
        return [each for each in self.change.selected.touched if each.name not in self._installed]

    def _build(self, jobs: Sequence[Job], context: BuildContext) -> bool:
        """Returns whether the two sides install different files."""
        candidate = self.change.origin(context)
        baseline = self.change.baseline
        may_use_release = self.may_use_release and context.releases.latest
        if baseline is None and self.change.is_branch and may_use_release:
            try:
                return self._build_on("latest", candidate, jobs, context, onto_release=True)
            except LimitError:
                raise
            except (GuardError, MeasureError) as error:
                self.lacks_commits = False
                remark = f"The change was not put onto the latest release. {_brief(error)}"
                self._remarks.append(remark)
                context.say(remark)
        baseline = baseline or self._usual_baseline(candidate, context)
        return self._build_on(baseline, candidate, jobs, context, onto_release=False)

    def _usual_baseline(self, candidate: Origin, context: BuildContext) -> str:
        if self.change.is_branch:
            return MERGE_BASE
        if self.change.options.patch:
            return self.change.source
        if not isinstance(candidate, Published):
            return "latest"
        earlier = context.releases.between(None, candidate.release.version)
        return earlier[-1].version if earlier else "previous"

    def _build_on(
        self,
        baseline: str,
        candidate: Origin,
        jobs: Sequence[Job],
        context: BuildContext,
        *,
        onto_release: bool,
    ) -> bool:
        source, options = self.change.source, replace(jobs[0].options, onto_release=onto_release)
        jobs = [replace(job, options=options) for job in jobs]
        sides = sides_for(baseline, source, candidate, jobs[0].patch, options, context)
        self.lacks_commits |= sides.release_lacks_start
        self._typed = _as_typed(self.change, sides)
        self._installed.add(context.package)
        guard = command_and_guard(baseline, source, jobs[0], sides, context)[1]
        try:
            built = jobs[0].build(sides, context, guard.check)
            permit = guard.permit(built.claims())
        except SameContentsError:
            if sides.origins["baseline"] == sides.origins["candidate"] and not jobs[0].patch:
                raise
            changes = None
        else:
            built = built.without_rebuilt_release()
            old, new = built.environments["baseline"], built.environments["candidate"]
            self._installed |= {each.name for each in new.recipe.siblings}
            changes = changes_between(context.ecosystem, old, new)
        if changes is None or changes.is_empty:
            self._remarks.append(
                f"{context.package} was built with the change and without it, and both builds "
                "install the same files."
            )
            return False
        for job in (job for job in jobs if job.probe.text):
            command = command_and_guard(baseline, source, job, sides, context)[0]
            self._setups.append(Setup(permit, job, context, built, command, changes=changes))
        return True

    def _blank(self) -> Verification:
        change, missed = self.change, self._untested()
        names = some([each.name for each in missed])
        caution = (
            f"The change also touches {names}, which no probe loads. That part was not tested."
        )
        outside = (
            "The change edits only tests and documents that lie outside every published package."
        )
        remarks = (*self._remarks, *change.criteria.remarks)
        probes = [w for each in change.given for w in ("--probe", _shown(str(each)))]
        return Verification(
            **made_now(change.options),
            command=change.options.command(
                "verify", *(self._typed or [_shown(change.source)]), *probes
            ),
            expect_fix=change.options.expect_fix,
            cautions=(*change.criteria.cautions, *[caution] * bool(missed)),
            remarks=tuple(dict.fromkeys(remarks)) if self._installed else (outside,),
        )


def _as_typed(change: Subject, sides: Sides) -> tuple[str, ...]:
    """The source and any baseline, with versions for names such as `latest`, which move on."""
    source, baseline = as_typed(change.source, sides.origins["candidate"]), change.baseline
    if baseline not in (None, *FROM_HISTORY):
        baseline = as_typed(str(baseline), sides.origins["baseline"])
    return (source, "--baseline", baseline) if baseline else (source,)


def _shown(name: str) -> str:
    return shown_path(name) if name.startswith("/") else redact(name)


def _brief(error: GuardError | MeasureError) -> str:
    text = error.message.removeprefix("Refused: ").partition("\n")[0].rstrip(":")
    return clip(text[:1].upper() + text[1:], _REASON_LENGTH)
