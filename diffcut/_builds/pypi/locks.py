"""From a recipe to a lock, and from a lock to an environment, with either installer."""

import re
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Lock, Recipe
from diffcut._builds.pypi import with_pip, with_uv
from diffcut._builds.pypi.access import CHECK_LOGIN
from diffcut._builds.pypi.archives import keep_wheel, requirements_of, write_stand_in
from diffcut._builds.pypi.step import ResolvedPackage, Step
from diffcut._builds.pypi.versions import SCHEME, parse_requirement
from diffcut._common.errors import MeasureError
from diffcut._common.redact import redact
from diffcut._system.process import Finished

_REFUSED = re.compile(r"\b40[13] (Unauthorized|Forbidden|Error)|authentication credentials")
_UNDATED = re.compile("is missing an upload date|does not provide upload-time metadata")
_NEEDS_DATES = "--as-of needs upload dates. Leave it out, or give --index-url an index with dates."


def resolve(
    installer: str, step: Step, recipe: Recipe, prefer: Lock | None, free: frozenset[str]
) -> Lock:
    """The lock has a line for each package. An archive's is its bare name, since paths change."""
    if recipe.as_of:
        step = _without_folders(step)
    archives = {archive.name: archive for archive in recipe.archives}
    files = {
        name: f"{name} @ {write_stand_in(archive, archives, step.folder).as_uri()}"
        for name, archive in archives.items()
    }
    asked = (str(_reachable(parse_requirement(text), step)) for text in recipe.requirements)
    needed = [files.pop(recipe.package.name), *asked]
    kept = {
        name: version
        for name, version in (prefer.pins if prefer else {}).items()
        if name not in free and name not in archives and SCHEME.is_version(version)
    }
    as_of = f"{recipe.as_of.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if recipe.as_of else None
    run = with_pip.resolve if installer == "pip" else with_uv.resolve
    # As constraints, the siblings bind only if they are needed at all.
    outcome = run(step, needed, [*files.values()], kept, as_of)
    if isinstance(outcome, Finished):
        raise _unresolved(step, recipe, outcome)
    named = _named_urls(recipe)
    choices = [it._replace(url=named.get(it.name, it.url)) for it in outcome]
    choices.sort(key=lambda choice: choice.name)
    return Lock(
        pins={
            it.name: it.version or redact(it.url or "") for it in choices if it.name not in archives
        },
        text="\n".join(it.name if it.name in archives else _line(it) for it in choices),
    )


def install(installer: str, step: Step, recipe: Recipe, lock: Lock, folder: Path) -> None:
    wheels = {archive.name: keep_wheel(archive, step.cache).path for archive in recipe.archives}
    # The lock's lines get the paths and the logins that they leave out.
    own = (it for archive in recipe.archives for it in requirements_of(archive))
    urls: dict[str, str] = {
        canonicalize_name(it.name): it.url for it in own if it.url and redact(it.url) != it.url
    }
    urls |= {name: step.reachable(url) for name, url in _named_urls(recipe).items()}
    urls |= {name: path.as_uri() for name, path in wheels.items()}
    names = ((line.partition(" @ ")[0], line) for line in lock.text.splitlines())
    lines = [f"{name} @ {urls[name]}" if name in urls else line for name, line in names]
    run = with_pip.install if installer == "pip" else with_uv.install
    finished = run(step.allowing(read=[*wheels.values()]), lines, folder.absolute())
    hint = "If a dependency is at fault, pin another version of it with --with."
    hint = CHECK_LOGIN if _REFUSED.search(finished.log) else hint
    step.check(finished, f"Cannot install {recipe.package.title}.", hint)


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


def _unresolved(step: Step, recipe: Recipe, finished: Finished) -> MeasureError:
    what = f"Cannot resolve the dependencies of {recipe.package.title}"
    hint = "Check the probe's dependencies and any --with"
    if recipe.as_of and _UNDATED.search(finished.log):
        return step.failure(finished, f"{what}: the index gives no dates.", _NEEDS_DATES)
    if recipe.as_of:
        what += f" as of {recipe.as_of:%Y-%m-%d}"
        hint += ", or give a later --as-of"
    refused = _REFUSED.search(finished.log)
    return step.failure(finished, f"{what}.", CHECK_LOGIN if refused else f"{hint}.")
