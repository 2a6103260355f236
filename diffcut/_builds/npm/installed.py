"""What node_modules folders hold, read from disk."""

import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from diffcut._builds.ecosystem import Installed
from diffcut._builds.npm.manifest import read_manifest

_MODULES = "node_modules"


def read_back(folder: Path) -> list[Installed]:
    """Every copy, shallowest first, under the name by which it is imported."""
    found = []
    waiting = deque([folder])
    while waiting:
        for name, root in _packages(waiting.popleft() / _MODULES):
            if manifest := read_manifest(root):
                files = sorted(_files(str(root), ""))
                found.append(Installed(name, manifest.version, root, tuple(files)))
                if not root.is_symlink():
                    waiting.append(root)
    return found


def installed_from(folder: Path, name: str) -> str | None:
    """The version that an import in this folder would load."""
    for parent in (folder, *folder.parents):
        if os.path.isdir(root := parent / _MODULES / name):  # noqa: PTH112 (never raises)
            manifest = read_manifest(root)
            return (manifest.version or None) if manifest else None
    return None


def modules_above(folder: Path) -> Path | None:
    """A node_modules in which Node would look for whatever this folder lacks."""
    above = (parent / _MODULES for parent in folder.resolve().parents)
    return next((modules for modules in above if any(_packages(modules))), None)


def keep_from_shadowing(manifest: Path, folder: Path) -> None:
    """Node lets a package with `exports` import itself by name, ahead of any node_modules."""
    with suppress(ValueError, TypeError, KeyError, OSError):
        fields = json.loads(manifest.read_bytes())
        if (folder / _MODULES / fields["name"]).is_dir():
            del fields["exports"]
            manifest.write_text(json.dumps(fields), encoding="utf-8")


def _packages(modules: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(modules.glob("[!.]*")):
        if path.name.startswith("@"):
            yield from ((f"{path.name}/{inner.name}", inner) for inner in sorted(path.glob("*")))
        else:
            yield path.name, path


def _files(folder: str, prefix: str) -> Iterator[str]:
    # Strings, not paths: some SDKs bring tens of thousands of files.
    with os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + entry.name
            if name in (_MODULES, "package.json"):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path, f"{name}/")
            elif entry.is_file():
                yield name
