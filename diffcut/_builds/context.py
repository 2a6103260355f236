"""What every step of building needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from diffcut._builds.ecosystem import Ecosystem
from diffcut._guard.current import Releases
from diffcut._system.cache import Cache


@dataclass(frozen=True)
class BuildContext:
    ecosystem: Ecosystem
    releases: Releases
    cache: Cache
    scratch: Path
    """Removed when the run ends."""
    say: Callable[[str], None]
    _numbers: "count[int]" = field(default_factory=count)

    @property
    def package(self) -> str:
        return self.ecosystem.scheme.normalise(self.releases.name)

    def new_path(self) -> Path:
        return self.scratch / f"tree-{next(self._numbers)}"
