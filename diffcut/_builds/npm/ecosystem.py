"""npm, behind the interface that it shares with PyPI."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from diffcut._builds.ecosystem import (
    Archive,
    Interpreter,
    Launch,
    Lock,
    Project,
    Recipe,
    Settings,
)
from diffcut._builds.npm import choices, installed, locks, manifest, projects
from diffcut._builds.npm.access import RegistryAccess, parse_access
from diffcut._builds.npm.building import TarballBuilder
from diffcut._builds.npm.lockfile import Lockfile
from diffcut._builds.npm.npmrc import read_user_settings
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.runtimes import Nodes
from diffcut._builds.npm.shell import open_shell
from diffcut._builds.npm.versions import SCHEME
from diffcut._common.errors import GuardError, LimitError, MeasureError, UsageError
from diffcut._guard.current import Catalog, Scheme
from diffcut._probe.imports import lay_out
from diffcut._probe.probe import Probe
from diffcut._system.files import ENVS
from diffcut._system.http_client import Network


class Npm:
    scheme: Scheme = SCHEME
    installer = "npm"
    read_archive = staticmethod(manifest.read_archive)
    find_project = staticmethod(projects.find_project)
    all_projects = staticmethod(projects.all_projects)
    siblings = staticmethod(projects.siblings)
    read_back = staticmethod(installed.read_back)

    def __init__(self, settings: Settings) -> None:
        if settings.installer not in (None, self.installer):
            raise UsageError(
                f"--installer {settings.installer} cannot install an npm package.",
                "Leave it out: npm packages are installed with npm.",
            )
        self.sandbox = settings.sandbox
        self._settings = settings
        self._cache = settings.cache
        self._nodes = Nodes(settings)
        self._said: set[str] = set()

    @property
    def identity(self) -> str:
        scopes = [f"{scope}={url}" for scope, url in sorted(self._access.scopes.items())]
        scripts = ["install-scripts"] if self._settings.install_scripts else []
        return " ".join(["npm", self._access.registry or "default", *scopes, *scripts])

    def catalog(self, name: str) -> Catalog:
        return self._registry.catalog(name)

    def network(self, url: str) -> Network:
        return self._access.network()

    def installed_here(self, name: str) -> str | None:
        return installed.installed_from(Path.cwd(), SCHEME.normalise(name))

    def interpreter(self, needs: Mapping[str, str]) -> Interpreter:
        return self._nodes.choose(needs)

    def download(self, name: str, version: str, interpreter: Interpreter) -> Archive:
        return self._registry.download(name, version)

    def prepare(self, archive: Archive, interpreter: Interpreter) -> Archive:
        return archive

    def stated_version(self, project: Project) -> str | None:
        found = manifest.read_manifest(project.folder)
        return found.version if found else None

    def build_project(
        self, project: Project, interpreter: Interpreter, command: str | None, out: Path
    ) -> Sequence[Archive]:
        builder = TarballBuilder(self._settings, self._access, self._registry, self._nodes)
        return builder.build(project, interpreter, command, out)

    def resolve(self, recipe: Recipe, prefer: Lock | None, free: frozenset[str]) -> Lock:
        seed = locks.seed_from(Lockfile.from_lock(prefer), recipe, free) if prefer else None
        scripts = self._settings.install_scripts
        who = f"Resolving {recipe.package.name}"
        with open_shell(recipe.interpreter, self._access, self._settings, who) as shell:
            try:
                tree = locks.resolve(recipe, seed, shell, scripts)
            except MeasureError as error:
                if seed is None or isinstance(error, LimitError):
                    raise
                # npm will not move a locked peer dependency to make room for a new one.
                seed = None
                tree = locks.resolve(recipe, seed, shell, scripts)
        choices.check_not_held_back(recipe, tree, seed, self._registry)
        if recipe.as_of:
            choices.check_dated(tree, self._registry)
        for surprise in choices.surprises(recipe, tree):
            self._say_once(surprise)
        return tree.to_lock(recipe.package.name)

    def install(self, recipe: Recipe, lock: Lock, folder: Path) -> None:
        scripts = self._settings.install_scripts
        who = f"Installing {recipe.package.name}"
        with open_shell(recipe.interpreter, self._access, self._settings, who) as shell:
            shell = shell.allowing(write=[folder])
            locks.install(recipe, Lockfile.from_lock(lock), folder, shell, scripts)

    def compile(self, folder: Path, interpreter: Interpreter) -> None:
        """Node keeps no compiled code."""

    def launch(self, folder: Path, interpreter: Interpreter, probe: Probe, place: Path) -> Launch:
        # Node resolves imports from a file's real path, so the probe runs as a copy.
        copy = lay_out(probe.imports, place) / f"{probe.path.stem}.mjs"
        for path in place.rglob("package.json"):
            installed.keep_from_shadowing(path, folder)
        (place / "node_modules").symlink_to(folder.resolve() / "node_modules")
        if not (place / "package.json").exists():
            (place / "package.json").write_text("{}", encoding="utf-8")
        copy.write_text(probe.text, encoding="utf-8")
        modules = installed.modules_above(folder) or installed.modules_above(place)
        if modules and not self.sandbox.confines:
            self._say_once(
                f"Node will look in {modules} for any import that an environment lacks. "
                "To rule that out, set DIFFCUT_CACHE_DIR to a folder elsewhere."
            )
        argv = (interpreter.executable, ENVS / "node_worker.mjs", copy, probe.path.resolve())
        return Launch(tuple(map(str, argv)))

    @cached_property
    def _access(self) -> RegistryAccess:
        return parse_access(read_user_settings(), self._settings.index_url)

    @cached_property
    def _registry(self) -> Registry:
        return Registry(self._access, self._default_registry, self._cache)

    def _default_registry(self) -> str:
        """npm's own default. Starting npm is slow, so it is asked once for each cache."""

        def ask(folder: Path) -> None:
            node = self._nodes.choose({})
            with open_shell(node, parse_access({}, None), self._settings, "npm") as shell:
                url = shell.run(
                    ["npm", "config", "get", "registry", "--prefix", shell.steps.home],
                    shell.steps.home,
                    "npm cannot say which registry it uses.",
                    "Name one with --index-url.",
                )
            (folder / "url").write_text(url.strip().rstrip("/") + "/", encoding="utf-8")

        try:
            kept = self._cache.entry("npm-default", "url", ask, lambda f: (f / "url").is_file())
        except MeasureError as error:  # Without its address, the registry cannot be asked.
            raise GuardError(error.message, error.hint) from None
        return (kept / "url").read_text(encoding="utf-8")

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._settings.say(text)
