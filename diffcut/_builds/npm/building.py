"""Building and packing a package, and its siblings, from source."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.ecosystem import Archive, Interpreter, Project, Settings
from diffcut._builds.npm import tools
from diffcut._builds.npm.access import RegistryAccess
from diffcut._builds.npm.manifest import read_archive, read_manifest, read_tarball
from diffcut._builds.npm.projects import Workspace, WorkspacePackage, nx_name
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.runtimes import Nodes
from diffcut._builds.npm.shell import Shell, open_shell
from diffcut._builds.npm.tools import Tool
from diffcut._builds.npm.versions import SCHEME
from diffcut._common.errors import LimitError, MeasureError, UsageError
from diffcut._sandbox.paths import borrowed_objects, remove_ways_out

_OWN_COMMAND = "If the repository is built in another way, give the steps with --build-command."
_NO_SCRIPTS = {"npm_config_ignore_scripts": "true", "pnpm_config_ignore_scripts": "true"}


@dataclass(frozen=True)
class TarballBuilder:
    settings: Settings
    access: RegistryAccess
    registry: Registry
    nodes: Nodes

    def build(
        self, project: Project, node: Interpreter, command: str | None, out: Path
    ) -> list[Archive]:
        workspace = Workspace.around(project)
        members = workspace.needed_to_run(workspace.package)
        out = out.resolve()
        out.mkdir(parents=True, exist_ok=True)
        with self._open(workspace, node, command) as (tool, shell):
            shell = shell.allowing(read=borrowed_objects(project.root), write=[project.root, out])
            if command is None:
                self._install(workspace, tool, shell)
                self._run_builds(workspace, tool, shell)
            else:
                shell.with_variables({"DIFFCUT_OUT": str(out)}).run_line(
                    command,
                    project.root,
                    "The build command failed.",
                    "It runs at the top of the source, and must install what it needs.",
                )
                remove_ways_out(out)
                if left := sorted([*out.glob("*.tgz"), *out.glob("*.tar.gz")]):
                    return self._take(left, members)
                # A `prepack` script would build again, over what the command made.
                shell = shell.with_variables(_NO_SCRIPTS)
            packed = [_pack(member, tool, shell) for member in members]
            remove_ways_out(out)
            return [
                _checked(Path(shutil.move(tarball, out / f"{name.replace('/', '+')}.tgz")))
                for name, tarball in packed
            ]

    @contextmanager
    def _open(
        self, workspace: Workspace, node: Interpreter, command: str | None
    ) -> Iterator[tuple[Tool, Shell]]:
        detected = tools.detect(workspace.root)
        if detected is None and command is None:
            raise MeasureError(
                "The package manager that the source names is not a version of npm, pnpm or yarn.",
                _OWN_COMMAND,
            )
        tool, wanted = detected or (tools.NPM, None)
        release = tools.find_release(tool, wanted, self.registry) if wanted else None
        node = self._node_for(workspace, node, tool, release.requires if release else None)
        who = f"The build of {workspace.package.manifest.name}"
        with open_shell(node, self.access, self.settings, who) as shell:
            if release:
                shell = tools.with_tool(shell, tool, release.version)
            values = {
                "store": shell.steps.home / "store",
                "registry": shell.access.registry or self.registry.url(tool.program),
            }
            variables = {name: text.format(**values) for name, text in tool.variables.items()}
            yield tool, shell.with_variables(variables)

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

    def _install(self, workspace: Workspace, tool: Tool, shell: Shell) -> None:
        name = workspace.package.manifest.name
        what = f"{tool.program} cannot install what {name} needs in order to be built."
        argv = [part.format(name=name) for part in tool.install]
        shell.run(argv, workspace.root, what, _OWN_COMMAND)
        if self.settings.install_scripts:
            allowing = shell.with_variables({"npm_config_dangerously_allow_all_scripts": "true"})
            allowing.run(tool.run_install_scripts, workspace.root, what, _OWN_COMMAND)

    def _run_builds(self, workspace: Workspace, tool: Tool, shell: Shell) -> None:
        """A task runner knows the steps that a `build` script counts on, such as `generate`."""
        runner, name = tools.task_runner(workspace.root), workspace.package.manifest.name
        if runner is None or workspace.package.folder == workspace.root:
            _run_build_scripts(workspace, tool, shell)
            return
        folder = workspace.package.folder
        argv = [part.format(name=name, project=nx_name(folder) or name) for part in runner.build]
        try:
            shell.with_variables(runner.variables).run(
                [*tool.run_program, *argv],
                workspace.root,
                f"{argv[0]} cannot build {name}.",
                f"{_OWN_COMMAND} Its tools may also need --install-scripts.",
            )
        except LimitError:
            raise
        except MeasureError as failure:
            # Its tasks may take in more than the package needs, such as a check or a website.
            self.settings.say(f"{failure.message}\nTrying the packages' own build scripts instead.")
            try:
                _run_build_scripts(workspace, tool, shell)
            except MeasureError as error:
                raise (error if isinstance(error, LimitError) else failure) from None

    def _take(self, tarballs: Sequence[Path], members: Sequence[WorkspacePackage]) -> list[Archive]:
        archives = list(map(_checked, tarballs))
        names = [archive.name for archive in archives]
        package, *siblings = (member.manifest.name for member in members)
        if package not in names or len(set(names)) < len(names):
            raise MeasureError(
                f"The build command left tarballs of {', '.join(names)}.",
                f"Leave one of {package} in $DIFFCUT_OUT, and at most one of each sibling.",
            )
        for name in siblings:
            if name not in names:
                self.settings.say(f"The build command did not pack {name}, so a release is used.")
        return sorted(archives, key=lambda archive: archive.name != package)


def _run_build_scripts(workspace: Workspace, tool: Tool, shell: Shell) -> None:
    builds = [member for member in workspace.build_order() if "build" in member.manifest.scripts]
    root = read_manifest(workspace.root)
    if not builds and root and "build" in root.scripts:
        builds = [WorkspacePackage(workspace.root, root)]
    for member in builds:
        what = f"The build script of {member.manifest.name or 'the repository'} failed."
        hint = f"{_OWN_COMMAND} Its tools may also need --install-scripts."
        shell.run([tool.program, "run", "build"], member.folder, what, hint)


def _pack(member: WorkspacePackage, tool: Tool, shell: Shell) -> tuple[str, Path]:
    name, scratch = member.manifest.name, Path(tempfile.mkdtemp(dir=shell.steps.results))
    what = f"{tool.program} cannot pack {name}."
    shell.run([part.format(out=scratch) for part in tool.pack], member.folder, what, _OWN_COMMAND)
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
