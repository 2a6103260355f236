"""Setting up a change's tests in Python: an environment for each side, with that side's wheel."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Archive, BuildContext, Interpreter, Lock, Project, Recipe
from diffcut._builds.environments import Environment, build_one
from diffcut._builds.origins import Unbuilt
from diffcut._builds.pypi.installed import python_in
from diffcut._builds.pypi.projects import find_project, local_sources
from diffcut._builds.pypi.suite_needs import locked_versions, requirements_for
from diffcut._builds.suites import PAIR, Batch, Order, SuiteJob
from diffcut._common import limits
from diffcut._model.verdicts import Side
from diffcut._sandbox.steps import Steps
from diffcut._system.files import ENVS
from diffcut._system.process import side_by_side

_MODULE = re.compile(r"""(?:\b(?:from|import) +|importorskip\(["'])(\w+)""")
_PIN = re.compile(r"==([\w.]+)")
_FRAMEWORK = re.compile(r"(?m)^(?:from|import) .*?\b(unittest|pytest)\b|^(?:async )?def test")
_REFUSAL = """\
import sys
def refuse(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith({ends!r}):
        raise ImportError("the changed code was loaded")
sys.addaudithook(refuse)
"""


@dataclass
class _Side:
    job: SuiteJob
    side: Side
    project: Project
    """In the copy in which the tests run. Wheels are built from the tree as it was committed."""
    python: Interpreter
    context: BuildContext
    wheels: Sequence[Archive] = ()
    """The package's, and then those of the siblings that it needs."""

    def build(self) -> None:
        self.wheels = self._pack(self.project.name, self.project.folder, self.job.build_command)

    def install(self, wanted: Sequence[Requirement], pins: dict[str, str]) -> Environment:
        wheels, lines = {each.name: each for each in self.wheels}, set()
        sources = local_sources(self.project)
        pins = pins | locked_versions(self.project)
        for each in map(copy, wanted):
            folder = sources.get(each.name, Path("/")).resolve()
            is_local = folder.is_relative_to(self.project.root) and folder.is_dir()
            if is_local and each.name not in wheels:
                wheels |= {
                    it.name: it for it in self._pack(each.name, folder) if it.name not in wheels
                }
            if each.name in wheels:  # Within one commit, any versions go together.
                each.specifier = SpecifierSet()
            # A pin counts as a lock file's does, since it may lag behind what the package needs.
            if pinned := _PIN.fullmatch(str(each.specifier)):
                pins[each.name], each.specifier = pinned[1], SpecifierSet()
            lines.add(str(each))
        package, *siblings = wheels.values()
        requirements = (*sorted(lines), *self.job.requirements)
        recipe = Recipe(self.python, package, tuple(siblings), requirements, self.job.as_of)
        return build_one(recipe, Lock(pins, json.dumps(pins)), self.context)

    def _pack(self, name: str, folder: Path, command: str | None = None) -> list[Archive]:
        tree = self.job.trees[self.side]
        project = Project(tree.folder, tree.folder / folder.relative_to(self.project.root), name)
        return Unbuilt(tree, project, command).pack(self.python, self.context)


class PythonSuite:
    def __init__(
        self,
        job: SuiteJob,
        context_for: Callable[[str], BuildContext],
        open_steps: Callable[[Interpreter], Steps],
    ) -> None:
        self._job, self._open_steps = job, open_steps
        self.batches = [self._set_up(it, context_for(it.name)) for it in job.files]

    def build(self) -> bool:
        return False

    @contextmanager
    def unloadable(self, batch: Batch) -> Iterator[Batch | None]:
        # A wheel leaves out the folders above a package, such as `src`.
        paths = [self._job.copies["candidate"] / it for it in self._job.code if it.endswith(".py")]
        depths = (1 + path.with_name("__init__.py").exists() for path in paths)
        ends = tuple("/" + "/".join(it.parts[-n:]) for it, n in zip(paths, depths, strict=True))
        (folder := batch.steps.folder / "refusal").mkdir(exist_ok=True)
        (folder / "sitecustomize.py").write_text(_REFUSAL.format(ends=ends), encoding="utf-8")
        steps = batch.steps.with_variables({"PYTHONPATH": str(folder)})
        yield replace(batch, steps=steps) if ends else None

    def _set_up(self, project: Project, context: BuildContext) -> Mapping[Side, Batch]:
        job, files = self._job, self._job.files[project]
        place = project.folder.relative_to(project.root).as_posix()
        projects = {side: find_project(job.copies[side], project.name, place) for side in PAIR}
        ranges = {f"{project.name} on the {side}": it.requires for side, it in projects.items()}
        python = context.ecosystem.interpreter({who: it for who, it in ranges.items() if it})
        sides = [_Side(job, side, projects[side], python, context) for side in PAIR]
        side_by_side(_Side.build, sides)

        tests = self._texts(files)
        above = {str(folder / "conftest.py") for it in files for folder in Path(it).parents}
        texts = (*tests, *self._texts([*above, *job.code]))
        named = {canonicalize_name(it) for text in texts for it in _MODULE.findall(text)}
        old, new = (requirements_for(it.project, it.wheels[0], named) for it in sides)
        if any({*_FRAMEWORK.findall(text)} != {"unittest"} for text in tests):
            new.append(Requirement("pytest"))
        # The baseline also gets what the change adds for the sake of its tests.
        known = {each.name for each in old} - {project.name}
        wanted = [*old, *(it for it in new if it.name not in known)], new
        pins = locked_versions(projects["candidate"])
        pairs = zip(sides, wanted, strict=True)
        built = side_by_side(lambda pair: pair[0].install(pair[1], pins), pairs)
        has_pytest = all("pytest" in each.contents.dependencies for each in built)
        runner = "pytest" if has_pytest else "unittest"
        return {
            side: self._batch(side, runner, files, projects[side], environment)
            for side, environment in zip(PAIR, built, strict=True)
        }

    def _batch(
        self, side: Side, runner: str, files: Sequence[str], project: Project, built: Environment
    ) -> Batch:
        # Tests may import the tree in place of the wheel, and a build adds files such as a version.
        for path in built.contents.own:
            target = project.folder / path.partition("site-packages/")[2]
            if target.parent != project.folder and target.parent.is_dir() and not target.exists():
                shutil.copyfile(built.folder / path, target)
        steps = self._open_steps(built.recipe.interpreter).for_tests(built.folder / "bin")
        steps = steps.allowing(read=[built.folder, ENVS], write=[project.root])
        lacking = sorted(self._job.added_words) if side == "baseline" else []

        def argv(order: Order) -> list[str | Path]:
            job = {**order._asdict(), "runner": runner, "top": project.root, "files": files}
            job |= {"may_lack": lacking, "seconds_for_old": limits.OLD_TESTS_SECONDS}
            text = json.dumps(job, default=str)
            (path := steps.folder / "tests.json").write_text(text, encoding="utf-8")
            return [python_in(built.folder), ENVS / "python_tests.py", path]

        return Batch(runner, files, steps, project.folder, argv, ends_hung_tests=True)

    def _texts(self, files: Sequence[str]) -> list[str]:
        paths = (self._job.copies["candidate"] / it for it in files if it.endswith(".py"))
        return [path.read_text("utf-8", "replace") for path in paths if path.is_file()]
