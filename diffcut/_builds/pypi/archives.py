"""Reading wheels and sdists without running their code."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from diffcut._builds.ecosystem import Archive
from diffcut._builds.pypi.pages import version_in
from diffcut._builds.pypi.versions import SCHEME
from diffcut._common.errors import MeasureError, UsageError
from diffcut._system.cache import Cache
from diffcut._system.files import file_digest

_METADATA = r"[^/]+\.dist-info/METADATA"
_WHEEL = r"[^/]+\.dist-info/WHEEL"
_PKG_INFO = r"(\./)?[^/]+/PKG-INFO"
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)


def read_archive(path: Path) -> Archive:
    try:
        sha256 = file_digest(path)
        text = _member(path, _METADATA if is_wheel(path) else _PKG_INFO)
    except _DAMAGED:
        text = ""
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror or error}.", "Check the path and the file."
        ) from None
    headers = HeaderParser().parsestr(text)
    name, version = headers.get("Name", "").strip(), headers.get("Version", "")
    if not name or not SCHEME.is_version(version):
        raise UsageError(
            f"{path.name} is not a wheel or an sdist: no metadata gives its name and version.",
            "Give a .whl or .tar.gz that a build made. For source code, give a folder or git+URL.",
        )
    requires = headers.get("Requires-Python")
    return Archive(path, SCHEME.normalise(name), str(Version(version)), sha256, requires)


def is_wheel(path: Path) -> bool:
    """By its contents: a preview's URL may give it any name."""
    return zipfile.is_zipfile(path) and bool(_member(path, _WHEEL))


def keep_wheel(wheel: Archive, cache: Cache) -> Archive:
    """A copy at a path that only these contents ever have, since installers cache by path."""
    path = cache.keep(wheel.path, _file_name(wheel))
    if file_digest(path) != wheel.sha256:
        raise MeasureError(f"{wheel.path} changed during this run.", "Run diffcut again.")
    return replace(wheel, path=path)


def requirements_of(wheel: Archive) -> list[Requirement]:
    lines = HeaderParser().parsestr(_member(wheel.path, _METADATA)).get_all("Requires-Dist", [])
    try:
        return [Requirement(" ".join(line.split())) for line in lines]
    except InvalidRequirement as error:
        raise MeasureError(
            f"{wheel.title} declares a malformed dependency: {error}",
            "Measure a build with valid metadata.",
        ) from None


def extras_of(wheel: Archive) -> list[str]:
    return HeaderParser().parsestr(_member(wheel.path, _METADATA)).get_all("Provides-Extra", [])


def write_stand_in(wheel: Archive, local: Collection[str], folder: Path) -> Path:
    """A wheel's metadata alone, for the resolver, accepting any version of the `local` packages.

    Within one commit, siblings go together whatever versions or paths they name for each other.
    """
    lines = ["Metadata-Version: 2.1", f"Name: {wheel.name}", f"Version: {wheel.version}"]
    lines += [f"Requires-Python: {wheel.requires}"] if wheel.requires else []
    lines += [f"Provides-Extra: {extra}" for extra in extras_of(wheel)]
    for requirement in requirements_of(wheel):
        if canonicalize_name(requirement.name) in local:
            requirement.specifier, requirement.url = SpecifierSet(), None
        lines.append(f"Requires-Dist: {requirement}")
    path = folder / _file_name(wheel)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{_stem(wheel)}.dist-info/METADATA", "\n".join(lines) + "\n")
        archive.writestr(f"{_stem(wheel)}.dist-info/WHEEL", _member(wheel.path, _WHEEL))
        archive.writestr(f"{_stem(wheel)}.dist-info/RECORD", "")
    return path


def _file_name(wheel: Archive) -> str:
    """Installers go by the file's name, so it must agree with the metadata."""
    name = wheel.path.name
    if name.endswith(".whl") and version_in(name, wheel.name) == Version(wheel.version):
        return name
    tags = HeaderParser().parsestr(_member(wheel.path, _WHEEL)).get_all("Tag", ["py3-none-any"])
    columns = zip(*(tag.strip().split("-") for tag in tags), strict=False)
    return f"{_stem(wheel)}-{'-'.join('.'.join(sorted(set(it))) for it in columns)}.whl"


def _stem(wheel: Archive) -> str:
    return f"{wheel.name.replace('-', '_')}-{wheel.version}"


def _member(path: Path, pattern: str) -> str:
    """The text of the first member whose name fits, or nothing."""
    data = b""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            name = next((it for it in zipped.namelist() if re.fullmatch(pattern, it)), None)
            data = zipped.read(name) if name else b""
    else:
        with tarfile.open(path) as tar:
            member = next(
                (it for it in tar if it.isfile() and re.fullmatch(pattern, it.name)), None
            )
            file = tar.extractfile(member) if member else None
            data = file.read() if file else b""
    return data.decode(errors="replace")
