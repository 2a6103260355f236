"""Running git, and private clones in which anything may be done.

A clone has refs and files of its own, and borrows its objects from a `Repository`. Nothing is
copied or fetched until a commit is asked for, and then only that commit's history and files.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from diffcut._model.errors import MeasureError
from diffcut._system import process

HEAD = "refs/diffcut/HEAD"
"""Where a clone keeps the original's HEAD."""
TRUNKS = (
    *(
        f"refs/remotes/{remote}/{name}"
        for remote in ("upstream", "origin")
        for name in ("HEAD", "main", "master")
    ),
    "refs/heads/main",
    "refs/heads/master",
)
"""Where a checkout may have its default branch, in the order in which to look."""

READ_ONLY = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
"""Reading a checkout must not make git fetch into it."""

# A fixed author and date, so that the same change gives the same commit and its build is cached.
_PRIVATE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    **{f"GIT_{who}_NAME": "diffcut" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "diffcut@localhost" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2000-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}
# A git hook that runs diffcut has these set to its own repository.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
_SETTINGS = ("gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "core.quotePath=false")
_PLACES = ("", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/")
"""Where git looks for a name, in its order."""


def run(
    folder: Path,
    *arguments: str,
    as_user: bool = False,
    extra: Mapping[str, str] | None = None,
    stdin: str = "",
) -> process.Finished:
    """`as_user` brings in the user's settings: logins, `insteadOf`, ignore files."""
    if as_user:
        variables = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    else:
        variables = {"PATH": os.environ.get("PATH", os.defpath), **_PRIVATE}
    variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    argv = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    variables |= extra or {}
    return process.run(argv, cwd=folder, variables=variables, verbatim=True, stdin=stdin)


def ended_by(separator: str, items: Iterable[str]) -> str:
    return "".join(item + separator for item in items)


class Repository(Protocol):
    """Where a source's refs and objects come from. It is never written to."""

    url: str
    """What a submodule's relative address starts from."""
    is_local: bool
    refs: Mapping[str, str]
    """Every ref, with the id of its object. The object may be yet to fetch."""
    peeled: Mapping[str, str]
    """For an annotated tag that may be yet to fetch, its commit."""

    @property
    def stores(self) -> Sequence[Path]:
        """The folders of objects."""

    def shallow(self) -> bytes:
        """The commits at which its history is cut off, as git lists them."""

    def fetch(self, ids: Sequence[str], *, files: bool) -> MeasureError | None:
        """Try for commits and tags, or for `files`. An error says what kept it from trying."""


@dataclass(frozen=True)
class Clone:
    folder: Path
    source: Repository = field(compare=False)
    borrowed: tuple[Path, ...] = ()
    """Further folders of objects: those of the clones that it was copied from."""

    @classmethod
    def of(cls, source: Repository, folder: Path, borrowed: Sequence[Path] = ()) -> "Clone":
        """A clone with no files checked out."""
        folder.mkdir(parents=True, exist_ok=True)
        clone = cls(folder, source, tuple(borrowed))
        clone.git("init", "-q", "--template=", *object_format(source.refs.values()))
        clone._take_refs()
        return clone

    def copy(self, folder: Path) -> "Clone":
        return Clone.of(self.source, folder, (*self.borrowed, self.folder / ".git/objects"))

    def git(self, *arguments: str, stdin: str = "", extra: Mapping[str, str] | None = None) -> str:
        finished = run(self.folder, *arguments, stdin=stdin, extra=extra)
        if finished.status:
            raise MeasureError(
                f"git {arguments[0]} failed:\n{process.tail(finished.stderr)}",
                "If the repository is sound, run diffcut cache prune --all and try again.",
            )
        return finished.stdout.strip("\n")

    def ask(self, *arguments: str) -> str | None:
        """None where git says no."""
        finished = run(self.folder, *arguments)
        return None if finished.status else finished.stdout.strip()

    def commit(self, name: str) -> str | None:
        """The commit that a ref, a hash or an expression names, fetched if need be."""
        refs, start = self.source.refs, re.split("[~^]", name)[0]
        listed = next((refs[place + start] for place in _PLACES if place + start in refs), None)
        name = listed + name.removeprefix(start) if listed else name
        for wanted in [[listed]] if listed else [[], *_guesses(name, refs)]:
            self.fetch(wanted)
            if found := self.ask(
                "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}"
            ):
                return found
        return None

    def fetch(self, ids: Sequence[str]) -> None:
        """Commits with their history, and the tags within that, from which versions derive."""
        if self.source.is_local:
            return
        is_new = self._fetch_absent(ids)
        # A tag may also be new on a commit that an earlier run fetched.
        refs, peeled = self.source.refs, self.source.peeled
        lacking = set(absent(self.folder, peeled.values()))
        if self._fetch_absent(refs[it] for it in peeled if peeled[it] not in lacking) or is_new:
            self._take_refs()

    def _fetch_absent(self, ids: Iterable[str]) -> bool:
        wanted = absent(self.folder, ids)
        if wanted and (error := self.source.fetch(wanted, files=False)):
            raise error
        return bool(wanted)

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def count(self, commit: str, without: str, *options: str) -> int:
        return int(self.git("rev-list", "--count", *options, commit, f"^{without}"))

    def tags(self) -> list[str]:
        names = self.source.refs
        return [name.removeprefix("refs/tags/") for name in names if name.startswith("refs/tags/")]

    @property
    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def _take_refs(self) -> None:
        own = self.folder / ".git"
        stores = (*self.source.stores, *self.borrowed)
        (own / "objects/info").mkdir(exist_ok=True)
        (own / "objects/info/alternates").write_bytes(os.fsencode(ended_by("\n", map(str, stores))))
        if shallow := self.source.shallow():
            (own / "shallow").write_bytes(shallow)
        lacking = set(absent(self.folder, self.source.refs.values()))
        # As loose files, two refs that differ only in case would collide on macOS.
        refs = (f"{it} {name}" for name, it in self.source.refs.items() if it not in lacking)
        (own / "packed-refs").write_bytes(os.fsencode(ended_by("\n", refs)))


def absent(folder: Path, ids: Iterable[str]) -> list[str]:
    asked = ended_by("\n", dict.fromkeys(ids))
    lines = run(folder, "cat-file", "--batch-check=", stdin=asked).stdout.splitlines()
    return [line.removesuffix(" missing") for line in lines if line]


def object_format(ids: Iterable[str]) -> list[str]:
    """What `git init` needs in order to hold such ids."""
    return ["--object-format=sha256"] * (len(next(iter(ids), "")) == 64)


def _guesses(name: str, refs: Mapping[str, str]) -> list[list[str]]:
    """A hash that no ref has lies in the history of one, most likely the default branch."""
    if not re.match(r"[0-9a-f]{4,64}\b", name):
        return []
    trunk = [refs[HEAD]] if HEAD in refs else []
    return [
        trunk,
        [it for ref, it in refs.items() if ref.startswith(("refs/heads/", "refs/tags/"))],
    ]
