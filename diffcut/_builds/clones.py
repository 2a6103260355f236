"""Private git clones, in which anything may be done.

A clone has refs and files of its own, and borrows its objects from a `Repository`. Nothing is
copied or fetched until a commit is asked for, and then only that commit's history and files.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from diffcut._common.errors import MeasureError
from diffcut._system import process
from diffcut._system.git import run

HEAD = "refs/diffcut/HEAD"
"""Where a clone keeps the original's HEAD."""
_PLACES = ("", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/")
"""Where git looks for a name, in its order."""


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
