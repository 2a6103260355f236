"""The header key `imports`: the application's own files, which a probe may import.

They are read once, and workers get a copy. So the digest is of what really ran, nothing is written
into the user's folders, and what an application has installed for itself is never found.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._probe.bounds import CODE, Bounds
from diffcut._probe.header import LANGUAGES
from diffcut._probe.probe import Imports
from diffcut._system.cache import Cache
from diffcut._system.text_files import about, read_bytes

_NOT_SOURCE = re.compile(
    r"\..*|node_modules|__pycache__|__pypackages__|site-packages|.*\.(egg-info|pyc|log|json\.xz)"
)
_MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
"""A folder with one of these is an environment or a cache, whatever its name."""
_RESULT = re.compile(rb'\{\s*("outcome": *"[\w-]+",\s*)?"schema": *\d+,\s*"diffcut":')
_STAMP = re.compile(rb"diffcut\s+\d[\w.+]*,\s+(?:`|<code>)?\d{4}-\s*\d\d-\s*\d\dT\d\d:")
"""The version and the time of a run, which a report gives in every format."""
_MISSING = re.compile(
    r"No module named '([\w.]+)'|Cannot find (?:module|package) '([^']+)'|attempted relative import"
)


def read_imports(probe: Path, named: Sequence[str], bounds: Bounds | None) -> Imports:
    folder = probe.parent.resolve()
    places = [_place(folder, name, bounds) for name in named]
    manifests = [found for place in places if (found := _manifest_above(place, probe.suffix))]
    manifests = [each for each in manifests if not bounds or bounds.contains(each)]
    root = Path(os.path.commonpath([folder, *(each.parent for each in (*places, *manifests))]))
    cache, size = Cache.default().root, 0
    files: dict[str, bytes] = {}
    for path in (file for each in (*places, *manifests) for file in _walk(each, (cache,))):
        name = os.path.relpath(path, folder)
        if name == probe.name or name in files:
            continue
        if bounds:
            if bounds.contains(path) and bounds.is_private(path):
                continue
            bounds.check(path, name)
        if len(files) >= limits.IMPORTED_FILES:
            raise _too_much(f"{limits.IMPORTED_FILES:,} files", name)
        if size + path.stat().st_size > limits.IMPORTED_BYTES:
            raise _too_much(f"{limits.IMPORTED_BYTES // limits.MIB} MiB", name)
        with about(name):
            data = read_bytes(path, limits.IMPORTED_BYTES)
        if CODE.fullmatch(path.suffix) or not _is_output(data):
            files[name] = data
            size += len(data)
    # A folder's modules are found by their own names, and then as parts of that folder.
    search = [*filter(Path.is_dir, places), *(place.parent for place in places)]
    relative = dict.fromkeys(os.path.relpath(each, folder) for each in search)
    return Imports(tuple(named), files, tuple(relative), str(folder.relative_to(root)))


def lay_out(imports: Imports, root: Path) -> Path:
    """Write the copy below `root`, and return the folder that stands for the probe's."""
    folder = root / imports.folder
    folder.mkdir(parents=True)
    for name, data in imports.files.items():
        path = Path(os.path.normpath(folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return folder


def counted(imports: Imports) -> Iterator[tuple[str, bytes]]:
    """The files of the digest. A shell makes an empty one for the report before diffcut starts."""
    for name, data in sorted(imports.files.items()):
        if data or CODE.fullmatch(Path(name).suffix):
            yield name, data


def advice(probe: Path, imports: Imports, failure: str) -> str | None:
    """What to do about a failure that comes from importing a local file."""
    if re.search(r'Unknown file extension "\.[cm]?tsx?"|UNSUPPORTED_TYPESCRIPT', failure):
        return (
            "diffcut does not compile TypeScript. Node runs it from 22.18 on, if it is enough to "
            'erase the types: put requires-node = ">=22.18" at the top of the header. Otherwise '
            "compile it first, and name the compiler's output folder under `imports`."
        )
    if not (missing := _MISSING.search(failure)):
        return None
    if not missing.lastindex:
        return "Import the module by its full name, and name its package's folder under `imports`."
    name = missing[1].replace(".", "/") if missing[1] else missing[2]
    # Node names a missing package as it was written, and a missing file by its path.
    if not missing[1] and not name.startswith(("/", ".")):
        return _dependency(imports)
    folder = probe.parent.resolve()
    for start in (folder, folder / "src", Path.cwd()):
        path = Path(os.path.normpath(start / name))
        for found in filter(os.path.exists, (path, Path(f"{path}.py"))):
            wanted = os.path.relpath(found if found.is_dir() else found.parent, folder)
            if wanted not in imports.named and found != folder / probe.name:
                listed = json.dumps([*imports.named, wanted], ensure_ascii=False)
                return (
                    f"To let the probe import {os.path.relpath(found)}, write imports = {listed} "
                    "under [tool.diffcut] in its header. A package from a registry goes under "
                    "`dependencies` instead."
                )
    return _dependency(imports) if missing[1] else None


def _dependency(imports: Imports) -> str | None:
    if not imports.named:
        return None
    return (
        "If that is a package, add it to `dependencies` in the header: what the application has "
        "installed for itself is not used. If it is a local module, add its folder to `imports`."
    )


def _place(folder: Path, name: str, bounds: Bounds | None) -> Path:
    place = Path(os.path.normpath(folder / name))
    if bounds:
        bounds.check(place, name)
    if not os.path.exists(place):  # noqa: PTH110 (pathlib raises for a name that is too long)
        raise UsageError(f"There is no folder at {name!r}.", "Paths start at the probe's folder.")
    inner = Path(os.path.relpath(place, folder)).parts
    if {"node_modules", "site-packages"} & {*inner} or _is_a_tools(place):
        raise UsageError(
            f"{name!r} holds installed packages or a cache.",
            "List the packages that the probe needs under `dependencies`.",
        )
    return place


def _manifest_above(place: Path, suffix: str) -> Path | None:
    """It says whether the files below it are ES modules or CommonJS."""
    name = LANGUAGES[suffix.lower()].manifest
    found = (each / name for each in (place, *place.parents)) if name else ()
    return next((each for each in found if os.path.isfile(each)), None)  # noqa: PTH113


def _walk(path: Path, closed: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed. `closed` has the folders not to enter, so that none leads in a circle."""
    if os.path.isfile(path):  # noqa: PTH113
        yield path
    elif os.path.isdir(path) and (real := path.resolve()) not in closed:  # noqa: PTH112
        # A folder that the user cannot read, such as a database's, holds nothing to import.
        names = sorted(os.listdir(path)) if os.access(path, os.R_OK | os.X_OK) else ()  # noqa: PTH208
        for name in names:
            if not _NOT_SOURCE.fullmatch(name) and not _is_a_tools(path / name):
                yield from _walk(path / name, (*closed, real))


def _is_a_tools(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _MARKS_OF_TOOLS)


def _is_output(data: bytes) -> bool:
    """A result or a report, which one run may leave there before the next reads the folder."""
    return bool(_RESULT.match(data) or _STAMP.search(data) or b"<title>diffcut: " in data)


def _too_much(limit: str, reached_at: str) -> UsageError:
    return UsageError(
        f"It names more than the limit of {limit}, which was reached at {reached_at}.",
        "Name only the folders, or the single files, that the probe needs.",
    )
