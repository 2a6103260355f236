"""Asking the indexes for a package's files, and fetching one.

An index that fails is never taken for an empty one.
"""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

import msgspec
from packaging.version import Version

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.access import CHECK_LOGIN, Index, Indexes, local_path
from diffcut._builds.pypi.pages import IndexFile, Link, files_of, parse_html, parse_json
from diffcut._builds.pypi.runtimes import wheel_rank
from diffcut._builds.pypi.versions import SCHEME, accepts
from diffcut._common.errors import GuardError, MeasureError, UnknownPackageError, UsageError
from diffcut._common.redact import redact
from diffcut._system.cache import Cache
from diffcut._system.files import digest

if TYPE_CHECKING:
    import httpx2

_HEADERS = {
    "Accept": (
        "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
        "text/html;q=0.1"
    ),
    "Cache-Control": "no-cache",
    "Pragma": "no-cache",
}
_CHECK_ADDRESS = "Check the index's address, which usually ends in /simple."
_ALGORITHMS = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")


def list_files(name: str, indexes: Indexes) -> list[IndexFile]:
    files: list[IndexFile] = []
    known = False
    for index in indexes.ordered:
        path = index.path
        found = _from_disk(name, index, path) if path else _from_server(name, index, indexes)
        known = known or found is not None
        files += found or []
        if found and indexes.first_wins and not index.flat:
            break
    if not known:
        asked = ", ".join(redact(index.url) for index in indexes.ordered) or "no index is set up"
        raise (UnknownPackageError if indexes.ordered else UsageError)(
            f"There is no package named {name} on the index ({asked}).",
            "Check the name, or give --index-url if the package is on another index.",
        )
    return files


def _from_server(name: str, index: Index, indexes: Indexes) -> list[IndexFile] | None:
    parts = urlsplit(index.url)
    own_page = parts._replace(path=f"{parts.path.rstrip('/')}/{name}/").geturl()
    url = index.url if index.flat else own_page
    found = indexes.get(url, _HEADERS, lambda it: (it, it.read()), GuardError)
    if found is None and index.flat:
        shown = redact(url, indexes.secrets)
        raise GuardError(f"{shown} answered with status 404.", "Check find-links.")
    if found is None:
        return None
    response, body = found
    content_type = response.headers.get("Content-Type", "").lower()
    try:
        links = parse_json(body) if "json" in content_type else parse_html(response.text)
    except (ValueError, msgspec.DecodeError):
        raise _not_an_index(url) from None
    files = files_of(name, links, str(response.url))
    if index.flat:
        return files or None
    # A sign-in page or a proxy's notice may come with status 200.
    if not files and "json" not in content_type:
        is_blank = "html" in content_type and not links and b"<form" not in body.lower()
        if not is_blank or name not in response.text.lower():
            raise _not_an_index(url)
    return files


def _from_disk(name: str, index: Index, path: Path) -> list[IndexFile] | None:
    try:
        path.stat()
        if index.flat and path.is_dir():
            links = [Link(file.name, quote(file.name)) for file in sorted(path.iterdir())]
            return files_of(name, links, f"{path.as_uri()}/") or None
        page = path if index.flat else path / name / "index.html"
        if not page.exists():
            return None
        links = parse_html(page.read_text(encoding="utf-8", errors="replace"))
    except OSError as error:
        raise GuardError(
            f"Cannot read the index at {path}: {error.strerror}.", _CHECK_ADDRESS
        ) from None
    return files_of(name, links, page.as_uri()) or None


def _not_an_index(url: str) -> GuardError:
    return GuardError(
        f"{redact(url)} answered with something other than a list of the package's files.",
        f"{_CHECK_ADDRESS} {CHECK_LOGIN}",
    )


def choose_file(
    name: str, version: str, files: Sequence[IndexFile], python: Interpreter
) -> IndexFile:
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


def fetch_file(file: IndexFile, indexes: Indexes, cache: Cache) -> Path:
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


def _expected_hash(file: IndexFile) -> tuple[str, str] | None:
    hashes = file.link.hashes
    return next(((name, hashes[name].lower()) for name in _ALGORITHMS if hashes.get(name)), None)


def _has_hash(path: Path, algorithm: str, value: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == value


def _copy(url: str, indexes: Indexes, target: Path) -> None:
    def save(response: "httpx2.Response") -> Path:
        with target.open("wb") as out:
            out.writelines(response.iter_raw())  # Some servers label a .tar.gz as gzip-encoded.
        return target

    if (source := local_path(url)) and source.is_file():
        shutil.copyfile(source, target)
    elif source or not indexes.get(url, {"Accept-Encoding": "identity"}, save, MeasureError):
        raise MeasureError(
            f"The index lists {redact(url)}, but that file cannot be read.",
            "Try again. If it stays so, tell whoever runs the index.",
        )
