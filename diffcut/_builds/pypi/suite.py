"""Setting up a change's tests in Python: an environment for each side, with that side's wheel."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import BuildContext, Interpreter, Lock, Project, Recipe
from diffcut._builds.environments import Environment, build_one
from diffcut._builds.origins import Unbuilt
from diffcut._builds.pypi.installed import python_in
from diffcut._builds.pypi.projects import find_project, local_sources
from diffcut._builds.pypi.suite_needs import locked_versions, requirements_for
from diffcut._builds.suites import PAIR, Batch, Order, SuiteJob
from diffcut._model.verdicts import Side
from diffcut._sandbox.steps import Steps
from diffcut._system.files import ENVS
from diffcut._system.process import side_by_side

_MODULE = re.compile(r"""(?:\b(?:from|import) +|importorskip\(["'])(\w+)""")
_FRAMEWORK = re.compile(r"(?m)^(?:from|import) .*?\b(unittest|pytest)\b|^(?:async )?def test")
_REFUSAL = """\
import sys
def refuse(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_filename", "").endswith({ends!r}):
        raise ImportError("the changed code was loaded")
sys.addaudithook(refuse)
"""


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
        paths = (Path(each) for each in self._job.code if each.endswith(".py"))
        top = self._job.copies["candidate"]
        ends = tuple(
            f"/{path.parent.name}/{path.name}" if (top / path.parent / "__init__.py").exists()
            else f"/{path.name}"
            for path in paths
        )  # fmt: skip
        (folder := batch.steps.folder / "refusal").mkdir(exist_ok=True)
        (folder / "sitecustomize.py").write_text(_REFUSAL.format(ends=ends), encoding="utf-8")
        steps = batch.steps.with_variables({"PYTHONPATH": str(folder)})
        yield replace(batch, steps=steps) if ends else None

    def _set_up(self, project: Project, context: BuildContext) -> Mapping[Side, Batch]:
        job, files = self._job, self._job.files[project]
        place = project.folder.relative_to(project.root).as_posix()
        name = project.name
        projects = {side: find_project(job.copies[side], name, place) for side in PAIR}
        ranges = {f"{name} on the {side}": it.requires for side, it in projects.items()}
        python = context.ecosystem.interpreter({who: it for who, it in ranges.items() if it})
        tests, code = self._texts(files), self._texts(job.code)
        named = {canonicalize_name(it) for text in (*tests, *code) for it in _MODULE.findall(text)}

        def pack(side: Side, name: str, folder: Path, command: str | None = None) -> Recipe:
            tree = job.trees[side]
            own = Project(tree.folder, tree.folder / folder.relative_to(job.copies[side]), name)
            package, *siblings = Unbuilt(tree, own, command).pack(python, context)
            return Recipe(python, package, tuple(siblings), as_of=job.as_of)

        def declared(side: Side) -> tuple[Recipe, list[Requirement]]:
            recipe = pack(side, name, projects[side].folder, job.build_command)
            return recipe, requirements_for(projects[side], recipe.package, named)

        sides = dict(zip(PAIR, side_by_side(declared, PAIR), strict=True))
        is_unittest = all({*_FRAMEWORK.findall(text)} == {"unittest"} for text in tests)

        def install(side: Side) -> Environment:
            recipe, wanted = sides[side]
            # The baseline also gets what the change adds for the sake of its tests.
            known = {each.name for each in wanted} - {name}
            wanted = [*wanted, *(it for it in sides["candidate"][1] if it.name not in known)]
            archives, lines = {each.name: each for each in recipe.archives}, []
            sources = local_sources(projects[side])
            for each in (Requirement(str(it)) for it in wanted):
                folder = sources.get(each.name, Path("/")).resolve()
                is_local = folder.is_relative_to(job.copies[side]) and folder.is_dir()
                if is_local and each.name not in archives:
                    archives = {
                        it.name: it for it in pack(side, each.name, folder).archives
                    } | archives
                if each.name in archives:
                    each.specifier = SpecifierSet()
                lines.append(str(each))
            requirements = (*sorted({*lines, *["pytest"] * (not is_unittest)}), *job.requirements)
            siblings = tuple(it for it in archives.values() if it is not recipe.package)
            pins = locked_versions(projects["candidate"]) | locked_versions(projects[side])
            recipe = replace(recipe, siblings=siblings, requirements=requirements)
            return build_one(recipe, Lock(pins, json.dumps(pins)), context)

        environments = dict(zip(PAIR, side_by_side(install, PAIR), strict=True))
        has_pytest = all("pytest" in it.contents.dependencies for it in environments.values())
        runner = "pytest" if has_pytest else "unittest"
        return {it: self._batch(it, runner, files, projects[it], environments[it]) for it in PAIR}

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
            text = json.dumps({**job, "may_lack": lacking}, default=str)
            (path := steps.folder / "tests.json").write_text(text, encoding="utf-8")
            return [python_in(built.folder), ENVS / "python_tests.py", path]

        return Batch(runner, files, steps, project.folder, argv, ends_hung_tests=True)

    def _texts(self, files: Sequence[str]) -> list[str]:
        paths = (self._job.copies["candidate"] / it for it in files if it.endswith(".py"))
        return [path.read_text("utf-8", "replace") for path in paths if path.is_file()]
