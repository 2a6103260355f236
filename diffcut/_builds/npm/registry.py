"""Asking a registry for a package's releases, and fetching their tarballs."""

import base64
import hashlib
import re
from functools import cached_property
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import msgspec

from diffcut._builds.ecosystem import Archive, Settings
from diffcut._builds.npm.access import RegistryAccess, parse_access
from diffcut._builds.npm.manifest import node_range, read_archive
from diffcut._builds.npm.npmrc import read_user_settings
from diffcut._builds.npm.runtimes import Nodes
from diffcut._builds.npm.shell import open_shell
from diffcut._builds.npm.versions import SCHEME, in_order, is_final
from diffcut._common.errors import GuardError, MeasureError, UnknownPackageError, UsageError
from diffcut._common.redact import redact
from diffcut._guard.current import Catalog, Release, parse_date
from diffcut._system import http_client
from diffcut._system.files import digest

_HASHES = ("sha512", "sha384", "sha256", "sha1")
_FRESH = {"Accept": "application/json", "Cache-Control": "no-cache", "Pragma": "no-cache"}


class _Dist(msgspec.Struct, frozen=True):
    tarball: str | None = None
    integrity: str | None = None
    shasum: str | None = None


class _Version(msgspec.Struct, frozen=True):
    dist: _Dist = _Dist()
    engines: object = None
    deprecated: object = None


class _Packument(msgspec.Struct, frozen=True):
    """The full form, since the abbreviated one has no dates."""

    versions: dict[str, _Version] = {}
    tags: dict[str, object] = msgspec.field(name="dist-tags", default_factory=dict)
    time: dict[str, object] = {}


class Registry:
    def __init__(self, settings: Settings, nodes: Nodes) -> None:
        self._settings = settings
        self._nodes = nodes
        self._seen: dict[str, _Packument] = {}

    @cached_property
    def access(self) -> RegistryAccess:
        return parse_access(read_user_settings(), self._settings.index_url)

    def catalog(self, name: str) -> Catalog:
        packument = self._ask(name)
        releases = self.releases(name)
        tagged = packument.tags.get("latest")
        latest = next((release for release in releases if release.version == tagged), None)
        if latest is None:
            raise GuardError(
                f"{self.url(name)} names no latest release of {name}.",
                "It may have been unpublished. If this is a mirror, try --index-url.",
            )
        return Catalog(name, releases, latest)

    def releases(self, name: str) -> tuple[Release, ...]:
        """Lowest first, from this run's last answer if there is one."""
        packument = self._recall(name)
        return tuple(
            Release(
                version,
                published=parse_date(packument.time.get(version)),
                requires=node_range(packument.versions[version].engines),
                final=is_final(version),
                deprecated=bool(packument.versions[version].deprecated),
            )
            for version in sorted(filter(SCHEME.is_version, packument.versions), key=in_order)
        )

    def download(self, name: str, version: str) -> Archive:
        version = version.removeprefix("v")
        release = self._recall(name).versions.get(version)
        if release is None:
            raise UsageError(
                f"{self.url(name)} has no version {version} of {name}.",
                f"`npm view {name} versions` lists those that it has.",
            )
        dist, file = release.dist, f"{name.lstrip('@').replace('/', '-')}-{version}.tgz"

        def fill(folder: Path) -> None:
            data = self._tarball(name, version, dist)
            if not _matches(data, dist):
                raise MeasureError(
                    f"The file of {name} {version} does not have the hash that the registry gives.",
                    "Try again. If it stays so, the registry or a proxy serves a damaged file.",
                )
            (folder / file).write_bytes(data)

        def is_sound(folder: Path) -> bool:
            return (folder / file).is_file() and _matches((folder / file).read_bytes(), dist)

        key = digest(name, version, dist.integrity, dist.shasum)
        folder = self._settings.cache.entry("npm-releases", key, fill, is_sound)
        return _checked(folder / file, name, version)

    def url(self, name: str) -> str:
        return self.access.registry_for(name) or self._default()

    def _default(self) -> str:
        """npm's own default. Starting npm is slow, so it is asked once for each cache."""

        def ask(folder: Path) -> None:
            node = self._nodes.choose({})
            with open_shell(node, parse_access({}, None), self._settings, "npm") as steps:
                url = steps.run_in_shell(
                    ["npm", "config", "get", "registry", "--prefix", steps.home],
                    steps.home,
                    "npm cannot say which registry it uses.",
                    "Name one with --index-url.",
                )
            (folder / "url").write_text(url.strip().rstrip("/") + "/", encoding="utf-8")

        cache = self._settings.cache
        try:
            kept = cache.entry("npm-default", "url", ask, lambda it: (it / "url").is_file())
        except MeasureError as error:  # Without its address, the registry cannot be asked.
            raise GuardError(error.message, error.hint) from None
        return (kept / "url").read_text(encoding="utf-8")

    def _recall(self, name: str) -> _Packument:
        return self._seen.get(name) or self._ask(name)

    def _ask(self, name: str) -> _Packument:
        registry = self.url(SCHEME.normalise(name))
        try:
            body = self._get(registry + name.replace("/", "%2f"), registry, _FRESH)
            self._seen[name] = _decode(body)
        except http_client.RequestError as failure:
            if failure.status == 404:
                raise UnknownPackageError(
                    f"{registry} has no package named {name}.",
                    "Check the name. A private package also needs its login in your .npmrc.",
                ) from None
            raise GuardError(
                f"Cannot ask {registry} about {name}: {failure}.", _hint(failure)
            ) from None
        return self._seen[name]

    def _tarball(self, name: str, version: str, dist: _Dist) -> bytes:
        if not dist.tarball or not (dist.integrity or dist.shasum):
            raise MeasureError(
                f"The registry gives no file and hash for {name} {version}.",
                "Choose another version, or another registry with --index-url.",
            )
        registry = self.url(name)
        url = urljoin(registry, dist.tarball)
        parts = urlsplit(url)
        # A plain mirror leaves the default registry's addresses in place, and npm redirects them.
        if parts.hostname != urlsplit(registry).hostname and url.startswith(self._default()):
            url = registry + parts.path.lstrip("/")
        try:
            return self._get(url, registry, {"Accept-Encoding": "identity"})
        except http_client.RequestError as failure:
            raise MeasureError(
                f"Cannot fetch {name} {version} from {redact(url)}: {failure}.", _hint(failure)
            ) from None

    def _get(self, url: str, registry: str, headers: dict[str, str]) -> bytes:
        access = self.access
        if login := access.login_for(url, registry):
            headers = {**headers, "Authorization": login}
        return http_client.get(
            url, access.network(), headers, lambda it: it.read(), None, access.secrets
        )


def _hint(failure: http_client.RequestError) -> str:
    if failure.status in (401, 403):
        return "Check its login in ~/.npmrc, and its variables. A committed .npmrc gets none."
    return "Check the registry's address and your connection, then try again."


def _decode(body: bytes) -> _Packument:
    try:
        return msgspec.json.decode(body, type=_Packument)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise http_client.RequestError("its answer is not a list of npm releases") from None


def _matches(data: bytes, dist: _Dist) -> bool:
    for algorithm in _HASHES:
        if given := re.findall(rf"{algorithm}-([\w+/=]+)", dist.integrity or ""):
            return base64.b64encode(hashlib.new(algorithm, data).digest()).decode() in given
    return hashlib.sha1(data).hexdigest() == (dist.shasum or "").lower()


def _checked(path: Path, name: str, version: str) -> Archive:
    try:
        archive = read_archive(path)
    except UsageError as error:
        raise MeasureError(error.message, "That release is broken. Choose another.") from None
    archive.confirm(name, version, SCHEME)
    return archive
