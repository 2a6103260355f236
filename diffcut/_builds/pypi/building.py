"""Building wheels from an sdist or from a source tree."""

import shutil
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Archive, Project
from diffcut._builds.pypi.access import local_path
from diffcut._builds.pypi.archives import extras_of, is_wheel, read_archive, requirements_of
from diffcut._builds.pypi.projects import all_projects, build_constraints, local_sources
from diffcut._builds.pypi.runtimes import marker_values, wheel_rank
from diffcut._builds.pypi.step import Step
from diffcut._builds.pypi.with_uv import command_variables, run_uv
from diffcut._common.errors import LimitError, MeasureError
from diffcut._sandbox.paths import remove_ways_out
from diffcut._system.cache import remove

# setuptools ships whatever an earlier build left in these.
_STAGING = ("lib", "lib.*", "bdist.*", "temp.*")


@dataclass(frozen=True)
class WheelBuilder:
    step: Step
    out: Path
    say: Callable[[str], None]

    def from_sdist(self, sdist: Archive) -> Archive:
        suffix = ".zip" if zipfile.is_zipfile(sdist.path) else ".tar.gz"
        copy = self.step.folder / f"{sdist.name}-{sdist.version}{suffix}"
        shutil.copyfile(sdist.path, copy)
        # uv refuses a wheel whose version is not the one in the sdist's name.
        return self._build(sdist.name, "Mend what the log names, or give a wheel.", copy)

    def from_tree(self, project: Project, command: str | None) -> list[Archive]:
        """The package, then each sibling that it or one of its extras can need."""
        project = replace(project, root=project.root.resolve(), folder=project.folder.resolve())
        for each in (project, *all_projects(project.root)):
            _clear_staging(each.folder / "build")
        ready = self._run_command(project, command) if command else {}
        package = ready.get(project.name) or self._from_source(project)
        built = {package.name: (package, project)}
        self._add_siblings(built, ready, package.name, "")
        for extra in extras_of(package):
            try:
                self._add_siblings(built, ready, package.name, extra)
            except LimitError:
                raise
            except MeasureError as error:  # The probe may well not ask for this extra.
                cause = error.message.splitlines()[0]
                self.say(f"{cause} Its published copy stands in for {package.name}[{extra}].")
        return [wheel for wheel, _ in built.values()]

    def _add_siblings(
        self,
        built: dict[str, tuple[Archive, Project]],
        ready: dict[str, Archive],
        package: str,
        extra: str,
    ) -> None:
        pending = [(package, extra)]
        for user, users_extra in pending:
            users_wheel, project = built[user]
            sources = local_sources(project)
            for requirement in self._needed_by(users_wheel, users_extra):
                name: str = canonicalize_name(requirement.name)
                if name not in built:
                    source = sources.get(name) or local_path(requirement.url or "")
                    sibling = Project(project.root, (source or project.folder).resolve(), name)
                    wheel = ready.get(name) or (self._sibling(sibling) if source else None)
                    if not wheel:
                        continue
                    built[name] = wheel, sibling
                asked = [(name, it) for it in ("", *sorted(requirement.extras))]
                pending += [it for it in asked if it not in pending]

    def _needed_by(self, wheel: Archive, extra: str) -> Iterator[Requirement]:
        values = {**marker_values(self.step.python), "extra": extra}
        return (it for it in requirements_of(wheel) if not it.marker or it.marker.evaluate(values))

    def _sibling(self, project: Project) -> Archive | None:
        source = project.folder
        if not source.exists() or not source.is_relative_to(project.root):
            self.say(f"{project.name} is not in this source tree, so its published copy is used.")
            return None
        if source.is_dir():
            return self._from_source(project)
        archive = read_archive(Path(shutil.copy(source, self.out)))
        return archive if is_wheel(source) else self.from_sdist(archive)

    def _from_source(self, project: Project) -> Archive:
        hint = "Mend what the log names, or give a build command of your own."
        pins = self.step.option("--build-constraints", build_constraints(project))
        wheel = self._build(project.name, hint, project.folder, *pins)
        remove_ways_out(project.root, self.step.python.executable)
        return wheel

    def _build(self, name: str, hint: str, *arguments: str | Path) -> Archive:
        fresh = self.step.results / "wheels" / name
        python = self.step.python.executable
        finished = run_uv(
            self.step, "build", *arguments, "--wheel", "--python", python, "-o", fresh
        )
        self.step.check(finished, f"Cannot build {name}.", hint)
        remove_ways_out(self.out)
        if not (built := next(fresh.glob("*.whl"), None)):
            raise MeasureError(f"The build of {name} left no wheel.", hint)
        wheel = read_archive(Path(shutil.move(built, self.out / built.name)))
        if wheel.name != name:
            raise MeasureError(
                f"The source builds {wheel.name}, not {name}.",
                "Check the source, or add #subdirectory=PATH to it to say where the package is.",
            )
        return wheel

    def _run_command(self, project: Project, command: str) -> dict[str, Archive]:
        """The wheels that the user's command leaves, by name."""
        before = self._wheels_on_disk(project.root)
        step = self.step.with_variables(
            {**command_variables(self.step), "DIFFCUT_OUT": str(self.out)}
        )
        step.run_in_shell(
            command, project.root, "The build command failed.", "Mend what the log names."
        )
        remove_ways_out(self.out)
        remove_ways_out(project.root, self.step.python.executable)
        wheels: dict[str, Archive] = {}
        left = {path for path, _ in self._wheels_on_disk(project.root) - before}
        for path in sorted(left, key=self._best_first):
            inside = path if path.is_relative_to(self.out) else shutil.copy(path, self.out)
            wheel = read_archive(Path(inside))
            first = wheels.setdefault(wheel.name, wheel)
            if first.version != wheel.version:
                raise MeasureError(
                    f"The build command left {wheel.name} {first.version} and {wheel.version}.",
                    "Let it leave one version of each package.",
                )
        return wheels

    def _best_first(self, path: Path) -> tuple[bool, int, Path]:
        """Wheels that do not fit come last, and the installer then says so."""
        rank = wheel_rank(path.name, self.step.python)
        return rank is None, rank or 0, path

    def _wheels_on_disk(self, root: Path) -> set[tuple[Path, int]]:
        paths = (*self.out.rglob("*.whl"), *root.glob("**/dist/*.whl"))
        return {(path, path.stat().st_ctime_ns) for path in paths if path.is_file()}


def _clear_staging(build: Path) -> None:
    """The rest of `build/` may be the project's own scripts."""
    if build.is_symlink():  # It may lead out of our copy of the tree.
        build.unlink()
    for pattern in _STAGING:
        for path in list(build.glob(pattern)):
            remove(path)
