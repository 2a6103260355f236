"""What `verify` is asked about: the change, and the probes that are to measure it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from diffcut._builds import history
from diffcut._builds.ecosystem import BuildContext, TreeContext
from diffcut._builds.origins import Origin, Unbuilt
from diffcut._builds.patch import Patch
from diffcut._builds.sources import find_tree, locate, unknown_source
from diffcut._builds.trees import Tree, completed
from diffcut._cases.search import with_search
from diffcut._commands.criteria import for_change
from diffcut._commands.job import Job
from diffcut._commands.selection import Selection, Selector
from diffcut._commands.sides import FROM_HISTORY, HEAD, start_of
from diffcut._common.errors import UsageError
from diffcut._common.redact import redact
from diffcut._probe.loading import Listing, builtin_probes
from diffcut._streams.stock import is_stock


class Subject:
    """What the user asked about, and the probes for it. None of its code has run."""

    def __init__(
        self,
        source: str,
        given: Sequence[str | Path],
        baseline: str | None,
        keywords: Mapping[str, Any],
        context: TreeContext,
    ) -> None:
        self.source, self.given, self.baseline, self.context = source, given, baseline, context
        self.selector = Selector(context)
        self._tree = tree = find_tree(source, context)
        self.start: history.BranchPoint | None = None
        self.criteria = criteria = for_change(source, tree, given, baseline, keywords, context)
        self.options = options = criteria.options
        named, brought = criteria.probes(given)
        files = None
        has_start = tree and (tree.commit or baseline == HEAD)
        if tree and has_start and baseline in (None, *FROM_HISTORY) and not options.patch:
            try:
                self.start = start_of(tree, baseline, options)
                files = history.changed_files(tree, self.start)
            except history.NoOwnChangeError:  # The main branch is compared with the release.
                if baseline or options.base:
                    raise
        self.files = files
        self.is_branch = files is not None
        """Whether it has commits or edits of its own, which can be measured alone."""

        def select(known: Sequence[Listing]) -> Selection:
            if tree:
                return self.selector.in_tree(tree, files, known)
            if Path(source).suffix in (".patch", ".diff"):
                raise UsageError(
                    f"{redact(source)} is a patch, and no build.", "Give it as --patch."
                )
            if Path(source).is_file():
                return self.selector.in_archive(Path(source), known)
            if not self.selector.is_release_or_url(source):
                raise unknown_source(source)
            if options.patch and not named:
                return self.selector.in_patch(Patch.read(Path(options.patch)), known)
            return Selection(named)

        # What the change brings has no part in choosing the others.
        known = named if given or select(named).probes else builtin_probes()
        self.selected = selected = select([*known, *brought])
        if given:
            self.probes = criteria.jobs(named, brought)
        else:
            before = select(known).probes
            # The change may edit the streams that the project gives to a built-in probe.
            now = [each for each in selected.probes if each in brought or known is not named]
            self.probes = criteria.jobs(before, [*dict.fromkeys(now)])

    @cached_property
    def tree(self) -> Tree | None:
        """With its submodules. Builds and tests work on copies of it."""
        return self._tree and completed(self._tree, self.context)

    def origin(self, context: BuildContext) -> Origin:
        tree, command = self.tree, self.options.build_command
        if tree is None:
            return locate(self.source, context, command)
        # The user may stand in any folder of a checkout, and the change may lie in another.
        with suppress(UsageError):
            return Unbuilt.of(tree, command, context)
        return Unbuilt.of(replace(tree, subdirectory=None), command, context)

    def jobs(self) -> list[Job]:
        """Each with the search added to its plan."""
        jobs: list[Job] = []
        for job in self.probes:
            # A large event can take a parser seconds, and the calls in one file mostly share one.
            is_first = all(other.probe.path != job.probe.path for other in jobs)
            plan = with_search(
                job.plan,
                large=is_first,
                rich=not self.options.streams or any(map(is_stock, self.options.streams)),
            )
            jobs.append(replace(job, plan=plan))
        return jobs
