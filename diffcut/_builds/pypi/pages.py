"""Reading an index's page about one package, in JSON or HTML. Pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from diffcut._common.errors import GuardError
from diffcut._guard.current import Catalog, Release, parse_date, usable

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
class IndexFile:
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
    return msgspec.json.decode(body, type=_Page).files


def parse_html(text: str) -> list[Link]:
    page = _HtmlPage()
    page.feed(text)
    return page.links


class _HtmlPage(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[Link] = []
        self._base = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        url = urljoin(self._base, given.get("href") or "")
        if tag == "base":
            self._base = self._base or url
        elif tag == "a":
            parts = urlsplit(url)
            algorithm, _, value = parts.fragment.partition("=")
            link = Link(
                filename=unquote(parts.path).rpartition("/")[2],
                url=url,
                hashes={algorithm: value} if value else {},
                requires_python=given.get("data-requires-python"),
                yanked="data-yanked" in given,
                upload_time=given.get("data-upload-time"),
            )
            self.links.append(link)


def files_of(name: str, links: Iterable[Link], page: str) -> list[IndexFile]:
    """The wheels and sdists of one package among a page's links."""
    versions = ((link, version_in(link.filename, name)) for link in links)
    return [IndexFile(link, page, version) for link, version in versions if version]


def version_in(filename: str, name: str) -> Version | None:
    """The version in the name of a wheel or an sdist, if it is one of this package."""
    try:
        if filename.endswith(".whl"):
            found, version, _, _ = parse_wheel_filename(filename)
            return version if found == name else None
        # packaging reads only today's sdist names. Old ones have hyphens in the version too.
        stem = sdist[1] if (sdist := _SDIST.fullmatch(filename)) else ""
        is_ours = canonicalize_name(stem[: len(name) + 1]) == f"{name}-" and stem[len(name)] == "-"
        return Version(stem[len(name) + 1 :]) if is_ours else None
    except ValueError:
        return None


def catalog_of(name: str, files: Iterable[IndexFile]) -> Catalog:
    by_version: dict[Version, list[IndexFile]] = {}
    for file in files:
        by_version.setdefault(file.version, []).append(file)
    releases = {version: _release(by_version[version]) for version in sorted(by_version)}
    standing = [Version(release.version) for release in usable([*releases.values()])]
    if not standing:
        raise GuardError(
            f"{name} has no latest release: the index lists none that is not yanked.",
            "Check the package's name, and give --index-url if its releases are on another index.",
        )
    # A rebuild such as 2.0.0+corp does not displace the release itself.
    latest = max(standing, key=lambda version: (Version(version.public), not version.local))
    return Catalog(name, tuple(releases.values()), releases[latest])


def _release(files: Sequence[IndexFile]) -> Release:
    kept = [file for file in files if not file.yanked] or files
    dates = (parse_date(file.link.upload_time) for file in files)
    return Release(
        version=str(files[0].version),
        published=min(filter(None, dates), default=None),
        requires=next(filter(None, (file.link.requires_python for file in kept)), None),
        final=not files[0].version.is_prerelease,
        yanked=kept[0].yanked,
    )
