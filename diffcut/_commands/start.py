"""A checkout as it was at the commit from which its change starts."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from diffcut._builds import clones, history
from diffcut._builds.clones import Clone
from diffcut._builds.ecosystem import TreeContext
from diffcut._builds.repositories import Local
from diffcut._builds.trees import Tree, completed
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.project import ProjectFile
from diffcut._common.errors import DiffcutError, UsageError
from diffcut._probe.bounds import Bounds, checkout_of, is_code
from diffcut._probe.imports import counted, read_imports
from diffcut._probe.loading import Listing, find_probe, input_files, is_builtin, listing, read_probe
from diffcut._probe.probe import Probe
from diffcut._streams.stock import is_stock
from diffcut._system import git
from diffcut._system.files import shown_path


@dataclass(frozen=True)
class Checkout:
    """A folder of the user's that holds the change."""

    top: Path
    tree: Tree
    start: str | None = None
    """Where the change starts, if its source says so."""

    @classmethod
    def around(cls, path: Path, context: TreeContext) -> "Checkout | None":
        """With its history alone: no file is copied."""
        if (top := checkout_of(path.resolve())) is None:
            return None
        local = Local.open(top / ".git", top, context.cache)
        if (head := local.refs.get(clones.HEAD)) is None:
            return None
        clone = Clone.of(local, context.new_path())
        return cls(top, Tree("the checkout", clone.folder, "", None, clone, head, is_folder=True))

    @classmethod
    def holding(
        cls, source: str, change: Tree | None, base: str | None, context: TreeContext
    ) -> "Checkout | None":
        """The change's own folder, or else the current one if the change may be checked out."""
        if change is None:
            # An archive that lies in the checkout, or has a base, was built from that checkout.
            is_from_here = base or checkout_of(Path(source)) == checkout_of(Path())
            return cls.around(Path(), context) if os.path.isfile(source) and is_from_here else None  # noqa: PTH113
        if change.commit is None:
            return None
        clone = change.clone
        if change.is_folder:
            assert isinstance(clone.source, Local)
            return cls(clone.source.top or clone.source.folder, change)
        if (here := cls.around(Path(), context)) is None:
            return None
        head, start = str(here.tree.commit), None
        with suppress(DiffcutError):
            start = history.find_branch_point(change, base).commit
        targets = (start, change.merge and f"{change.merge}^1")
        if any(clone.contains(each, head) for each in targets if each):
            return None
        if clone.contains(change.commit, head):
            return replace(here, start=start)
        # It may hold the change as it was before a forced push, or as merged.
        roots = clone.git("rev-list", "--max-parents=0", change.commit).split()
        is_related = head == change.merge or any(map(here.tree.clone.commit, roots))
        return here if is_related else None

    def has_committed(self, file: Path) -> bool:
        bounds = Bounds.of(file)
        return not is_builtin(file) and bounds.root == self.top and bounds.is_tracked


@dataclass(frozen=True)
class Start:
    checkout: Checkout
    commit: str
    context: TreeContext

    @property
    def label(self) -> str:
        return self.commit[:7]

    def _path_of(self, path: str | Path) -> Path | None:
        """Where a path of the checkout's lies in the copy. None for any other path."""
        whole, top = Path(os.path.abspath(path)), self.checkout.top  # noqa: PTH100
        # A link above the checkout is followed. One inside may be the change's work.
        for above in (*reversed(whole.parents), whole):
            if (real := Path(os.path.realpath(above))).is_relative_to(top):
                return self._tree.folder / real.relative_to(top) / whole.relative_to(above)
        return None

    def project(self) -> ProjectFile | None:
        """The current folder's, as it was. None if that folder is not in the checkout."""
        if (folder := self._path_of(".")) is None:
            return None
        with self._naming_real_paths():
            return ProjectFile.read(folder)

    def listing(self, probe: str | Path) -> Listing | None:
        """The probe as it was. None if it is a file of the checkout that the commit lacks."""
        path, call = find_probe(probe)
        if is_builtin(path) or (then := self._path_of(path)) is None:
            return listing(probe)
        with self._naming_real_paths():
            return listing(f"{then}:{call}" if call else then) if os.path.lexists(then) else None

    def now(self, probe: Listing) -> Listing:
        """With the path that it has, or had, in the checkout."""
        if not probe.path.is_relative_to(self._tree.folder):
            return probe
        path = self.checkout.top / probe.path.relative_to(self._tree.folder)
        return replace(probe, path=Path(os.path.relpath(path)))

    def job(self, probe: Listing, options: Options) -> Job:
        """The probe as it was. If it is still the same, the checkout's file stands for it."""
        job, here = self._read(probe, options), self.now(probe)
        with suppress(UsageError):
            if are_alike(job.probe, (same := Job.read(here.argument, options)).probe):
                return same
        # Workers share a process by this path, and messages show it.
        path = here.path.absolute().with_stem(f"{here.path.stem}@{self.label}")
        named = shown_path(here.argument) if "/" in here.argument else here.argument
        return replace(job.with_probe(path=path), named=f"{named}@{self.commit[:12]}")

    def _read(self, probe: Listing, options: Options) -> Job:
        """With the streams and the imported files of that commit."""
        then = replace(
            self.with_streams(options, all_of_them=True),
            fails=[
                str(self._path_of(each) or each) if "/" in each and each[0] != "*" else each
                for each in options.fails
            ],
        )
        with self._naming_real_paths():
            self._filter(input_files(probe.argument, then.streams, then.conversation))
            self._add_compiled_code(probe)
            return Job.read(probe.argument, then)

    def with_streams(self, options: Options, *, all_of_them: bool) -> Options:
        """With the commit's own streams for all that it has, or for those that are gone."""

        def moved(pattern: str) -> str:
            then = None if is_stock(pattern) else self._path_of(pattern)
            is_wanted = then and (all_of_them or not _matches(pattern)) and _matches(str(then))
            return str(then) if is_wanted else pattern

        conversation = options.conversation and moved(options.conversation)
        return replace(options, streams=[*map(moved, options.streams)], conversation=conversation)

    @contextmanager
    def _naming_real_paths(self) -> Iterator[None]:
        """The copy is gone by the time that a message is read."""
        try:
            yield
        except UsageError as error:
            copy = f"{self._tree.folder}/"
            raise UsageError(
                error.message.replace(copy, ""), error.hint.replace(copy, "")
            ) from None

    @cached_property
    def _tree(self) -> Tree:
        tree = self.checkout.tree.at(self.commit, f"commit {self.label}", self.context)
        return completed(replace(tree, folder=tree.folder.resolve()), self.context)

    def _filter(self, files: Iterable[Path]) -> None:
        """Write them again as the user's git would, since a recording may be kept in Git LFS."""
        copy, source = self._tree.folder, self._tree.clone.source
        real = (file.resolve() for file in files if file.is_file())
        if not (names := [str(file) for file in real if file.is_relative_to(copy)]):
            return
        places = {
            "GIT_DIR": str(self.checkout.top / ".git"),
            "GIT_WORK_TREE": str(copy),
            "GIT_INDEX_FILE": str(copy / ".git/index"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(map(str, source.stores)),
        }
        for name in names:
            os.utime(name, (0, 0))  # Git passes over a file that looks untouched.
        git.run(copy, "checkout-index", "-fq", "--", *names, as_user=True, extra=places)

    def _add_compiled_code(self, probe: Listing) -> None:
        """It is in no commit, so both forms of a probe import the checkout's."""
        here = self.now(probe).path
        if here == probe.path:
            return
        bounds, copy = Bounds.of(here), Bounds.of(probe.path)
        for named in read_probe(probe.path)[1].keys.get("imports", ()):
            with suppress(UsageError):
                for name, data in read_imports(here, [named], bounds).files.items():
                    file = probe.path.parent / name
                    is_free = copy.contains(file) and not os.path.lexists(file)
                    if is_free and is_code(file) and not bounds.tracks(here.parent / name):
                        file.parent.mkdir(parents=True, exist_ok=True)
                        file.write_bytes(data)


def are_alike(one: Probe, other: Probe) -> bool:
    def without_places(probe: Probe) -> object:
        imports = replace(probe.imports, files=dict(counted(probe.imports)), folder=".")
        return replace(probe, path=Path(), imports=imports)

    return without_places(one) == without_places(other)


def _matches(pattern: str) -> bool:
    return os.path.lexists(pattern) or any(glob.iglob(pattern, recursive=True))  # noqa: PTH207
