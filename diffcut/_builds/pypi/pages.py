"""Reading an index's page about one package, in JSON or HTML. Pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from diffcut._guard.releases import Catalog, Release
from diffcut._model.errors import GuardError

_WHEEL = re.compile(r"([^-]+)-([^-]+)(?:-\d[^-]*)?(?:-[^-]+){3}\.whl")
_SDIST = re.compile(r"(.+)\.(?:tar\.gz|tgz|tar\.bz2|zip)")


class Link(msgspec.Struct, frozen=True, rename="kebab"):
    """A file as the JSON form lists it."""

    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    yanked: bool | str | None = False
    upload_time: str | None = None


class _Page(msgspec.Struct):
    files: list[Link]


@dataclass(frozen=True)
class File:
    link: Link
    page: str
    version: Version

    @property
    def url(self) -> str:
        return urljoin(self.page, self.link.url).partition("#")[0]

    @property
    def yanked(self) -> bool:
        return self.link.yanked not in (False, None)  # An empty reason is a yank too.

    @property
    def is_wheel(self) -> bool:
        return self.link.filename.endswith(".whl")


def parse_json(body: bytes) -> list[Link]:
    """ValueError if it is no such page."""
    try:
        return msgspec.json.decode(body, type=_Page).files
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


def parse_html(text: str) -> list[Link]:
    # unearth's own links lose a `data-yanked` that has no value, and all dates.
    from unearth.collector import IndexHTMLParser

    parser = IndexHTMLParser()
    parser.feed(text)
    links = []
    for anchor in parser.anchors:
        url = urljoin(parser.base_url or "", anchor.get("href") or "")
        parts = urlsplit(url)
        algorithm, _, value = parts.fragment.partition("=")
        links.append(
            Link(
                filename=unquote(parts.path).rpartition("/")[2],
                url=url,
                hashes={algorithm: value} if value else {},
                requires_python=anchor.get("data-requires-python"),
                yanked="data-yanked" in anchor,
                upload_time=anchor.get("data-upload-time"),
            )
        )
    return links


def files_of(name: str, links: Iterable[Link], page: str) -> list[File]:
    """The wheels and sdists of one package among a page's links."""
    versions = ((link, version_in(link.filename, name)) for link in links)
    return [File(link, page, version) for link, version in versions if version]


def version_in(filename: str, name: str) -> Version | None:
    """The version in the name of a wheel or an sdist, if it is one of this package."""
    splits = []
    if wheel := _WHEEL.fullmatch(filename):
        splits = [(wheel[1], wheel[2].replace("_", "-"))]
    elif sdist := _SDIST.fullmatch(filename):  # Old ones have hyphens in both parts.
        stem = sdist[1]
        splits = [(stem[:at], stem[at + 1 :]) for at, char in enumerate(stem) if char == "-"]
    version = next((right for left, right in splits if canonicalize_name(left) == name), "")
    try:
        return Version(version)
    except InvalidVersion:
        return None


def catalog_of(name: str, files: Iterable[File]) -> Catalog:
    by_version: dict[Version, list[File]] = {}
    for file in files:
        by_version.setdefault(file.version, []).append(file)
    releases = {version: _release(by_version[version]) for version in sorted(by_version)}
    standing = [version for version, it in releases.items() if it.final and not it.yanked]
    if not standing:
        raise GuardError(
            f"{name} has no latest release: the index lists no final one that is not yanked.",
            "Check the package's name, and give --index-url if its releases are on another index.",
        )
    # A rebuild such as 2.0.0+corp does not displace the release itself.
    latest = max(standing, key=lambda version: (Version(version.public), not version.local))
    return Catalog(name, tuple(releases.values()), releases[latest])


def _release(files: Sequence[File]) -> Release:
    usable = [file for file in files if not file.yanked] or files
    dates = (_date(file.link.upload_time) for file in files)
    return Release(
        version=str(files[0].version),
        published=min(filter(None, dates), default=None),
        requires=next(filter(None, (file.link.requires_python for file in usable)), None),
        final=not files[0].version.is_prerelease,
        yanked=usable[0].yanked,
    )


def _date(text: str | None) -> datetime | None:
    try:
        date = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
