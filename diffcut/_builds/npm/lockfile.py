"""package-lock.json, in a form that holds no login and no path of one run."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

import msgspec

from diffcut._builds.ecosystem import Lock
from diffcut._builds.npm.versions import SCHEME
from diffcut._common.redact import redact

Entry: TypeAlias = Mapping[str, Any]
_TARBALL = re.compile(r"(file:|https?://.*/-/)[^#?]*\.tgz")
_DEPENDENCIES = ("dependencies", "optionalDependencies", "peerDependencies")


@dataclass(frozen=True)
class Lockfile:
    packages: dict[str, dict[str, Any]]
    """npm's own entries by their folders, such as `node_modules/a/node_modules/b`."""
    as_of: datetime | None = None

    @classmethod
    def from_npm(cls, text: bytes, as_of: datetime | None) -> "Lockfile":
        packages = msgspec.json.decode(text, type=cls).packages
        del packages[""]
        named = _specs(packages.values())
        for entry in packages.values():
            # npm asks the registry again for an address that is left out.
            if (url := entry.get("resolved", "")) != redact(url) and url not in named:
                del entry["resolved"]
        return cls(packages, as_of)

    @classmethod
    def from_lock(cls, lock: Lock) -> "Lockfile":
        return msgspec.json.decode(lock.text, type=cls)

    def to_lock(self, measured: str) -> Lock:
        names = sorted(set(map(name_at, self.packages)) - {measured})
        pins = {name: ", ".join(self.versions(name)) for name in names}
        return Lock(pins, msgspec.json.encode(self).decode())

    def to_npm(self, dependencies: Mapping[str, str]) -> bytes:
        packages = {"": {"dependencies": dependencies}, **self.packages}
        return msgspec.json.encode({"lockfileVersion": 3, "requires": True, "packages": packages})

    @property
    def is_all_tarballs(self) -> bool:
        """Whether nothing comes from a repository or a folder, which npm would have to build."""
        return all(
            SCHEME.is_version(entry.get("version", ""))
            and not entry.get("link")
            and _TARBALL.fullmatch(entry.get("resolved", "file:.tgz"))
            for entry in self.packages.values()
        )

    def copies(self, name: str) -> dict[str, Entry]:
        end = f"/node_modules/{name}"
        return {path: entry for path, entry in self.packages.items() if f"/{path}".endswith(end)}

    def versions(self, name: str) -> list[str]:
        return sorted({entry.get("version", "") for entry in self.copies(name).values()})

    def unpublished(self) -> set[str]:
        """The packages that came from a file, a URL or git, not from a registry."""
        named = _specs(self.packages.values())
        return {
            name_at(path)
            for path, entry in self.packages.items()
            if (url := entry.get("resolved", "")).startswith(("file:", "git"))
            or (url and url in named)
        }

    def without(self, names: set[str]) -> "Lockfile":
        """Without any copy of these packages, or what is nested in one."""
        kept = {
            path: entry
            for path, entry in self.packages.items()
            if names.isdisjoint(f"/{path}".split("/node_modules/"))
        }
        return Lockfile(kept, self.as_of)


def name_at(path: str) -> str:
    """The name by which a package is imported. For an alias, that is not its own."""
    return path.rpartition("node_modules/")[2]


def _specs(entries: Iterable[Entry]) -> set[str]:
    return {
        spec for entry in entries for kind in _DEPENDENCIES for spec in entry.get(kind, {}).values()
    }
