"""`diffcut check`: the guard alone."""

from msgspec import Struct

from diffcut._builds.ecosystems import split_package
from diffcut._commands.options import Options
from diffcut._commands.targets import ecosystem_for, releases_of
from diffcut._common.errors import UsageError
from diffcut._guard.rules import ForCheck
from diffcut._model.records import Package, Waiver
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
    latest = releases.require_latest().version
    if version is None:
        raise UsageError(
            f"{releases.name} is not installed here.",
            f"Name the version to check, as in: diffcut check {package} {latest}",
        )
    described = Package(registry, releases.name, latest, options.line)
    would_pass = options.command("check", package, latest)
    guard = ForCheck(releases, would_pass, options.allow_stale)
    if guard.is_ahead(version):
        return Checked(described, version, f"{version} is ahead: {releases.headline()}.")
    permit = guard.permit(version)
    verdict = (
        "Waived by --allow-stale." if permit.guard.waivers else f"Current: {releases.headline()}."
    )
    return Checked(described, version, " ".join([verdict, *permit.cautions]), permit.guard.waivers)
