"""The indexes that pip's variables and configuration files name.

Every run needs these, and pip may not be installed. Asking it would also take about 300 ms.
"""

import configparser
import functools
import os
import sys
from pathlib import Path

from uv import find_uv_bin

from diffcut._builds.pypi.access import Index, Indexes
from diffcut._common.errors import GuardError, UsageError
from diffcut._system import process
from diffcut._system.files import expanded, home
from diffcut._system.http_client import RETRIES, Network, usual_proxy

_TRUE = ("1", "true", "yes", "on", "y", "t")


def read_pip_indexes() -> Indexes:
    """Only what says where packages are and how to reach them: no `target`, no cooldown."""
    options = _options()
    extras = [Index.parse(url) for url in options.get("extra-index-url", "").split()]
    links = [Index.parse(url, flat=True) for url in options.get("find-links", "").split()]
    no_index = options.get("no-index", "").lower() in _TRUE
    return Indexes(
        default=None if no_index else Index.parse(options.get("index-url") or _public_index()),
        extras=tuple(links if no_index else links + extras),
        connection=Network(
            extra_authorities=_file(options.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE")),
            client_certificate=_file(
                options.get("client-cert") or os.environ.get("SSL_CLIENT_CERT")
            ),
            proxy_for=functools.partial(usual_proxy, chosen=options.get("proxy")),
            retries=int(it) if (it := options.get("retries", "")).isdecimal() else RETRIES,
            settings="the proxy and certificate variables, and pip's proxy and cert settings",
        ),
        unverified_hosts=tuple(options.get("trusted-host", "").split()),
        pip_options=_passed_on(options),
    )


@functools.cache
def _public_index() -> str:
    """uv's own default, which it names without asking any server."""
    argv = [find_uv_bin(), "pip", "compile", os.devnull, "--python", sys.executable]
    argv += ["--emit-index-url", "--no-header", "--no-config", "--offline", "--no-cache"]
    finished = process.run(argv, cwd=Path("/"), variables={})
    if not finished.stdout.startswith("--index-url "):
        raise GuardError(
            f"uv cannot say which index it uses:\n{process.tail(finished.stderr)}",
            "Name one with --index-url.",
        )
    return finished.stdout.split()[1]


def _passed_on(options: dict[str, str]) -> tuple[str, ...]:
    names = ("no-binary", "only-binary", "timeout", "default-timeout", "retries")
    valued = [f"--{name}={word}" for name in names for word in options.get(name, "").split()]
    prefers_wheels = options.get("prefer-binary", "").lower() in _TRUE
    return (*valued, *(["--prefer-binary"] if prefers_wheels else []))


def _file(name: str | None) -> str | None:
    return str(expanded(name).absolute()) if name else None


def _options() -> dict[str, str]:
    """As `pip install` ranks them: variables, then [install], then [global]; later files win."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(file, encoding="utf-8")
        except (configparser.Error, UnicodeError):
            # The parser's own message quotes the line, which may hold a login.
            raise UsageError(
                f"pip's configuration in {file} is malformed.", "`pip config list` shows where."
            ) from None
        for name in filter(parser.has_section, sections):
            sections[name] |= {_option_name(key): value for key, value in parser.items(name)}
    variables = {
        _option_name(name.removeprefix("PIP_")): value
        for name, value in os.environ.items()
        if name.startswith("PIP_")
    }
    layers = (*sections.values(), variables)
    return {name: value for layer in layers for name, value in layer.items() if value}


def _option_name(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")


def _files() -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    system = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
    user = Path(os.environ.get("XDG_CONFIG_HOME") or home() / ".config", "pip")
    if sys.platform == "darwin":
        system = [Path("/Library/Application Support/pip")]
        native = home() / "Library/Application Support/pip"
        user = native if native.is_dir() else user
    personal = [] if chosen and Path(chosen).exists() else [home() / ".pip", user]
    # diffcut may live in an environment of its own, while the user's pip is in the active one.
    site = Path(os.environ.get("VIRTUAL_ENV") or sys.prefix)
    files = [folder / "pip.conf" for folder in (*system, *personal, site)]
    return [*files, Path(chosen)] if chosen else files
