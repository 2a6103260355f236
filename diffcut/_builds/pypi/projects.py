"""Finding a package and its siblings in a source tree, running none of its code."""

import ast
import configparser
import os
import re
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Project
from diffcut._common.errors import UsageError
from diffcut._common.words import some

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_NOT_SOURCE = ("node_modules", "site-packages", "__pycache__")
_VERSION_LINE = re.compile(
    r"""^(?:__version__|VERSION|version)\b[^=\n]*= *["']([^"'\n]+)["'] *(?:#.*)?$"""
    r"|\A\s*(\S+)\s*\Z",  # A file that holds nothing else.
    re.MULTILINE,
)


def find_project(root: Path, name: str, subdirectory: str | None) -> Project:
    name = canonicalize_name(name)
    if subdirectory is not None:
        return _project_in(root, name, subdirectory)
    at_root = read_project(root, root)
    if at_root and at_root.name == name:
        return at_root
    projects = list(all_projects(root))
    matching = [project for project in projects if project.name == name]
    if len(matching) > 1:  # A workspace's member outranks a fixture or a template.
        members = _members(root)
        matching = [project for project in matching if project.folder in members] or matching
    if len(matching) == 1:
        return matching[0]
    if matching:
        places = some([str(project.folder.relative_to(root)) for project in matching])
        raise UsageError(
            f"The source tree has several packages named {name}: in {places}.",
            "Add #subdirectory=PATH to the source to choose one.",
        )
    if at_root and not at_root.name:  # Only running its setup.py tells; the build checks the name.
        return Project(root, root, name, at_root.requires)
    others = some(sorted({project.name for project in projects if project.name}))
    raise UsageError(
        f"The source tree has no package named {name}." + (f" It has {others}." if others else ""),
        "Check the source, or add #subdirectory=PATH to it to say where the package is.",
    )


def all_projects(root: Path) -> Iterator[Project]:
    for parent, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
        folders[:] = sorted(it for it in folders if it[0] != "." and it not in _NOT_SOURCE)
        if set(files) & set(_MANIFESTS) and (project := read_project(root, Path(parent))):
            yield project


def read_project(root: Path, folder: Path) -> Project | None:
    """The name is empty where a setup.py computes it."""
    pyproject = pyproject_in(folder)
    poetry = table_at(pyproject, "tool", "poetry")
    for name, requires in (
        (
            table_at(pyproject, "project").get("name"),
            table_at(pyproject, "project").get("requires-python"),
        ),
        (poetry.get("name"), None),
        *((it.get("name"), it.get("python_requires")) for it in _setup_arguments(folder)),
    ):
        if isinstance(name, str):
            needs = requires if isinstance(requires, str) else None
            return Project(root, folder, canonicalize_name(name), needs)
    return Project(root, folder, "") if (folder / "setup.py").is_file() else None


def stated_version(project: Project) -> str | None:
    """From the manifest, or from the file in which the build backend is told to look."""
    pyproject, setups = pyproject_in(project.folder), _setup_arguments(project.folder)
    tool = table_at(pyproject, "tool")
    for table in (table_at(pyproject, "project"), table_at(tool, "poetry"), *setups):
        if isinstance(version := table.get("version"), str) and ":" not in version:
            return version
    for file in _version_files(project, pyproject, str(setups[0].get("version"))):
        try:
            if found := _VERSION_LINE.search(file.read_text(encoding="utf-8-sig")):
                return found[1] or found[2]
        except (OSError, ValueError):
            continue
    return None


def _version_files(project: Project, pyproject: dict[str, Any], directive: str) -> Iterator[Path]:
    """`directive` is setup.cfg's `attr: NAME` or `file: PATH`."""
    tool = table_at(pyproject, "tool")
    kind, _, value = directive.partition(":")
    setuptools = table_at(tool, "setuptools", "dynamic", "version") or {kind.strip(): value.strip()}
    paths = [table_at(tool, name, "version").get("path") for name in ("hatch", "pdm")]
    paths += files if isinstance(files := setuptools.get("file"), list) else [files]
    module = str(setuptools.get("attr", "")).rpartition(".")[0]
    if str(table_at(pyproject, "build-system").get("build-backend")).startswith("flit_core"):
        module = table_at(tool, "flit", "module").get("name") or project.name.replace("-", "_")
    if stem := str(module).replace(".", "/"):
        paths += [f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")]
    for path in paths:
        if isinstance(path, str) and path and not path.startswith("/"):
            yield project.folder / path


def local_sources(project: Project) -> dict[str, Path]:
    """Where a project's workspace and path sources say that other packages are, by name."""
    workspace = workspace_root(project)
    members = (read_project(project.root, folder) for folder in _members(workspace))
    sources = {member.name: member.folder for member in members if member}
    for folder in (workspace, project.folder):
        tool = table_at(pyproject_in(folder), "tool")
        declared = table_at(tool, "poetry", "dependencies") | table_at(tool, "uv", "sources")
        for name, value in declared.items():
            for source in value if isinstance(value, list) else [value]:
                if isinstance(source, dict) and isinstance(source.get("path"), str):
                    sources[canonicalize_name(name)] = folder / source["path"]
    return sources


def build_constraints(project: Project) -> list[str]:
    """The versions of its build tools that a repository pins."""
    uv = table_at(pyproject_in(workspace_root(project)), "tool", "uv")
    return [it for it in uv.get("build-constraint-dependencies", []) if isinstance(it, str)]


def workspace_root(project: Project) -> Path:
    above = (it for it in project.folder.parents if it.is_relative_to(project.root))
    return next((it for it in above if project.folder in _members(it)), project.folder)


def _project_in(root: Path, name: str, subdirectory: str) -> Project:
    folder = Path(os.path.normpath(root / subdirectory))
    inside = folder.resolve().is_relative_to(root.resolve())
    project = read_project(root, folder) if inside else None
    if not project:
        raise UsageError(
            f"The source tree has no Python package in '{subdirectory}'.",
            "Let #subdirectory= name the folder with the package's pyproject.toml or setup.py.",
        )
    if project.name not in (name, ""):
        raise UsageError(
            f"The package in '{subdirectory}' is {project.name}, not {name}.",
            "Change #subdirectory=, or leave it out and diffcut finds the package by its name.",
        )
    return Project(root, folder, name, project.requires)


def _members(folder: Path) -> list[Path]:
    """The folders of the uv workspace whose root this is."""
    workspace = table_at(pyproject_in(folder), "tool", "uv", "workspace")

    def matches(key: str) -> set[Path]:
        patterns = [os.path.normpath(it) for it in workspace.get(key, []) if isinstance(it, str)]
        usable = [it for it in patterns if it != "." and not it.startswith("/")]
        return {path for pattern in usable for path in folder.glob(pattern)}

    return [folder, *sorted(matches("members") - matches("exclude"))] if workspace else []


def pyproject_in(folder: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def table_at(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document


def _setup_arguments(folder: Path) -> list[dict[str, object]]:
    return [_from_setup_cfg(folder / "setup.cfg"), _from_setup_py(folder / "setup.py")]


def _from_setup_cfg(file: Path) -> dict[str, object]:
    parser = configparser.RawConfigParser()
    try:
        parser.read(file, encoding="utf-8")
    except (configparser.Error, UnicodeError):
        return {}
    sections = [name for name in ("metadata", "options") if name in parser]
    return {key: value for name in sections for key, value in parser[name].items()}


def _from_setup_py(file: Path) -> dict[str, object]:
    """Arguments of `setup` that are literals, or names of literals."""
    try:
        with warnings.catch_warnings(action="ignore"):  # One would quote the file on stderr.
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return {}
    constants = {
        ast.unparse(node.targets[0]): node.value.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }
    return {
        str(it.arg): it.value.value
        if isinstance(it.value, ast.Constant)
        else constants.get(ast.unparse(it.value))
        for node in nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "setup"
        for it in node.keywords
    }
