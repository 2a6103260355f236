"""Isolated environments: resolved alike, installed side by side, read back, and cached."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import structs

from diffcut._builds.ecosystem import BuildContext, Installed, Lock, Recipe
from diffcut._builds.patch import Patch
from diffcut._common.errors import MeasureError
from diffcut._model.records import Difference
from diffcut._model.verdicts import Side
from diffcut._sandbox.paths import remove_ways_out
from diffcut._system import process
from diffcut._system.cache import remove
from diffcut._system.files import digest, file_digest

_MANIFEST = "diffcut.json"
_LOCATION = re.compile(r"://|file:|@\s*[./~]")


@dataclass(frozen=True)
class Wanted:
    recipe: Recipe
    patch: Patch | None = None


class Contents(msgspec.Struct, frozen=True):
    """What an environment really holds."""

    version: str
    dependencies: dict[str, str]
    files: str
    """A digest of all code and data, without the version numbers."""
    own: dict[str, str]
    """The package's files, by path from the environment, each with its digest."""
    copies: dict[str, list[str]]
    """For the package or a sibling installed more than once, the folder of each copy."""
    patched: list[str]
    left_out: tuple[str, ...]
    """The patch's files that the package does not ship."""
    state: str = ""
    """Sizes, modes and times of all files, to notice a later edit."""


@dataclass(frozen=True)
class Environment:
    folder: Path
    recipe: Recipe
    contents: Contents


def build_all(
    wanted: Mapping[Side, Wanted],
    free: frozenset[str],
    context: BuildContext,
    *,
    alike: bool = True,
) -> dict[Side, Environment]:
    """`free` names the dependencies that are meant to differ."""
    recipes = [each.recipe for each in wanted.values()]
    locks = (
        _resolve_alike(recipes, free, context)
        if alike
        else [_resolve(recipe, None, free, context) for recipe in recipes]
    )
    pairs = zip(wanted.values(), locks, strict=True)
    built = process.side_by_side(lambda pair: _build(*pair, context), pairs)
    return dict(zip(wanted, built, strict=True))


def build_one(recipe: Recipe, prefer: Lock, context: BuildContext) -> Environment:
    return _build(Wanted(recipe), _resolve(recipe, prefer, frozenset(), context), context)


def differing(baseline: Environment, candidate: Environment) -> tuple[Difference, ...]:
    old, new = baseline.contents.dependencies, candidate.contents.dependencies
    return tuple(
        Difference(name, old.get(name), new.get(name))
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    )


def names_a_location(requirement: str) -> bool:
    return _LOCATION.search(requirement) is not None


def has_unpublished_dependency(recipe: Recipe) -> bool:
    """Whether one comes from a URL or a path, so that its version does not tell its files."""
    return any(map(names_a_location, recipe.requirements))


def _resolve_alike(
    recipes: Sequence[Recipe], free: frozenset[str], context: BuildContext
) -> list[Lock]:
    """The baseline gets what its users get, and the others keep its choices wherever they fit."""
    first, *others = recipes
    lock = _resolve(first, None, free, context)
    return [
        lock,
        *(lock if each == first else _resolve(each, lock, free, context) for each in others),
    ]


def _resolve(
    recipe: Recipe, prefer: Lock | None, free: frozenset[str], context: BuildContext
) -> Lock:
    def resolve(folder: Path) -> None:
        package = recipe.package
        with context.step(f"Resolving the dependencies of {package.title}"):
            lock = context.ecosystem.resolve(recipe, prefer, free)
        (folder / "lock.json").write_bytes(msgspec.json.encode(lock))

    # A resolution holds for the day. After that, a user would get newer dependencies.
    today = datetime.now(UTC).date()
    seed = (prefer.text, sorted(free)) if prefer else None
    key = digest(_identity(recipe, context), recipe.requirements, recipe.as_of, today, seed)
    folder = context.cache.entry("resolutions", key, resolve)
    return msgspec.json.decode((folder / "lock.json").read_bytes(), type=Lock)


def _identity(recipe: Recipe, context: BuildContext) -> object:
    archives = [archive.sha256 for archive in recipe.archives]
    # What a URL or a path holds may have changed, so such an environment serves one run only.
    run = context.scratch if has_unpublished_dependency(recipe) else None
    return (
        context.ecosystem.identity,
        context.ecosystem.installer,
        context.ecosystem.sandbox.identity,
        recipe.interpreter,
        archives,
        run,
    )


def _build(wanted: Wanted, lock: Lock, context: BuildContext) -> Environment:
    recipe, patch = wanted.recipe, wanted.patch

    def install(folder: Path) -> None:
        with context.step(f"Installing {recipe.package.title}"):
            context.ecosystem.install(recipe, lock, folder)
            remove_ways_out(folder, recipe.interpreter.executable)
            remove(folder / _MANIFEST)
            contents = _read_back(folder, wanted, context)
            context.ecosystem.compile(folder, recipe.interpreter)
        contents = structs.replace(contents, state=_state(folder))
        (folder / _MANIFEST).write_bytes(msgspec.json.encode(contents))

    def is_untouched(folder: Path) -> bool:
        try:
            return _manifest(folder).state == _state(folder)
        except (OSError, msgspec.DecodeError):
            return False

    key = digest(_identity(recipe, context), lock.text, patch and patch.text)
    folder = context.cache.entry("environments", key, install, is_untouched)
    return Environment(folder, recipe, _manifest(folder))


def _manifest(folder: Path) -> Contents:
    return msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Contents)


def _read_back(folder: Path, wanted: Wanted, context: BuildContext) -> Contents:
    recipe = wanted.recipe
    copies: dict[str, list[Installed]] = {}
    for each in context.ecosystem.read_back(folder):
        copies.setdefault(each.name, []).append(each)
    for archive in recipe.archives:
        found = copies[archive.name][0].version if archive.name in copies else None
        if found is None and archive is not recipe.package:
            continue  # A sibling that only an extra needs.
        if found is None or not context.ecosystem.scheme.identical(found, archive.version):
            raise MeasureError(
                f"{archive.title} was to be installed, "
                f"but the environment holds {found or 'none'}.",
                "Check that no --with option or probe dependency replaces it.",
            )
    package = copies[recipe.package.name][0]
    patched: list[str] = []
    left_out: tuple[str, ...] = ()
    if wanted.patch:
        with context.cache.scratch() as scratch:
            fitted = wanted.patch.apply(package, scratch)
        patched, left_out = [*fitted.sections], fitted.left_out

    def hashed(root: Path, files: Sequence[str]) -> dict[str, str]:
        paths = (root / file for file in sorted(files))
        return {
            str(path.relative_to(folder)): file_digest(path) for path in paths if path.is_file()
        }

    own = hashed(package.root, [*package.files, *patched])
    others = [c for name in sorted(copies) for c in copies[name] if c is not package]
    ours = {archive.name for archive in recipe.archives}
    return Contents(
        version=package.version,
        dependencies={
            name: ", ".join(dict.fromkeys(copy.version for copy in copies[name]))
            for name in sorted(copies.keys() - {package.name})
        },
        files=digest(own, [digest(hashed(other.root, other.files)) for other in others]),
        own=own,
        copies={
            name: [str(copy.root.relative_to(folder)) for copy in copies[name]]
            for name in sorted(ours)
            if len(copies.get(name, ())) > 1
        },
        patched=[str((package.root / path).relative_to(folder)) for path in patched],
        left_out=left_out,
    )


def _state(folder: Path) -> str:
    facts, folders = [], [str(folder)]
    while folders:
        for entry in os.scandir(folders.pop()):
            if entry.name == _MANIFEST:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            else:
                status = entry.stat(follow_symlinks=False)
                facts.append((entry.path, status.st_size, status.st_mode, status.st_mtime_ns))
    return digest(sorted(facts))
