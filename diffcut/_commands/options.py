"""Every option, declared once: for the Python API, the command line, and a report's command."""

import math
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any, Literal, NamedTuple

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.redact import redact
from diffcut._common.words import did_you_mean
from diffcut._model.endings import ENDINGS
from diffcut._system.files import expanded, shown_path

AT_RELEASE = "release"
"""The `--as-of` that freezes each release's dependencies at its own date."""

_TWO_SIDES = ("verify", "compare")
_ONE_PLAN = ("compare", "sweep")
_ONE_RUN = ("verify", *_ONE_PLAN)
_PLANNED = (*_ONE_PLAN, "bisect")
_MEASURING = (*_ONE_RUN, "bisect")
_ALL = (*_MEASURING, "check")


class Spec(NamedTuple):
    group: str
    """The heading under which the help lists it."""
    value: str | None
    """The placeholder for its value. A switch has none."""
    help: str
    commands: Sequence[str] = _MEASURING
    many: Literal["commas", "repeated"] | None = None
    type: Callable[[str], object] = str
    is_path: bool = False
    is_common: bool = False
    """Whether most people need it, so that `--help` lists it. `--help-all` lists the others too."""
    is_shown: bool = True
    """Whether it bears on the result, and so belongs in the command that repeats a run."""
    flag: str = ""
    for_one_run: bool = False
    """Whether a project file may not set it. A standing waiver would switch the guard off."""
    default: bool = False
    """Of a switch. Its flag gives the opposite."""

    @property
    def off(self) -> str | None:
        """The flag that undoes a project's default for a switch."""
        if self.value or self.for_one_run:
            return None
        return self.flag.replace("--no-", "--") if self.default else f"--no-{self.flag[2:]}"


def _option(group: str, value: str | None, help: str, *commands: str, **details: Any) -> Any:
    spec = Spec(group, value, help, commands or _MEASURING, **details)
    return field(
        default=() if spec.many else None if value else spec.default, metadata={"spec": spec}
    )


@dataclass(frozen=True)
class Options:
    # fmt: off
    streams: Sequence[str] = _option(
        "cuts", "FILE", "a recording, a glob or stock:NAME, in place of the probe's streams",
        many="repeated", is_path=True, flag="--stream", is_common=True)
    conversation: str | None = _option(
        "cuts", "FILE", "a HAR file or cassette whose responses answer the requests in order",
        is_path=True)
    fails: Sequence[str] = _option(
        "cuts", "GLOB", "streams whose right outcome is an error", many="repeated")
    cuts: Sequence[str] = _option(
        "cuts", "KINDS", "events, bytes, splits (default: events)", *_PLANNED, many="commas")
    endings: Sequence[str] = _option(
        "cuts", "NAMES", f"{', '.join(ENDINGS)} (default: the probe's, else clean,drop)",
        *_PLANNED, many="commas", is_common=True)
    spellings: Sequence[str] = _option(
        "cuts", "NAMES", "other ways to send the same events, such as crlf, gzip, A+B or all",
        *_PLANNED, many="commas")
    edits: bool = _option(
        "cuts", None, "also vary what the server says, as verify does", *_ONE_PLAN)
    thorough: bool = _option(
        "cuts", None, "try every kind of cut, ending, spelling and edit", *_PLANNED, is_common=True)
    budget: float | None = _option(
        "cuts", "SECONDS", "stop the search after this long (default: it finishes)", "verify",
        type=float, is_common=True)
    sample: bool = _option(
        "cuts", None, "for a long stream: only the cuts near which something changes", *_ONE_RUN,
        is_common=True)
    timeout: float | None = _option("cuts", "SECONDS", "replaces the probe's timeout", type=float)
    patch: str | None = _option(
        "unreleased changes", "FILE", "patch the installed files of the build under test",
        *_ONE_RUN, is_path=True, for_one_run=True, is_common=True)
    onto_release: bool = _option(
        "unreleased changes", None, "put the candidate's commits onto the release's tag", "compare",
        for_one_run=True)
    base: str | None = _option(
        "unreleased changes", "BRANCH", "the branch that the change will be merged into",
        *_TWO_SIDES, is_common=True)
    release_tag: str | None = _option(
        "unreleased changes", "TAG", "the release's tag, if it is unusual; may hold {version}",
        *_ONE_RUN)
    build_command: str | None = _option(
        "unreleased changes", "COMMAND", "a shell command that builds a source tree", *_ONE_RUN)
    tests: bool = _option(
        "unreleased changes", None, "do not run the test files that the change adds or edits",
        "verify", flag="--no-tests", default=True, is_common=True)
    test_command: str | None = _option(
        "unreleased changes", "COMMAND", "a shell command that runs {files} and writes JUnit's XML "
        "to {report}", "verify")
    index_url: str | None = _option(
        "guard", "URL", "the one registry for both the look-up and the install", *_ALL)
    line: str | None = _option(
        "guard", "SPEC", "take 'latest' within a maintained line, such as '<2'", *_ALL)
    allow_stale: bool = _option(
        "guard", None, "go on although no build is the latest release", *_ONE_RUN, "check",
        for_one_run=True)
    allow_unproven_order: bool = _option(
        "guard", None, "go on although nothing shows which build is newer", *_ONE_RUN,
        for_one_run=True)
    unpublished: bool = _option(
        "guard", None, "go on although the registry does not have the package", *_ONE_RUN)
    with_: Sequence[str] = _option(
        "environments", "REQ", "add or pin a dependency", many="repeated", flag="--with")
    baseline_with: Sequence[str] = _option(
        "environments", "REQ", "like --with, for the baseline alone", *_TWO_SIDES,
        many="repeated", for_one_run=True)
    candidate_with: Sequence[str] = _option(
        "environments", "REQ", "like --with, for the candidate alone", *_TWO_SIDES,
        many="repeated", for_one_run=True)
    as_of: str | None = _option(
        "environments", "DATE", "freeze dependencies at a date, or each release's with 'release'")
    installer: str | None = _option(
        "environments", "uv|pip", "what installs Python packages (default: uv)", *_ALL)
    python: str | None = _option(
        "environments", "PYTHON", "the Python to use, as a version or a path", *_ALL, is_path=True)
    node: str | None = _option(
        "environments", "NODE", "the Node to use, as a version or a path", is_path=True)
    install_scripts: bool = _option("environments", None, "let npm run install scripts")
    sandbox: bool = _option(
        "confinement", None, "let measured code use your files and the network, if you trust it",
        flag="--no-sandbox", default=True, for_one_run=True)
    allow_read: Sequence[str] = _option(
        "confinement", "PATH", "let measured code read this file or folder",
        many="repeated", is_path=True, for_one_run=True)
    allow_host: Sequence[str] = _option(
        "confinement", "HOST", "let builds download from this server on a private network",
        many="repeated", for_one_run=True)
    build_timeout: float | None = _option(
        "confinement", "SECONDS", f"how long one build may take (default: {limits.BUILD_SECONDS})",
        type=float, for_one_run=True)
    expect_fix: bool = _option(
        "result", None, "fail unless a problem is fixed, at all of its cuts", *_TWO_SIDES,
        "report", for_one_run=True, is_common=True)
    expect_same: bool = _option(
        "result", None, "fail on any difference, as for a refactor or a dependency update",
        *_TWO_SIDES, "report", for_one_run=True, is_common=True)
    isolate: bool = _option("running", None, "a fresh process for every cut, however slow")
    jobs: int | None = _option(
        "running", "N", "the most cuts at once (default: one a core, plus those that only wait)",
        type=int, is_shown=False)
    only: str | None = _option(
        "running", "ROW", "run one cut, such as drop/2, and show the SDK's logs",
        *_ONE_PLAN, for_one_run=True)
    shard: str | None = _option(
        "running", "I/N", "make one share of the cuts; diffcut report merges the shares",
        *_ONE_PLAN, for_one_run=True)
    resume: str | None = _option(
        "running", "FILE", "continue an interrupted run from its result file", *_ONE_PLAN,
        is_shown=False, for_one_run=True)
    # fmt: on
    on_message: Callable[[str], None] = lambda _: None
    on_progress: Callable[[int, int], None] = lambda _done, _total: None
    switched_off: Sequence[str] = ()
    """The switches that the project file sets, and this run was told to do without."""

    @classmethod
    def read(cls, given: Mapping[str, Any], command: str | None = None) -> "Options":
        """From keyword arguments, of which `command` must take each."""
        known = [name for name, spec in SPECS.items() if not command or command in spec.commands]
        known += ["on_message", "on_progress"]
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
        return shlex.join(["diffcut", *map(redact, words), *self.words(words[0])])

    def words(self, command: str, *, hidden_too: bool = False) -> list[str]:
        argv = [str(SPECS[name].off) for name in self.switched_off]
        for name, spec in SPECS.items():
            value = getattr(self, name) if spec.value else getattr(self, name) != spec.default
            is_set = value or (value is not None and spec.type is float)
            if is_set and (spec.is_shown or hidden_too) and command in spec.commands:
                one = ",".join(value) if spec.many == "commas" else value
                for each in value if spec.many == "repeated" else [one]:
                    shown = shown_path(each) if spec.is_path and "/" in each else str(each)
                    argv += [spec.flag] if each is True else [spec.flag, shown]
        return [*map(redact, argv)]

    def _check(self) -> None:
        _ = self.frozen_at, self.share
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs {self.jobs} would run nothing.", "Give 1 or more.")
        if self.timeout is not None and not 0 < self.timeout <= limits.TIMEOUT_SECONDS:
            raise UsageError(
                f"--timeout {self.timeout} is out of range.",
                f"Give seconds, above 0 and up to {limits.TIMEOUT_SECONDS}.",
            )
        if self.build_timeout is not None and not 0 < self.build_timeout < math.inf:
            raise UsageError(
                f"--build-timeout {self.build_timeout} is no length of time.",
                "Give seconds, above 0.",
            )
        if not isinstance(self.sandbox, bool):
            raise UsageError(f"sandbox={self.sandbox!r} is unclear.", "Give True or False.")
        for path in self.allow_read:
            if not (path and os.path.exists(expanded(path))):  # noqa: PTH110 (it never raises)
                raise UsageError(
                    f"--allow-read {path} names no file or folder.", "Check how it is spelled."
                )
        for host in self.allow_host:
            if not re.fullmatch(r"[\w.:\[\]-]+", host):
                raise UsageError(
                    f"--allow-host {redact(host)} is no host.",
                    "Give a name or an address, perhaps with a port, as in files.example:8080.",
                )
        if self.budget is not None and not self.budget >= 0:
            raise UsageError(
                f"--budget {self.budget} is no length of time.",
                "Give seconds. With 0, only each probe's own plan is run.",
            )
        if self.test_command is not None and "{report}" not in self.test_command:
            raise UsageError(
                "--test-command does not say where its report goes.",
                "Write {report} for the file, as in 'pytest {files} --junitxml={report}'.",
            )
        if self.expect_fix and self.expect_same:
            raise UsageError(
                "--expect-fix and --expect-same cannot both be met.", "Give one of them."
            )
        if self.shard and (self.only is not None or self.sample):
            other = "--sample" if self.sample else "--only"
            raise UsageError(f"{other} and --shard each choose the rows.", "Give one of them.")


SPECS: dict[str, Spec] = {
    each.name: spec._replace(flag=spec.flag or f"--{each.name.replace('_', '-')}")
    for each in fields(Options)
    if (spec := each.metadata.get("spec"))
}

RIVALS = (
    ("thorough", "cuts"),
    ("thorough", "endings"),
    ("thorough", "spellings"),
    ("sample", "shard"),
    ("streams", "conversation"),
)
"""Options that do not go together. To give one sets aside a project's default for the other."""


def _normal(name: str, value: Any) -> Any:
    """Python callers may pass one string for a list, paths, and dates."""
    if name in SPECS and (many := SPECS[name].many):
        items = [str(item) for item in ([value] if isinstance(value, str | Path) else value)]
        if many == "commas":
            return tuple(filter(None, map(str.strip, ",".join(items).split(","))))
        return tuple(items)
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, Path) or name == "only" else value
