"""Source trees: private copies of a branch or a pull request, with their submodules."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from diffcut._builds import clones
from diffcut._builds.clones import Clone
from diffcut._builds.ecosystem import TreeContext
from diffcut._builds.pulls import Pull
from diffcut._builds.repositories import Local, open_url
from diffcut._common.errors import DiffcutError, MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._common.words import some
from diffcut._system.cache import remove
from diffcut._system.files import digest

# A build that lacks such a file may well succeed, and then be another program.
_CODE = re.compile(r"\.(pyi?|pyx|[cm]?[jt]sx?|rs|c|cc|cpp|h|toml|cfg)\Z|(\A|/)package\.json\Z")
_NOT_SHIPPED = re.compile(r"(\A|/)_*(tests?|fixtures?|examples?|docs?|benchmarks?)_*/")
_IS_REMOTE = re.compile(r"(https?|ssh|git)://|\w[\w.@-]*:(?!//|:)")
_DEEPEST_SUBMODULE = 5
_CLONE_AGAIN = "Its copy is incomplete or damaged. Clone it again, and give that clone."


@dataclass(frozen=True)
class Tree:
    label: str
    folder: Path
    key: str
    """Equal only for equal files and equal tags, from which a version may be derived."""
    subdirectory: str | None = None
    history: Clone | None = None
    """This and `commit` are None for a folder outside git."""
    commit: str | None = None
    edited: str | None = None
    """A commit that holds the uncommitted edits, where there are any."""
    merge: str | None = None
    """For a pull request, its merge ref, up to date or not."""
    missing: tuple[str, ...] = ()
    """The commit's files that the repository could not give."""
    why_missing: DiffcutError | None = field(default=None, compare=False)
    optional: frozenset[str] = field(default=frozenset(), compare=False)
    """The files that a sparse checkout leaves out, and so a build may do without."""
    gaps: tuple[str, ...] = ()
    """Once it is `completed`: a sentence on each thing that it lacks."""
    is_folder: bool = False
    """Whether it is a copy of a folder of the user's, and was not fetched."""

    @property
    def clone(self) -> Clone:
        assert self.history, "only a tree with a commit is asked for its history"
        return self.history

    def at(self, commit: str, label: str, context: TreeContext) -> "Tree":
        """Another commit of the same repository, in a clone of its own."""
        tree = checked_out(self.clone.copy(context.new_path()), commit, label, self.subdirectory)
        return replace(tree, optional=self.optional)

    def require_files(self) -> None:
        """Refuse if a file that may matter is missing."""
        needed = [name for name in self.missing if name not in self.optional]
        if needed and self.why_missing:
            raise self.why_missing
        if code := [
            name for name in needed if _CODE.search(name) and not _NOT_SHIPPED.search(name)
        ]:
            raise MeasureError(
                f"The repository lacks the contents of {some(code)} in {self.label}.",
                _CLONE_AGAIN,
            )


def from_url(url: str, ref: str | None, subdirectory: str | None, context: TreeContext) -> Tree:
    with context.step(f"Fetching {redact(url)}"):
        clone = Clone.of(open_url(url, context.cache), context.new_path())
        commit = clone.commit(clones.HEAD if ref in (None, "HEAD") else str(ref))
        commit = commit or _unlisted(clone, ref or "")
        if commit is None:
            what = f"branch, tag or commit {ref}" if ref else "default branch"
            raise UsageError(
                f"{redact(url)} has no {what}.",
                "Write git+URL@REF with a ref that git ls-remote lists.",
            )
        return checked_out(clone, commit, redact(url) + (f"@{ref}" if ref else ""), subdirectory)


def from_pull(pull: Pull, subdirectory: str | None, context: TreeContext) -> Tree:
    with context.step(f"Fetching {pull.label}"):
        clone = Clone.of(open_url(pull.clone_url, context.cache), context.new_path())
        head = clone.commit(f"refs/pull/{pull.number}/head")
        if head is None:
            raise UsageError(f"There is no pull request {pull.label}.", "Check its number.")
        tree = checked_out(clone, head, pull.label, subdirectory)
        return replace(tree, merge=clone.commit(f"refs/pull/{pull.number}/merge"))


def checked_out(clone: Clone, commit: str, label: str, subdirectory: str | None) -> Tree:
    clone.git("update-ref", "--no-deref", "HEAD", commit)
    _fetch_folders(clone, commit)
    clone.git("read-tree", commit)
    missing, why = write_files(clone, commit)
    key = digest(commit, tags_behind(clone, commit), missing)
    return Tree(label, clone.folder, key, subdirectory, clone, commit, None, None, missing, why)


def fetch_files(
    clone: Clone, commit: str, only: Collection[str] | None = None
) -> tuple[dict[str, bool], DiffcutError | None]:
    """By name, whether each of a commit's files is there, and what kept some from coming."""
    _fetch_folders(clone, commit)
    files = {
        name: each for name, each in _entries(clone, commit, "blob") if only is None or name in only
    }
    lacking, why = clones.absent(clone.folder, files.values()), None
    if lacking:
        why = clone.source.fetch(lacking, files=True)
        lacking = clones.absent(clone.folder, lacking)
    gone = set(lacking)
    return {name: each not in gone for name, each in files.items()}, why


def write_files(
    clone: Clone, commit: str, only: Collection[str] | None = None
) -> tuple[tuple[str, ...], DiffcutError | None]:
    """Check out what can be had of the commit that the index holds, and name the rest."""
    files, why = fetch_files(clone, commit, only)
    missing = tuple(name for name, is_there in files.items() if not is_there)
    present = (name for name, is_there in files.items() if is_there)
    clone.git("checkout-index", "-fuz", "--stdin", stdin=clones.ended_by("\0", present))
    # Otherwise a tool that derives the version would take them for deleted.
    clone.git(
        "update-index", "--skip-worktree", "-z", "--stdin", stdin=clones.ended_by("\0", missing)
    )
    for name, _ in _entries(clone, commit, "commit"):
        (clone.folder / name).mkdir(parents=True, exist_ok=True)
    return missing, why


def tags_behind(clone: Clone, commit: str) -> tuple[str, str]:
    tags = clone.git("tag", "--merged", commit, "--format=%(refname) %(objectname)")
    return tags, clone.git("rev-list", "--count", commit)


def completed(tree: Tree, context: TreeContext, depth: int = 0) -> Tree:
    """A tree that is fit to be built. A submodule that cannot be had may not be needed."""
    tree.require_files()
    gaps = [f"The repository lacks the contents of {some(tree.missing)}."] if tree.missing else []
    added = []
    for path, commit, settings in _submodules(tree) if depth < _DEEPEST_SUBMODULE else ():
        label = f"the submodule {path}"
        try:
            with context.step(f"Fetching {label}"):
                clone = _clone_submodule(tree.clone, path, commit, settings, context)
                inner = completed(checked_out(clone, commit, label, None), context, depth + 1)
            gaps += inner.gaps
            added.append((path, inner.key))
        except DiffcutError as error:
            remove(tree.folder / path)
            (tree.folder / path).mkdir()
            gaps.append(
                f"The submodule {path} could not be fetched ({' '.join(error.message.split())}). "
                "To supply it, run `git submodule update --init` in a checkout, and give that."
            )
    return replace(tree, key=digest(tree.key, added) if added else tree.key, gaps=tuple(gaps))


def _fetch_folders(clone: Clone, commit: str) -> None:
    """A clone made with `--filter=tree:0` lacks even the lists of an old commit's files."""
    options = ("--objects", "--no-walk", "--filter=blob:none", "--missing=print", "--quiet")
    if lacking := clone.git("rev-list", *options, commit).replace("?", "").split():
        why = clone.source.fetch(lacking, files=True)
        if clones.absent(clone.folder, lacking):
            raise why or MeasureError(
                f"The repository lacks the list of files of the commit {commit[:7]}.", _CLONE_AGAIN
            )


def _entries(clone: Clone, commit: str, kind: str) -> Iterator[tuple[str, str]]:
    """The files or the submodules of a commit, each with its id."""
    for entry in clone.git("ls-tree", "-rz", commit).split("\0")[:-1]:
        facts, _, name = entry.partition("\t")
        _, found, each = facts.split()
        if found == kind:
            yield name, each


def _submodules(tree: Tree) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Those that are still empty, each with its commit and its settings."""
    if tree.history is None or not (tree.folder / ".gitmodules").is_file():
        return
    tables: dict[str, dict[str, str]] = {}
    for entry in (tree.clone.ask("config", "-z", "-f", ".gitmodules", "--list") or "").split("\0"):
        if found := re.fullmatch(r"submodule\.(.+)\.(\w+)\n(.*)", entry):
            tables.setdefault(found[1], {"name": found[1]})[found[2]] = found[3]
    by_path = {table.get("path"): table for table in tables.values()}
    for path, commit in _entries(tree.clone, "HEAD", "commit"):
        settings, folder = by_path.get(path, {}), tree.folder / path
        is_wanted = "url" in settings and settings.get("update") != "none"
        if is_wanted and folder.resolve().is_relative_to(tree.folder) and not any(folder.glob("*")):
            yield path, commit, settings


def _clone_submodule(
    parent: Clone, path: str, commit: str, settings: Mapping[str, str], context: TreeContext
) -> Clone:
    source, folder, name = parent.source, parent.folder / path, settings["name"]
    url, access = _address(settings["url"], source.url), []
    if isinstance(source, Local):
        url = source.setting(f"submodule.{name}.url") or url
        # A login that is tied to no host would go wherever the submodule's address leads.
        access = [each for each in source.access if each[0] != "http.extraheader"]
        if ".." not in name and (kept := source.path(f"modules/{name}")).is_dir():
            clone = Clone.of(Local.open(kept, None, context.cache), folder)
            if clone.commit(commit):
                return clone
            remove(folder)
    # A pull request chooses this address, so it must not reach the files of this machine.
    if not (source.is_local or _IS_REMOTE.match(url)):
        raise UsageError(f"Its address, {redact(url)}, is not a server's.")
    clone = Clone.of(open_url(url, context.cache, access), folder)
    if not (_unlisted(clone, commit) or clone.commit(commit)):
        raise MeasureError(f"{redact(url)} has no commit {commit[:7]}.")
    return clone


def _address(url: str, base: str) -> str:
    """A submodule's address may be relative to its parent's."""
    if not url.startswith(("./", "../")):
        return url
    base = base.rstrip("/")
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        base = re.sub(r"(?<=:)[^/:]+\Z|/[^/:]+\Z", "", base) if step == ".." else base
    return base + url if base.endswith(":") else f"{base}/{url}"


def _unlisted(clone: Clone, name: str) -> str | None:
    """Most servers also give a commit that no ref leads to, if it is named in full."""
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name):
        with suppress(MeasureError):
            clone.fetch([name])
            return clone.ask("rev-parse", "--verify", "-q", f"{name}^{{commit}}")
    return None
