"""Running npm and its kin in a home of their own, where only diffcut's settings apply."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from diffcut._builds.ecosystem import Interpreter, Settings
from diffcut._builds.npm.access import RegistryAccess
from diffcut._builds.npm.runtimes import npm_of
from diffcut._sandbox import paths
from diffcut._sandbox.steps import Steps

_NPM_SETTINGS = {
    "audit": "false",
    "fund": "false",
    "update_notifier": "false",
    "progress": "false",
    "logs_max": "0",
    # By default an unreachable registry takes more than a minute to fail.
    "fetch_retry_mintimeout": "500",
    "fetch_retry_maxtimeout": "2000",
}


@dataclass(frozen=True)
class Shell:
    steps: Steps
    variables: Mapping[str, str]
    access: RegistryAccess
    """As a package manager may see it, with no credential."""

    def run(self, argv: Sequence[str | Path], cwd: Path, what: str, hint: str) -> str:
        """Run a step, and return its output. `what` says that it failed."""
        # Through a shell, because pnpm's launcher is a script with no #! line.
        return self.run_line(shlex.join(map(str, argv)), cwd, what, hint)

    def run_line(self, line: str, cwd: Path, what: str, hint: str) -> str:
        finished = self.steps.run(["/bin/sh", "-c", line], cwd, self.variables)
        if finished.status != 0:
            raise self.steps.failure(finished, what, hint)
        return finished.stdout

    def with_variables(self, variables: Mapping[str, str]) -> "Shell":
        return replace(self, variables={**self.variables, **variables})

    def allowing(
        self, *, read: Sequence[str | Path] = (), write: Sequence[str | Path] = ()
    ) -> "Shell":
        return replace(self, steps=self.steps.allowing(read=read, write=write))


@contextmanager
def open_shell(
    node: Interpreter, access: RegistryAccess, settings: Settings, who: str
) -> Iterator[Shell]:
    """A shell in which `node`, `npm` and `npx` are those of this Node."""
    network = access.network()
    with Steps.open(settings.sandbox, settings.cache, who, lambda _: network) as steps:
        access = _admitted(access, steps)
        (steps.programs / "node").symlink_to(node.executable)
        for name in ("npm", "npx"):
            steps.add_program(name, node.executable, npm_of(node).with_name(f"{name}-cli.js"))
        scopes = (f"{scope}:registry={json.dumps(url)}\n" for scope, url in access.scopes.items())
        (steps.home / ".npmrc").write_text("".join(scopes), encoding="utf-8")
        (steps.home / ".yarnrc.yml").write_text(_yarnrc(access, steps), encoding="utf-8")
        # As variables, these outrank the .npmrc of a source tree.
        chosen = {
            **_NPM_SETTINGS,
            **({"registry": access.registry} if access.registry else {}),
            **dict.fromkeys(("proxy", "https_proxy"), steps.gateway.url),
            "fetch_retries": str(access.retries),
            "globalconfig": str(steps.home / "no-global-npmrc"),
        }
        variables = {f"npm_config_{key}": value for key, value in chosen.items()}
        # Yarn 1 looks for the machine's settings below this, and dies if it may not read them.
        variables["PREFIX"] = str(steps.home)
        read = [*paths.runtime(node.executable), str(npm_of(node).parent.parent)]
        yield Shell(steps.allowing(read=read), variables, access)


def _admitted(access: RegistryAccess, steps: Steps) -> RegistryAccess:
    """The gateway gets the logins, and the package manager gets none."""
    destinations = steps.gateway.destinations
    destinations.secrets += access.secrets
    plain = {urlsplit(url).netloc for url in access.registries if url.startswith("http:")}
    for address, login in access.logins.items():
        scheme = "http" if urlsplit(address).netloc in plain else "https"
        destinations.admit(f"{scheme}:{address}", f"{login.kind} {login.secret}")
    return replace(
        access,
        registry=access.registry and destinations.admit(access.registry),
        scopes={scope: destinations.admit(url) for scope, url in access.scopes.items()},
        logins={},
    )


def _yarnrc(access: RegistryAccess, steps: Steps) -> str:
    """Yarn 2 and later read no .npmrc. JSON is YAML."""
    plain = [urlsplit(url).hostname for url in access.registries if url.startswith("http:")]
    scopes = {scope[1:]: {"npmRegistryServer": url} for scope, url in access.scopes.items()}
    proxies = dict.fromkeys(("httpProxy", "httpsProxy"), steps.gateway.url)
    return json.dumps({"npmScopes": scopes, "unsafeHttpWhitelist": plain, **proxies})
