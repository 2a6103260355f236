"""PyPI behind the ecosystem interface."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from diffcut._builds.ecosystem import (
    Archive,
    BuildContext,
    Interpreter,
    Lock,
    Project,
    Recipe,
    Settings,
)
from diffcut._builds.pypi import archives, installed, locks, projects, runtimes
from diffcut._builds.pypi.access import Indexes
from diffcut._builds.pypi.building import WheelBuilder
from diffcut._builds.pypi.config import choose_indexes
from diffcut._builds.pypi.pages import IndexFile, catalog_of
from diffcut._builds.pypi.registry import choose_file, fetch_file, list_files
from diffcut._builds.pypi.step import Step, open_step
from diffcut._builds.pypi.suite import PythonSuite
from diffcut._builds.pypi.versions import SCHEME
from diffcut._builds.suites import Suite, SuiteJob
from diffcut._common.errors import MeasureError, UnknownPackageError, UsageError
from diffcut._common.redact import redact
from diffcut._guard.current import Catalog, Releases
from diffcut._sandbox.paths import borrowed_objects
from diffcut._system.files import digest
from diffcut._system.http_client import Network

_INSTALLERS = ("uv", "pip")


class PyPI:
    scheme = SCHEME
    read_archive = staticmethod(archives.read_archive)
    find_project = staticmethod(projects.find_project)
    stated_version = staticmethod(projects.stated_version)
    siblings = staticmethod(projects.local_sources)
    all_projects = staticmethod(projects.all_projects)
    read_back = staticmethod(installed.read_back)
    launch = staticmethod(installed.launch)

    def __init__(self, settings: Settings) -> None:
        if settings.installer and settings.installer not in _INSTALLERS:
            raise UsageError(
                f"'{settings.installer}' is not an installer for Python packages.",
                f"Give --installer {' or '.join(_INSTALLERS)}.",
            )
        self.installer = settings.installer or "uv"
        self.sandbox = settings.sandbox
        self._settings = settings
        self._files: dict[str, list[IndexFile]] = {}

    @property
    def identity(self) -> str:
        indexes = self._indexes
        places = [(redact(index.url).rstrip("/"), index.flat) for index in indexes.ordered]
        # A digest, since some indexes carry a token in their path.
        return f"{self.installer}-{digest(places, indexes.first_wins, indexes.pip_options)}"

    def catalog(self, name: str) -> Catalog:
        name = SCHEME.normalise(name)
        self._files[name] = list_files(name, self._indexes)
        return catalog_of(name, self._files[name])

    def network(self, url: str) -> Network:
        return self._indexes.network(url)

    def installed_here(self, name: str) -> str | None:
        return runtimes.installed_version(SCHEME.normalise(name), self._settings.python)

    def interpreter(self, needs: Mapping[str, str]) -> Interpreter:
        return runtimes.choose_interpreter(needs, self._settings.python)

    def download(self, name: str, version: str, interpreter: Interpreter) -> Archive:
        name = SCHEME.normalise(name)
        files = self._files.get(name) or list_files(name, self._indexes)
        file = choose_file(name, version, files, interpreter)
        path = fetch_file(file, self._indexes, self._settings.cache)
        try:
            archive = archives.read_archive(path)
        except UsageError as error:
            raise MeasureError(error.message, "Measure another release.") from None
        archive.confirm(name, version, SCHEME)
        return archive if file.is_wheel else self.prepare(archive, interpreter)

    def prepare(self, archive: Archive, interpreter: Interpreter) -> Archive:
        cache, say = self._settings.cache, self._settings.say
        if archives.is_wheel(archive.path):
            return archives.keep_wheel(archive, cache)

        def build(out: Path) -> None:
            say(f"Building {archive.title} from its sdist.")
            with self._step(f"The build of {archive.name}", interpreter, out) as step:
                WheelBuilder(step, out, say).from_sdist(archive)

        key = digest(archive.sha256, interpreter, self.identity, self.sandbox.identity)
        folder = cache.entry("sdist-wheels", key, build, lambda it: any(it.glob("*.whl")))
        return archives.read_archive(next(folder.glob("*.whl")))

    def build_project(
        self, project: Project, interpreter: Interpreter, command: str | None, out: Path
    ) -> Sequence[Archive]:
        out.mkdir(parents=True, exist_ok=True)
        with self._step(f"The build of {project.name}", interpreter, out, project.root) as step:
            step = step.allowing(read=borrowed_objects(project.root))
            return WheelBuilder(step, out.absolute(), self._settings.say).from_tree(
                project, command
            )

    def resolve(self, recipe: Recipe, prefer: Lock | None, free: frozenset[str]) -> Lock:
        with self._step(f"Resolving {recipe.package.name}", recipe.interpreter) as step:
            return locks.resolve(self.installer, step, recipe, prefer, free)

    def install(self, recipe: Recipe, lock: Lock, folder: Path) -> None:
        with self._step(f"Installing {recipe.package.name}", recipe.interpreter, folder) as step:
            locks.install(self.installer, step, recipe, lock, folder)

    def compile(self, folder: Path, interpreter: Interpreter) -> None:
        with self._step("Compiling an environment", interpreter) as step:
            installed.compile_all(step, folder)

    def is_code(self, path: str) -> bool:
        return path.endswith(".py")

    def set_up_tests(self, job: SuiteJob, stack: ExitStack) -> Suite:
        def context_for(name: str) -> BuildContext:
            with suppress(UnknownPackageError):
                self.catalog(name)  # It tells from which servers the index has its files fetched.
            given = job.context
            releases = Releases(SCHEME, name)
            return BuildContext(
                self, releases, cache=given.cache, scratch=given.scratch, say=given.say
            )

        def open_steps(python: Interpreter) -> Step:
            return stack.enter_context(self._step("A run of the tests", python))

        return PythonSuite(job, context_for, open_steps)

    @cached_property
    def _indexes(self) -> Indexes:
        return choose_indexes(self._settings.index_url, self.installer, self._settings.say)

    @contextmanager
    def _step(self, who: str, interpreter: Interpreter, *writable: Path) -> Iterator[Step]:
        files = [file.url for listed in [*self._files.values()] for file in listed]
        with open_step(self._settings, self._indexes, who, interpreter, files) as step:
            yield step.allowing(write=writable)
