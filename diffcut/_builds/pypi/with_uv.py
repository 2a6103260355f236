"""Resolving, installing and building with uv."""

import json
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from diffcut._builds.pypi.installed import python_in
from diffcut._builds.pypi.pages import version_in
from diffcut._builds.pypi.step import ResolvedPackage, Step
from diffcut._system.process import Finished


def resolve(
    step: Step, needed: list[str], constraints: list[str], prefer: dict[str, str], as_of: str | None
) -> list[ResolvedPackage] | Finished:
    """Every package that is needed, or the run that failed."""
    # uv keeps the versions that it finds in its output file wherever they still fit.
    output = step.results / "lock.txt"
    output.write_text("".join(f"{name}=={it}\n" for name, it in prefer.items()))
    finished = run_uv(
        step,
        *("pip", "compile", step.save("requirements.in", needed)),
        *step.option("--constraints", constraints),
        *("--python", step.python.executable, "--output-file", output),
        *("--no-header", "--no-annotate"),
        *([f"--exclude-newer={as_of}"] if as_of else []),
    )
    if finished.status != 0:
        return finished
    return [_choice(line) for line in output.read_text(encoding="utf-8").splitlines() if line]


def install(step: Step, requirements: list[str], folder: Path) -> Finished:
    """Make an environment with just these. The result is the last step that ran."""
    created = run_uv(step, "venv", "--no-project", "--python", step.python.executable, folder)
    if created.status != 0:
        return created
    command = (
        *("pip", "install", "--no-deps", "--python", python_in(folder)),
        *step.option("--requirements", requirements),
        # With hard links, a patch to one environment would reach the cache and all others.
        "--link-mode=copy",
    )
    # Installing wheels runs none of their code, so only that may use the cache that runs share.
    shared = step.cache.growing("uv")
    finished = run_uv(step.allowing(write=[shared]), *command, "--no-build", cache=shared)
    return run_uv(step, *command) if finished.status else finished


def run_uv(step: Step, *arguments: str | Path, cache: Path | None = None) -> Finished:
    # Naming a file also keeps uv from reading any project's, user's or system's settings.
    argv = [find_uv_bin(), *arguments, "--config-file", _config(step)]
    return step.run([*argv, "--cache-dir", cache or step.home / "uv"])


def command_variables(step: Step) -> dict[str, str]:
    """What lets a user's build command call uv as diffcut does, though none is on their PATH."""
    step.add_program("uv", find_uv_bin())
    return {
        "UV_CONFIG_FILE": str(_config(step)),
        "UV_CACHE_DIR": str(step.home / "uv"),
        "UV_LINK_MODE": "copy",
        "UV_PYTHON": str(step.python.executable),
    }


def _config(step: Step) -> Path:
    indexes = step.indexes
    simple = [index.url for index in indexes.ordered if not index.flat]
    # When it pools indexes, uv does not mention that one refused the login.
    pooled = len(indexes.ordered) > 1 and not indexes.first_wins
    settings = {
        "python-downloads": "never",
        "system-certs": True,
        "index-strategy": "unsafe-best-match" if pooled else "first-index",
        "find-links": [index.url for index in indexes.ordered if index.flat],
        **({"index-url": simple[-1], "extra-index-url": simple[:-1]} if simple else {}),
        "no-index": not simple,
    }
    return step.save("uv.toml", (f"{key} = {json.dumps(it)}" for key, it in settings.items()))


def _choice(line: str) -> ResolvedPackage:
    requirement = Requirement(line)
    name, url = canonicalize_name(requirement.name), requirement.url
    if not url:
        return ResolvedPackage(name, next(iter(requirement.specifier)).version)
    version = version_in(url.partition("#")[0].partition("?")[0].rpartition("/")[2], name)
    return ResolvedPackage(name, str(version) if version else None, url)
