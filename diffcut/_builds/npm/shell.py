"""Running npm and its kin in a home of their own, where only diffcut's settings apply."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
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


@contextmanager
def open_shell(
    node: Interpreter, access: RegistryAccess, settings: Settings, who: str
) -> Iterator[Steps]:
    """Steps in which `node`, `npm` and `npx` are those of this Node."""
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
        yield steps.allowing(read=read).with_variables(variables)


def _admitted(access: RegistryAccess, steps: Steps) -> RegistryAccess:
    """The gateway gets the logins, and the package manager gets none."""
    destinations = steps.gateway.destinations
    destinations.secrets += access.secrets
    plain = {urlsplit(url).netloc for url in access.registries if url.startswith("http:")}
    for address, login in access.logins.items():
        scheme = "http" if urlsplit(address).netloc in plain else "https"
        destinations.admit(f"{scheme}:{address}", login)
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
