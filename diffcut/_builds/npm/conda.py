"""Node from conda-forge, installed into the cache with no other program.

py-rattler does that. It is larger than the rest of diffcut together, and most users have a Node
that fits, so it is itself installed into the cache when it is first needed.
"""

import sys
from collections.abc import Coroutine
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from diffcut._builds.ecosystem import Settings
from diffcut._builds.npm.versions import SCHEME
from diffcut._common.errors import MeasureError
from diffcut._common.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.files import digest
from diffcut._system.process import complete

_T = TypeVar("_T")
_CHANNEL = "conda-forge"
_KIND = "node"
_RATTLER = "py-rattler~=0.30.0"
_OWN_NODE = "Check your connection, or install a Node that fits and give its path to --node."


def cached_versions(cache: Cache) -> list[str]:
    found = (marker.stem.replace("-", ".") for marker in cache.folder(_KIND).glob("*.done"))
    return list(filter(SCHEME.is_version, found))


def published_versions(cache: Cache) -> list[str]:
    rattler = _rattler(cache)

    async def query() -> list[str]:
        gateway = rattler.Gateway(cache_dir=cache.growing("conda-index"))
        platforms = [rattler.Subdir.current()]
        found = await gateway.query([_CHANNEL], platforms, ["nodejs"], recursive=False)
        return sorted({str(record.version) for records in found for record in records})

    return list(filter(SCHEME.is_version, _complete(query())))


def install(version: str, cache: Cache) -> Path:
    """The `node` program of that version. One that is in the cache needs no network."""

    async def fetch(prefix: Path, rattler: Any) -> None:
        records = await rattler.solve(
            [_CHANNEL],
            [f"nodejs =={version}"],
            gateway=rattler.Gateway(cache_dir=cache.growing("conda-index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        with cache.scratch() as downloads:
            await rattler.install(
                records, prefix, downloads, execute_link_scripts=False, show_progress=False
            )

    prefix = cache.entry(
        _KIND,
        version.replace(".", "-"),
        lambda path: _complete(fetch(path, _rattler(cache))),
        lambda path: (path / "bin/node").is_file(),
    )
    return prefix / "bin/node"


def _rattler(cache: Cache) -> Any:
    from diffcut._builds.pypi.config import choose_indexes
    from diffcut._builds.pypi.runtimes import running_python
    from diffcut._builds.pypi.step import open_step
    from diffcut._builds.pypi.with_uv import run_uv

    def fill(folder: Path) -> None:
        indexes, python = choose_indexes(None, "uv", lambda _: None), running_python()
        with open_step(Settings(cache), indexes, "Installing py-rattler", python) as step:
            options = ("--python", python.executable, "--target", folder, "--only-binary", ":all:")
            finished = run_uv(step.allowing(write=[folder]), "pip", "install", *options, _RATTLER)
            step.check(finished, "Cannot install py-rattler, which fetches Node.", _OWN_NODE)

    folder = str(cache.entry("py-rattler", digest(_RATTLER, sys.version), fill))
    if folder not in sys.path:
        sys.path.append(folder)
    return import_module("rattler")


def _complete(work: Coroutine[None, None, _T]) -> _T:
    try:
        return complete(work)
    except Exception as error:  # py-rattler's errors have no base class of their own.
        raise MeasureError(
            f"Cannot fetch Node from conda-forge: {redact(str(error)).strip()}",
            _OWN_NODE,
        ) from None
