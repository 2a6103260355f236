"""Choosing a release's file and fetching it once."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.access import Indexes, local_path
from diffcut._builds.pypi.pages import File
from diffcut._builds.pypi.runtimes import wheel_rank
from diffcut._builds.pypi.versions import SCHEME, accepts
from diffcut._model.errors import MeasureError, UsageError
from diffcut._model.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.files import digest

_ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")


def choose_file(name: str, version: str, files: Sequence[File], python: Interpreter) -> File:
    """The best wheel, else the sdist. A yanked file comes last."""
    wanted = Version(version) if SCHEME.is_version(version) else None
    released = [file for file in files if file.version == wanted]
    if not released:
        raise UsageError(
            f"The index has no release {version} of {name}.",
            "Give a version that it lists, or 'latest'.",
        )
    accepted = [file for file in released if accepts(file.link.requires_python, python.version)]
    if not accepted:
        raise MeasureError(
            f"{name} {version} needs Python {released[0].link.requires_python}, "
            f"not {python.version}.",
            "Give such a Python with --python.",
        )
    ranks = {file.link.filename: wheel_rank(file.link.filename, python) for file in accepted}
    usable = [it for it in accepted if not it.is_wheel or ranks[it.link.filename] is not None]
    if not usable:
        raise MeasureError(
            f"{name} {version} has no sdist, and no wheel for Python {python.version} on this "
            f"platform. It has {', '.join(sorted(ranks)[:5])}{' and more' * (len(ranks) > 5)}.",
            "Give a Python that one of its wheels fits with --python.",
        )
    return min(usable, key=lambda it: (it.yanked, not it.is_wheel, ranks[it.link.filename] or 0))


def fetch_file(file: File, indexes: Indexes, cache: Cache) -> Path:
    name = Path(file.link.filename).name
    expected = _expected_hash(file)

    def fill(folder: Path) -> None:
        _copy(file.url, indexes, folder / name)
        if expected and not _has_hash(folder / name, *expected):
            raise MeasureError(
                f"{name} does not have the {expected[0]} hash that the index gives for it.",
                "Try again. If it stays so, tell whoever runs the index.",
            )

    if expected:
        key = digest(expected, name)
        return (
            cache.entry("downloads", key, fill, lambda it: _has_hash(it / name, *expected)) / name
        )
    # With no hash, only the file itself can show that it is still the one of the last run.
    with cache.scratch() as scratch:
        fill(scratch)
        return cache.keep(scratch / name)


def _expected_hash(file: File) -> tuple[str, str] | None:
    hashes = file.link.hashes
    return next(((name, hashes[name].lower()) for name in _ALGORITHMS if hashes.get(name)), None)


def _has_hash(path: Path, algorithm: str, value: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == value


def _copy(url: str, indexes: Indexes, target: Path) -> None:
    try:
        if source := local_path(url):
            shutil.copyfile(source, target)
            return
        headers = {"Accept-Encoding": "identity"}
        with indexes.get(url, headers, MeasureError) as response, target.open("wb") as out:
            out.writelines(response.iter_raw())  # Some servers label a .tar.gz as gzip-encoded.
    except (FileNotFoundError, IsADirectoryError):
        raise MeasureError(
            f"The index lists {redact(url)}, but that file cannot be read.",
            "Try again. If it stays so, tell whoever runs the index.",
        ) from None
