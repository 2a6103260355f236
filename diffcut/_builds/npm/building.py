"""Building and packing a package, and its siblings, from source."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.ecosystem import Archive, Interpreter, Project, Settings
from diffcut._builds.npm import tools
from diffcut._builds.npm.manifest import Manifest, read_archive, read_manifest, read_tarball
from diffcut._builds.npm.projects import Workspace, nx_name
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.runtimes import Nodes
from diffcut._builds.npm.shell import open_shell
from diffcut._builds.npm.tools import Tool, words_of
from diffcut._builds.npm.versions import SCHEME
from diffcut._common.errors import LimitError, MeasureError, UsageError
from diffcut._sandbox.paths import borrowed_objects, remove_ways_out
from diffcut._sandbox.steps import Steps

_OWN_COMMAND = "If the repository is built in another way, give the steps with --build-command."
_OR_SCRIPTS = f"{_OWN_COMMAND} Its tools may also need --install-scripts."
_NO_SCRIPTS = {"npm_config_ignore_scripts": "true", "pnpm_config_ignore_scripts": "true"}


@dataclass(frozen=True)
class TarballBuilder:
    settings: Settings
    registry: Registry
    nodes: Nodes

    def build(
        self, project: Project, node: Interpreter, command: str | None, out: Path
    ) -> list[Archive]:
        workspace = Workspace.around(project)
        members = workspace.needed_to_run(workspace.package)
        out = out.resolve()
        out.mkdir(parents=True, exist_ok=True)
        with self.open(workspace, node, command) as (tool, steps):
            steps = steps.allowing(read=borrowed_objects(project.root), write=[project.root, out])
            if command is None:
                self.install(workspace, tool, steps)
                self.run_builds(workspace, tool, steps)
            else:
                steps.with_variables({"DIFFCUT_OUT": str(out)}).run_in_shell(
                    command,
                    project.root,
                    "The build command failed.",
                    "It runs at the top of the source, and must install what it needs.",
                )
                remove_ways_out(out)
                if left := sorted([*out.glob("*.tgz"), *out.glob("*.tar.gz")]):
                    return self._take(left, members)
                # A `prepack` script would build again, over what the command made.
                steps = steps.with_variables(_NO_SCRIPTS)
            packed = [_pack(member, tool, steps) for member in members]
            remove_ways_out(out)
            return [
                _checked(Path(shutil.move(tarball, out / f"{name.replace('/', '+')}.tgz")))
                for name, tarball in packed
            ]

    @contextmanager
    def open(
        self, workspace: Workspace, node: Interpreter, command: str | None
    ) -> Iterator[tuple[Tool, Steps]]:
        detected = tools.detect(workspace.root)
        if detected is None and command is None:
            raise MeasureError(
                "The package manager that the source names is not a version of npm, pnpm or yarn.",
                _OWN_COMMAND,
            )
        tool, wanted = detected or (tools.NPM, None)
        release = tools.find_release(tool, wanted, self.registry) if wanted else None
        node = self._node_for(workspace, node, tool, release.requires if release else None)
        who = f"The build of {workspace.package.name}"
        with open_shell(node, self.registry.access, self.settings, who) as steps:
            if release:
                steps = tools.with_tool(steps, tool, release.version, self.registry)
            values = {
                "store": steps.home / "store",
                "registry": steps.variables.get("npm_config_registry")
                or self.registry.url(tool.program),
            }
            variables = {name: text.format(**values) for name, text in tool.variables.items()}
            yield tool, steps.with_variables(variables)

    def _node_for(
        self, workspace: Workspace, node: Interpreter, tool: Tool, requires: str | None
    ) -> Interpreter:
        """A repository's tools may need a newer Node than the package that they build."""
        root = read_manifest(workspace.root)
        ranges = {tool.program: requires, "the repository": root.requires if root else None}
        needs = {who: wanted for who, wanted in ranges.items() if wanted}
        if all(SCHEME.within(node.version, wanted) for wanted in needs.values()):
            return node
        try:
            return self.nodes.find(needs)
        except UsageError:  # Such as a pin on one patch release. The tool says whether it minds.
            return node

    def install(self, workspace: Workspace, tool: Tool, steps: Steps) -> None:
        name = workspace.package.name
        what = f"{tool.program} cannot install what {name} needs in order to be built."
        steps.run_in_shell(words_of(tool.install, name=name), workspace.root, what, _OWN_COMMAND)
        if self.settings.install_scripts:
            allowing = steps.with_variables({"npm_config_dangerously_allow_all_scripts": "true"})
            allowing.run_in_shell(tool.run_install_scripts, workspace.root, what, _OWN_COMMAND)

    def run_builds(self, workspace: Workspace, tool: Tool, steps: Steps) -> None:
        """A task runner knows the steps that a `build` script counts on, such as `generate`."""
        runner, name = tools.task_runner(workspace.root), workspace.package.name
        if runner is None or workspace.package.folder == workspace.root:
            _run_build_scripts(workspace, tool, steps)
            return
        argv = words_of(runner.build, name=name, project=nx_name(workspace.package.folder) or name)
        try:
            steps.with_variables(runner.variables).run_in_shell(
                [*words_of(tool.run_program), *argv],
                workspace.root,
                f"{argv[0]} cannot build {name}.",
                _OR_SCRIPTS,
            )
        except LimitError:
            raise
        except MeasureError as failure:
            # Its tasks may take in more than the package needs, such as a check or a website.
            self.settings.say(f"{failure.message}\nTrying the packages' own build scripts instead.")
            try:
                _run_build_scripts(workspace, tool, steps)
            except MeasureError as error:
                raise (error if isinstance(error, LimitError) else failure) from None

    def _take(self, tarballs: Sequence[Path], members: Sequence[Manifest]) -> list[Archive]:
        archives = list(map(_checked, tarballs))
        names = [archive.name for archive in archives]
        package, *siblings = (member.name for member in members)
        if package not in names or len(set(names)) < len(names):
            raise MeasureError(
                f"The build command left tarballs of {', '.join(names)}.",
                f"Leave one of {package} in $DIFFCUT_OUT, and at most one of each sibling.",
            )
        for name in siblings:
            if name not in names:
                self.settings.say(f"The build command did not pack {name}, so a release is used.")
        return sorted(archives, key=lambda archive: archive.name != package)


def _run_build_scripts(workspace: Workspace, tool: Tool, steps: Steps) -> None:
    builds = [member for member in workspace.build_order() if "build" in member.scripts]
    root = read_manifest(workspace.root)
    if not builds and root and "build" in root.scripts:
        builds = [root]
    for member in builds:
        what = f"The build script of {member.name or 'the repository'} failed."
        steps.run_in_shell([tool.program, "run", "build"], member.folder, what, _OR_SCRIPTS)


def _pack(member: Manifest, tool: Tool, steps: Steps) -> tuple[str, Path]:
    name, scratch = member.name, Path(tempfile.mkdtemp(dir=steps.results))
    what = f"{tool.program} cannot pack {name}."
    steps.run_in_shell(words_of(tool.pack, out=scratch), member.folder, what, _OWN_COMMAND)
    if not (tarball := next(scratch.glob("*.tgz"), None)):
        raise MeasureError(what, _OWN_COMMAND)
    return name, tarball


def _checked(tarball: Path) -> Archive:
    try:
        archive = read_archive(tarball)
    except UsageError as error:
        raise MeasureError(error.message, _OWN_COMMAND) from None
    manifest, files = read_tarball(tarball)
    if manifest.entry_points and files.isdisjoint(manifest.entry_points):
        raise MeasureError(
            f"{archive.name} was packed without its entry point {manifest.entry_points[0]}, "
            "so it has not been built.",
            _OWN_COMMAND,
        )
    return archive
