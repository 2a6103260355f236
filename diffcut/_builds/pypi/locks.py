"""From a recipe to a lock, and from a lock to an environment, with either installer."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Lock, Recipe
from diffcut._builds.pypi.access import CHECK_LOGIN
from diffcut._builds.pypi.archives import keep_wheel, requirements_of, write_stand_in
from diffcut._builds.pypi.step import Installer, ResolvedPackage, ResolverInput, Step
from diffcut._builds.pypi.versions import SCHEME, parse_requirement
from diffcut._common.errors import MeasureError
from diffcut._common.redact import redact
from diffcut._system.process import Finished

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
        name: f"{name} @ {write_stand_in(archive, archives, step.steps.folder).as_uri()}"
        for name, archive in archives.items()
    }
    problem = ResolverInput(
        recipe.interpreter,
        requirements=[
            files.pop(recipe.package.name),
            *(str(_reachable(parse_requirement(text), step)) for text in recipe.requirements),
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
    named = _named_urls(recipe)
    choices = sorted(
        (replace(it, url=named[it.name]) if it.name in named else it for it in outcome),
        key=lambda choice: choice.name,
    )
    return Lock(
        pins={
            it.name: it.version or redact(it.url or "") for it in choices if it.name not in archives
        },
        text="\n".join(it.name if it.name in archives else _line(it) for it in choices),
    )


def install(installer: Installer, step: Step, recipe: Recipe, lock: Lock, folder: Path) -> None:
    wheels = {
        archive.name: keep_wheel(archive, step.steps.cache).path
        for archive in (recipe.package, *recipe.siblings)
    }
    step = step.allowing(read=[*wheels.values()])
    lines = _with_sources(lock, recipe, wheels, step)
    finished = installer.install(step, recipe.interpreter, lines, folder.absolute())
    hint = "If a dependency is at fault, pin another version of it with --with."
    step.check(
        finished,
        f"Cannot install {recipe.package.name} {recipe.package.version}.",
        CHECK_LOGIN if _REFUSED.search(finished.log) else hint,
    )


def _with_sources(lock: Lock, recipe: Recipe, wheels: Mapping[str, Path], step: Step) -> list[str]:
    """The lock's lines, with the paths and the logins that it leaves out."""
    own = (it for each in (recipe.package, *recipe.siblings) for it in requirements_of(each))
    urls: dict[str, str] = {
        canonicalize_name(it.name): it.url for it in own if it.url and redact(it.url) != it.url
    }
    urls |= {name: step.reachable(url) for name, url in _named_urls(recipe).items()}
    urls |= {name: path.as_uri() for name, path in wheels.items()}
    names = ((line.partition(" @ ")[0], line) for line in lock.text.splitlines())
    return [f"{name} @ {urls[name]}" if name in urls else line for name, line in names]


def _named_urls(recipe: Recipe) -> dict[str, str]:
    """Those of the user's. What a package names gets no access to files or servers by that."""
    named = map(parse_requirement, recipe.requirements)
    return {canonicalize_name(it.name): it.url for it in named if it.url}


def _reachable(requirement: Requirement, step: Step) -> Requirement:
    requirement.url = requirement.url and step.reachable(requirement.url)
    return requirement


def _without_folders(step: Step) -> Step:
    """Files on disk have no dates: pip would take them all, or give up at the first."""
    indexes = step.indexes
    if not indexes.default or indexes.default.path:
        raise MeasureError("An index in a folder gives no dates.", _NEEDS_DATES)
    extras = tuple(index for index in indexes.extras if not index.path and not index.flat)
    return replace(step, indexes=replace(indexes, extras=extras))


def _line(choice: ResolvedPackage) -> str:
    if choice.url:
        return f"{choice.name} @ {redact(choice.url)}"
    return f"{choice.name}=={choice.version}"


def _unresolved(
    installer: Installer, step: Step, recipe: Recipe, finished: Finished
) -> MeasureError:
    what = f"Cannot resolve the dependencies of {recipe.package.name} {recipe.package.version}"
    hint = "Check the probe's dependencies and any --with"
    if recipe.as_of and installer.undated in finished.log:
        return step.steps.failure(finished, f"{what}: the index gives no dates.", _NEEDS_DATES)
    if recipe.as_of:
        what += f" as of {recipe.as_of:%Y-%m-%d}"
        hint += ", or give a later --as-of"
    refused = _REFUSED.search(finished.log)
    return step.steps.failure(finished, f"{what}.", CHECK_LOGIN if refused else f"{hint}.")
