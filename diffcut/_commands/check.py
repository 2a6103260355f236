"""`diffcut check`: the guard alone."""

from msgspec import Struct

from diffcut._builds.ecosystems import split_package
from diffcut._commands.job import ecosystem_for, releases_of
from diffcut._commands.options import Options
from diffcut._guard.current import Claim, Releases, require_current
from diffcut._model.errors import UsageError
from diffcut._model.result import Package, Waiver
from diffcut._system.cache import Cache


class Checked(Struct, frozen=True):
    """A version that the guard let pass."""

    package: Package
    version: str
    summary: str
    waivers: tuple[Waiver, ...] = ()


def check(package: str, version: str | None, options: Options) -> Checked:
    registry, name = split_package(package)
    cache = Cache.default()
    with cache.in_use():
        ecosystem = ecosystem_for(registry, options, cache)
        releases = releases_of(ecosystem, name, options)
        version = releases.named(version).version if version else ecosystem.installed_here(name)
    if version is None:
        raise UsageError(
            f"{releases.name} is not installed here.",
            f"Name the version to check, as in: diffcut check {package} {releases.latest.version}",
        )
    described = Package(registry, releases.name, releases.latest.version, options.line)
    if _is_ahead(releases, version):
        return Checked(described, version, f"{version} is ahead: {releases.headline()}.")
    claim = Claim(version, version, published=releases.find(version) is not None)
    would_pass = options.command("check", package, releases.latest.version)
    permit = require_current(
        releases, [claim], allow_stale=options.allow_stale, would_pass=would_pass
    )
    verdict = (
        "Waived by --allow-stale." if permit.guard.waivers else f"Current: {releases.headline()}."
    )
    return Checked(described, version, " ".join([verdict, *permit.cautions]), permit.guard.waivers)


def _is_ahead(releases: Releases, version: str) -> bool:
    """A pre-release or a local build above the latest release is not stale. A yanked one is."""
    scheme, release = releases.scheme, releases.find(version)
    if not scheme.is_version(version) or (release and release.yanked):
        return False
    in_line = releases.line is None or scheme.within(version, releases.line)
    return in_line and scheme.compare(version, releases.latest.version) > 0
