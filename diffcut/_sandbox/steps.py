"""Running the steps of one build or install, each of them confined."""

import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from diffcut._common import limits
from diffcut._common.errors import LimitError, MeasureError
from diffcut._sandbox import paths
from diffcut._sandbox.sandbox import WAY_OUT, Child, Ports, Sandbox, limits_for, scratch_folder
from diffcut._sandbox.supervisor.policy import Policy
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.http_client import LOOPBACK, Network
from diffcut._system.process import Finished
from diffcut._system.variables import for_builds

if TYPE_CHECKING:
    from diffcut._sandbox.gateway import Gateway

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_AUTHORITIES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT"),
)
_DENIED = re.compile(r"(?i)permission denied|not permitted|\bEACCES\b|\bEPERM\b")
_NO_NAMES = re.compile(r"(?i)\bEAI_AGAIN\b|failure in name resolution|could not resolve host")
_PAST_THE_GATEWAY = (
    "A confined build reaches other servers only through the proxy that HTTPS_PROXY names. If you "
    "trust the code, --no-sandbox lets it connect by itself."
)
_MOST_CAUSES = 3


@dataclass(frozen=True)
class Steps:
    """What the steps share: a home, a way to the network, and one limit of time."""

    sandbox: Sandbox
    cache: Cache
    who: str
    gateway: "Gateway"
    ports: Ports
    folder: Path
    """For diffcut's files. The steps can read them, and write only to `home` and `results`."""
    began: float
    read: Sequence[str]
    write: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    is_offline: bool = False

    @classmethod
    @contextmanager
    def open(
        cls, sandbox: Sandbox, cache: Cache, who: str, network: Callable[[str], Network]
    ) -> Iterator["Steps"]:
        # These are slow to import, and a run whose builds are all cached needs neither.
        from diffcut._sandbox.destinations import Destinations
        from diffcut._sandbox.gateway import Gateway

        gateway = Gateway(Destinations(sandbox.hosts, is_confined=sandbox.confines), network)
        with (
            gateway.serving(),
            scratch_folder() as folder,
            closing(Ports()) as ports,
            ports.open(gateway.server_address[1]),
        ):
            read = [str(folder), *paths.system(), *paths.toolchains(for_builds(folder))]
            steps = cls(sandbox, cache, who, gateway, ports, folder, time.monotonic(), read)
            for each in (steps.home, steps.results, steps.programs):
                each.mkdir()
            if git := shutil.which("git"):
                # It dies of a file of settings that it may not read, and some builds unset these.
                steps.add_program("git", "env", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", git)
            steps.authority.write_bytes(gateway.authority.cert_pem.bytes())
            yield steps.allowing(write=[steps.home, steps.results])

    @property
    def home(self) -> Path:
        """Also for temporary files and installers' caches, which no later build may trust."""
        return self.folder / "home"

    @property
    def results(self) -> Path:
        """For what a step leaves for diffcut to read."""
        return self.folder / "results"

    @property
    def authority(self) -> Path:
        return self.folder / "gateway.pem"

    @property
    def programs(self) -> Path:
        """It comes first on PATH."""
        return self.folder / "bin"

    def add_program(self, name: str, *argv: str | Path) -> None:
        script = f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n'
        (self.programs / name).write_text(script, encoding="utf-8")
        (self.programs / name).chmod(0o755)

    def allowing(
        self, *, read: Sequence[str | Path] = (), write: Sequence[str | Path] = ()
    ) -> Self:
        return replace(
            self, read=[*self.read, *map(str, read)], write=[*self.write, *map(str, write)]
        )

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def for_tests(self, *programs: Path) -> Self:
        """With these folders first on PATH, no way to the gateway, and no installer's settings."""
        path = (self._variables() | dict(self.variables))["PATH"]
        variables = {"PATH": os.pathsep.join([*map(str, programs), path]), "CI": "true"}
        return replace(self, variables=variables, is_offline=True)

    def within(self, seconds: float) -> Self:
        sandbox = replace(self.sandbox, build_seconds=seconds)
        return replace(self, sandbox=sandbox, began=time.monotonic())

    def run(self, argv: Sequence[str | Path], cwd: Path | None = None) -> Finished:
        seconds = self.sandbox.build_seconds
        most = limits_for(
            log=limits.LOG_BYTES,
            scratch=limits.BUILD_SCRATCH_BYTES,
            memory=limits.BUILD_MEMORY_BYTES,
            seconds=seconds,
        )
        port = None if self.is_offline else self.gateway.server_address[1]
        policy = Policy(self.read, self.write, most, only_port=port)
        policy = policy._replace(seconds_spent=time.monotonic() - self.began)
        children: list[Child] = []

        def start(*inherited: IO[bytes]) -> Child:
            child = self.sandbox.start(
                argv,
                who=self.who,
                cwd=cwd or self.home,
                variables={**self._variables(), **self.variables},
                policy=policy,
                ports=none_open if self.is_offline else self.ports,
                inherited=inherited,
            )
            children.append(child)
            return child

        # A script may open its own output again, as /dev/stderr, so that lies where it may write.
        with closing(Ports()) as none_open:
            finished = process.finish(start, argv, self.home, self.gateway.destinations.secrets)
        try:
            children[0].check_limits()
        except LimitError as error:
            last = process.tail(finished.stdout + finished.stderr, 5)
            raise LimitError(f"{error.message}\n{last}".rstrip(), error.hint) from None
        paths.remove_ways_out(self.results)
        for address in () if self.is_offline else children[0].denied:
            refusal = f"The build was not allowed to connect to {address}. {_PAST_THE_GATEWAY}"
            self.gateway.failures[refusal] = None
        return finished

    def run_in_shell(
        self, command: str | Sequence[str | Path], cwd: Path, what: str, hint: str
    ) -> str:
        """Run a line, or a program that may lack its #! line as pnpm's does. Returns its output."""
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        finished = self.run(["/bin/sh", "-c", line], cwd)
        self.check(finished, what, hint)
        return finished.stdout

    def check(self, finished: Finished, what: str, hint: str) -> None:
        """`what` says that the step failed."""
        if finished.status != 0:
            raise self.failure(finished, what, hint)

    def failure(self, finished: Finished, what: str, hint: str) -> MeasureError:
        """Where the confinement or the network may be the cause, the hint says so first."""
        causes = [*self.gateway.failures][-_MOST_CAUSES:]
        if self.sandbox.confines and not causes:
            signs = {WAY_OUT: _DENIED, _PAST_THE_GATEWAY: _NO_NAMES}
            causes = [cause for cause, sign in signs.items() if sign.search(finished.log)]
        return process.failure(finished, self.cache, what, "\n".join([*causes, hint]))

    def _variables(self) -> dict[str, str]:
        # A build's own servers are reached directly, unless a registry has the same host.
        direct = ",".join(it for it in LOOPBACK if not self.gateway.destinations.names(it))
        to_the_gateway = {
            **dict.fromkeys(_PROXIES, self.gateway.url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
            **dict.fromkeys(_AUTHORITIES, str(self.authority)),
            "NODE_USE_ENV_PROXY": "1",
        }
        return {
            **for_builds(self.home),
            **({} if self.is_offline else to_the_gateway),
            "PATH": os.pathsep.join([str(self.programs), *os.get_exec_path()]),
            # A tree with no history must not take its version from a repository around it.
            "GIT_CEILING_DIRECTORIES": ":".join(str(Path(it).parent) for it in self.write),
        }
