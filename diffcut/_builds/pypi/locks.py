"""From a recipe to a lock, and from a lock to an environment, with either installer."""

import re
from dataclasses import replace
from datetime import UTC
from itertools import chain
from pathlib import Path

from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Lock, Recipe
from diffcut._builds.pypi.access import CHECK_LOGIN
from diffcut._builds.pypi.archives import keep_wheel, requirements_of, write_stand_in
from diffcut._builds.pypi.step import Choice, Installer, Problem, Step
from diffcut._builds.pypi.versions import SCHEME, parse_requirement
from diffcut._model.errors import MeasureError
from diffcut._model.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.process import Finished, failure

_REFUSED = re.compile(r"\b40[13] (Unauthorized|Forbidden|Error)|authentication credentials")
_NEEDS_DATES = "--as-of needs upload dates. Leave it out, or give --index-url an index with dates."


def resolve(
    installer: Installer, step: Step, recipe: Recipe, prefer: Lock | None, free: frozenset[str]
) -> Lock:
    """The lock has a line for each package. An archive's is its bare name, since paths change."""
    if recipe.as_of:
        step = _without_folders(step)
    archives = {archive.name: archive for archive in (recipe.package, *recipe.siblings)}
    files = {
        name: f"{name} @ {write_stand_in(archive, archives, step.folder).as_uri()}"
        for name, archive in archives.items()
    }
    problem = Problem(
        recipe.interpreter,
        requirements=[
            files.pop(recipe.package.name),
            *(str(parse_requirement(text)) for text in recipe.requirements),
        ],
        constraints=list(files.values()),
        prefer={
            name: version
            for name, version in (prefer.pins if prefer else {}).items()
            if name not in free and name not in archives and SCHEME.is_version(version)
        },
        as_of=f"{recipe.as_of.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if recipe.as_of else None,
    )
    outcome = installer.resolve(step, problem)
    if isinstance(outcome, Finished):
        raise _unresolved(installer, step, recipe, outcome)
    choices = sorted(outcome, key=lambda choice: choice.name)
    return Lock(
        pins={
            it.name: it.version or redact(it.url or "") for it in choices if it.name not in archives
        },
        text="\n".join(it.name if it.name in archives else _line(it) for it in choices),
    )


def install(installer: Installer, step: Step, recipe: Recipe, lock: Lock, folder: Path) -> None:
    lines = _with_sources(lock, recipe, step.cache)
    finished = installer.install(step, recipe.interpreter, lines, folder.absolute())
    hint = "If a dependency is at fault, pin another version of it with --with."
    step.check(
        finished,
        f"Cannot install {recipe.package.name} {recipe.package.version}.",
        CHECK_LOGIN if _REFUSED.search(finished.log) else hint,
    )


def _with_sources(lock: Lock, recipe: Recipe, cache: Cache) -> list[str]:
    """The lock's lines, with the paths and the logins that it leaves out."""
    archives = {archive.name: archive for archive in (recipe.package, *recipe.siblings)}
    named = chain(
        *map(requirements_of, archives.values()), map(parse_requirement, recipe.requirements)
    )
    private: dict[str, str] = {
        canonicalize_name(it.name): it.url for it in named if it.url and redact(it.url) != it.url
    }

    def complete(line: str) -> str:
        if line in archives:
            return f"{line} @ {keep_wheel(archives[line], cache).path.as_uri()}"
        name = line.partition(" @ ")[0]
        return f"{name} @ {private[name]}" if name in private else line

    return [complete(line) for line in lock.text.splitlines()]


def _without_folders(step: Step) -> Step:
    """Files on disk have no dates: pip would take them all, or give up at the first."""
    indexes = step.indexes
    if not indexes.default or indexes.default.path:
        raise MeasureError("An index in a folder gives no dates.", _NEEDS_DATES)
    extras = tuple(index for index in indexes.extras if not index.path and not index.flat)
    return replace(step, indexes=replace(indexes, extras=extras))


def _line(choice: Choice) -> str:
    if choice.url:
        return f"{choice.name} @ {redact(choice.url)}"
    return f"{choice.name}=={choice.version}"


def _unresolved(
    installer: Installer, step: Step, recipe: Recipe, finished: Finished
) -> MeasureError:
    what = f"Cannot resolve the dependencies of {recipe.package.name} {recipe.package.version}"
    hint = "Check the probe's dependencies and any --with"
    if recipe.as_of and installer.undated in finished.log:
        return failure(finished, step.cache, f"{what}: the index gives no dates.", _NEEDS_DATES)
    if recipe.as_of:
        what += f" as of {recipe.as_of:%Y-%m-%d}"
        hint += ", or give a later --as-of"
    refused = _REFUSED.search(finished.log)
    return failure(finished, step.cache, f"{what}.", CHECK_LOGIN if refused else f"{hint}.")
