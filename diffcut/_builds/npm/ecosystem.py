"""npm, behind the interface that it shares with PyPI."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from diffcut._builds.ecosystem import Archive, Interpreter, Launch, Lock, Project, Recipe, Settings
from diffcut._builds.npm import choices, installed, manifest, projects
from diffcut._builds.npm.building import TarballBuilder
from diffcut._builds.npm.lockfile import Lockfile
from diffcut._builds.npm.locks import RootProject
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.runtimes import Nodes
from diffcut._builds.npm.shell import open_shell
from diffcut._builds.npm.suite import CODE, JavaScriptSuite
from diffcut._builds.npm.versions import SCHEME
from diffcut._builds.suites import Suite, SuiteJob
from diffcut._common.errors import UsageError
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
        self._nodes = Nodes(settings)
        self._registry = Registry(settings, self._nodes)
        self._said: set[str] = set()

    @property
    def identity(self) -> str:
        access = self._registry.access
        scopes = [f"{scope}={url}" for scope, url in sorted(access.scopes.items())]
        scripts = ["install-scripts"] if self._settings.install_scripts else []
        return " ".join(["npm", access.registry or "default", *scopes, *scripts])

    def catalog(self, name: str) -> Catalog:
        return self._registry.catalog(name)

    def network(self, url: str) -> Network:
        return self._registry.access.network()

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
        builder = TarballBuilder(self._settings, self._registry, self._nodes)
        return builder.build(project, interpreter, command, out)

    def resolve(self, recipe: Recipe, prefer: Lock | None, free: frozenset[str]) -> Lock:
        with self._root_project(recipe, "Resolving") as root:
            tree, seed = root.resolve(prefer, free)
            choices.check_not_held_back(root, tree, seed, self._registry)
            if recipe.as_of:
                choices.check_dated(tree, self._registry)
            for surprise in choices.surprises(root, tree):
                self._say_once(surprise)
        return tree.to_lock(recipe.package.name)

    def install(self, recipe: Recipe, lock: Lock, folder: Path) -> None:
        with self._root_project(recipe, "Installing") as root:
            root.install(Lockfile.from_lock(lock), folder)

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

    def is_code(self, path: str) -> bool:
        return CODE.search(path) is not None

    def set_up_tests(self, job: SuiteJob, stack: ExitStack) -> Suite:
        builder = TarballBuilder(self._settings, self._registry, self._nodes)
        return JavaScriptSuite(job, builder, stack)

    @contextmanager
    def _root_project(self, recipe: Recipe, doing: str) -> Iterator[RootProject]:
        who = f"{doing} {recipe.package.name}"
        with open_shell(recipe.interpreter, self._registry.access, self._settings, who) as steps:
            yield RootProject(recipe, steps, self._settings.install_scripts)

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._settings.say(text)
