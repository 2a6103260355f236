"""Running git, with or without the user's settings."""

import os
from collections.abc import Mapping
from pathlib import Path

from diffcut._system import process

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

NO_REPOSITORY = {"GIT_DIR": os.devnull}
"""For work on plain files, which a repository above them must not affect."""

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
