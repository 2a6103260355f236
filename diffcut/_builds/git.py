"""Git: cached mirrors, and private clones in which anything may be done."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from diffcut._model.errors import MeasureError
from diffcut._model.redact import redact
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.files import digest

HEAD = "refs/diffcut/HEAD"
"""Where a mirror keeps the original's HEAD."""

_WHOLE = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# A fixed author and date, so that the same change gives the same commit and its build is cached.
_PRIVATE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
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


def run(
    folder: Path, *arguments: str, as_user: bool = False, extra: Mapping[str, str] | None = None
) -> process.Finished:
    """`as_user` brings in the user's settings: logins, `insteadOf`, ignore files."""
    if as_user:
        variables = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    else:
        variables = {"PATH": os.environ.get("PATH", os.defpath), **_PRIVATE}
    variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    argv = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *arguments]
    return process.run(argv, cwd=folder, variables={**variables, **(extra or {})}, verbatim=True)


@dataclass(frozen=True)
class Clone:
    folder: Path

    def git(self, *arguments: str) -> str:
        finished = run(self.folder, *arguments)
        if finished.status:
            raise MeasureError(
                f"git {arguments[0]} failed:\n{process.tail(finished.stderr)}",
                "If the repository is sound, run diffcut cache prune --all and try again.",
            )
        return finished.stdout.strip()

    def ask(self, *arguments: str) -> str | None:
        """None where git says no."""
        finished = run(self.folder, *arguments)
        return None if finished.status else finished.stdout.strip()

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def count(self, commit: str, without: str) -> int:
        return int(self.git("rev-list", "--count", commit, f"^{without}"))

    def tags(self) -> list[str]:
        return self.git("tag", "--list").split()

    @property
    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def copy(self, folder: Path) -> "Clone":
        """A clone with all the same refs and no files checked out."""
        folder.mkdir()
        self.git("clone", "-q", "--mirror", "--shared", ".", str(folder / ".git"))
        clone = Clone(folder)
        clone.git("config", "core.bare", "false")
        clone.git("config", "--remove-section", "remote.origin")
        return clone


def clone(url: str, refspecs: Sequence[str], cache: Cache, folder: Path) -> Clone:
    """Bring the cached mirror up to date, with all history and tags, and clone it into `folder`."""
    key = digest(redact(url))
    cache.entry(
        "git",
        key,
        lambda path: Clone(path).git("init", "-q", "--bare"),
        # A shallow mirror would stay shallow after its original was deepened. A lock file is
        # what a killed fetch leaves.
        lambda path: not (path / "shallow").exists() and not any(path.rglob("*.lock")),
    )
    with cache.locked("git", key) as mirror:
        fetch = ("fetch", "-q", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head")
        here = {"GIT_DIR": str(mirror)}

        def attempt(*wanted: str) -> process.Finished:
            return run(mirror, *fetch, "--", url, *wanted, as_user=True, extra=here)

        if (finished := attempt(*_WHOLE)).status:
            raise MeasureError(
                f"Cannot fetch {redact(url)}:\n{process.tail(finished.stderr)}",
                "Check the address, and that git itself can reach it without a prompt.",
            )
        # Any of these may be absent. What an earlier run fetched must then not stand in for it.
        for refspec in (f"+HEAD:{HEAD}", *refspecs):
            if attempt(refspec).status:
                _forget(Clone(mirror), refspec.rpartition(":")[2])
        return Clone(mirror).copy(folder)


def _forget(mirror: Clone, pattern: str) -> None:
    for ref in mirror.git("for-each-ref", "--format=%(refname)", pattern).split():
        mirror.git("update-ref", "-d", ref)
