"""Work on observed values, done once for each value although thousands of outcomes share it."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_ENTRIES = 4096


def by_identity(function: Callable[..., T]) -> Callable[..., T]:
    """The function, remembering its recent answers. JSON values cannot be hashed; their ids can."""
    known: dict[tuple[int, ...], tuple[T, object]] = {}

    def remembered(*values: object) -> T:
        key = tuple(map(id, values))
        if key not in known:
            if len(known) >= _ENTRIES:
                known.clear()
            known[key] = function(*values), values  # Held, so that no id is used again.
        return known[key][0]

    return remembered
