"""Running installers and builds apart from the user's folder, variables, caches and logins."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Protocol
from urllib.parse import urljoin

from diffcut._builds.ecosystem import Interpreter, Settings
from diffcut._builds.pypi.access import Indexes, local_path
from diffcut._builds.pypi.pages import parse_html
from diffcut._sandbox import paths
from diffcut._sandbox.steps import Steps
from diffcut._system.files import digest
from diffcut._system.process import Finished

_PACKAGE = re.compile(r"-\d[^/]*\.(whl|tar\.gz|zip)\Z")
_MOST_PAGES = 5_000
"""For a larger mirror, a denial leads the user to --allow-read."""


@dataclass(frozen=True)
class Step:
    """One resolution, install or build."""

    steps: Steps
    indexes: Indexes
    """As an installer may see them, with no credential."""

    @classmethod
    @contextmanager
    def open(
        cls, settings: Settings, indexes: Indexes, who: str, python: Path, files: Iterable[str] = ()
    ) -> Iterator["Step"]:
        """`files` are some addresses that the indexes link to, which may lie elsewhere."""
        from uv import find_uv_bin

        network = indexes.connection.network
        with Steps.open(settings.sandbox, settings.cache, who, network) as steps:
            admit, read = steps.gateway.destinations.admit, [find_uv_bin(), *paths.runtime(python)]
            for server in {it[0] for url in files if (it := re.match(r"https?://[^/@]+/", url))}:
                admit(server)
            read += [it for each in indexes.ordered if each.path for it in _files_of(each.path)]
            seen = {
                it: it if it.path else replace(it, url=admit(it.url_with_login), login=None)
                for it in indexes.ordered
            }
            default, extras = indexes.default and seen[indexes.default], indexes.extras
            indexes = replace(indexes, default=default, extras=tuple(seen[it] for it in extras))
            yield cls(steps.allowing(read=read), indexes)

    def allowing(
        self, *, read: Sequence[str | Path] = (), write: Sequence[str | Path] = ()
    ) -> "Step":
        return replace(self, steps=self.steps.allowing(read=read, write=write))

    def reachable(self, url: str) -> str:
        """The address at which an installer finds what the user has named by its URL."""
        if re.match(r"(\w+\+)?https?://", url):
            return self.steps.gateway.destinations.admit(url)
        scheme, plain = re.split(r"(?=file:)|\Z", url, maxsplit=1)
        # After a repository's path, `@` starts the name of a branch.
        place = re.split("[#@]" if scheme else "#", plain)[0]
        if not (source := local_path(place)) or not source.exists():
            return url
        # A copy, since building a folder writes to it.
        copy = self.steps.home / digest(url)[:8] / source.name
        copy.parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, copy)
        return url.replace(place, copy.as_uri(), 1)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.steps.folder / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def option(self, flag: str, lines: Sequence[str]) -> list[str | Path]:
        """An option that takes a file of these lines. uv warns of an empty one."""
        return [flag, self.write(f"{flag.lstrip('-')}.txt", lines)] if lines else []

    def run(
        self,
        argv: Sequence[str | Path],
        variables: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> Finished:
        own = {"UV_HTTP_RETRIES": str(self.indexes.connection.retries)}
        own |= {name: os.environ[name] for name in ("UV_HTTP_TIMEOUT",) if os.environ.get(name)}
        return self.steps.run(argv, cwd or self.steps.home, {**own, **(variables or {})})

    def check(self, finished: Finished, what: str, hint: str) -> None:
        if finished.status != 0:
            raise self.steps.failure(finished, what, hint)


def _files_of(index: Path) -> list[str]:
    """An index on disk, and the packages that it links to, which often lie beside it."""
    linked = [*index.glob("*.*")]
    pages = chain([index], index.glob("*.html"), index.glob("*/index.html"))
    for page in islice(pages, _MOST_PAGES):
        with suppress(OSError):
            links = parse_html(page.read_text(encoding="utf-8", errors="replace"))
            linked += filter(None, (local_path(urljoin(page.as_uri(), it.url)) for it in links))
    outside = {os.path.realpath(it) for it in linked if it.is_file()}
    inside = f"{index.resolve()}/"
    files = (it for it in outside if _PACKAGE.search(it) and not it.startswith(inside))
    return [str(index), *(it + ending for it in files for ending in ("", ".metadata"))]


@dataclass(frozen=True)
class ResolverInput:
    interpreter: Interpreter
    requirements: Sequence[str]
    constraints: Sequence[str]
    """These bind a package if it is needed at all."""
    prefer: Mapping[str, str]
    as_of: str | None


@dataclass(frozen=True)
class ResolvedPackage:
    name: str
    version: str | None
    """uv gives none for a package that a URL names."""
    url: str | None = None
    """Only for a package that comes from no index."""


class Installer(Protocol):
    undated: str
    """What it prints about a file whose index gives no date."""

    def resolve(self, step: Step, problem: ResolverInput) -> list[ResolvedPackage] | Finished:
        """Every package that is needed, or the run that failed."""

    def install(
        self, step: Step, interpreter: Interpreter, requirements: Sequence[str], folder: Path
    ) -> Finished:
        """Make an environment with just these. The result is the last step that ran."""
