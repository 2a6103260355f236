"""Checking that what a probe loaded is what was installed."""

import os
import re
from collections.abc import Collection

from diffcut._builds.environments import Environment
from diffcut._common.errors import MeasureError


def check_loaded(environment: Environment, loaded: Collection[str], probe: str) -> list[str]:
    """Raise if the wrong code was measured, and return cautions if other code ran beside it."""
    contents, name = environment.contents, environment.recipe.package.name
    inside = _inside(environment, loaded)
    outside = sorted(file for file in loaded if not file.startswith(_prefix(environment)))
    if inside.isdisjoint(contents.own):
        instead = f" It loaded {outside[0]}, from outside the environment." if outside else ""
        raise MeasureError(
            f"Probe {probe} never loaded the installed {name}, so it measures nothing.{instead}",
            "Import the package in the probe, and check `package` in its header.",
        )
    for package, folders in contents.copies.items():
        # The longest folder first, since one copy may lie inside another.
        ordered = sorted(folders, key=len, reverse=True)
        used = {next((f for f in ordered if file.startswith(f + os.sep)), None) for file in inside}
        if strays := sorted(filter(None, used - {folders[0]})):
            raise MeasureError(
                f"Probe {probe} loaded another copy of {package}, in {strays[0]}.",
                "A dependency bundles its own copy, so the change may never run. "
                "Measure that dependency, or take it out of the probe.",
            )
    if not outside:
        return []
    listed = ", ".join(dict.fromkeys(map(os.path.basename, outside[:5])))
    return [f"The probe loaded code from outside the measured environment: {listed}."]


def check_not_vendored(
    environment: Environment, loaded: Collection[str], local: Collection[str], probe: str
) -> None:
    """Raise if the `local` files that a probe loaded are in part a copy of the package.

    An application may name a file or a folder after the SDK that it wraps. It does not do that for
    most of the files that the SDK loads.
    """
    own = environment.contents.own
    inside = _inside(environment, loaded).intersection(own)
    # From the package's folder on, which is what a copy has in common with it.
    names = {re.sub(r".*(site-packages|node_modules(/@[^/]+)?)/", "", file) for file in inside}
    copies = sorted(file for file in local if any(f"/{file}".endswith(f"/{n}") for n in names))
    if copies and 2 * len(copies) >= len(names):
        name = environment.recipe.package.name
        raise MeasureError(
            f"Probe {probe} loaded another copy of {name} from its `imports`: {copies[0]}.",
            f"That copy is the same in every build. Import {name} by its name, and not by a path. "
            "If the file is no copy, rename it.",
        )


def unloaded_patch(environment: Environment, loaded: Collection[str]) -> list[str]:
    """The patched files, if the controls loaded none of them."""
    patched = environment.contents.patched
    return patched if _inside(environment, loaded).isdisjoint(patched) else []


def _prefix(environment: Environment) -> str:
    return f"{environment.folder}{os.sep}"


def _inside(environment: Environment, loaded: Collection[str]) -> set[str]:
    prefix = _prefix(environment)
    return {file.removeprefix(prefix) for file in loaded if file.startswith(prefix)}
