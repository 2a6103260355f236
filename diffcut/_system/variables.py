"""The environment variables that builds and probes are allowed to see."""

import os
from pathlib import Path

from diffcut._system import files

_BASIC = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_TOOLCHAINS = ("CC", "CXX", "CFLAGS", "LDFLAGS", "SDKROOT", "PKG_CONFIG_PATH")
# These tools keep their installations under the real home, which builds do not get.
_TOOL_HOMES = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "MASTRA_OFFLINE": "1",
    "MASTRA_TELEMETRY_DISABLED": "1",
}


def for_builds(home: Path) -> dict[str, str]:
    """Enough to run a compiler, with `home` in place of the user's."""
    homes = {
        name: str(path)
        for name, default in _TOOL_HOMES.items()
        if (path := Path(os.environ.get(name) or files.home() / default)).is_dir()
    }
    own = dict.fromkeys(("HOME", "TMPDIR", "XDG_RUNTIME_DIR"), str(home))
    quiet = {"NO_COLOR": "1", "DO_NOT_TRACK": "1"}
    return {**_inherited((*_BASIC, *_TOOLCHAINS)), **homes, **own, **quiet}


def for_probes(home: Path) -> dict[str, str]:
    """No keys, no tokens and no proxies: a proxy would capture loopback traffic."""
    return {
        **_inherited(_BASIC),
        **NO_TELEMETRY,
        "HOME": str(home),
        "TMPDIR": str(home),
        # Loading the real certificates is most of a cut's time, and loopback uses none.
        "SSL_CERT_FILE": str(files.ENVS / "placeholder.crt"),
        "NO_COLOR": "1",
        # On macOS, clients otherwise fall back to the system's proxy settings.
        "NO_PROXY": "*",
        "no_proxy": "*",
    }


def _inherited(names: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
