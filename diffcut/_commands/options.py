"""The options that jobs share, checked once, and the command line that spells them."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._model.redact import redact
from diffcut._model.words import did_you_mean
from diffcut._system.files import shown_path

AT_RELEASE = "release"
"""The `--as-of` that freezes each release's dependencies at its own date."""

_LISTS = ("cuts", "endings", "spellings")
_REPEATED = {
    "streams": "--stream",
    "fails": "--fails",
    "with_": "--with",
    "baseline_with": "--baseline-with",
    "candidate_with": "--candidate-with",
}
_PATHS = ("streams", "patch", "python", "node")
_NO_PART_OF_THE_RESULT = ("jobs", "resume", "on_message", "on_progress")


@dataclass(frozen=True)
class Options:
    streams: Sequence[str] = ()
    fails: Sequence[str] = ()
    cuts: Sequence[str] = ()
    endings: Sequence[str] = ()
    spellings: Sequence[str] = ()
    thorough: bool = False
    timeout: float | None = None
    patch: str | None = None
    onto_release: bool = False
    base: str | None = None
    release_tag: str | None = None
    build_command: str | None = None
    index_url: str | None = None
    line: str | None = None
    allow_stale: bool = False
    allow_unproven_order: bool = False
    with_: Sequence[str] = ()
    baseline_with: Sequence[str] = ()
    candidate_with: Sequence[str] = ()
    as_of: str | None = None
    installer: str | None = None
    python: str | None = None
    node: str | None = None
    install_scripts: bool = False
    expect_fix: bool = False
    isolate: bool = False
    jobs: int | None = None
    only: str | None = None
    shard: str | None = None
    resume: str | None = None
    on_message: Callable[[str], None] = lambda _: None
    on_progress: Callable[[int, int], None] = lambda _done, _total: None

    @classmethod
    def read(cls, given: Mapping[str, Any], *, without: Sequence[str] = ()) -> "Options":
        """From keyword arguments. `without` names those that the job has no use for."""
        known = [field.name for field in fields(cls) if field.name not in without]
        for name in given:
            if name not in known:
                raise UsageError(f"This job has no option {name}.", did_you_mean(name, known))
        options = cls(**{k: _normal(k, value) for k, value in given.items() if value is not None})
        options._check()
        return options

    @property
    def frozen_at(self) -> datetime | None:
        """A date means the end of that day, in UTC."""
        if self.as_of in (None, AT_RELEASE):
            return None
        try:
            if len(self.as_of) <= len("YYYY-MM-DD"):
                return datetime.combine(date.fromisoformat(self.as_of), time(23, 59, 59), UTC)
            moment = datetime.fromisoformat(self.as_of)
        except ValueError:
            raise UsageError(
                f"--as-of {self.as_of} is not a date.",
                "Write it as 2026-01-31, or give 'release' for each release's own date.",
            ) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @property
    def share(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(
                f"--shard {self.shard} names no shard.", "Write I/N with I from 1 to N, as in 2/3."
            )
        return int(found[1]), int(found[2])

    def command(self, *words: str) -> str:
        """The command line for a job with these options, fit to be published."""
        argv = ["diffcut", *words]
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name in _NO_PART_OF_THE_RESULT or not value:
                continue
            flag = _REPEATED.get(name, f"--{name.replace('_', '-')}")
            values = value if name in _REPEATED else [",".join(value) if name in _LISTS else value]
            for each in values:
                shown = shown_path(each) if name in _PATHS and "/" in each else str(each)
                argv += [flag] if each is True else [flag, shown]
        return shlex.join(map(redact, argv))

    def _check(self) -> None:
        _ = self.frozen_at, self.share
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs {self.jobs} would run nothing.", "Give 1 or more.")
        if self.timeout is not None and not 0 < self.timeout <= limits.TIMEOUT_SECONDS:
            raise UsageError(
                f"--timeout {self.timeout} is out of range.",
                f"Give seconds, above 0 and up to {limits.TIMEOUT_SECONDS}.",
            )
        if self.only is not None and self.shard:
            raise UsageError("--only and --shard each choose the rows.", "Give one of them.")


def _normal(name: str, value: Any) -> Any:
    """Python callers may pass one string for a list, paths, and dates."""
    if name in _LISTS or name in _REPEATED:
        items = [str(item) for item in ([value] if isinstance(value, str | Path) else value)]
        if name in _LISTS:
            return tuple(filter(None, map(str.strip, ",".join(items).split(","))))
        return tuple(items)
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, Path) or name == "only" else value
