"""The one interface behind which PyPI and npm sit, and what every step of building needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from diffcut._common.errors import MeasureError
from diffcut._guard.current import Catalog, Releases, Scheme
from diffcut._probe.probe import Probe
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system import process
from diffcut._system.cache import Cache
from diffcut._system.http_client import Network

if TYPE_CHECKING:
    from diffcut._builds.suites import Suite, SuiteJob


@dataclass(frozen=True)
class Settings:
    """The user's choices that concern registries, installers and runtimes."""

    cache: Cache
    say: Callable[[str], None] = lambda _: None
    """Tells the user of a slow or surprising step."""
    index_url: str | None = None
    installer: str | None = None
    python: str | None = None
    node: str | None = None
    install_scripts: bool = False
    sandbox: Sandbox = field(default_factory=Sandbox)


@dataclass(frozen=True)
class Interpreter:
    name: str
    """"Python" or "Node"."""
    version: str
    executable: Path


@dataclass(frozen=True)
class Archive:
    """A wheel, an sdist or an npm tarball, with what its own metadata says."""

    path: Path
    name: str
    """Normalised."""
    version: str
    sha256: str
    requires: str | None = None

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"

    def confirm(self, name: str, version: str, scheme: Scheme) -> None:
        """Refuse a registry's file that is not the release which it was listed as."""
        if self.name != name or not scheme.identical(self.version, version):
            raise MeasureError(
                f"The file for {name} {version} really holds {self.title}.",
                "Measure another release, or try another registry with --index-url.",
            )


@dataclass(frozen=True)
class Project:
    """A package's source, inside a tree that may hold others."""

    root: Path
    folder: Path
    name: str
    requires: str | None = None
    is_private: bool = False
    """Whether its manifest says that it is never published."""


@dataclass(frozen=True)
class Recipe:
    """All that decides what an environment holds."""

    interpreter: Interpreter
    package: Archive
    siblings: tuple[Archive, ...] = ()
    """Built from the same commit. Each replaces every published copy of itself."""
    requirements: tuple[str, ...] = ()
    """The probe's dependencies and the user's pins."""
    as_of: datetime | None = None
    """Nothing published later is chosen. The archives above are exempt."""

    @property
    def archives(self) -> tuple[Archive, ...]:
        return self.package, *self.siblings


@dataclass(frozen=True)
class Lock:
    """A finished resolution."""

    pins: dict[str, str]
    """Each dependency's version by normalised name; several copies are joined with ", "."""
    text: str
    """What `install` needs, in the ecosystem's own form. It holds no login."""


@dataclass(frozen=True)
class Installed:
    """One copy of one package, as read from an environment."""

    name: str
    version: str
    root: Path
    files: tuple[str, ...]
    """Its code and data, relative to `root`, without metadata that an installer or packer wrote."""


@dataclass(frozen=True)
class Launch:
    """How to start a worker. The probe's function and the channel's descriptor follow `argv`."""

    argv: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict)


class Ecosystem(Protocol):
    """Methods may be called from several threads at once."""

    scheme: Scheme
    installer: str
    """The installer's name, for the report."""
    sandbox: Sandbox

    @property
    def identity(self) -> str:
        """The registries and installer settings in force, for cache keys. It holds no login."""

    def catalog(self, name: str) -> Catalog:
        """Ask the registry, never a cache.

        UnknownPackageError if it says that it has no such package. GuardError if it cannot be
        asked, or names no latest release.
        """

    def network(self, url: str) -> Network:
        """How the user's installer would reach an address."""

    def installed_here(self, name: str) -> str | None:
        """The version in the user's own environment or project."""

    def interpreter(self, needs: Mapping[str, str]) -> Interpreter:
        """One runtime within every range. The keys say who needs each, for the refusal."""

    def download(self, name: str, version: str, interpreter: Interpreter) -> Archive:
        """A release's file, checked against the registry's hash, and ready to install."""

    def read_archive(self, path: Path) -> Archive:
        """Read an archive's metadata and run none of its code. UsageError if it is no archive."""

    def prepare(self, archive: Archive, interpreter: Interpreter) -> Archive:
        """The archive in a form that installs without building: an sdist becomes a wheel."""

    def find_project(self, root: Path, name: str, subdirectory: str | None) -> Project:
        """Find a package in a source tree by its name, running none of its code."""

    def all_projects(self, root: Path) -> Iterable[Project]:
        """Every package in a source tree. One whose name only its build would tell has none."""

    def siblings(self, project: Project) -> Iterable[str]:
        """The names of the tree's other packages that may go into this one's build or install."""

    def stated_version(self, project: Project) -> str | None:
        """The version that a project's files state. None where only its build would tell."""

    def build_project(
        self, project: Project, interpreter: Interpreter, command: str | None, out: Path
    ) -> Sequence[Archive]:
        """Build into `out` the package, then the workspace siblings that it needs.

        The tree is a copy for this build alone. `command` replaces the build step.
        """

    def resolve(self, recipe: Recipe, prefer: Lock | None, free: frozenset[str]) -> Lock:
        """Choose dependencies, keeping those of `prefer` wherever they fit, except `free` ones."""

    def install(self, recipe: Recipe, lock: Lock, folder: Path) -> None:
        """Install exactly this into an empty folder that shares no file with anything else."""

    def compile(self, folder: Path, interpreter: Interpreter) -> None:
        """Do now what the runtime would cache on a first import, since a replay cannot write."""

    def read_back(self, folder: Path) -> Sequence[Installed]:
        """What is on disk. Of several copies, the one that a probe imports comes first."""

    def launch(self, folder: Path, interpreter: Interpreter, probe: Probe, place: Path) -> Launch:
        """Lay out in `place`, which is new, what a worker needs to run a probe in `folder`."""

    def is_code(self, path: str) -> bool:
        """Whether a file is in this ecosystem's language, by its name."""

    def set_up_tests(self, job: "SuiteJob", stack: ExitStack) -> "Suite":
        """From each side's own declarations. The suite lasts as long as the stack."""


@dataclass(frozen=True, kw_only=True)
class TreeContext:
    """All that it takes to fetch a source tree, before its packages are known."""

    cache: Cache
    scratch: Path
    """Removed when the run ends."""
    say: Callable[[str], None]
    _numbers: "count[int]" = field(default_factory=count)

    def step(self, text: str) -> AbstractContextManager[None]:
        """Say that something begins, and now and then that it goes on."""
        self.say(text)
        return process.reminding(self.say, f"Still {text[0].lower()}{text[1:]}")

    def new_path(self) -> Path:
        return self.scratch / f"tree-{next(self._numbers)}"


@dataclass(frozen=True)
class BuildContext(TreeContext):
    ecosystem: Ecosystem
    releases: Releases

    @property
    def package(self) -> str:
        return self.ecosystem.scheme.normalise(self.releases.name)
