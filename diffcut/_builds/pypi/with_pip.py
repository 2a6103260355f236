"""Resolving and installing with virtualenv and pip."""

import os
import re
import site
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from packaging.utils import canonicalize_name

from diffcut._builds.pypi.installed import compile_all, python_in
from diffcut._builds.pypi.step import ResolvedPackage, Step
from diffcut._system import process
from diffcut._system.files import digest
from diffcut._system.process import Finished
from diffcut._system.variables import for_builds

_BLAMED = re.compile(r"(?:\(constraint\)|No matching distribution found for) ([\w.-]+)")


class _Metadata(msgspec.Struct):
    name: str
    version: str


class _Vcs(msgspec.Struct):
    vcs: str
    commit_id: str


class _Origin(msgspec.Struct):
    url: str
    vcs_info: _Vcs | None = None
    subdirectory: str | None = None


class _Item(msgspec.Struct):
    metadata: _Metadata
    download_info: _Origin
    is_direct: bool


class _Report(msgspec.Struct):
    install: list[_Item]


def resolve(
    step: Step, needed: list[str], constraints: list[str], prefer: dict[str, str], as_of: str | None
) -> list[ResolvedPackage] | Finished:
    """pip knows no preferences, so they start as constraints and go once pip blames them."""
    report = step.results / "report.json"
    while True:
        pins = [*constraints, *(f"{name}=={it}" for name, it in prefer.items())]
        finished = _pip(
            step,
            needed,
            *("install", "--dry-run", "--ignore-installed", "--report", report),
            *step.option("--constraint", pins),
            *([f"--uploaded-prior-to={as_of}"] if as_of else []),
        )
        if finished.status == 0:
            items = msgspec.json.decode(report.read_bytes(), type=_Report).install
            return [_choice(item) for item in items]
        blamed = prefer.keys() & set(map(canonicalize_name, _BLAMED.findall(finished.log)))
        if not blamed:
            return finished
        prefer = {name: version for name, version in prefer.items() if name not in blamed}


def install(step: Step, requirements: list[str], folder: Path) -> Finished:
    # pip works from outside, so that the environment holds the lock and nothing else.
    created = _virtualenv(step, folder, "--no-seed")
    if created.status != 0:
        return created
    command = ("--python", python_in(folder), "install", "--no-deps", "--no-compile")
    return _pip(step, requirements, *command)


def _pip(step: Step, requirements: list[str], *arguments: str | Path) -> Finished:
    tools = _environment_with_pip(step)
    argv = [
        *(python_in(tools), "-I", "-m", "pip", *arguments),
        *step.option("--requirement", [*_index_lines(step), *requirements]),
        *("--disable-pip-version-check", "--no-input", "--progress-bar=off"),
        *step.indexes.pip_options,
    ]
    # What counts of the user's configuration is passed on above, and the rest must not leak.
    return step.allowing(read=[tools]).with_variables({"PIP_CONFIG_FILE": os.devnull}).run(argv)


def _index_lines(step: Step) -> list[str]:
    indexes = step.indexes
    simple = [index.url for index in reversed(indexes.ordered) if not index.flat]
    # pip would pass over a plain-HTTP index that the look-up has used.
    addresses = [urlsplit(index.url) for index in indexes.ordered]
    plain = [it.netloc if it.port else f"{it.netloc}:80" for it in addresses if it.scheme == "http"]
    return [
        f"--index-url {simple[0]}" if simple else "--no-index",
        *(f"--extra-index-url {url}" for url in simple[1:]),
        *(f"--find-links {index.url}" for index in indexes.ordered if index.flat),
        *(f"--trusted-host {host}" for host in plain),
    ]


def _environment_with_pip(step: Step) -> Path:
    def fill(folder: Path) -> None:
        step.check(
            _virtualenv(step, folder, "--no-setuptools", "--no-periodic-update"),
            f"virtualenv cannot set up pip for Python {step.python.version}.",
            "Give a newer Python with --python, or use --installer uv.",
        )
        compile_all(step, folder)

    key = digest(step.python, metadata.version("virtualenv"))
    return step.cache.entry("pip-tools", key, fill, lambda it: python_in(it).exists())


def _virtualenv(step: Step, folder: Path, *options: str) -> Finished:
    argv: list[str | Path] = [sys.executable, "-m", "virtualenv", folder, *options]
    argv += ["--python", step.python.executable, "--app-data", step.folder / "virtualenv"]
    # diffcut may be installed under the real home, which this process does not get.
    variables = {**for_builds(step.folder), "PYTHONUSERBASE": site.getuserbase()}
    return process.run(argv, cwd=step.folder, variables=variables)


def _choice(item: _Item) -> ResolvedPackage:
    origin = item.download_info
    url = origin.url
    if origin.vcs_info:
        url = f"{origin.vcs_info.vcs}+{url}@{origin.vcs_info.commit_id}"
    if origin.subdirectory:
        url += f"#subdirectory={origin.subdirectory}"
    name = canonicalize_name(item.metadata.name)
    return ResolvedPackage(name, item.metadata.version, url if item.is_direct else None)
