"""Which packages a change touches, and which probes load them."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from diffcut._builds.ecosystem import BuildContext, Project, Settings, TreeContext
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._builds.patch import NEVER_SHIPPED, Patch
from diffcut._builds.trees import Tree
from diffcut._common.errors import UsageError
from diffcut._common.words import some
from diffcut._model.records import Unprobed
from diffcut._probe.builtin_choice import fitting_stock
from diffcut._probe.header import SUFFIXES
from diffcut._probe.loading import Listing, builtin_probes


class PackageName(NamedTuple):
    ecosystem: str
    name: str


@dataclass(frozen=True)
class Selection:
    probes: Sequence[Listing]
    touched: Sequence[PackageName] = ()
    """The packages whose code the change edits. A probe has to load each."""
    beside: Sequence[PackageName] = ()
    """Those of which it edits only what looks like tests and documents, and that have no probe."""


class NoProbeError(UsageError):
    unprobed = Unprobed(())


class Selector:
    def __init__(self, context: TreeContext) -> None:
        self._folders: dict[PackageName, Path] = {}
        self._edited: dict[PackageName, list[Path]] = defaultdict(list)
        settings = Settings(context.cache)
        self._ecosystems = {name: open_ecosystem(name, settings) for name in SUFFIXES.values()}

    def _package_of(self, probe: Listing) -> PackageName:
        scheme = self._ecosystems[probe.ecosystem].scheme
        return PackageName(probe.ecosystem, scheme.normalise(probe.package))

    def is_release_or_url(self, source: str) -> bool:
        is_version = any(each.scheme.is_version(source) for each in self._ecosystems.values())
        return is_version or source in ("latest", "previous") or "://" in source

    def in_tree(
        self, tree: Tree, files: Sequence[str] | None, known: Sequence[Listing]
    ) -> Selection:
        """`files` are those that the change edits. Without them, any package may be touched."""
        projects = self._projects(tree)
        self._folders = {name: project.folder for name, project in projects}
        probed = {*map(self._package_of, known)}
        present = {name: project for name, project in projects if name in probed}
        if files is None:
            everything = [name for name, project in projects if not project.is_private]
            return Selection(self._for(present, known), () if present else everything)
        holding: set[PackageName] = set()
        touched: dict[PackageName, None] = {}
        beside: dict[PackageName, None] = {}
        is_unplaced = False
        for file in files:
            around = [(n, p) for n, p in projects if (tree.folder / file).is_relative_to(p.folder)]
            holding |= {name for name, _ in around}
            # A Python project often has a package.json for its tools, and the other way round.
            around.sort(key=lambda it: (len(it[1].folder.parts), it[0] in probed))
            is_code = not NEVER_SHIPPED.search(file)
            if around and not around[-1][1].is_private:
                (touched if is_code else beside)[around[-1][0]] = None
                self._edited[around[-1][0]] += [tree.folder / file] * is_code
            else:
                is_unplaced |= is_code
        names = {name.name for name in holding}
        loading = {
            name: project
            for name, project in present.items()
            if name in holding or names & {*self._ecosystems[name.ecosystem].siblings(project)}
        }
        # Shared settings, such as a compiler's, can change what any package is built into.
        if is_unplaced and not (loading or touched):
            loading = present
            touched = {} if present else {n: None for n, p in projects if not p.is_private}
        rest = [name for name in beside if name not in loading and name not in touched]
        return Selection(self._for(loading, known), [*touched], rest)

    def in_archive(self, path: Path, known: Sequence[Listing]) -> Selection:
        problems = []
        for ecosystem_name, ecosystem in self._ecosystems.items():
            try:
                name = PackageName(ecosystem_name, ecosystem.read_archive(path).name)
            except UsageError as error:
                problems.append(error)
            else:
                return Selection(self._for([name], known), [name])
        raise problems[0]

    def in_patch(self, patch: Patch, known: Sequence[Listing]) -> Selection:
        """A patch names no package, but an installed one's folder is often on its paths."""
        paths = [PurePosixPath(section.path) for section in patch.sections]
        text = "\n".join(f"/{path.parent}/" for path in paths).lower().replace("_", "-")
        named = (
            p
            for p in known
            if f"/{p.package}/" in text or f"/{p.package.replace('-', '/')}/" in text
        )
        suffixes = {path.suffix for path in paths}
        # One name may be a package on both registries.
        return Selection(
            [p for p in named if (".py" in suffixes) == (p.path.suffix.lower() == ".py")]
        )

    def no_probe(self, packages: Sequence[PackageName]) -> NoProbeError:
        if not packages:
            return NoProbeError(
                "Cannot tell which package this change is to.",
                "Name a probe with --probe. `diffcut probes` lists the built-in ones.",
            )
        # In a monorepo, one change often has a line or two for each of many packages.
        packages = sorted(packages, key=lambda it: [-len(each) for each in self._code_of(it)])
        command = ""
        if fitting := self._for(packages, builtin_probes()):
            hint = f"Give --probe {fitting[0].name}, which does."
        else:
            ecosystem, name = packages[0]
            suffix = next(suffix for suffix, each in SUFFIXES.items() if each == ecosystem)
            stream = next(filter(None, map(fitting_stock, self._code_of(packages[0]))), None)
            words = [f"{ecosystem}:{name}", "--stream", stream or "RECORDING"]
            command = shlex.join(["diffcut", "new", *words, "--output", f"probe{suffix}"])
            hint = (
                "A probe is a short file that calls the SDK. To write one, run this, and then give "
                f"it as --probe:\n  {command}"
            )
            if not stream:
                hint += (
                    "\nRECORDING is a saved response, or a stock stream such as stock:openai-chat."
                )
        names = tuple(each.name for each in packages)
        error = NoProbeError(f"The change touches {some(names)}, which no probe loads.", hint)
        error.unprobed = Unprobed(names, command)
        return error

    def _code_of(self, package: PackageName) -> tuple[list[Path], list[Path]]:
        """The files that the change edits, and all of them."""
        folder, found = self._folders.get(package), []
        for path in sorted(folder.rglob("*")) if folder else ():
            name = path.relative_to(str(folder)).as_posix()
            is_code = self._ecosystems[package.ecosystem].is_code(
                name
            ) and not NEVER_SHIPPED.search(name)
            found += [path] * (is_code and path.is_file() and not path.is_symlink())
        return [path for path in self._edited[package] if path in found], found

    def _projects(self, tree: Tree) -> list[tuple[PackageName, Project]]:
        top = tree.folder / (tree.subdirectory or "")
        return [
            (PackageName(name, project.name), project)
            for name, ecosystem in self._ecosystems.items()
            for project in ecosystem.all_projects(tree.folder)
            if project.name
            if project.folder == top
            or not NEVER_SHIPPED.search(f"{project.folder.relative_to(tree.folder)}/")
        ]

    def _for(self, packages: Collection[PackageName], known: Sequence[Listing]) -> list[Listing]:
        return [probe for probe in known if self._package_of(probe) in packages]


def require_own_names(probes: Sequence[Listing]) -> None:
    seen: dict[str, Listing] = {}
    for probe in probes:
        if (other := seen.setdefault(probe.name, probe)) is not probe:
            raise UsageError(
                f"Two of the probes have the same name: {other.argument} and {probe.argument}.",
                "Rename one of the files.",
            )


def is_in_current_folder(context: BuildContext) -> bool:
    """Whether the package's source is there. A copy among tests or examples does not count."""
    here = Path.cwd()
    projects = [*context.ecosystem.all_projects(here)]
    places = (each.folder.relative_to(here) for each in projects if each.name == context.package)
    if any(not NEVER_SHIPPED.search(f"{place}/") for place in places):
        return True
    if any(each.folder == here and not each.name for each in projects):
        with suppress(UsageError):  # Where a manifest need not have a name, it is no package.
            if context.ecosystem.find_project(here, context.package, None).folder == here:
                return True
    return False
