"""`diffcut verify`: a change in, and what it does out."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from diffcut._builds.ecosystem import BuildContext, TreeContext
from diffcut._builds.origins import Origin, Published
from diffcut._commands.compare import two_builds
from diffcut._commands.options import Options
from diffcut._commands.own_tests import own_tests
from diffcut._commands.pipeline import Measurements, Method, Prepared, measure, prepare
from diffcut._commands.result_fields import made_now
from diffcut._commands.selection import NoProbeError, PackageName
from diffcut._commands.sides import FROM_HISTORY, MERGE_BASE, as_typed, check_usage, shown
from diffcut._commands.subject import Subject
from diffcut._commands.targets import Needs, Target, open_target, open_targets
from diffcut._common.errors import GuardError, LimitError, MeasureError, UsageError
from diffcut._common.words import clip, count, some
from diffcut._coverage.lines_run import coverage_of
from diffcut._guard.order import SameContentsError
from diffcut._judge.results import Interrupted, Verification
from diffcut._model.own_tests import OwnTests
from diffcut._model.records import Unfit
from diffcut._runner.measurement import Budget
from diffcut._system.cache import Cache

_USUAL_SECONDS = 120
_REASON_LENGTH = 300
_OUTSIDE = "The change edits only tests and documents that lie outside every published package."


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
        return _with_own_tests(Subject(source, probes, baseline, keywords, context))


def _with_own_tests(change: Subject) -> Verification:
    try:
        found = _on_best_baseline(change)
    except (NoProbeError, MeasureError) as error:
        tests = None if isinstance(error, LimitError) else own_tests(change)
        if tests and tests.cases:
            return _by_tests_alone(change, tests, error)
        if tests and isinstance(error, NoProbeError):
            error.message += f" Its own tests gave no result. {tests.problem}".rstrip()
        raise
    try:
        return structs.replace(found, tests=own_tests(change))
    except KeyboardInterrupt:
        stopped = OwnTests(problem="The run was interrupted.")
        raise Interrupted(structs.replace(found, tests=stopped)) from None


def _by_tests_alone(
    change: Subject, tests: OwnTests, why: NoProbeError | MeasureError
) -> Verification:
    found = _Attempt(change, may_use_release=False).verification(tests=tests)
    found = structs.replace(found, cautions=tuple(change.criteria.cautions), remarks=())
    if isinstance(why, NoProbeError):
        return structs.replace(found, unprobed=why.unprobed)
    change.context.say(f"Nothing could be replayed. {why}")
    unfit = (Unfit(job.probe.name, _brief(why)) for job in change.probes)
    return structs.replace(found, unfit=tuple(unfit) or (Unfit("any probe", _brief(why)),))


def _on_best_baseline(change: Subject) -> Verification:
    """A diff can apply to the release, and still need code that has been merged since."""
    first = _Attempt(change, may_use_release=True)
    try:
        found = first.run()
    except MeasureError as error:
        if not first.release_lacks_start or isinstance(error, LimitError):
            raise
        return _on_merge_base(change, f"it could not be measured. {_brief(error)}")
    if found.outcome != "regressed" or not first.release_lacks_start:
        return found
    again = _on_merge_base(change, f"it showed a new problem. {found.findings[0].title}.")
    return found if again.outcome == "regressed" else again


def _on_merge_base(change: Subject, what: str) -> Verification:
    change.context.say("The change may need commits that the release lacks. Trying its merge base.")
    found = _Attempt(change, may_use_release=False).run()
    caution = (
        "This result is against the merge base, the commit from which the change starts. It may "
        f"need code that is not released yet, for on the release alone {what}"
    )
    return structs.replace(found, cautions=(caution, *found.cautions))


@dataclass
class _Attempt:
    """One whole run. It chooses each package's baseline, and remembers what was built."""

    change: Subject
    may_use_release: bool
    release_lacks_start: bool = False
    """Whether the change was put onto a release that lacks some of its merge base's commits."""
    installed: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    typed: tuple[str, ...] = ()
    """The source and any baseline, with versions for names such as `latest`, which move on."""

    def run(self) -> Verification:
        """Build each package with the change and without it, then search with all the probes."""
        change = self.change
        if not change.probes and (change.selected.touched or not change.is_branch):
            raise change.selector.no_probe(change.selected.touched)
        if names := [job.probe.name for job in change.probes]:
            change.context.say(f"Probes: {', '.join(names)}")
        # The whole verification has to meet what is expected, and not each of its results.
        options = replace(change.options, expect_fix=False, expect_same=False)
        with open_targets(change.jobs(), options) as targets:
            prepared = [*filter(None, map(self._if_different, targets))]
            if not prepared:
                self._confirm_that_nothing_ships()
                return self.verification()
            measured = self._search(prepared)
        coverage = coverage_of(measured.lines_run) if measured.is_complete else None
        found = self.verification(results=measured.results, unfit=measured.unfit, coverage=coverage)
        if not measured.is_complete:
            raise Interrupted(found)
        return found

    def _search(self, prepared: Sequence[Prepared]) -> Measurements:
        change, criteria = self.change, self.change.criteria
        names = [job.probe.name for each in prepared for job in each.target.jobs]
        seconds = change.options.budget
        limit = "" if seconds is None else f" for up to {seconds:g} s"
        change.context.say(f"Searching with {count(len(names), 'probe')}{limit}")
        method = Method(
            search=Budget(_USUAL_SECONDS, False) if seconds is None else Budget(seconds),
            last=criteria.added,
            # Of the two forms of an edited probe, one may not work with the baseline.
            optional=criteria.edited if change.given else names,
            # A patch that is never loaded is a change that was not reached.
            refuses_unloaded_patch=False,
        )
        try:
            return measure(prepared, method)
        except MeasureError as error:
            # The advice to mend a probe does not fit its earlier form.
            if criteria.start and criteria.edited:
                error.hint += (
                    " A probe that the change edits also runs as it was at "
                    f"{criteria.start.label}. To run its new form alone, give a copy of it as "
                    "--probe."
                )
            raise

    def _if_different(self, target: Target) -> Prepared | None:
        """None if both sides install the same files."""
        change, context = self.change, target.context
        candidate = change.origin(context)
        may_use_release = self.may_use_release and context.releases.latest
        if change.baseline is None and change.is_branch and may_use_release:
            onto_release = replace(target, options=replace(target.options, onto_release=True))
            try:
                return self._against("latest", candidate, onto_release)
            except LimitError:
                raise
            except (GuardError, MeasureError) as error:
                self.release_lacks_start = False
                remark = f"The change was not put onto the latest release. {_brief(error)}"
                self.remarks.append(remark)
                context.say(remark)
        baseline = change.baseline or self._usual_baseline(candidate, context)
        return self._against(baseline, candidate, target)

    def _confirm_that_nothing_ships(self) -> None:
        """Otherwise that answer may only mean that the wrong package was built."""
        beside = self.change.selected.beside
        for package in (*self._untested(), *beside):
            with ExitStack() as stack:
                try:
                    opening = open_target(Needs(*package), (), self.change.options)
                    target = stack.enter_context(opening)
                except UsageError:  # The registry does not have it.
                    differs = package not in beside
                else:
                    differs = self._if_different(target) is not None
            if differs:
                raise self.change.selector.no_probe([package])

    def _untested(self) -> list[PackageName]:
        return [each for each in self.change.selected.touched if each.name not in self.installed]

    def _usual_baseline(self, candidate: Origin, context: BuildContext) -> str:
        if self.change.is_branch:
            return MERGE_BASE
        if self.change.options.patch:
            return self.change.source
        if not isinstance(candidate, Published):
            return "latest"
        earlier = context.releases.between(None, candidate.release.version)
        return earlier[-1].version if earlier else "previous"

    def _against(self, baseline: str, candidate: Origin, target: Target) -> Prepared | None:
        choice = two_builds(target, baseline, self.change.source, candidate)
        sides, package = choice.sides, target.context.package
        self.release_lacks_start |= sides.release_lacks_start
        self.typed = (as_typed(self.change.source, sides.origins["candidate"]),)
        if named := self.change.baseline:
            typed = named if named in FROM_HISTORY else as_typed(named, sides.origins["baseline"])
            self.typed += ("--baseline", typed)
        self.installed.add(package)
        try:
            prepared = prepare(target, choice, traces_lines=True, edited=self.change.files)
        except SameContentsError:
            if sides.origins["baseline"] == sides.origins["candidate"] and not target.patch:
                raise
        else:
            siblings = prepared.environments["candidate"].recipe.siblings
            self.installed |= {each.name for each in siblings}
            if prepared.changes and not prepared.changes.is_empty:
                return prepared
        self.remarks.append(
            f"{package} was built with the change and without it, and both builds install the same "
            "files."
        )
        return None

    def verification(self, **measured: Any) -> Verification:
        change, options = self.change, self.change.options
        cautions = [*change.criteria.cautions]
        if missed := [each.name for each in self._untested()]:
            cautions.append(
                f"The change also touches {some(missed)}, which no probe loads. That part was not "
                "tested."
            )
        remarks = [*self.remarks, *change.criteria.remarks] if self.installed else [_OUTSIDE]
        probes = [word for each in change.given for word in ("--probe", shown(str(each)))]
        return Verification(
            **made_now(options),
            command=options.command("verify", *(self.typed or [shown(change.source)]), *probes),
            expect_fix=options.expect_fix,
            expect_same=options.expect_same,
            cautions=tuple(cautions),
            remarks=tuple(dict.fromkeys(remarks)),
            **measured,
        )


def _brief(error: GuardError | MeasureError) -> str:
    text = error.message.removeprefix("Refused: ").partition("\n")[0].rstrip(":")
    return clip(text[:1].upper() + text[1:], _REASON_LENGTH)
