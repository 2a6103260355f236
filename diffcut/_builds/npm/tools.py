"""The package managers that source trees are built with, and fetching the right one."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.npm.manifest import read_manifest
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.versions import is_range, satisfies
from diffcut._common.errors import MeasureError
from diffcut._guard.current import Release
from diffcut._sandbox.steps import Steps
from diffcut._system.files import digest

_PNPM_FOR_LOCKFILE = {"5": "^7", "6": "^8"}
_USUAL_PNPM = "^10"


@dataclass(frozen=True)
class Tool:
    """In its commands and variables, `{name}`, `{out}`, `{store}` and `{registry}` are filled."""

    package: str
    program: str
    install: str
    """Runs no install script. That takes --install-scripts."""
    run_install_scripts: str
    pack: str
    run_program: str
    """Runs a program of the repository's, and fetches none."""
    variables: Mapping[str, str]


NPM = Tool(
    "npm",
    "npm",
    install="npm install --ignore-scripts --no-save --include=dev",
    run_install_scripts="npm rebuild",
    pack="npm pack --pack-destination {out}",
    run_program="npm exec --no --",
    variables={"npm_config_allow_remote": "all"},
)
PNPM = Tool(
    "pnpm",
    "pnpm",
    # {.} is the top of the repository, which has the tools that all packages share.
    install="pnpm install --ignore-scripts --no-frozen-lockfile --filter {name}... --filter {{.}}",
    run_install_scripts="pnpm rebuild --recursive --pending",
    pack="pnpm pack --pack-destination {out}",
    run_program="pnpm exec",
    variables={
        "npm_config_store_dir": "{store}",
        # From version 11 on, pnpm reads variables of its own.
        "pnpm_config_store_dir": "{store}",
        "pnpm_config_registry": "{registry}",
        "pnpm_config_update_notifier": "false",
        "pnpm_config_verify_deps_before_run": "false",
    },
)
YARN_CLASSIC = Tool(
    "yarn",
    "yarn",
    install="yarn install --ignore-scripts --pure-lockfile --non-interactive",
    run_install_scripts="npm rebuild",
    pack="yarn pack --filename {out}/package.tgz",
    run_program="yarn run",
    variables={
        "YARN_REGISTRY": "{registry}",
        "YARN_CACHE_FOLDER": "{store}",
        "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
    },
)
YARN_BERRY = Tool(
    "@yarnpkg/cli-dist",
    "yarn",
    install="yarn install --mode=skip-build",
    run_install_scripts="yarn rebuild",
    pack="yarn pack --out {out}/package.tgz",
    run_program="yarn run",
    variables={
        "YARN_NPM_REGISTRY_SERVER": "{registry}",
        "YARN_GLOBAL_FOLDER": "{store}",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "YARN_ENABLE_TELEMETRY": "false",
    },
)


@dataclass(frozen=True)
class TaskRunner:
    """`build` makes one package, `{name}` or `{project}`, and all that it needs."""

    settings_files: tuple[str, ...]
    build: str
    variables: Mapping[str, str]


# No cache may stand in for the build, no daemon may outlive it, and nothing is reported home.
_TASK_RUNNERS = {
    "turbo": TaskRunner(
        ("turbo.json", "turbo.jsonc"),
        "turbo run build --filter={name}... --force --env-mode=loose",
        {
            "TURBO_TELEMETRY_DISABLED": "1",
            "TURBO_NO_UPDATE_NOTIFIER": "1",
            "TURBO_DAEMON": "false",
            "TURBO_UI": "false",
        },
    ),
    "nx": TaskRunner(
        ("nx.json",),
        "nx run {project}:build --skip-nx-cache --output-style=stream",
        {"NX_DAEMON": "false", "NX_NO_CLOUD": "true", "NX_TUI": "false", "CI": "true"},
    ),
}


def words_of(command: str, **values: object) -> list[str]:
    """A value stays within its word, whatever it holds."""
    return [word.format(**values) for word in command.split()]


def task_runner(root: Path) -> TaskRunner | None:
    manifest = read_manifest(root)
    listed = {*manifest.dependencies, *manifest.development} if manifest else set()
    for name, runner in _TASK_RUNNERS.items():
        if name in listed and any((root / file).is_file() for file in runner.settings_files):
            return runner
    return None


def detect(root: Path) -> tuple[Tool, str | None] | None:
    """A tree's tool and its version or range, which is None for the npm that Node comes with.

    None if the tree names a tool that diffcut does not know.
    """
    manifest = read_manifest(root)
    if manifest and manifest.package_manager:
        name, _, version = manifest.package_manager.partition("+")[0].partition("@")
        yarn = YARN_CLASSIC if re.match(r"[\^~=v]*[01]\b", version) else YARN_BERRY
        tool = {"npm": NPM, "pnpm": PNPM, "yarn": yarn}.get(name)
        if version or not tool:  # Otherwise the lock file tells the version.
            return (tool, version) if tool and is_range(version) else None
    if (root / "pnpm-lock.yaml").is_file() or (root / "pnpm-workspace.yaml").is_file():
        found = re.search(r"lockfileVersion: ['\"]?(\d+)", _start_of(root / "pnpm-lock.yaml"))
        return PNPM, _PNPM_FOR_LOCKFILE.get(found[1] if found else "", _USUAL_PNPM)
    if (root / "yarn.lock").is_file():
        is_berry = "__metadata:" in _start_of(root / "yarn.lock")
        return (YARN_BERRY, "^4") if is_berry else (YARN_CLASSIC, "^1")
    return NPM, None


def find_release(tool: Tool, wanted: str, registry: Registry) -> Release:
    fitting = [r for r in registry.releases(tool.package) if satisfies(r.version, wanted)]
    if not fitting:
        raise MeasureError(
            f"The source is built with {tool.program} {wanted}, which the registry lacks.",
            "Check `packageManager` and `devEngines` in its package.json, or give a tarball.",
        )
    return fitting[-1]


def with_tool(steps: Steps, tool: Tool, version: str, registry: Registry) -> Steps:
    """Steps with that version of the tool first on their PATH."""
    spec = f"{tool.package}@{version}"

    def fill(folder: Path) -> None:
        steps.allowing(write=[folder]).run_in_shell(
            ["npm", "install", "--ignore-scripts", "--prefix", folder, spec],
            folder,
            f"Cannot fetch {spec}, which the source is built with.",
            "Check your registry and connection, then try again.",
        )

    programs = Path("node_modules", ".bin")
    key = digest(spec, registry.access.registry_for(tool.package), steps.sandbox.identity)
    folder = steps.cache.entry(
        "npm-tools", key, fill, lambda path: (path / programs / tool.program).exists()
    )
    path = os.pathsep.join([str(folder / programs), str(steps.programs), *os.get_exec_path()])
    return steps.allowing(read=[folder]).with_variables({"PATH": path})


def _start_of(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(encoding="utf-8", errors="replace") as text:
        return text.read(1024)
