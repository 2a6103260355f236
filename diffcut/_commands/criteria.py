"""What a change is measured with. It may add probes, but it does not set its own check.

So the project file and the probes come from the commit from which the change starts.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from diffcut._builds import history
from diffcut._builds.ecosystem import TreeContext
from diffcut._builds.trees import Tree
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.project import ProjectFile
from diffcut._commands.selection import require_own_names
from diffcut._commands.sides import HEAD, start_of
from diffcut._commands.start import Checkout, Start, are_alike
from diffcut._common.errors import GuardError, UsageError
from diffcut._common.words import clip
from diffcut._probe.loading import Listing, find_probe, listing
from diffcut._system.cache import Cache
from diffcut._system.files import shown_path
from diffcut._system.text_files import about

_REASON_LENGTH = 200
_AT_COMMIT = re.compile(r"(.+)@([0-9a-f]{7,64})")


@dataclass
class Criteria:
    options: Options
    project: ProjectFile
    """The one whose defaults and probes are used."""
    start: Start | None = None
    """None where the files on disk are taken as they are."""
    proposed: ProjectFile = field(default_factory=ProjectFile)
    """The change's, which may add probes."""
    cautions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    added: set[str] = field(default_factory=set)
    """The names of the probes that the change brings or edits."""
    edited: set[str] = field(default_factory=set)
    """The names of both forms of each probe that it edits."""

    @classmethod
    def of_folder(cls, keywords: Mapping[str, Any], command: str) -> "Criteria":
        project = ProjectFile.read()
        return cls(project.options(keywords, command), project)

    @classmethod
    def at(
        cls, start: Start, keywords: Mapping[str, Any], command: str, *, names_probes: bool
    ) -> "Criteria":
        """`names_probes` says that the command line does, in place of the project file."""
        try:
            project, lacks = start.project(), "has no project file"
        except UsageError as error:  # The change may be what mends it.
            project, lacks = ProjectFile(), f"has a broken project file ({_brief(error)})"
        if project and project.name:
            with about(f"At commit {start.label}"):
                found = cls(project.options(keywords, command), project, start)
            found._read_proposed(start)
            return found
        found = cls.of_folder(keywords, command)
        if project and found.project.name:
            found.cautions.append(
                f"Commit {start.label}, from which the change starts, {lacks}. So this run took "
                f"the change's own {found.project.name}."
            )
        if project and not names_probes:
            return found
        # The user's own choice of probes may name files of the checkout.
        return replace(found, start=start, proposed=found.project)

    def probes(self, given: Sequence[str | Path]) -> tuple[list[Listing], list[Listing]]:
        """Those that were there before the change, and those that the checkout has now."""
        if self.start is None:
            named = [listing(each) for each in dict.fromkeys(given)] or self.project.listings()
            require_own_names(named)
            return named, []
        if not given:
            self.project.check_probes()
        before = self.earlier(given or self.project.probes)
        # A probe that the change removes runs only as it was.
        paths = (self.start.now(each).path for each in before)
        gone = {os.path.realpath(path) for path in paths if not path.exists()}
        entries = map(str, given or self.proposed.probes)
        kept = tuple(each for each in entries if os.path.realpath(find_probe(each)[0]) not in gone)
        if given:
            now = [*dict.fromkeys(map(listing, kept))]
        else:
            now = replace(self.proposed, probes=kept).listings()
        require_own_names(before)
        require_own_names(now)
        return before, now

    def earlier(self, probes: Sequence[str | Path]) -> list[Listing]:
        """Those of them that were there before the change, as they were."""
        assert self.start
        found: list[Listing] = []
        for probe in probes:
            with self._or_left_out(probe):
                found += filter(None, [self.start.listing(probe)])
        return [*dict.fromkeys(found)]

    def jobs(self, before: Sequence[Listing], now: Sequence[Listing]) -> list[Job]:
        """The earlier ones come first, and keep their names."""
        if self.start is None:
            return [Job.read(each.argument, self.options) for each in before]
        jobs: list[Job] = []
        for probe in before:
            with self._or_left_out(self.start.now(probe).argument):
                jobs.append(self.start.job(probe, self.options))
        earlier = {job.probe.name: job.probe for job in jobs}
        # A stream that the change has removed is replayed as it was.
        options = self.start.with_streams(self.options, all_of_them=False)
        for probe in now:
            job = Job.read(probe.argument, options)
            if (other := earlier.get(probe.name)) is None:
                self.remarks.append(f"Commit {self.start.label} has no probe {probe.name}.")
            elif are_alike(other, job.probe):
                continue
            else:
                name = _edited_name(job.probe.name, {*earlier, *(each.name for each in now)})
                self.edited |= {job.probe.name, name}
                self.cautions.append(
                    f"The change edits the probe {job.probe.name} or its files. It ran as it was "
                    f"at commit {self.start.label}, and in the change's form as {name}."
                )
                job = job.with_probe(name=name)
            jobs.append(job)
            self.added.add(job.probe.name)
        return jobs

    def _read_proposed(self, start: Start) -> None:
        try:
            self.proposed = ProjectFile.read()
        except UsageError as error:
            fate = f"The change's project file cannot be read ({_brief(error)})."
        else:
            lists_all = {*self.project.probes} <= {*self.proposed.probes}
            if lists_all and self.proposed.defaults == self.project.defaults:
                return
            fate = "The change edits the project's settings or drops a probe, which was ignored."
        self.cautions.append(
            f"{fate} This run took {self.project.name} from commit {start.label}, from which the "
            "change starts."
        )

    @contextmanager
    def _or_left_out(self, probe: str | Path) -> Iterator[None]:
        """A probe that was broken before must not stop the change that mends it."""
        assert self.start
        try:
            yield
        except UsageError as error:
            self.cautions.append(
                f"The probe {shown_path(probe)} cannot be read at commit {self.start.label}, so "
                f"it did not run in that form ({_brief(error)})."
            )


def for_change(
    source: str,
    change: Tree | None,
    probes: Sequence[str | Path],
    baseline: str | None,
    keywords: Mapping[str, Any],
    context: TreeContext,
) -> Criteria:
    """A change that no checkout of the user's holds is measured with the current folder's files."""
    given = Options.read(keywords)
    checkout = None if given.patch else Checkout.holding(source, change, given.base, context)
    if checkout is None:
        return Criteria.of_folder(keywords, "verify")
    start_at = cache(lambda commit: Start(checkout, commit, context))
    base, cautions = checkout.start or given.base, list[str]()
    if base is None and baseline != HEAD:
        base, cautions = _usual_base(checkout, start_at)
        keywords = {**keywords, "base": base}
    try:
        point = start_of(checkout.tree, baseline, replace(given, base=base))
    except history.NoOwnChangeError:
        found = Criteria.of_folder(keywords, "verify")
    except (GuardError, UsageError) as error:
        found = Criteria.of_folder(keywords, "verify")
        files = [found.project.name, *(find_probe(each)[0] for each in probes)]
        if any(checkout.has_committed(Path(each)) for each in files if each):
            error.message += " The project file and the probes come from where the change starts."
            raise
        if checkout.tree.clone.is_shallow:
            cautions = ["This clone is too shallow to show if the change removes a project file."]
    else:
        found = Criteria.at(start_at(point.commit), keywords, "verify", names_probes=bool(probes))
    found.cautions += cautions
    return found


def for_comparison(
    probe: str | Path, candidate: str, keywords: Mapping[str, Any]
) -> tuple[Job, Criteria]:
    """`PROBE@COMMIT` takes the probe and the project file from that commit."""
    if not (named := _AT_COMMIT.fullmatch(str(probe))):
        found = Criteria.of_folder(keywords, "compare")
        return Job.read(probe, found.options), found
    store = Cache.default()
    with store.in_use(), store.scratch() as scratch:
        context = TreeContext(cache=store, scratch=scratch, say=Options.read(keywords).on_message)
        folder = Path(candidate if os.path.isdir(candidate) else ".")  # noqa: PTH112
        checkout = Checkout.around(folder, context) or Checkout.around(Path(), context)
        if not checkout or not (commit := checkout.tree.clone.commit(named[2])):
            raise UsageError(
                f"There is no commit {named[2]} here to take {named[1]} from.",
                "Run this in a checkout that has that commit.",
            )
        start = Start(checkout, commit, context)
        found = Criteria.at(start, keywords, "compare", names_probes=True)
        if earlier := found.jobs(found.earlier([named[1]]), []):
            job = earlier[0]
        else:
            job = Job.read(named[1], found.options)
            found.cautions.append(f"The probe is the change's own, as {start.label} lacks it.")
    if job.named.endswith(suffix := f"@{commit[:12]}"):
        found.cautions.append(
            f"The probe ran as it was at commit {start.label}, without the edits made since."
        )
        return job, found
    return replace(job, named=job.named + suffix), found


def _usual_base(
    checkout: Checkout, start_at: Callable[[str], Start]
) -> tuple[str | None, list[str]]:
    """The key `base` says where the change starts, so the default branch's file is asked first."""
    is_the_changes = Path.cwd().is_relative_to(checkout.top)
    try:
        project = start_at(history.find_branch_point(checkout.tree, None).commit).project()
        if project and project.name:
            return project.defaults.get("base"), []
    except history.NoOwnChangeError:
        is_the_changes = False
    except (GuardError, UsageError):
        pass
    with suppress(UsageError):
        if base := (project := ProjectFile.read()).defaults.get("base"):
            said = f"The change's own {project.name} says that it starts from {base}."
            return base, [said] * is_the_changes
    return None, []


def _edited_name(name: str, taken: set[str]) -> str:
    stem, mark, call = name.partition(":")
    while (name := f"{stem}{mark}{call}") in taken:
        stem += "+edited"
    return name


def _brief(error: UsageError) -> str:
    return clip(error.message.partition("\n")[0].rstrip("."), _REASON_LENGTH)
