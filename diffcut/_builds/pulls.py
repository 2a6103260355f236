"""The ways to name a pull request."""

import re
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
        return f"https://{self.host or GITHUB}/{self.owner}/{self.repo}.git"


def parse_pull(text: str) -> Pull | None:
    """The pull request that `OWNER/REPO#N` or the URL of one of its pages names, else None."""
    found = _SHORT.fullmatch(text.strip()) or _URL.fullmatch(text.strip())
    if found is None:
        return None
    host = found.groupdict().get("host", "").lower() or None
    if host == f"www.{GITHUB}":
        host = GITHUB
    return Pull(host, found["owner"], found["repo"], int(found["number"]))
