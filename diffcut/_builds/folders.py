"""A folder as a source tree: a snapshot with its uncommitted edits. The folder is only read."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from diffcut._builds import clones
from diffcut._builds.clones import Clone
from diffcut._builds.ecosystem import TreeContext
from diffcut._builds.repositories import Local
from diffcut._builds.trees import Tree, tags_behind, write_files
from diffcut._common.errors import UsageError
from diffcut._common.words import some
from diffcut._probe.bounds import Bounds
from diffcut._system import git
from diffcut._system.cache import Cache
from diffcut._system.files import digest, file_digest, shown_path

_NOT_SOURCE = (".git", "node_modules", "__pycache__", ".tox", ".nox", ".mypy_cache")


def from_folder(path: Path, label: str, subdirectory: str | None, context: TreeContext) -> Tree:
    path, copy, cache = path.resolve(), context.new_path(), context.cache
    checkout = _checkout_around(path, cache)
    if checkout is None:
        return Tree(label, copy, _copy(path, _walk(path, cache.root), copy), subdirectory)
    root = checkout.top or path
    below = path.relative_to(root).as_posix()
    if checkout.run("rev-parse", "-q", "--verify", f"HEAD:{below.removesuffix('.')}").status:
        # No commit has this folder, so there is no history. What git ignores still stays out.
        return Tree(label, copy, _copy(path, _untracked(path, checkout), copy), subdirectory)

    clone, commit = Clone.of(checkout, copy), checkout.refs[clones.HEAD]
    clone.git("update-ref", "--no-deref", "HEAD", commit)
    clone.git("read-tree", "HEAD")
    sparse = _left_out(checkout)
    missing, why = write_files(clone, commit, sparse)
    files = [*_files(checkout)]
    _check_still_ignored(checkout, root, files)
    key = digest(_copy(root, files, copy), tags_behind(clone, commit), commit, missing)
    below = (path / (subdirectory or "")).relative_to(root).as_posix()
    tree = Tree(label, copy, key, None if below == "." else below, clone, commit)
    tree = replace(tree, missing=missing, why_missing=why, optional=sparse)
    return _with_edits(tree, checkout, [file.relative_to(root).as_posix() for file in files])


def _checkout_around(path: Path, cache: Cache) -> Local | None:
    top = next((it for it in (path, *path.parents) if os.path.lexists(it / ".git")), None)
    if top is None:
        return None
    # Git trusts no repository of another user's. diffcut does if the folder is that user's too,
    # since it was asked to run that folder's code.
    is_trusted = top == path or (top / ".git").lstat().st_uid in (os.geteuid(), path.stat().st_uid)
    if not is_trusted and git.run(path, "rev-parse", as_user=True).status:
        raise UsageError(
            f"{shown_path(path)} lies in a git checkout of another user's, at {top}.",
            f"If you trust that checkout, run: git config --global --add safe.directory {top}",
        )
    return Local.open(top / ".git", top, cache)


def _names(checkout: Local, *arguments: str) -> list[str]:
    return [*dict.fromkeys(checkout.git(*arguments).split("\0")[:-1])]


def _files(checkout: Local) -> Iterator[Path]:
    """What git tracks or would add. A submodule or a nested checkout has its own ignore rules."""
    for name in _names(checkout, "ls-files", "-zco", "--exclude-standard"):
        path = (checkout.top or checkout.folder) / name
        if path.is_dir() and not path.is_symlink():
            if os.path.lexists(path / ".git") and not {*_NOT_SOURCE} & {*Path(name).parts}:
                yield from _files(Local(path / ".git", path, checkout.cache))
        else:
            yield from _walk(path, checkout.cache.root)


def _check_still_ignored(checkout: Local, root: Path, files: Sequence[Path]) -> None:
    """A branch that edits .gitignore must not get at the user's own files, such as `.env`."""
    new = {*_names(checkout, "ls-files", "-zo", "--exclude-standard")}
    new &= {file.relative_to(root).as_posix() for file in files}
    if not new or (rules := Bounds(root, Path()).before_the_branch(r"(.*/)?\.gitignore")) is None:
        return
    with checkout.cache.scratch() as earlier:
        for name, text in rules.items():
            (earlier / name).parent.mkdir(parents=True, exist_ok=True)
            (earlier / name).write_bytes(os.fsencode(text))
        places = {"GIT_DIR": str(checkout.folder), "GIT_WORK_TREE": str(earlier)}
        argv, names = ("check-ignore", "-z", "--stdin"), clones.ended_by("\0", sorted(new))
        ignored = git.run(earlier, *argv, as_user=True, extra=places, stdin=names).stdout
    if ignored:
        raise UsageError(
            f"This branch makes git stop ignoring {some(ignored.split(chr(0))[:-1])}, so its build "
            "could read that.",
            "If it is part of the change, run git add on it. If not, move it out of the checkout.",
        )


def _untracked(path: Path, checkout: Local) -> list[Path]:
    """A folder that its checkout ignores as a whole goes by its own ignore files."""
    if files := [file for file in _files(checkout) if file.is_relative_to(path)]:
        return files
    with checkout.cache.scratch() as empty:
        git.run(empty, "init", "-q", "--bare", "--template=")
        return [*_files(replace(checkout, folder=empty, top=path))]


def _left_out(checkout: Local) -> frozenset[str]:
    """The files that a sparse checkout does not have on disk."""
    marked = (line[2:] for line in _names(checkout, "ls-files", "-zt") if line[0] == "S")
    return frozenset(n for n in marked if not os.path.lexists((checkout.top or Path()) / n))


def _with_edits(tree: Tree, checkout: Local, copied: Sequence[str]) -> Tree:
    """The user's git says what is edited, since it knows their line ends, filters and modes."""
    clone = tree.clone
    status = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=none")
    changed = {line[3:].rstrip("/") for line in _names(checkout, *status)}
    # Git does not look at a file that it was told to take as unchanged.
    flagged = _names(checkout, "ls-files", "-zv")
    changed |= {line[2:] for line in flagged if line[0] != "H" and line[2:] not in tree.optional}
    edits = [name for name in copied if changed & {name, *map(str, Path(name).parents)}]
    tracked = set(clone.git("ls-files", "-z").split("\0")[:-1])
    # A new object goes where git cannot find the user's copy of it, whose time it would refresh.
    (store := tree.folder / ".git/edits").mkdir()
    apart = {"GIT_OBJECT_DIRECTORY": str(store)}
    autocrlf = checkout.run("config", "core.autocrlf").stdout.strip() or "false"

    def update(names: Sequence[str] | set[str], *options: str) -> None:
        argv = ("-c", f"core.autocrlf={autocrlf}", "update-index", *options, "-z", "--stdin")
        clone.git(*argv, stdin=clones.ended_by("\0", names), extra=apart)

    update(changed & tracked - {*edits}, "--force-remove")
    update(edits, "--add", "--replace")
    update({*copied} & tracked - changed, "--assume-unchanged")
    snapshot = clone.git("write-tree", "--missing-ok", extra=apart) if changed else None
    if snapshot in (None, clone.git("rev-parse", "HEAD^{tree}")):
        return tree
    clone = Clone.of(checkout, tree.folder, [store])
    edited = clone.git("commit-tree", str(snapshot), "-p", "HEAD", "-m", "Uncommitted edits")
    return replace(tree, history=clone, edited=edited)


def _walk(path: Path, cache: Path) -> list[Path]:
    """The files at or below a path, without what tools have installed or cached there."""
    if path.is_symlink() or not path.is_dir():
        is_cached = path.is_relative_to(cache) or "node_modules" in path.parts[-2:]
        return [path] if (path.is_symlink() or path.is_file()) and not is_cached else []
    if path == cache or (path / "pyvenv.cfg").exists():
        return []
    inner = sorted(child for child in path.iterdir() if child.name not in _NOT_SOURCE)
    return [file for child in inner for file in _walk(child, cache)]


def _copy(root: Path, files: list[Path], target: Path) -> str:
    """The digest is of the copy, so that an edit made meanwhile cannot be filed under it."""
    target.mkdir(exist_ok=True)
    contents = []
    for file in sorted(files):
        name = file.relative_to(root)
        copy = target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink() and (real := Path(os.path.realpath(file))).is_relative_to(root):
            # Relative, so that a build cannot write through it into the user's folder.
            copy.symlink_to(os.path.relpath(real, file.parent))
            contents.append((str(name), str(copy.readlink())))
        elif file.is_file():
            if not os.access(file, os.R_OK):
                raise UsageError(
                    f"Cannot read {file}: Permission denied.",
                    "Make it readable, or have git ignore it.",
                )
            shutil.copyfile(file, copy)
            copy.chmod(file.stat().st_mode & 0o777 | 0o600)
            contents.append((str(name), file_digest(copy)))
    return digest(contents)
