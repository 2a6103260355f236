"""The ways to name a pull request."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

GITHUB = "github.com"

_REPOSITORY = r"(?P<owner>\w[\w-]{0,99})/(?!\.\.?[/#])(?P<repo>[\w.-]{1,100})"
_NUMBER = r"(?P<number>[1-9]\d{0,9})"
_SHORT = re.compile(rf"{_REPOSITORY}#{_NUMBER}", re.ASCII)
# `/pull/7.patch` is a file, and is left to whatever reads URLs of files.
_URL = re.compile(
    rf"(?i:https?)://(?P<host>[\w.-]+(?::\d{{1,5}})?)/{_REPOSITORY}/pull/{_NUMBER}"
    r"(?:/(?:(?:files|changes|commits|checks)(?:/[\w.]*)?)?)?(?:[?#]\S*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Pull:
    host: str | None
    """None where the pull request was named as `OWNER/REPO#N`."""
    owner: str
    repo: str
    number: int

    @property
    def label(self) -> str:
        return f"{self.owner}/{self.repo}#{self.number}"

    @property
    def clone_url(self) -> str:
        server = f"https://{self.host}" if self.host else server_url(os.environ)
        return f"{server}/{self.owner}/{self.repo}.git"


def server_url(environment: Mapping[str, str]) -> str:
    """The server that `OWNER/REPO#N` means. On another, that name is someone else's repository."""
    api = environment.get("GITHUB_API_URL", "").strip().rstrip("/")
    of_api = re.sub(r"(?<=://)api\.(?!.*/)|/api/v3\Z", "", api)
    server = (named_server(environment) or of_api or GITHUB).rstrip("/").lower()
    return server if "://" in server else f"https://{server}"


def named_server(environment: Mapping[str, str]) -> str:
    """Empty unless a variable names the server itself, and not just its API."""
    named = (environment.get(name, "").strip() for name in ("GITHUB_SERVER_URL", "GH_HOST"))
    return next(filter(None, named), "")


def host_of(url: str) -> str:
    """Without the scheme, a login or the port. It also takes a bare host, and `git@HOST:PATH`."""
    found = re.match(r"(?:[\w+]+://)?(?:[^/]*@)?(?:www\.)?(\[[^]/]*]|[^:/]*)", url.lower())
    return found[1] if found else ""


def parse_pull(text: str) -> Pull | None:
    """The pull request that `OWNER/REPO#N` or the URL of one of its pages names, else None."""
    found = _SHORT.fullmatch(text.strip()) or _URL.fullmatch(text.strip())
    if found is None:
        return None
    host = found.groupdict().get("host", "").lower() or None
    if host == f"www.{GITHUB}":
        host = GITHUB
    return Pull(host, found["owner"], found["repo"], int(found["number"]))
