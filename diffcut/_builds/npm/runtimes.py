"""Choosing the Node that both sides run on."""

import os
import shutil
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from diffcut._builds.ecosystem import Interpreter, Settings
from diffcut._builds.npm import conda
from diffcut._builds.npm.versions import SCHEME, in_order, is_range
from diffcut._common.errors import MeasureError, UsageError
from diffcut._system.files import expanded, home
from diffcut._system.process import run
from diffcut._system.variables import for_builds

_OUR_NEED = {"diffcut": ">=20"}
# Version managers put a shim on PATH, which may choose another Node in another folder.
_DESCRIBE = "process.versions.node + '\\n' + process.execPath"


class Nodes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()

    def choose(self, needs: Mapping[str, str]) -> Interpreter:
        """The user's choice if there is one, else as `find` does."""
        chosen = self._settings.node
        if not chosen:
            return self.find(needs)
        if is_range(chosen):
            return self.find({**needs, "--node": chosen})
        node = _describe(shutil.which(expanded(chosen)))
        if node is None:
            raise UsageError(
                f"--node {chosen} is neither a Node that runs nor a version.",
                "Give the path of a `node` program, or a version such as 22.",
            )
        if unmet := _unmet(node.version, {**needs, **_OUR_NEED}):
            raise UsageError(
                f"--node {chosen} is Node {node.version}, but {_list(unmet)}.",
                "Leave --node out, and diffcut fetches a Node that fits.",
            )
        npm_of(node)
        return node

    def find(self, needs: Mapping[str, str]) -> Interpreter:
        """The Node on PATH if it fits, else one from the cache, else one from conda-forge."""
        needs = {**needs, **_OUR_NEED}
        with self._lock:
            local = self._on_path
            if local and not _unmet(local.version, needs) and npm_beside(local.executable):
                return local
            cache = self._settings.cache
            version = best_fit(conda.cached_versions(cache), needs)
            if version is None:
                version = _published(needs, self._settings)
                self._settings.say(
                    f"Fetching Node {version} from conda-forge: {_why(local, needs)}."
                )
            return Interpreter("Node", version, conda.install(version, cache))

    @cached_property
    def _on_path(self) -> Interpreter | None:
        return _describe(shutil.which("node"))


def best_fit(versions: Iterable[str], needs: Mapping[str, str]) -> str | None:
    """The last release of the lowest major that fits. Odd majors are short-lived, so go last."""
    fitting = sorted((v for v in versions if not _unmet(v, needs)), key=in_order, reverse=True)
    return min(fitting, key=lambda version: (_major(version) % 2, _major(version)), default=None)


def npm_beside(node: Path) -> Path | None:
    """The script of the npm that was installed with a Node."""
    bundled = node.parent.parent / "lib/node_modules/npm/bin/npm-cli.js"
    for script in (bundled, node.with_name("npm").resolve()):
        if script.name == "npm-cli.js" and os.access(script, os.R_OK):
            return script
    return None


def npm_of(node: Interpreter) -> Path:
    script = npm_beside(node.executable)
    if script is None:
        raise UsageError(
            f"The Node at {node.executable} has no npm with it.",
            "Install npm for it, or give --node a version for diffcut to fetch.",
        )
    return script


def _published(needs: Mapping[str, str], settings: Settings) -> str:
    version = best_fit(conda.published_versions(settings.cache), needs)
    if version is None:
        raise UsageError(
            f"No Node on PATH or on conda-forge fits: {_list(needs)}.",
            "Give --node the path of one that does, or choose builds that can share one Node.",
        )
    return version


def _describe(program: str | None) -> Interpreter | None:
    if program is None:
        return None
    argv = [program, "-p", _DESCRIBE]
    try:
        finished = run(argv, cwd=Path.cwd(), variables=for_builds(home()), verbatim=True)
    except MeasureError:
        return None
    version, _, executable = finished.stdout.strip().partition("\n")
    if finished.status != 0 or not SCHEME.is_version(version):
        return None
    return Interpreter("Node", version, Path(executable))


def _unmet(version: str, needs: Mapping[str, str]) -> dict[str, str]:
    return {who: wanted for who, wanted in needs.items() if not SCHEME.within(version, wanted)}


def _why(local: Interpreter | None, needs: Mapping[str, str]) -> str:
    if local is None:
        return "there is no Node on PATH"
    if unmet := _unmet(local.version, needs):
        return f"{_list(unmet)}, and the one on PATH is {local.version}"
    return "the Node on PATH has no npm"


def _list(needs: Mapping[str, str]) -> str:
    return ", ".join(f"{who} needs Node {wanted}" for who, wanted in needs.items())


def _major(version: str) -> int:
    return int(version.partition(".")[0])
