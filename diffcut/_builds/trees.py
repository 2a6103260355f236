"""Source trees: private copies of a folder, a branch or a pull request."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from diffcut._builds import git
from diffcut._builds.ecosystem import BuildContext
from diffcut._builds.git import Clone
from diffcut._builds.pulls import Pull
from diffcut._model.errors import UsageError
from diffcut._model.redact import redact
from diffcut._system.files import digest, file_digest

_ASKED = "refs/diffcut/asked"
_NOT_SOURCE = (".git", "node_modules", "__pycache__", ".tox", ".nox", ".mypy_cache")


@dataclass(frozen=True)
class Tree:
    label: str
    folder: Path
    key: str
    """Equal only for equal files and equal tags, from which a version may be derived."""
    subdirectory: str | None = None
    commit: str | None = None
    """None for a folder outside git."""
    edited: str | None = None
    """A commit that holds the uncommitted edits, where there are any."""
    merge: str | None = None
    """For a pull request, its merge ref, up to date or not."""

    @property
    def clone(self) -> Clone:
        return Clone(self.folder)

    def at(self, commit: str, label: str, context: BuildContext) -> "Tree":
        """Another commit of the same repository, in a clone of its own."""
        return checked_out(self.clone.copy(context.new_path()), commit, label, self.subdirectory)


def from_url(url: str, ref: str | None, subdirectory: str | None, context: BuildContext) -> Tree:
    context.say(f"Fetching {redact(url)}")
    clone = git.clone(url, [f"+{ref}:{_ASKED}"] if ref else [], context.cache, context.new_path())
    # A short hash cannot be fetched by name, but the history has it.
    commit = (clone.commit(_ASKED) or clone.commit(ref)) if ref else clone.commit(git.HEAD)
    if commit is None:
        raise UsageError(
            f"{redact(url)} has no {f'branch, tag or commit {ref}' if ref else 'default branch'}.",
            "Write git+URL@REF with a ref that git ls-remote lists.",
        )
    return checked_out(clone, commit, redact(url) + (f"@{ref}" if ref else ""), subdirectory)


def from_pull(pull: Pull, subdirectory: str | None, context: BuildContext) -> Tree:
    context.say(f"Fetching {pull.label}")
    refs = f"refs/pull/{pull.number}"
    clone = git.clone(pull.clone_url, [f"+{refs}/*:{refs}/*"], context.cache, context.new_path())
    head = clone.commit(f"{refs}/head")
    if head is None:
        raise UsageError(f"There is no pull request {pull.label}.", "Check its number.")
    tree = checked_out(clone, head, pull.label, subdirectory)
    return replace(tree, merge=clone.commit(f"{refs}/merge"))


def from_folder(path: Path, label: str, subdirectory: str | None, context: BuildContext) -> Tree:
    """A snapshot, uncommitted edits included. The folder itself is only read."""
    path, copy = path.resolve(), context.new_path()
    root = _repository_of(path)
    if root is None:
        key = _copy(path, _walk(path, context.cache.root), copy)
        return Tree(label, copy, key, subdirectory)

    clone = git.clone(str(root), ["+refs/remotes/*:refs/remotes/*"], context.cache, copy)
    commit = clone.git("rev-parse", git.HEAD)
    clone.git("update-ref", "--no-deref", "HEAD", commit)
    clone.git("read-tree", "HEAD")
    listed = git.run(root, "ls-files", "-zco", "--exclude-standard", as_user=True).stdout
    files = [
        file
        for name in dict.fromkeys(filter(None, listed.split("\0")))
        for file in _walk(root / name, context.cache.root)
    ]
    key = digest(_copy(root, files, copy), _tags_behind(clone, commit), commit)
    clone.git("add", "--all", "--force")
    snapshot, edited = clone.git("write-tree"), None
    if snapshot != clone.git("rev-parse", "HEAD^{tree}"):
        edited = clone.git("commit-tree", snapshot, "-p", commit, "-m", "Uncommitted edits")
    below = (path / (subdirectory or "")).relative_to(root).as_posix()
    return Tree(label, copy, key, None if below == "." else below, commit, edited)


def checked_out(clone: Clone, commit: str, label: str, subdirectory: str | None) -> Tree:
    clone.git("checkout", "-q", "--force", "--detach", commit)
    key = digest(commit, _tags_behind(clone, commit))
    return Tree(label, clone.folder, key, subdirectory, commit)


def _tags_behind(clone: Clone, commit: str) -> tuple[str, str]:
    tags = clone.git("tag", "--merged", commit, "--format=%(refname) %(objectname)")
    return tags, clone.git("rev-list", "--count", commit)


def _repository_of(path: Path) -> Path | None:
    """None also for a folder that merely lies inside someone's repository, untracked."""
    if not any((parent / ".git").exists() for parent in (path, *path.parents)):
        return None
    if not git.run(path, "ls-tree", "HEAD", as_user=True).stdout:
        return None
    return Path(git.run(path, "rev-parse", "--show-toplevel", as_user=True).stdout.strip())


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
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink() and file.resolve().is_relative_to(root):
                # Relative, so that a build cannot write through it into the user's folder.
                copy.symlink_to(os.path.relpath(file.resolve(), file.parent))
                contents.append((str(name), str(copy.readlink())))
            elif file.is_file():
                shutil.copyfile(file, copy)
                copy.chmod(file.stat().st_mode & 0o777 | 0o600)
                contents.append((str(name), file_digest(copy)))
        except OSError as error:
            raise UsageError(
                f"Cannot read {file}: {error.strerror}.", "Make it readable, or have git ignore it."
            ) from None
    return digest(contents)
