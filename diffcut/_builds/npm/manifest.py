"""package.json, read from a folder or from a tarball."""

import json
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.ecosystem import Archive
from diffcut._builds.npm.versions import SCHEME, is_range, satisfies
from diffcut._common.errors import UsageError
from diffcut._common.limits import MIB
from diffcut._system.files import file_digest

_LARGEST_MANIFEST = 8 * MIB
_WORKSPACE_ONLY = ("workspace:", "catalog:", "link:", "portal:")
_CONDITIONS = ("node", "import", "module-sync", "default")
_PACK_IT = "Give a .tgz file made by `npm pack`, `pnpm pack` or `yarn pack`."


@dataclass(frozen=True)
class Manifest:
    """Fields of the wrong type count as absent, as they do for npm."""

    folder: Path
    """Where it was read. That of a tarball has no meaning."""
    name: str
    version: str
    requires: str | None
    private: bool
    dependencies: Mapping[str, str]
    """All that an install brings with it: plain, optional and required peer dependencies."""
    development: Mapping[str, str]
    scripts: Mapping[str, str]
    workspaces: tuple[str, ...]
    package_manager: str
    """As `NAME@VERSION`, where the version may be a range or be absent."""
    entry_points: tuple[str, ...]
    """The files that importing it may load. A usable package has at least one of them."""


def parse_manifest(data: bytes, folder: Path = Path()) -> Manifest | None:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    optional = _table(fields.get("peerDependenciesMeta"))
    peers = {
        name: wanted
        for name, wanted in _strings(fields.get("peerDependencies")).items()
        if not _table(optional.get(name)).get("optional")
    }
    workspaces = fields.get("workspaces")
    return Manifest(
        folder=folder,
        name=_text(fields.get("name")),
        version=_text(fields.get("version")).removeprefix("v"),
        requires=node_range(fields.get("engines")),
        private=fields.get("private") is True,
        dependencies={
            **peers,
            **_strings(fields.get("dependencies")),
            **_strings(fields.get("optionalDependencies")),
        },
        development=_strings(fields.get("devDependencies")),
        scripts=_strings(fields.get("scripts")),
        workspaces=patterns(workspaces) or patterns(_table(workspaces).get("packages")),
        package_manager=_package_manager(fields),
        entry_points=tuple(map(posixpath.normpath, _entry_points(fields))),
    )


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return parse_manifest((folder / "package.json").read_bytes(), folder)
    except OSError:
        return None


def node_range(engines: object) -> str | None:
    wanted = _text(_table(engines).get("node")).strip()
    return wanted if wanted and is_range(wanted) else None


def patterns(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value))) if isinstance(value, list) else ()


def read_archive(path: Path) -> Archive:
    manifest, _ = read_tarball(path)
    if not manifest.name or not SCHEME.is_version(manifest.version):
        raise UsageError(f"The package.json in {path.name} lacks a name or a version.", _PACK_IT)
    for name, wanted in manifest.dependencies.items():
        if wanted.startswith(_WORKSPACE_ONLY):
            raise UsageError(
                f"{path.name} depends on {name} as '{wanted}', "
                "which has no meaning outside its repository.",
                "Pack it with `pnpm pack` or `yarn pack`, which rewrite that, "
                "or give diffcut the repository's folder.",
            )
    name = SCHEME.normalise(manifest.name)
    return Archive(path, name, manifest.version, file_digest(path), manifest.requires)


def read_tarball(path: Path) -> tuple[Manifest, frozenset[str]]:
    """Its manifest and its files. As for npm, the top folder may have any name."""
    manifest, files = None, set()
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                name = posixpath.normpath(member.name.partition("/")[2])
                if member.isfile():
                    files.add(name)
                    if name == "package.json" and (file := tar.extractfile(member)):
                        manifest = parse_manifest(file.read(_LARGEST_MANIFEST))
    except (OSError, tarfile.TarError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole tar file"
        raise UsageError(f"Cannot read {path} as an npm tarball: {cause}.", _PACK_IT) from None
    if manifest is None:
        raise UsageError(f"{path.name} holds no readable package.json.", _PACK_IT)
    return manifest, frozenset(files)


def _package_manager(fields: Mapping[str, object]) -> str:
    """`devEngines` outranks `packageManager`, which may pin a version within its range."""
    pinned, declared = _text(fields.get("packageManager")), _table(fields.get("devEngines"))
    listed = declared.get("packageManager")
    choices = [_table(each) for each in (listed if isinstance(listed, list) else [listed])]
    ranges = {_text(each.get("name")): _text(each.get("version")) for each in choices if each}
    name, _, version = pinned.partition("+")[0].partition("@")
    if not ranges or (name in ranges and satisfies(version, ranges[name] or "*")):
        return pinned
    name = next((each for each in ranges if each in ("npm", "pnpm", "yarn")), next(iter(ranges)))
    return f"{name}@{ranges[name]}"


def _entry_points(fields: Mapping[str, object]) -> Iterator[str]:
    exports = fields.get("exports")
    if exports is not None:
        paths = [target for key, target in _table(exports).items() if key.startswith(".")]
        for target in [_table(exports)["."]] if "." in _table(exports) else paths or [exports]:
            if (file := _imported(target)) and "*" not in file and file != "./package.json":
                yield file
    elif main := _text(fields.get("main")):
        yield from (main + end for end in ("", ".js", ".json", ".node", "/index.js"))


def _imported(target: object) -> str | None:
    """The file to which an `import` on Node leads, among conditional exports."""
    if isinstance(target, str):
        return target
    met = [value for key, value in _table(target).items() if key in _CONDITIONS]
    return next(filter(None, map(_imported, target if isinstance(target, list) else met)), None)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _table(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> dict[str, str]:
    return {key: text for key, text in _table(value).items() if isinstance(text, str)}
