"""What a repository declares that its tests need, read without running any of its code."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Archive, Project
from diffcut._builds.pypi.archives import extras_of, requirements_of
from diffcut._builds.pypi.projects import pyproject_in, table_at, workspace_root
from diffcut._system.text_files import clean_text

_FOR_TESTS = (
    re.compile(r"(hatch-|unit-?)?test(s|ing)?"),
    re.compile(r"dev(elop(ment)?)?|default"),
    re.compile(""),
)
"""The names of groups, extras and files. The first kind that a repository has is taken."""
_NEVER_RUN = re.compile(
    r"(mypy|(based)?pyright|ty|pylint|flake8|pre-commit|nox|tox|twine|mkdocs\w*|sphinx\w*|jupyter\w*"
    r"|notebook|ipykernel|ipython|types)(-.*)?|.*-stubs"
)
"""Large tools that stand in the same lists. One is installed only if the tests name it."""
_FILES = ("*requirements*.txt", "requirements/*.txt", "test*/*requirements*.txt")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")


def requirements_for(project: Project, wheel: Archive, named: Collection[str]) -> list[Requirement]:
    """`named` has the modules that the tests and the changed code mention."""
    groups: dict[str, list[str]] = defaultdict(list)
    for extra in extras_of(wheel):
        groups[canonicalize_name(extra)].append(f"{wheel.name}[{extra}]")
    for folder in _folders(project):
        for name, lines in _groups(folder, project.root):
            groups[canonicalize_name(name)] += lines
    kinds = (
        [line for it in groups if kind.fullmatch(it) for line in groups[it]] for kind in _FOR_TESTS
    )
    lines = [
        *next(filter(None, kinds), ()),
        *(f"{wheel.name}[{it}]" for it in _extras(wheel, named)),
    ]
    # An address in a stranger's file must not get the access that one of the user's has.
    usable = (each for each in _parsed(dict.fromkeys(lines)) if not each.url)
    found = [it for it in usable if it.name in named or not _NEVER_RUN.fullmatch(it.name)]
    # Tests may import what only another group has. Groups disagree on versions, so none is taken.
    declared = {it.name for it in _parsed(chain(*groups.values())) if not it.url and not it.marker}
    further = declared.intersection(named) - {wheel.name, *(it.name for it in found)}
    return [*found, *map(Requirement, sorted(further))]


def locked_versions(project: Project) -> dict[str, str]:
    pins: dict[str, str] = {}
    for folder in reversed(_folders(project)):
        for file in sorted(folder.glob("requirements*.lock")):
            for each in _parsed(_lines(file, project.root)):
                pins.update((each.name, it.version) for it in each.specifier if it.operator == "==")
        for name in _LOCKS:
            with suppress(OSError, ValueError, LookupError, TypeError):
                lock = tomllib.loads((folder / name).read_text(encoding="utf-8-sig"))
                packages = (it for it in lock.get("package") or lock["packages"] if "version" in it)
                pins |= {canonicalize_name(it["name"]): str(it["version"]) for it in packages}
    return pins


def _folders(project: Project) -> list[Path]:
    return [*dict.fromkeys((project.folder, workspace_root(project)))]


def _groups(folder: Path, top: Path) -> Iterator[tuple[str, list[str]]]:
    pyproject = pyproject_in(folder)
    tool, standard = table_at(pyproject, "tool"), table_at(pyproject, "dependency-groups")
    for name in standard:
        yield name, [*_expanded(standard, name)]
    for manager in ("uv", "rye", "poetry"):
        yield "dev", _listed(table_at(tool, manager).get("dev-dependencies"))
    for name, lines in table_at(tool, "pdm", "dev-dependencies").items():
        yield name, _listed(lines)
    for holder in (table_at(tool, "poetry", "group"), table_at(tool, "hatch", "envs")):
        for name in holder:
            for key in ("dependencies", "extra-dependencies"):
                yield name, _listed(table_at(holder, name).get(key))
    for file in sorted({path for pattern in _FILES for path in folder.glob(pattern)}):
        name = file.relative_to(folder).with_suffix("").as_posix().replace("requirements", "")
        yield re.split("/", name.strip("/-_."))[0], [*_lines(file, top)]


def _expanded(groups: dict[str, Any], name: str) -> Iterator[str]:
    names = [name]
    for each in names:
        for item in items if isinstance(items := groups.get(each), list) else ():
            if isinstance(item, str):
                yield item
            elif isinstance(item, dict) and (inner := str(item.get("include-group"))) not in names:
                names.append(inner)


def _listed(value: object) -> list[str]:
    """Of Poetry's tables only the names are taken, since its lock file has the versions."""
    return [it for it in value if isinstance(it, str)] if isinstance(value, list | dict) else []


def _lines(file: Path, top: Path) -> Iterator[str]:
    files = [file.resolve()]
    for each in files:
        is_there = each.is_relative_to(top) and each.is_file()
        for line in clean_text(each.read_bytes()).splitlines() if is_there else ():
            if not (included := _INCLUDE.match(line.strip())):
                yield re.split(r"(?:^|\s)(?:#|--|\\$)", line)[0]
            elif (path := (each.parent / included[1]).resolve()) not in files:
                files.append(path)


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):  # Such as an option, or a path.
            requirement = Requirement(line)
            requirement.name = canonicalize_name(requirement.name)
            yield requirement


def _extras(wheel: Archive, named: Collection[str]) -> set[str]:
    """For each module that an extra brings, the smallest such extra. All could take gigabytes."""
    needed = [each for each in requirements_of(wheel) if each.marker]
    brought = {
        extra: {
            canonicalize_name(it.name) for it in needed if f'extra == "{extra}"' in str(it.marker)
        }
        for extra in extras_of(wheel)
    }
    always = {canonicalize_name(each.name) for each in requirements_of(wheel) if not each.marker}
    holders = ([it for it in brought if name in brought[it]] for name in {*named} - always)
    return {min(each, key=lambda extra: len(brought[extra])) for each in holders if each}
