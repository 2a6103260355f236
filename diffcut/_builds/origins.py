"""The three things that a side can come from, and how each becomes archives.

Each has a `claim` for the guard, the runtimes that it `requires`, and a way to `pack` itself into
the package's archive and those of any siblings.
"""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from diffcut._builds.ecosystem import Archive, BuildContext, Interpreter, Project
from diffcut._builds.trees import Tree, completed
from diffcut._common.errors import MeasureError
from diffcut._guard.current import Claim, Release
from diffcut._model.records import Build
from diffcut._sandbox.sandbox import scratch_folder
from diffcut._system.cache import remove
from diffcut._system.files import digest


@dataclass(frozen=True)
class Published:
    release: Release

    @property
    def claim(self) -> Claim:
        return Claim(self.release.version, self.release.version, published=True)

    @property
    def requires(self) -> str | None:
        return self.release.requires

    def pack(self, interpreter: Interpreter, context: BuildContext) -> list[Archive]:
        return [context.ecosystem.download(context.package, self.release.version, interpreter)]

    def describe(self, version: str) -> Build:
        return Build(version)


@dataclass(frozen=True)
class Packed:
    """An archive that the user names by path or URL."""

    archive: Archive
    label: str

    @property
    def claim(self) -> Claim:
        return Claim(self.label, self.archive.version)

    @property
    def requires(self) -> str | None:
        return self.archive.requires

    def pack(self, interpreter: Interpreter, context: BuildContext) -> list[Archive]:
        return [context.ecosystem.prepare(self.archive, interpreter)]

    def describe(self, version: str) -> Build:
        return Build(version, published=False, source=self.label)


@dataclass(frozen=True)
class Unbuilt:
    """A source tree."""

    tree: Tree
    project: Project
    command: str | None = None

    @classmethod
    def of(cls, tree: Tree, command: str | None, context: BuildContext) -> "Unbuilt":
        tree = completed(tree, context)
        project = context.ecosystem.find_project(tree.folder, context.package, tree.subdirectory)
        return cls(tree, project, command)

    @property
    def claim(self) -> Claim:
        return Claim(self.tree.label)

    @property
    def requires(self) -> str | None:
        return self.project.requires

    def pack(self, interpreter: Interpreter, context: BuildContext) -> list[Archive]:
        def build(folder: Path) -> None:
            try:
                # diffcut goes on running git in the tree, so the build must not be able to edit it.
                with context.step(f"Building {self.claim.label}"), scratch_folder() as scratch:
                    root = shutil.copytree(self.project.root, scratch / "tree", symlinks=True)
                    copy = replace(self.project, root=root, folder=root / place)
                    built = context.ecosystem.build_project(copy, interpreter, self.command, folder)
            except MeasureError as error:
                error.hint = "\n".join([*self.tree.gaps, error.hint])
                raise
            remove(folder / "built.json")
            names = [str(archive.path.relative_to(folder)) for archive in built]
            (folder / "built.json").write_text(json.dumps(names))

        place = self.project.folder.relative_to(self.project.root).as_posix()
        ecosystem = context.ecosystem
        how = ecosystem.identity, ecosystem.sandbox.identity, interpreter.version, self.command
        folder = context.cache.entry(
            "builds", digest(self.tree.key, context.package, place, how), build
        )
        names = json.loads((folder / "built.json").read_text())
        return [context.ecosystem.read_archive(folder / name) for name in names]

    def describe(self, version: str) -> Build:
        return Build(
            version,
            published=False,
            source=self.tree.label,
            commit=self.tree.commit,
            dirty=self.tree.edited is not None,
        )


Origin: TypeAlias = Published | Packed | Unbuilt
