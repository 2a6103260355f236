"""Catching the choices that npm makes without a word."""

from collections.abc import Iterator

from diffcut._builds.npm.lockfile import Lockfile, name_at
from diffcut._builds.npm.locks import RootProject
from diffcut._builds.npm.manifest import node_range
from diffcut._builds.npm.registry import Registry
from diffcut._builds.npm.versions import SCHEME, satisfies, split_spec
from diffcut._common.errors import MeasureError, UsageError


def check_not_held_back(
    root: RootProject, tree: Lockfile, seed: Lockfile | None, registry: Registry
) -> None:
    """Within a range, npm passes over the releases that need another Node."""
    node, as_of = root.recipe.interpreter.version, root.recipe.as_of
    for name, spec in root.ranges.items():
        taken = tree.packages[f"node_modules/{name}"]["version"]
        if seed and taken in seed.versions(name):
            continue
        catalog = registry.catalog(name)
        fitting = [
            release
            for release in catalog.releases
            if satisfies(release.version, spec)
            and not (as_of and release.published and release.published > as_of)
        ]
        best = catalog.latest if catalog.latest in fitting or not fitting else fitting[-1]
        unfit = best.requires and not SCHEME.within(node, best.requires)
        if unfit and SCHEME.compare(taken, best.version) < 0:
            raise UsageError(
                f"For {name}@{spec} npm would take {taken}, because {best.version} needs "
                f"Node {best.requires} and this run uses {node}.",
                f"Add --node '{best.requires}', or accept the older one: --with {name}@{taken}",
            )


def check_dated(tree: Lockfile, registry: Registry) -> None:
    """npm ignores `--before` on a registry that gives no dates. One package tells for each."""
    unpublished = tree.unpublished()
    samples = {
        registry.url(name): (name, entry["version"])
        for path, entry in tree.packages.items()
        if name_at(path) not in unpublished and not entry.get("inBundle")
        for name in [entry.get("name", name_at(path))]
    }
    for name, version in samples.values():
        if not any(r.version == version and r.published for r in registry.releases(name)):
            raise MeasureError(
                f"The registry gives no date for {name} {version}, so --as-of cannot hold.",
                "Pin versions with --with, or use another registry with --index-url.",
            )


def surprises(root: RootProject, tree: Lockfile) -> Iterator[str]:
    """Where an environment is not what the requirements may lead a user to expect."""
    node = root.recipe.interpreter.version
    for name, spec in map(split_spec, root.recipe.requirements):
        versions = tree.versions(name)
        requires = node_range(tree.packages[f"node_modules/{name}"].get("engines"))
        if name in root.archives and SCHEME.is_version(spec) and versions != [spec]:
            yield f"{name}@{spec} is set aside for the build that is being measured."
        if root.ranges.get(name) == spec != "*" and not all(satisfies(v, spec) for v in versions):
            yield (
                f"{name}@{spec} leaves other copies in place ({', '.join(versions)}). "
                "An exact version replaces them all."
            )
        if requires and not SCHEME.within(node, requires):
            yield f"{name} asks for Node {requires}, but this run uses {node}. --node changes that."
