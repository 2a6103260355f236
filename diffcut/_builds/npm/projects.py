"""Finding a package in a source tree, and the workspace siblings that it needs."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path

from diffcut._builds.ecosystem import Project
from diffcut._builds.npm.manifest import Manifest, patterns, read_manifest
from diffcut._builds.npm.versions import satisfies
from diffcut._common.errors import UsageError

_LOCAL = ("workspace:", "file:", "link:", "portal:")
_GLOB = {"**/": "(?:.+/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", ",": "|", "}": ")"}
_GLOB_PART = re.compile(r"\*\*/?|.")
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Workspace:
    """A package that stands alone is a workspace of one."""

    root: Path
    package: Manifest
    members: Mapping[str, Manifest]

    @classmethod
    def around(cls, project: Project) -> "Workspace":
        root = workspace_root(project.folder, project.root)
        globs = _member_globs(root)
        found = [
            m
            for m in _packages(root)
            if m.folder in (root, project.folder) or _is_member(m.folder, root, globs)
        ]
        package = next(member for member in found if member.folder == project.folder)
        members = {member.name: member for member in (*found, package)}
        return cls(root, package, members)

    def needed_to_run(self, start: Manifest) -> list[Manifest]:
        """That package, then all the siblings that installing it would bring."""
        found = [start]
        for member in found:
            found += [s for s in self._siblings(member.dependencies) if s not in found]
        return found

    def build_order(self) -> list[Manifest]:
        """The package last, after every sibling that it needs to run or to be built."""
        order: list[Manifest] = []

        def visit(member: Manifest, waiting: tuple[Manifest, ...]) -> None:
            if member in order or member in waiting:
                return
            waiting = (*waiting, member)
            for sibling in self._siblings(member.dependencies):
                visit(sibling, waiting)
            for sibling in self._siblings(member.development):
                # Test helpers often depend on the very package that lists them.
                if not any(needed in waiting for needed in self.needed_to_run(sibling)):
                    visit(sibling, waiting)
            order.append(member)

        visit(self.package, ())
        return order

    def _siblings(self, dependencies: Mapping[str, str]) -> Iterator[Manifest]:
        """A range that the workspace's copy does not meet means a published release."""
        for name, spec in dependencies.items():
            member = self.members.get(name)
            if member and (
                spec.startswith(_LOCAL) or spec == "*" or satisfies(member.version, spec)
            ):
                yield member


def find_project(root: Path, name: str, subdirectory: str | None) -> Project:
    start = Path(os.path.normpath(root / (subdirectory or "")))
    if not start.is_dir() or not start.resolve().is_relative_to(root.resolve()):
        raise UsageError(
            f"The source has no folder '{subdirectory}'.",
            "Give #subdirectory= as a path from the top of the repository, or leave it out.",
        )
    packages = list(_packages(start))
    found = [member for member in packages if member.name == name]
    if subdirectory:
        found = [member for member in found if member.folder == start] or found
    # A private root, a fixture or built output may bear the name as well.
    found = [member for member in found if not member.private] or found
    found = [member for member in found if _is_declared(member.folder, root)] or found
    if not found:
        names = sorted({member.name for member in packages} - {""})
        shown = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if names[_NAMES_SHOWN:] else "")
        raise UsageError(
            f"No package.json in the source is named {name}. Found: {shown or 'none'}.",
            "Check that this is the repository of the probe's package, and any #subdirectory=.",
        )
    if len(found) > 1:
        folders = [str(member.folder.relative_to(root)) for member in found]
        raise UsageError(
            f"Several folders hold a package named {name}: {', '.join(folders)}.",
            f"Choose one by adding #subdirectory={folders[0]} to the source.",
        )
    return Project(root, found[0].folder, name, found[0].requires)


def all_projects(root: Path) -> Iterator[Project]:
    for member in _packages(root):
        yield Project(root, member.folder, member.name, member.requires, member.private)


def siblings(project: Project) -> list[str]:
    return [member.name for member in Workspace.around(project).build_order()]


def workspace_root(folder: Path, top: Path) -> Path:
    """The nearest folder, up to `top`, whose workspace includes this one, else itself."""
    for parent in folder.parents:
        if parent.is_relative_to(top) and _is_member(folder, parent, _member_globs(parent)):
            return parent
    return folder


def nx_name(folder: Path) -> str | None:
    """The name by which Nx knows a package, where it is not the package's own."""
    for file, keys in (("project.json", ["name"]), ("package.json", ["nx", "name"])):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            return str(reduce(getitem, keys, json.loads((folder / file).read_bytes())))
    return None


def _is_declared(folder: Path, top: Path) -> bool:
    return folder == top or workspace_root(folder, top) != folder


def _packages(top: Path) -> Iterator[Manifest]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name != "node_modules" and name[0] != ".")
        if "package.json" in files and (manifest := read_manifest(Path(folder))):
            yield manifest


def _member_globs(root: Path) -> tuple[str, ...]:
    file = root / "pnpm-workspace.yaml"
    if not file.is_file():
        manifest = read_manifest(root)
        return manifest.workspaces if manifest else ()
    import yaml

    try:
        fields = yaml.safe_load(file.read_bytes())
    except (yaml.YAMLError, OSError, RecursionError):
        raise UsageError(f"Cannot read {file} as YAML.", "Mend it, then try again.") from None
    return patterns(fields.get("packages")) if isinstance(fields, dict) else ()


def _is_member(folder: Path, root: Path, globs: tuple[str, ...]) -> bool:
    path = f"{folder.relative_to(root)}/"
    matching = [glob for glob in globs if _matches(path, glob.removeprefix("!"))]
    return bool(matching) and not any(glob.startswith("!") for glob in matching)


def _matches(path: str, glob: str) -> bool:
    parts = _GLOB_PART.findall(os.path.normpath(glob) + "/")
    try:
        return bool(re.fullmatch("".join(_GLOB.get(p) or re.escape(p) for p in parts), path))
    except re.error:  # A brace that is never closed.
        return False
