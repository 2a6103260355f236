"""Setting up a change's tests in JavaScript: each side's tree is installed as its makers do it."""

import filecmp
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from diffcut._builds.ecosystem import Project
from diffcut._builds.npm.building import TarballBuilder
from diffcut._builds.npm.manifest import read_manifest
from diffcut._builds.npm.projects import Workspace
from diffcut._builds.npm.runners import Call
from diffcut._builds.npm.tools import Tool
from diffcut._builds.suites import PAIR, Batch, SuiteJob
from diffcut._common.errors import MeasureError
from diffcut._model.verdicts import Side
from diffcut._sandbox.paths import borrowed_objects, remove_ways_out
from diffcut._sandbox.steps import Steps
from diffcut._system.process import side_by_side

CODE = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?\Z")
_REFUSAL = b'throw new Error("the changed code was loaded");\n'


class _Package(NamedTuple):
    workspace: Workspace
    tool: Tool
    steps: Steps


class JavaScriptSuite:
    def __init__(self, job: SuiteJob, builder: TarballBuilder, stack: ExitStack) -> None:
        self._job, self._builder, self._is_built = job, builder, False
        self._packages = {side: dict(self._open(side, stack)) for side in PAIR}
        self.batches = [
            {side: self._batch(side, project, file) for side in PAIR}
            for project, files in job.files.items()
            for file in files
        ]
        if job.has_command or any(each["candidate"].argv for each in self.batches):
            self._on_both_sides("Installing what the tests need", builder.install)

    def build(self) -> bool:
        """Most tests import the source, but they may reach a sibling through its built files."""
        if self._is_built:
            return False
        self._is_built = True
        self._on_both_sides("Building for the tests", self._build)
        return True

    @contextmanager
    def unloadable(self, batch: Batch) -> Iterator[Batch | None]:
        texts = {path: path.read_bytes() for path in self._changed_code()}
        for path, text in texts.items():
            path.write_bytes(_REFUSAL + text)
        yield batch if texts else None
        remove_ways_out(self._job.copies["candidate"])
        for path, text in texts.items():
            path.write_bytes(text)

    def _changed_code(self) -> Iterator[Path]:
        """The source, and all that was built from it."""
        old, new = (self._job.copies[side] for side in PAIR)
        for each in (old, new):
            remove_ways_out(each)
        for folder, folders, files in os.walk(new):
            folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
            for path in (Path(folder, name) for name in files if CODE.search(name)):
                other = old / path.relative_to(new)
                if path.is_file() and not (other.is_file() and filecmp.cmp(path, other, False)):
                    yield path

    def _open(self, side: Side, stack: ExitStack) -> Iterator[tuple[Project, _Package]]:
        """The packages of one workspace share their tools and downloads."""
        top, opened = self._job.copies[side], dict[Path, tuple[Tool, Steps]]()
        for project in self._job.files:
            folder = top / project.folder.relative_to(project.root)
            if not read_manifest(folder):
                raise MeasureError(f"The {side} has no package {project.name}.")
            workspace = Workspace.around(Project(top, folder, project.name))
            if workspace.root not in opened:
                needs = {project.name: project.requires} if project.requires else {}
                opening = self._builder.open(workspace, self._builder.nodes.choose(needs), None)
                tool, steps = stack.enter_context(opening)
                opened[workspace.root] = (
                    tool,
                    steps.allowing(read=borrowed_objects(top), write=[top]),
                )
            yield project, _Package(workspace, *opened[workspace.root])

    def _on_both_sides(self, doing: str, step: Callable[[Workspace, Tool, Steps], None]) -> None:
        def on_one(packages: Mapping[Project, _Package]) -> None:
            for workspace, tool, steps in packages.values():
                step(workspace, tool, steps.within(steps.sandbox.build_seconds))

        with self._job.context.step(doing):
            side_by_side(on_one, self._packages.values())

    def _build(self, workspace: Workspace, tool: Tool, steps: Steps) -> None:
        if command := self._job.build_command:
            steps = steps.with_variables({"DIFFCUT_OUT": str(steps.results)})
            top = next(it for it in self._job.copies.values() if workspace.root.is_relative_to(it))
            steps.run_in_shell(command, top, "The build command failed.", "")
        else:
            self._builder.run_builds(workspace, tool, steps)

    def _batch(self, side: Side, project: Project, file: str) -> Batch:
        workspace, _, steps = self._packages[side][project]
        path, folder = self._job.copies[side] / file, workspace.package.folder
        manifests = [*filter(None, (workspace.package, read_manifest(workspace.root)))]
        call = Call.find(path.read_text("utf-8", "replace"), manifests)
        steps = steps.for_tests(*(each.folder / "node_modules/.bin" for each in manifests))
        if call is None:
            return Batch("", [file], steps, folder, None)
        # A package with no tests of its own in its scripts leaves them to the workspace.
        if call.script and all(call.script not in it for it in workspace.package.scripts.values()):
            folder = workspace.root
        steps = steps.with_variables(call.variables)
        return Batch(call.runner.name, [file], steps, folder, partial(call.argv, path))
