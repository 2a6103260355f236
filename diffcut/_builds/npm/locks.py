"""Resolving a recipe, and installing the result, with npm."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path

from diffcut._builds.ecosystem import Archive, Recipe
from diffcut._builds.npm.lockfile import Lockfile
from diffcut._builds.npm.manifest import read_tarball
from diffcut._builds.npm.shell import Shell
from diffcut._builds.npm.versions import SCHEME, is_range, split_spec
from diffcut._common.errors import MeasureError
from diffcut._system.cache import remove

_ARCHIVES = "archives"
_LOCKFILE = "package-lock.json"


@dataclass(frozen=True)
class RootDependencies:
    """What an environment's own package.json asks for, by name."""

    archives: Mapping[str, Archive]
    pinned: Mapping[str, str]
    """A version, a dist-tag or a URL. Like an archive, it replaces every other copy."""
    ranges: Mapping[str, str]

    @classmethod
    def of(cls, recipe: Recipe) -> "RootDependencies":
        archives = {archive.name: archive for archive in (*recipe.siblings, recipe.package)}
        # A preview build names its siblings by URL.
        previews = {
            name: spec
            for name, spec in read_tarball(recipe.package.path)[0].dependencies.items()
            if spec.startswith(("http://", "https://"))
        }
        ranges, pinned = {}, {}
        for name, spec in map(split_spec, recipe.requirements):
            if SCHEME.is_version(spec) or not is_range(spec):
                pinned[name] = spec
            else:
                ranges[name] = spec
        pinned = {name: spec for name, spec in (pinned | previews).items() if name not in archives}
        replaced = archives.keys() | pinned.keys()
        return cls(archives, pinned, {n: spec for n, spec in ranges.items() if n not in replaced})


def resolve(recipe: Recipe, seed: Lockfile | None, shell: Shell, scripts: bool) -> Lockfile:
    wanted = RootDependencies.of(recipe)
    options = ["--package-lock-only", "--lockfile-version=3"]
    if recipe.as_of:
        options.append(f"--before={recipe.as_of.astimezone(UTC).isoformat()}")
    with _project(Path(tempfile.mkdtemp(dir=shell.steps.results)), wanted, seed) as folder:
        _permitting(shell, scripts).run(
            ["npm", "install", *options, "--ignore-scripts", "--prefix", folder],
            folder,
            f"npm cannot resolve the dependencies of {_title(recipe)}.",
            "Check the probe's dependencies, --with and --as-of against npm's message above.",
        )
        tree = Lockfile.from_npm((folder / _LOCKFILE).read_bytes(), recipe.as_of)
    _check_replaced(tree, wanted)
    if not scripts:
        _check_no_git(tree)
    return tree


def seed_from(preferred: Lockfile, recipe: Recipe, free: frozenset[str]) -> Lockfile | None:
    """The part of another side's tree that npm may keep wherever it fits."""
    # npm keeps a locked version whatever its date.
    if recipe.as_of and (preferred.as_of is None or preferred.as_of > recipe.as_of):
        return None
    wanted = RootDependencies.of(recipe)
    # The other side's own builds would pass for releases with the same numbers, and npm takes any
    # locked version for a dist-tag. Our archives' places stay, to keep what is nested in them.
    moved = {name for name, spec in wanted.pinned.items() if preferred.versions(name) != [spec]}
    places = {name for name in wanted.archives if _is_one_file(preferred, name)}
    return preferred.without({*free, *moved, *preferred.unpublished(), *wanted.archives} - places)


def install(recipe: Recipe, tree: Lockfile, place: Path, shell: Shell, scripts: bool) -> None:
    shell = _permitting(shell, scripts)
    # Unpacking tarballs runs none of their code, so only that may use the cache that runs share.
    fetching = shell
    if tree.is_all_tarballs:
        shared = shell.steps.cache.growing("npm-cache")
        fetching = shell.allowing(write=[shared]).with_variables({"npm_config_cache": str(shared)})
    with _project(place, RootDependencies.of(recipe), tree) as folder:
        fetching.run(
            ["npm", "ci", "--ignore-scripts", "--prefer-online", "--prefix", folder],
            folder,
            f"npm cannot install {_title(recipe)}.",
            "Mend what npm's message above names, then try again.",
        )
    if scripts:
        shell.run(
            ["npm", "rebuild", "--foreground-scripts", "--prefix", folder],
            folder,
            f"An install script failed for {_title(recipe)}.",
            "Install what the script needs, or leave install scripts off.",
        )


@contextmanager
def _project(place: Path, wanted: RootDependencies, tree: Lockfile | None) -> Iterator[Path]:
    """Write the project that npm works on. Archives go by their hashes, so none is ever stale."""
    folder = place.resolve()  # Through a link, npm would lock paths that lead out of the folder.
    copies = folder / _ARCHIVES
    copies.mkdir(parents=True)
    # Whole paths, because npm reads a relative override from the package that it applies to.
    overrides = {
        name: f"file:{shutil.copyfile(archive.path, copies / f'{archive.sha256}.tgz')}"
        for name, archive in wanted.archives.items()
    } | dict(wanted.pinned)
    dependencies = {**wanted.ranges, **overrides}
    manifest = {"private": True, "dependencies": dependencies, "overrides": overrides}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    if tree:
        (folder / _LOCKFILE).write_bytes(tree.to_npm(dependencies))
    yield folder
    remove(copies)


def _permitting(shell: Shell, scripts: bool) -> Shell:
    """npm 12 refuses URLs and scripts unless told. Variables, since older ones lack the options."""
    return shell.with_variables(
        {
            "npm_config_allow_remote": "all",
            "npm_config_allow_git": "all" if scripts else "none",
            "npm_config_dangerously_allow_all_scripts": json.dumps(scripts),
        }
    )


def _is_one_file(tree: Lockfile, name: str) -> bool:
    sources = [entry.get("resolved", "") for entry in tree.copies(name).values()]
    return len(sources) == 1 and sources[0].startswith("file:")


def _check_replaced(tree: Lockfile, wanted: RootDependencies) -> None:
    for name in (*wanted.archives, *wanted.pinned):
        copies = tree.copies(name)
        top = copies.get(f"node_modules/{name}", {})
        for path, entry in copies.items():
            field = "resolved" if name in wanted.archives else "version"
            if entry.get(field) != top.get(field):
                raise MeasureError(
                    f"npm cannot replace the copy of {name} {entry.get('version')} at {path}, "
                    "which would be loaded in place of the one asked for.",
                    "The package above it bundles or shrinkwraps it. Measure a build of that one.",
                )


def _check_no_git(tree: Lockfile) -> None:
    for path, entry in tree.packages.items():
        if entry.get("resolved", "").startswith("git"):
            raise MeasureError(
                f"{path} comes from a git repository, and installing it runs its scripts.",
                "Allow that with --install-scripts, or pin a release of it with --with.",
            )


def _title(recipe: Recipe) -> str:
    return f"{recipe.package.name} {recipe.package.version}"
