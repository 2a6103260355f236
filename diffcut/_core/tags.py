"""Which git tag is a release's."""

from collections.abc import Collection

_SEPARATORS = ("@", "==", "-", "/", "_", ":")


def release_tag(tags: Collection[str], name: str, version: str) -> str | None:
    """A tag that names the package wins, since in a monorepo `v1.2.3` may be another's."""
    unscoped = name.rpartition("/")[2]
    names = dict.fromkeys([name, name.lstrip("@"), unscoped, unscoped.replace("-", "_")])
    numbers = (f"v{version}", version)
    spellings = [
        *(f"{each}{mark}{number}" for each in names for mark in _SEPARATORS for number in numbers),
        *numbers,
        *(f"release{mark}{number}" for mark in "-/" for number in numbers),
    ]
    by_lower_case = {tag.lower(): tag for tag in tags}
    return next((by_lower_case[s.lower()] for s in spellings if s.lower() in by_lower_case), None)
