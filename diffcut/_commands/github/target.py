"""A result is posted only on the pull request that it is about."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise

from diffcut._builds.pulls import GITHUB, Pull, host_of, parse_pull, server_url
from diffcut._commands.github.tokens import host_of_pull
from diffcut._common.errors import UsageError
from diffcut._judge.results import Result, Results, Saved
from diffcut._model.records import Build

_SUFFIX = re.compile(r"#(subdirectory|egg)=.*| \(.*")
"""A source may end in a subdirectory, and its label in a remark in brackets."""
_BRANCH = re.compile(r"(?P<server>\w+://[^/]+/|\w+@[\w.-]+:)(?P<path>[^@]+)(@(?P<ref>.*))?")
_PULL_REF = re.compile(r"(?:refs/)?pull/(\d{1,10})/(?:head|merge)")
COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def require_same_pull(saved: Saved, pull: Pull) -> None:
    """Refuse a result that names another pull request."""
    host = host_of_pull(pull, os.environ)
    # A command has the whole URL of a pull request on any server but github.com.
    hosts = {host, host_of(pull.host or server_url(os.environ))}
    named = [(word, GITHUB) for each in (saved, *_results(saved)) for word in _words(each.command)]
    named += [(name, host) for it in _builds(saved) for name in (it.source, it.patch) if name]
    for name, usual_host in named:
        if (other := _pull_in(name)) is None:
            continue
        its_host = host_of(other.host or usual_host)
        if its_host not in hosts:
            raise _refusal(f"{other.label} on {its_host}", f"{pull.label} on {host}")
        if other.label.lower() != pull.label.lower():
            raise _refusal(other.label, pull.label)


def require_same_repository(
    saved: Saved, pull: Pull, has_commit: Callable[[str], bool | None]
) -> None:
    """A folder or a branch names no pull request, but GitHub knows whether it has their commit.

    A repository has the commits of its pull requests, also of those from a fork.
    """
    own = host_of_pull(pull, os.environ), f"{pull.owner}/{pull.repo}".lower()
    for source, commit in dict.fromkeys((b.source or "", b.commit) for b in _builds(saved)):
        if not commit or not COMMIT.fullmatch(commit) or _pull_in(source):
            continue
        branch = _BRANCH.fullmatch(source)
        if branch and (host_of(source), _repository(branch).lower()) == own:
            continue
        # Where GitHub does not say, only a branch of another repository is known to be foreign.
        if (known := has_commit(commit)) is False or (branch and known is None):
            raise UsageError(
                f"The result was measured on commit {commit[:7]}, which was not found in "
                f"{pull.owner}/{pull.repo}.",
                "Check --pr. If it is right, push that commit, or verify the pull request by its "
                "URL and post that result.",
            )


def _refusal(measured: str, wanted: str) -> UsageError:
    return UsageError(
        f"The result was measured on {measured}, so it is not posted on {wanted}.",
        "Check --pr and the files, or verify that pull request and post its result.",
    )


def _pull_in(source: str) -> Pull | None:
    source = _SUFFIX.sub("", source)
    branch = _BRANCH.fullmatch(source.removeprefix("git+"))
    if branch and (number := _PULL_REF.fullmatch(branch["ref"] or "")):
        source = f"https://{host_of(branch['server'])}/{_repository(branch)}/pull/{number[1]}"
    return parse_pull(source)


def _repository(branch: re.Match[str]) -> str:
    return branch["path"].rstrip("/").removesuffix(".git")


def _words(command: str) -> Iterator[str]:
    """Those that name the build under test. A result in which nothing ships has only these."""
    with suppress(ValueError):
        for flag, word in pairwise(shlex.split(command)):
            if flag in ("verify", "--candidate", "--build"):
                yield word


def _results(saved: Saved) -> list[Result]:
    return saved.results if isinstance(saved, Results) else [saved]


def _builds(saved: Saved) -> list[Build]:
    builds = [build for each in _results(saved) if (build := each.candidate or each.build)]
    tests = saved.conclusion.tests
    return builds + (
        [Build("", source=tests.source, commit=tests.commit)] if tests and tests.commit else []
    )
