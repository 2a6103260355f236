"""`diffcut verify`: a change in, and what it does out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from diffcut._builds import history
from diffcut._builds.ecosystem import BuildContext, TreeContext
from diffcut._builds.origins import Origin, Published, Unbuilt
from diffcut._builds.patch import Patch
from diffcut._builds.sources import find_tree, locate, unknown_source
from diffcut._builds.trees import Tree
from diffcut._commands import selection
from diffcut._commands.compare import command_and_guard
from diffcut._commands.job import Job, as_typed
from diffcut._commands.measure import Setup, made_now, measure_all
from diffcut._commands.options import Options
from diffcut._commands.project import project_probes
from diffcut._commands.selection import PackageName, Selection, Selector
from diffcut._commands.sides import MERGE_BASE, Sides, check_usage, sides_for
from diffcut._coverage.changes import changes_between
from diffcut._coverage.reach import coverage_of
from diffcut._guard.order import SameContentsError
from diffcut._model.errors import GuardError, MeasureError, UsageError
from diffcut._model.redact import redact
from diffcut._model.result import Interrupted, Verification
from diffcut._model.words import clip, count, some
from diffcut._probe.loading import Listing, builtin_probes, listing
from diffcut._runner.measurement import Budget
from diffcut._scenario.search import with_search
from diffcut._system.cache import Cache
from diffcut._system.files import shown_path

_BUDGET_SECONDS = 120
_REASON_LENGTH = 300


def verify(
    source: str | None, probes: Sequence[str | Path], baseline: str | None, options: Options
) -> Verification:
    source = source or ("latest" if options.patch else ".")
    check_usage(baseline or MERGE_BASE * (not options.patch), source, options)
    cache = Cache.default()
    with cache.in_use(), cache.scratch() as scratch:
        context = TreeContext(cache=cache, scratch=scratch, say=options.on_message)
        change = _Change.find(source, probes, baseline, options, context)
        with ExitStack() as stack:
            attempt = _Attempt(change, stack, may_use_release=True)
            try:
                found = attempt.run()
            except MeasureError as error:
                if not attempt.lacks_commits:
                    raise
                return _on_merge_base(change, f"it could not be measured. {_brief(error)}")
            if found.outcome != "regressed" or not attempt.lacks_commits:
                return found
        again = _on_merge_base(change, f"it showed a new problem. {found.findings[0].title}.")
        return found if again.outcome == "regressed" else again


def _on_merge_base(change: "_Change", what: str) -> Verification:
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
class _Change:
    """What the user asked about, and the probes for it. None of its code has run."""

    source: str
    baseline: str | None
    options: Options
    given: Sequence[str | Path]
    context: TreeContext
    selector: Selector
    selected: Selection
    is_branch: bool
    """Whether it has commits or edits of its own, which can be measured alone."""
    unused_tree: Tree | None

    @classmethod
    def find(
        cls,
        source: str,
        given: Sequence[str | Path],
        baseline: str | None,
        options: Options,
        context: TreeContext,
    ) -> "_Change":
        named = [listing(each) for each in dict.fromkeys(given or project_probes())]
        if len({each.name for each in named}) < len(named):
            raise UsageError("Two of the probes have the same name.", "Rename one of the files.")
        selector, tree, files = Selector(context), find_tree(source, context), None
        if tree and tree.commit and baseline in (None, MERGE_BASE) and not options.patch:
            with suppress(*[history.NoOwnChangeError] * (baseline is None and not options.base)):
                files = history.changed_files(tree, history.find_branch_point(tree, options.base))

        def select(known: Sequence[Listing]) -> Selection:
            if tree:
                return selector.in_tree(tree, files, known)
            if Path(source).is_file():
                return selector.in_archive(Path(source), known)
            if not selector.is_release_or_url(source):
                raise unknown_source(source)
            if options.patch and not named:
                return selector.in_patch(Patch.read(Path(options.patch)), known)
            return Selection(named)

        selected = select(named)
        if given:
            selected = replace(selected, probes=named)
        elif not selected.probes:
            selected = select(builtin_probes())
        if not selected.probes and (selected.touched or files is None):
            raise selection.no_probe(selected.touched, selector)
        return cls(
            source, baseline, options, given, context, selector, selected, files is not None, tree
        )

    def origin(self, context: BuildContext) -> Origin:
        """A build writes into its tree, so each package gets a copy of its own."""
        tree, self.unused_tree = self.unused_tree, None
        if tree is None:
            return locate(self.source, context, self.options.build_command)
        return Unbuilt.of(tree, self.options.build_command, context)

    def jobs(self) -> Iterator[list[Job]]:
        """Those that can share their builds, together."""
        options = replace(self.options, expect_fix=False)
        groups: dict[object, list[Job]] = {}
        for probe in self.selected.probes:
            job = Job.read(probe.argument, options)
            key = self.selector.package_of(probe), job.probe.dependencies, job.probe.requires
            group = groups.setdefault(key, [])
            # A large event can take a parser seconds, and the calls in one file mostly share one.
            is_first = all(other.probe.path != job.probe.path for other in group)
            group.append(replace(job, plan=with_search(job.plan, job.probe, large=is_first)))
        yield from groups.values()
        yield from ([Job.without_probe(*package, options)] for package in self.selected.beside)


@dataclass
class _Attempt:
    """One go at a verification: build each package's sides, then measure all probes at once."""

    change: _Change
    stack: ExitStack
    may_use_release: bool
    lacks_commits: bool = False
    """Whether the change was put onto a release that lacks some of its merge base's commits."""
    _setups: list[Setup] = field(default_factory=list)
    _installed: set[str] = field(default_factory=set)
    _unprobed: list[PackageName] = field(default_factory=list)
    _remarks: list[str] = field(default_factory=list)
    _typed: tuple[str, ...] = ()

    def run(self) -> Verification:
        change, options = self.change, self.change.options
        if names := [probe.name for probe in change.selected.probes]:
            change.context.say(f"Probes: {', '.join(names)}")
        for jobs in [*change.jobs()]:
            self._build(jobs)
        blank = self._blank()
        if not self._setups:
            return blank
        seconds = _BUDGET_SECONDS if options.budget is None else options.budget
        change.context.say(
            f"Searching with {count(len(self._setups), 'probe')} for up to {seconds:g} s"
        )
        setups = [replace(each, may_be_unfit=not change.given) for each in self._setups]
        measured = measure_all(setups, options, Budget(seconds))
        found = structs.replace(
            blank,
            results=measured.results,
            unfit=measured.unfit,
            coverage=coverage_of(measured.reaches) if measured.is_complete else None,
        )
        if not measured.is_complete:
            raise Interrupted(found)
        return found

    def _build(self, jobs: Sequence[Job]) -> None:
        context = self.stack.enter_context(jobs[0].ask_registry())
        candidate = self.change.origin(context)
        baseline = self.change.baseline
        if baseline is None and self.change.is_branch and self.may_use_release:
            try:
                return self._build_on("latest", candidate, jobs, context, onto_release=True)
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
    ) -> None:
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
            return self._note_same(context)
        built = built.without_rebuilt_release()
        old, new = built.environments["baseline"], built.environments["candidate"]
        self._installed |= {each.name for each in new.recipe.siblings}
        changes = changes_between(context.ecosystem, old, new)
        if changes.is_empty:
            return self._note_same(context)
        if not jobs[0].probe.text:
            return self._unprobed.append(PackageName(jobs[0].probe.ecosystem, context.package))
        for job in jobs:
            command = command_and_guard(baseline, source, job, sides, context)[0]
            self._setups.append(Setup(permit, job, context, built, command, changes=changes))
        return None

    def _note_same(self, context: BuildContext) -> None:
        self._remarks.append(
            f"{context.package} was built with the change and without it, and both builds install "
            "the same files."
        )

    def _blank(self) -> Verification:
        """Refuses where "nothing shipped" would only mean that the wrong package was built."""
        change = self.change
        missed = [each for each in change.selected.touched if each.name not in self._installed]
        missed += self._unprobed
        if missed and not self._setups:
            raise selection.no_probe(missed, change.selector)
        names = some([each.name for each in missed])
        caution = (
            f"The change also touches {names}, which no probe loads. That part was not tested."
        )
        outside = "The change edits only tests and documents that lie outside every package."
        probes = [w for each in change.given for w in ("--probe", _shown(str(each)))]
        return Verification(
            **made_now(),
            command=change.options.command(
                "verify", *(self._typed or [_shown(change.source)]), *probes
            ),
            expect_fix=change.options.expect_fix,
            cautions=(caution,) * bool(missed),
            remarks=tuple(dict.fromkeys(self._remarks)) if self._installed else (outside,),
        )


def _as_typed(change: _Change, sides: Sides) -> tuple[str, ...]:
    """The source and any baseline, with versions for names such as `latest`, which move on."""
    source, baseline = as_typed(change.source, sides.origins["candidate"]), change.baseline
    if baseline not in (None, MERGE_BASE):
        baseline = as_typed(str(baseline), sides.origins["baseline"])
    return (source, "--baseline", baseline) if baseline else (source,)


def _shown(name: str) -> str:
    return shown_path(name) if name.startswith("/") else redact(name)


def _brief(error: GuardError | MeasureError) -> str:
    return clip(
        error.message.removeprefix("Refused: ").partition("\n")[0].rstrip(":"), _REASON_LENGTH
    )
