"""Running installers and builds apart from the user's folder, variables, caches and logins."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from uv import find_uv_bin

from diffcut._builds.ecosystem import Interpreter, Settings
from diffcut._builds.pypi.access import Indexes, local_path
from diffcut._builds.pypi.pages import parse_html
from diffcut._sandbox import paths
from diffcut._sandbox.steps import Steps
from diffcut._system.files import digest

_PACKAGE = re.compile(r"-\d[^/]*\.(whl|tar\.gz|zip)\Z")
_MOST_PAGES = 5_000
"""For a larger mirror, a denial leads the user to --allow-read."""


class ResolvedPackage(NamedTuple):
    name: str
    version: str | None
    """uv gives none for a package that a URL names."""
    url: str | None = None
    """Only for a package that comes from no index."""


@dataclass(frozen=True, kw_only=True)
class Step(Steps):
    """One resolution, install or build."""

    python: Interpreter
    indexes: Indexes
    """As an installer may see them, with no credential."""

    def reachable(self, url: str) -> str:
        """The address at which an installer finds what the user has named by its URL."""
        if re.match(r"(\w+\+)?https?://", url):
            return self.gateway.destinations.admit(url)
        scheme, plain = re.split(r"(?=file:)|\Z", url, maxsplit=1)
        # After a repository's path, `@` starts the name of a branch.
        place = re.split("[#@]" if scheme else "#", plain)[0]
        if not (source := local_path(place)) or not source.exists():
            return url
        # A copy, since building a folder writes to it.
        copy = self.home / digest(url)[:8] / source.name
        copy.parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, copy)
        return url.replace(place, copy.as_uri(), 1)

    def save(self, name: str, lines: Iterable[str]) -> Path:
        path = self.folder / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def option(self, flag: str, lines: Sequence[str]) -> list[str | Path]:
        """An option that takes a file of these lines. uv warns of an empty one."""
        return [flag, self.save(f"{flag.lstrip('-')}.txt", lines)] if lines else []


@contextmanager
def open_step(
    settings: Settings, indexes: Indexes, who: str, python: Interpreter, files: Iterable[str] = ()
) -> Iterator[Step]:
    """`files` are some addresses that the indexes link to, which may lie elsewhere."""
    with Steps.open(settings.sandbox, settings.cache, who, indexes.network) as steps:
        admit = steps.gateway.destinations.admit
        for server in {it[0] for url in files if (it := re.match(r"https?://[^/@]+/", url))}:
            admit(server)
        seen = {
            it: it if it.path else replace(it, url=admit(it.url_with_login), login=None)
            for it in indexes.ordered
        }
        default, extras = indexes.default and seen[indexes.default], indexes.extras
        indexes = replace(indexes, default=default, extras=tuple(seen[it] for it in extras))
        read = [find_uv_bin(), *paths.runtime(python.executable)]
        read += [it for each in indexes.ordered if each.path for it in _files_of(each.path)]
        variables = {"UV_HTTP_RETRIES": str(indexes.connection.retries)}
        if timeout := os.environ.get("UV_HTTP_TIMEOUT"):
            variables["UV_HTTP_TIMEOUT"] = timeout
        step = Step(**vars(steps), python=python, indexes=indexes)
        yield step.allowing(read=read).with_variables(variables)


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
