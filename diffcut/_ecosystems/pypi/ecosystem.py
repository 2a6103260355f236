"""PyPI behind the ecosystem interface."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from diffcut._core.errors import MeasureError, UsageError
from diffcut._core.redact import redact
from diffcut._core.releases import Catalog, Scheme
from diffcut._ecosystems.base import (
    Archive,
    Installed,
    Interpreter,
    Launch,
    Lock,
    Project,
    Recipe,
    Settings,
)
from diffcut._ecosystems.pypi import archives, environments, interpreters, locks, projects
from diffcut._ecosystems.pypi.building import Builder
from diffcut._ecosystems.pypi.config import choose_indexes
from diffcut._ecosystems.pypi.downloads import choose_file, fetch_file
from diffcut._ecosystems.pypi.indexes import Indexes
from diffcut._ecosystems.pypi.installer import Installer
from diffcut._ecosystems.pypi.lookup import list_files
from diffcut._ecosystems.pypi.pages import File, catalog_of
from diffcut._ecosystems.pypi.toolbox import Toolbox
from diffcut._ecosystems.pypi.versions import SCHEME
from diffcut._ecosystems.pypi.with_pip import Pip
from diffcut._ecosystems.pypi.with_uv import Uv
from diffcut._system.files import digest

_INSTALLERS: dict[str, Installer] = {"uv": Uv(), "pip": Pip()}


class PyPI:
    def __init__(self, settings: Settings) -> None:
        if settings.installer and settings.installer not in _INSTALLERS:
            raise UsageError(
                f"'{settings.installer}' is not an installer for Python packages.",
                f"Give --installer {' or '.join(_INSTALLERS)}.",
            )
        self._settings = settings
        self._chosen: Indexes | None = None
        self._choosing = threading.Lock()
        self._files: dict[str, list[File]] = {}

    @property
    def scheme(self) -> Scheme:
        return SCHEME

    @property
    def installer(self) -> str:
        return self._settings.installer or "uv"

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

    def installed_here(self, name: str) -> str | None:
        return interpreters.installed_version(SCHEME.normalise(name), self._settings.python)

    def interpreter(self, needs: Mapping[str, str]) -> Interpreter:
        return interpreters.choose_interpreter(needs, self._settings.python)

    def download(self, name: str, version: str, interpreter: Interpreter) -> Archive:
        name = SCHEME.normalise(name)
        files = self._files.get(name) or list_files(name, self._indexes)
        file = choose_file(name, version, files, interpreter)
        path = fetch_file(file, self._indexes, self._settings.cache)
        try:
            archive = archives.read_archive(path)
        except UsageError as error:
            raise MeasureError(error.message, "Measure another release.") from None
        if archive.name != name or not SCHEME.identical(archive.version, version):
            raise MeasureError(
                f"The index's {path.name} really holds {archive.name} {archive.version}.",
                "Measure another release, or tell whoever runs the index.",
            )
        return archive if file.is_wheel else self.prepare(archive, interpreter)

    def read_archive(self, path: Path) -> Archive:
        return archives.read_archive(path)

    def prepare(self, archive: Archive, interpreter: Interpreter) -> Archive:
        cache, say = self._settings.cache, self._settings.say
        if archives.is_wheel(archive.path):
            return archives.keep_wheel(archive, cache)

        def build(out: Path) -> None:
            say(f"Building {archive.name} {archive.version} from its sdist.")
            with self._toolbox() as box:
                Builder(box, interpreter, out, say).from_sdist(archive)

        key = digest(archive.sha256, interpreter)
        folder = cache.entry("sdist-wheels", key, build, lambda it: any(it.glob("*.whl")))
        return archives.read_archive(next(folder.glob("*.whl")))

    def find_project(self, root: Path, name: str, subdirectory: str | None) -> Project:
        return projects.find_project(root, name, subdirectory)

    def stated_version(self, project: Project) -> str | None:
        return projects.stated_version(project)

    def build_project(
        self, project: Project, interpreter: Interpreter, command: str | None, out: Path
    ) -> Sequence[Archive]:
        out.mkdir(parents=True, exist_ok=True)
        with self._toolbox() as box:
            builder = Builder(box, interpreter, out.absolute(), self._settings.say)
            return builder.from_tree(project, command)

    def resolve(self, recipe: Recipe, prefer: Lock | None, free: frozenset[str]) -> Lock:
        with self._toolbox() as box:
            return locks.resolve(_INSTALLERS[self.installer], box, recipe, prefer, free)

    def install(self, recipe: Recipe, lock: Lock, folder: Path) -> None:
        with self._toolbox() as box:
            locks.install(_INSTALLERS[self.installer], box, recipe, lock, folder)

    def read_back(self, folder: Path) -> Sequence[Installed]:
        return environments.read_back(folder)

    def launch(
        self, folder: Path, interpreter: Interpreter, probe: Path, text: str, scratch: Path
    ) -> Launch:
        return environments.launch(folder, probe, text, scratch)

    @property
    def _indexes(self) -> Indexes:
        settings = self._settings
        with self._choosing:
            if self._chosen is None:
                self._chosen = choose_indexes(settings.index_url, self.installer, settings.say)
            return self._chosen

    def _toolbox(self) -> AbstractContextManager[Toolbox]:
        return Toolbox.open(self._settings.cache, self._indexes)
