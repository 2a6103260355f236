"""Resolving, installing and building with uv."""

import json
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.installed import python_in
from diffcut._builds.pypi.pages import version_in
from diffcut._builds.pypi.step import ResolvedPackage, ResolverInput, Step
from diffcut._system.process import Finished


class Uv:
    undated = "is missing an upload date"

    def resolve(self, step: Step, problem: ResolverInput) -> list[ResolvedPackage] | Finished:
        # uv keeps the versions that it finds in its output file wherever they still fit.
        output = step.steps.results / "lock.txt"
        output.write_text("".join(f"{name}=={it}\n" for name, it in problem.prefer.items()))
        finished = run_uv(
            step,
            *("pip", "compile", step.write("requirements.in", problem.requirements)),
            *step.option("--constraints", problem.constraints),
            *("--python", problem.interpreter.executable, "--output-file", output),
            *("--no-header", "--no-annotate"),
            *([f"--exclude-newer={problem.as_of}"] if problem.as_of else []),
        )
        if finished.status != 0:
            return finished
        return [_choice(line) for line in output.read_text(encoding="utf-8").splitlines() if line]

    def install(
        self, step: Step, interpreter: Interpreter, requirements: Sequence[str], folder: Path
    ) -> Finished:
        created = run_uv(step, "venv", "--no-project", "--python", interpreter.executable, folder)
        if created.status != 0:
            return created
        install = (
            *("pip", "install", "--no-deps", "--python", python_in(folder)),
            *step.option("--requirements", requirements),
            # With hard links, a patch to one environment would reach the cache and all others.
            "--link-mode=copy",
        )
        # Installing wheels runs none of their code, so only that may use the cache that runs share.
        shared = step.steps.cache.growing("uv")
        finished = run_uv(step.allowing(write=[shared]), *install, "--no-build", cache=shared)
        return run_uv(step, *install) if finished.status else finished


def run_uv(step: Step, *arguments: str | Path, cache: Path | None = None) -> Finished:
    from uv import find_uv_bin

    # Naming a file also keeps uv from reading any project's, user's or system's settings.
    config = step.write("uv.toml", _config(step))
    argv = [find_uv_bin(), *arguments, "--config-file", config]
    return step.run([*argv, "--cache-dir", cache or step.steps.home / "uv"])


def command_variables(step: Step, interpreter: Interpreter) -> dict[str, str]:
    """What lets a user's build command call uv as diffcut does, though none is on their PATH."""
    from uv import find_uv_bin

    step.steps.add_program("uv", find_uv_bin())
    return {
        "UV_CONFIG_FILE": str(step.write("uv.toml", _config(step))),
        "UV_CACHE_DIR": str(step.steps.home / "uv"),
        "UV_LINK_MODE": "copy",
        "UV_PYTHON": str(interpreter.executable),
    }


def _config(step: Step) -> list[str]:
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
    return [f"{key} = {json.dumps(value)}" for key, value in settings.items()]


def _choice(line: str) -> ResolvedPackage:
    requirement = Requirement(line)
    name, url = canonicalize_name(requirement.name), requirement.url
    if not url:
        return ResolvedPackage(name, next(iter(requirement.specifier)).version)
    version = version_in(url.partition("#")[0].partition("?")[0].rpartition("/")[2], name)
    return ResolvedPackage(name, str(version) if version else None, url)
