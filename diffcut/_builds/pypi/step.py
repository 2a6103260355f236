"""Running installers and builds apart from the user's folder, variables and caches."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.access import Indexes
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.http import LOOPBACK, usual_authorities
from diffcut._system.process import Finished
from diffcut._system.variables import for_builds


@dataclass(frozen=True)
class Step:
    """One step's private folder. Logins go in files there, never in arguments or variables."""

    cache: Cache
    indexes: Indexes
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, cache: Cache, indexes: Indexes) -> Iterator["Step"]:
        with cache.scratch() as folder:
            (folder / "home").mkdir()
            yield cls(cache, indexes, folder)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.folder / name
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
    ) -> process.Finished:
        return process.run(
            argv,
            cwd=cwd or self.folder,
            variables={**self._variables(), **(variables or {})},
            secrets=self.indexes.secrets,
        )

    def check(self, finished: process.Finished, what: str, hint: str) -> None:
        if finished.status != 0:
            raise process.failure(finished, self.cache, what, hint)

    def _authorities(self) -> str | None:
        """pip's `cert` adds to the usual certificates, whereas uv takes one file for all."""
        if not (added := self.indexes.connection.certificates):
            return None
        files = sorted(Path(added).iterdir()) if Path(added).is_dir() else [Path(added)]
        texts = (file.read_text("ascii", "ignore") for file in files if file.is_file())
        return str(self.write("authorities.pem", dict.fromkeys([usual_authorities(), *texts])))

    def _variables(self) -> dict[str, str]:
        variables = for_builds(self.folder / "home")
        connection = self.indexes.connection
        unproxied = variables.get("no_proxy") or variables.get("NO_PROXY")
        if unproxied != "*":
            unproxied = ",".join(filter(None, (unproxied, *LOOPBACK[:2])))
        proxy, authorities = connection.proxy, self._authorities()
        chosen = {
            "SSL_CERT_FILE": authorities,
            "REQUESTS_CA_BUNDLE": authorities or variables.get("SSL_CERT_FILE"),
            "UV_HTTP_RETRIES": str(connection.retries),
            "UV_HTTP_TIMEOUT": os.environ.get("UV_HTTP_TIMEOUT"),
            "SSL_CLIENT_CERT": connection.client_certificate,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), unproxied),
            # A tree with no history must not take its version from a repository around the cache.
            "GIT_CEILING_DIRECTORIES": str(self.cache.root),
        }
        return variables | {name: value for name, value in chosen.items() if value}


@dataclass(frozen=True)
class Problem:
    interpreter: Interpreter
    requirements: Sequence[str]
    constraints: Sequence[str]
    """These bind a package if it is needed at all."""
    prefer: Mapping[str, str]
    as_of: str | None


@dataclass(frozen=True)
class Choice:
    name: str
    version: str | None
    """uv gives none for a package that a URL names."""
    url: str | None = None
    """Only for a package that comes from no index."""


class Installer(Protocol):
    undated: str
    """What it prints about a file whose index gives no date."""

    def resolve(self, step: Step, problem: Problem) -> list[Choice] | Finished:
        """Every package that is needed, or the run that failed."""

    def install(
        self, step: Step, interpreter: Interpreter, requirements: Sequence[str], folder: Path
    ) -> Finished:
        """Make an environment with just these. The result is the last step that ran."""
