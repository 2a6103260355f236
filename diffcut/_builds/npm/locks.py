"""Resolving a recipe, and installing the result, with npm."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path

from diffcut._builds.ecosystem import Lock, Recipe
from diffcut._builds.npm.lockfile import Lockfile
from diffcut._builds.npm.manifest import read_tarball
from diffcut._builds.npm.versions import SCHEME, is_range, split_spec
from diffcut._common.errors import LimitError, MeasureError
from diffcut._sandbox.steps import Steps
from diffcut._system.cache import remove

_LOCKFILE = "package-lock.json"


class RootProject:
    """An environment's own package.json, and npm's work on it.

    It asks for `archives`, for `ranges`, and for what is `pinned` to a version, a dist-tag or a
    URL. Like an archive, a pin replaces every other copy.
    """

    def __init__(self, recipe: Recipe, steps: Steps, runs_scripts: bool) -> None:
        self.recipe = recipe
        self.archives = {archive.name: archive for archive in (*recipe.siblings, recipe.package)}
        asked = dict(map(split_spec, recipe.requirements))
        pinned = {
            name: it for name, it in asked.items() if SCHEME.is_version(it) or not is_range(it)
        }
        # A preview build names its siblings by URL.
        for name, spec in read_tarball(recipe.package.path)[0].dependencies.items():
            if spec.startswith(("http://", "https://")):
                pinned[name] = spec
        self.pinned = {name: spec for name, spec in pinned.items() if name not in self.archives}
        replaced = self.archives.keys() | pinned.keys()
        self.ranges = {name: spec for name, spec in asked.items() if name not in replaced}
        self._runs_scripts = runs_scripts
        # npm 12 refuses URLs and scripts unless told. Variables, since older ones lack the options.
        permitted = {
            "npm_config_allow_remote": "all",
            "npm_config_allow_git": "all" if runs_scripts else "none",
            "npm_config_dangerously_allow_all_scripts": json.dumps(runs_scripts),
        }
        self._steps = steps.with_variables(permitted)

    def resolve(
        self, prefer: Lock | None, free: frozenset[str]
    ) -> tuple[Lockfile, Lockfile | None]:
        """The tree, and the part of the preferred one that it grew from."""
        if seed := prefer and self._seed(Lockfile.from_lock(prefer), free):
            try:
                return self._resolve(seed), seed
            except LimitError:
                raise
            except MeasureError:
                pass  # npm will not move a locked peer dependency to make room for a new one.
        return self._resolve(None), None

    def install(self, tree: Lockfile, place: Path) -> None:
        steps = fetching = self._steps.allowing(write=[place])
        # Unpacking tarballs runs none of their code, so only that may use the shared cache.
        if tree.is_all_tarballs:
            shared = str(steps.cache.growing("npm-cache"))
            fetching = steps.allowing(write=[shared]).with_variables({"npm_config_cache": shared})
        with self._written(place, tree) as folder:
            fetching.run_in_shell(
                ["npm", "ci", "--ignore-scripts", "--prefer-online", "--prefix", folder],
                folder,
                f"npm cannot install {self.recipe.package.title}.",
                "Mend what npm's message above names, then try again.",
            )
        if self._runs_scripts:
            steps.run_in_shell(
                ["npm", "rebuild", "--foreground-scripts", "--prefix", folder],
                folder,
                f"An install script failed for {self.recipe.package.title}.",
                "Install what the script needs, or leave install scripts off.",
            )

    def _seed(self, preferred: Lockfile, free: frozenset[str]) -> Lockfile | None:
        """The part of another side's tree that npm may keep wherever it fits."""
        # npm keeps a locked version whatever its date.
        if self.recipe.as_of and (preferred.as_of is None or preferred.as_of > self.recipe.as_of):
            return None
        # The other side's own builds would pass for releases with the same numbers, and npm takes
        # any locked version for a dist-tag. Our archives' places stay, with what is nested in them.
        moved = {name for name, spec in self.pinned.items() if preferred.versions(name) != [spec]}
        places = {name for name in self.archives if _is_one_file(preferred, name)}
        return preferred.without({*free, *moved, *preferred.unpublished(), *self.archives} - places)

    def _resolve(self, seed: Lockfile | None) -> Lockfile:
        options = ["--package-lock-only", "--lockfile-version=3"]
        if as_of := self.recipe.as_of:
            options.append(f"--before={as_of.astimezone(UTC).isoformat()}")
        with self._written(Path(tempfile.mkdtemp(dir=self._steps.results)), seed) as folder:
            self._steps.run_in_shell(
                ["npm", "install", *options, "--ignore-scripts", "--prefix", folder],
                folder,
                f"npm cannot resolve the dependencies of {self.recipe.package.title}.",
                "Check the probe's dependencies, --with and --as-of against npm's message above.",
            )
            tree = Lockfile.from_npm((folder / _LOCKFILE).read_bytes(), as_of)
        for name in (*self.archives, *self.pinned):
            _check_replaced(tree, name, "resolved" if name in self.archives else "version")
        if not self._runs_scripts:
            _check_no_git(tree)
        return tree

    @contextmanager
    def _written(self, place: Path, tree: Lockfile | None) -> Iterator[Path]:
        """Write the project for npm. Archives go by their hashes, so none is ever stale."""
        folder = place.resolve()  # Through a link, npm would lock paths that lead out of it.
        copies = folder / "archives"
        copies.mkdir(parents=True)
        # Whole paths, because npm reads a relative override from the package that it applies to.
        overrides = {
            name: f"file:{shutil.copyfile(archive.path, copies / f'{archive.sha256}.tgz')}"
            for name, archive in self.archives.items()
        } | self.pinned
        dependencies = self.ranges | overrides
        manifest = {"private": True, "dependencies": dependencies, "overrides": overrides}
        (folder / "package.json").write_text(json.dumps(manifest, indent=2), encoding="utf-8")
        if tree:
            (folder / _LOCKFILE).write_bytes(tree.to_npm(dependencies))
        yield folder
        remove(copies)


def _is_one_file(tree: Lockfile, name: str) -> bool:
    sources = [entry.get("resolved", "") for entry in tree.copies(name).values()]
    return len(sources) == 1 and sources[0].startswith("file:")


def _check_replaced(tree: Lockfile, name: str, field: str) -> None:
    copies = tree.copies(name)
    top = copies.get(f"node_modules/{name}", {})
    for path, entry in copies.items():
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
