"""Running npm and its kin in a home of their own, where only diffcut's settings apply."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.npm.access import Access
from diffcut._builds.npm.runtimes import npm_of
from diffcut._model.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.process import failure, run
from diffcut._system.variables import for_builds

_NPM_SETTINGS = {
    "audit": "false",
    "fund": "false",
    "update_notifier": "false",
    "progress": "false",
    # npm's own logs would keep addresses with their logins.
    "logs_max": "0",
    # By default an unreachable registry takes more than a minute to fail.
    "fetch_retry_mintimeout": "500",
    "fetch_retry_maxtimeout": "2000",
}


@dataclass(frozen=True)
class Shell:
    home: Path
    variables: Mapping[str, str]
    access: Access
    cache: Cache

    def run(self, argv: Sequence[str | Path], cwd: Path, what: str, hint: str) -> str:
        """Run a step that needs no login, and return its output. `what` says that it failed."""
        # Through a shell, because pnpm's launcher is a script with no #! line.
        return self.run_line(shlex.join(map(str, argv)), cwd, what, hint)

    def run_line(self, line: str, cwd: Path, what: str, hint: str) -> str:
        argv = ["/bin/sh", "-c", line]
        finished = run(argv, cwd=cwd, variables=self.variables, secrets=self.access.secrets)
        if finished.status != 0:
            raise failure(finished, self.cache, what, hint)
        return finished.stdout

    @contextmanager
    def logged_in(self) -> Iterator[None]:
        """Logins are on disk for this long only. Run no package's script meanwhile."""
        self.configure(with_logins=True)
        try:
            yield
        finally:
            self.configure(with_logins=False)

    def configure(self, *, with_logins: bool) -> None:
        access = self.access
        if not with_logins:
            access = replace(access, logins={}, proxy=access.proxy and redact(access.proxy))
        authorities = self.home / "authorities.pem"
        if access.authorities:
            authorities.write_text(access.authorities, encoding="utf-8")
        (self.home / ".npmrc").write_text(_npmrc(access, authorities), encoding="utf-8")
        (self.home / ".yarnrc.yml").write_text(_yarnrc(access, authorities), encoding="utf-8")

    def with_variables(self, variables: Mapping[str, str]) -> "Shell":
        return replace(self, variables={**self.variables, **variables})


@contextmanager
def open_shell(node: Interpreter, access: Access, cache: Cache) -> Iterator[Shell]:
    """A shell in which `node`, `npm` and `npx` are those of this Node."""
    with cache.scratch() as home:  # Only its owner can read it.
        programs = home / "bin"
        programs.mkdir()
        (programs / "node").symlink_to(node.executable)
        for name in ("npm", "npx"):
            script = npm_of(node).with_name(f"{name}-cli.js")
            command = shlex.join([str(node.executable), str(script)])
            (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
            (programs / name).chmod(0o755)
        settings = {
            **_NPM_SETTINGS,
            "fetch_retries": str(access.retries),
            "cache": str(cache.folder("npm-cache")),
            "globalconfig": str(home / "no-global-npmrc"),
            # As a variable, it outranks the .npmrc of a source tree.
            **({"registry": access.registry} if access.registry else {}),
        }
        variables = for_builds(home) | {f"npm_config_{k}": v for k, v in settings.items()}
        variables["PATH"] = f"{programs}{os.pathsep}{variables.get('PATH', os.defpath)}"
        shell = Shell(home, variables, access, cache)
        shell.configure(with_logins=False)
        yield shell


def _npmrc(access: Access, authorities: Path) -> str:
    settings = {
        "registry": access.registry,
        **{f"{scope}:registry": url for scope, url in access.scopes.items()},
        **{
            f"{address}:{'_authToken' if login.kind == 'Bearer' else '_auth'}": login.secret
            for address, login in access.logins.items()
        },
        "cafile": access.authorities and str(authorities),
        "proxy": access.proxy,
        "https-proxy": access.proxy,
        "noproxy": access.no_proxy,
    }
    lines = [f"{key}={json.dumps(value)}" for key, value in settings.items() if value]
    return "\n".join([*lines, f"strict-ssl={json.dumps(access.strict_ssl)}", ""])


def _yarnrc(access: Access, authorities: Path) -> str:
    """Yarn 2 and later read no .npmrc. JSON is YAML."""
    registries = [url for url in (access.registry, *access.scopes.values()) if url]
    logins = {
        address.rstrip("/"): {
            "npmAlwaysAuth": True,
            "npmAuthToken" if login.kind == "Bearer" else "npmAuthIdent": login.secret,
        }
        for address, login in access.logins.items()
    }
    settings = {
        "npmScopes": {
            scope[1:]: {"npmRegistryServer": url} for scope, url in access.scopes.items()
        },
        "npmRegistries": logins,
        "unsafeHttpWhitelist": [urlsplit(u).hostname for u in registries if u.startswith("http:")],
        "httpsCaFilePath": access.authorities and str(authorities),
        "httpProxy": access.proxy,
        "httpsProxy": access.proxy,
    }
    given = {key: value for key, value in settings.items() if value}
    return json.dumps({**given, "enableStrictSsl": access.strict_ssl})
