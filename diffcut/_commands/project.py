"""The project file: what a repository says once, so that no command has to repeat it.

It is that of the current folder alone. It may be a stranger's, so it names only the repository's
own files, and no program that diffcut would not run anyway.
"""

import glob
import os
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from diffcut._cases.series import check_names
from diffcut._commands.options import RIVALS, SPECS, Options, Spec
from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.words import did_you_mean
from diffcut._judge.acceptance import is_entry
from diffcut._model.records import OWN_FILE, PYPROJECT, accept_table
from diffcut._probe.bounds import Bounds, check_link
from diffcut._probe.header import CALL_NAME, FLAG, SUFFIXES, TABLE, TEXT, TEXTS, Key
from diffcut._probe.loading import Listing, check_within, is_builtin, listing
from diffcut._system.files import expanded
from diffcut._system.text_files import about, as_utf8, clean_text, read_bytes

_NUMBERS: dict[object, Key] = {
    int: Key(int, "a whole number, without quotes"),
    float: Key(float, "a number, without quotes"),
}
_ENTRY = '"chat/drop-hung" = "REASON"'
_BARE_ENTRY = re.compile(rb"(?m)^[ \t]*[\w.-]+/[\w-]+ *=")
_RUNTIME = re.compile(r"(python|pypy|node|nodejs)[\d.]*t?")


def _key(name: str) -> str:
    return name.rstrip("_").replace("_", "-")


def _type(spec: Spec) -> Key:
    return TEXTS if spec.many else FLAG if spec.value is None else _NUMBERS.get(spec.type, TEXT)


_OPTIONS = {_key(name): name for name in SPECS}
KEYS = {
    "probes": TEXTS,
    "accept": Key(TABLE.type, f"a table, with lines such as {_ENTRY} under its heading"),
    **{_key(name): _type(spec) for name, spec in SPECS.items() if not spec.for_one_run},
}
_FLAGS_WITHOUT_KEY = {
    **{key: f"--{key}" for key in ("baseline", "candidate", "build", "format", "output")},
    **{
        key: spec.flag
        for name, spec in SPECS.items()
        for key in (_key(name), spec.flag.removeprefix("--"))
        if spec.for_one_run
    },
}


@dataclass(frozen=True)
class ProjectFile:
    name: str | None = None
    """None where the folder has no such file."""
    probes: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """By the names of `Options`."""
    accept: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path = Path()) -> "ProjectFile":
        """`folder` may be a copy of the current one. Paths stay as the file writes them."""
        tables = {}
        for name in (OWN_FILE, PYPROJECT):
            with about(name):
                if (table := _table(folder, name)) is not None:
                    tables[name] = table
        if len(tables) > 1:
            raise UsageError(
                f"Both {OWN_FILE} and [tool.diffcut] in {PYPROJECT} are here.",
                "Move all the keys into one of them, and remove the other.",
            )
        for name, table in tables.items():
            with about(name):
                values = _values(table, name)
                probes = _expanded(values.pop("probes", ()), folder)
                accept = _accepted(values.pop("accept", {}), name)
                return cls(name, tuple(probes), _defaults(values), accept)
        return cls()

    def listings(self) -> list[Listing]:
        self.check_probes()
        with about(f"{self.name}: 'probes'"):
            listed = [*dict.fromkeys(map(listing, self.probes))]
        bounds = Bounds.of(Path(self.name or OWN_FILE))
        for probe in (each for each in listed if not is_builtin(each.path)):
            # One that git tracks is checked whenever it is loaded.
            if bounds.contains(probe.path) and not bounds.tracks(probe.path):
                check_within(probe.argument, bounds)
        return listed

    def check_probes(self) -> None:
        """A file that is not committed may list the user's probes wherever they lie."""
        if self.probes and (bounds := Bounds.of(Path(str(self.name)))).is_tracked:
            with about(f"{self.name}: 'probes'"):
                for entry in self.probes:
                    bounds.check(Path(re.sub(rf":{CALL_NAME}\Z", "", entry)), entry)

    def options(
        self, given: Mapping[str, Any], command: str, *, takes_any: bool = False
    ) -> Options:
        """What was given, and the defaults that neither it nor a rival of theirs replaces."""
        own = {name: value for name, value in given.items() if value is not None}
        beaten = {b for pair in RIVALS for a, b in (pair, pair[::-1]) if own.get(a)}
        offered = {k: value for k, value in self.defaults.items() if command in SPECS[k].commands}
        taken = {k: value for k, value in offered.items() if k not in own and k not in beaten}
        for name, value in taken.items():
            with about(f"{self.name}: '{_key(name)}'"):
                _check_default(name, value, Bounds.of(Path(str(self.name))))
        options = Options.read({**taken, **own}, None if takes_any else command)
        if words := Options.read(taken).words(command, hidden_too=True):
            options.on_message(f"Defaults from {self.name}: {shlex.join(words)}")
        switched = (name for name, value in offered.items() if value is (not SPECS[name].default))
        off = [name for name in switched if own.get(name) is SPECS[name].default]
        return replace(options, switched_off=tuple(off))


def _check_default(name: str, value: Any, bounds: Bounds) -> None:
    if name in ("python", "node"):
        _check_runtime(value, SPECS[name].flag)
    elif name == "with_":
        bounds.check_requirements(value)
    elif name == "index_url":
        bounds.check_address(value)
    elif SPECS[name].is_path:
        bounds.check_patterns(value if SPECS[name].many else [value], Path())


def _check_runtime(value: str, flag: str) -> None:
    """diffcut runs it unconfined, to ask for its version. A version names nothing on disk."""
    if program := shutil.which(value):
        path = Path(program).absolute()
        folders = [*map(Path, os.get_exec_path()), Path(sys.executable).parent]
        if _RUNTIME.fullmatch(path.name) and path.parent in folders:
            return
    elif "\0" not in value and not os.path.lexists(expanded(value)):
        return
    raise UsageError(
        f"{value!r} is neither a version nor a runtime on your PATH, so diffcut does not run it.",
        f"Write a version there. If you trust that program, give it as {flag}.",
    )


def _table(folder: Path, name: str) -> dict[str, Any] | None:
    if not (path := folder / name).is_file():
        return None
    data = as_utf8(read_bytes(path, limits.PROBE_BYTES))
    # A fault in a file that says nothing to diffcut is no reason to stop.
    if name == PYPROJECT and b"diffcut" not in data:
        return None
    check_link(path)
    try:
        table = tomllib.loads(clean_text(data))
    except (ValueError, RecursionError) as error:
        hint = "Correct that line."
        if _BARE_ENTRY.search(data):
            hint += f" A key with a slash needs quotes, as in {_ENTRY}."
        raise UsageError(f"It is not valid TOML: {error}.", hint) from None
    if name == OWN_FILE:
        return table
    if "diffcut" in table:
        raise UsageError("[diffcut] is in the wrong place.", "Write [tool.diffcut].")
    own = tools.get("diffcut") if isinstance(tools := table.get("tool"), dict) else None
    if own is None or isinstance(own, dict):
        return own
    raise UsageError("'tool.diffcut' is no table.", "Write its keys under [tool.diffcut].")


def _values(table: Mapping[str, Any], file: str) -> dict[str, Any]:
    """Each of its key's type. A key may have underscores, as in the Python API, for its dashes."""
    values = {}
    for written, value in table.items():
        if (key := _key(written)) not in KEYS:
            raise _unknown(written, file)
        if key in values:
            raise UsageError(f"'{key}' is set twice.", "Keep one.")
        text = value.isoformat() if key == "as-of" and isinstance(value, date) else value
        try:
            values[key] = msgspec.convert(text, KEYS[key].type)
        except (msgspec.ValidationError, OverflowError):
            raise UsageError(
                f"'{written}' has a wrong value.", f"Give {KEYS[key].wanted}."
            ) from None
    return values


def _unknown(written: str, file: str) -> UsageError:
    key = _key(written)
    if key in _FLAGS_WITHOUT_KEY:
        return UsageError(
            f"'{written}' cannot have a default, since it is a choice for one run.",
            f"Give {_FLAGS_WITHOUT_KEY[key]} on the command line.",
        )
    if key in ("tool", "diffcut") and file == OWN_FILE:
        hint = "Here the keys stand at the top, under no heading, and the one table is [accept]."
    elif "/" in key:
        hint = f"To accept a finding, put this line under {accept_table(file)}."
    else:
        hint = did_you_mean(key, KEYS)
    return UsageError(f"Unknown key {written!r}.", hint)


def _defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {_OPTIONS[key]: value for key, value in values.items()}
    for name, value in defaults.items():
        with about(f"'{_key(name)}'"):
            alone = Options.read({name: value})
            check_names(alone.cuts, alone.endings, alone.spellings)
    for one, other in RIVALS:
        if defaults.get(one) and defaults.get(other):
            raise UsageError(f"'{one}' and '{other}' do not go together.", "Remove one of them.")
    return defaults


def _accepted(table: dict[str, Any], file: str) -> dict[str, str]:
    for entry, reason in table.items():
        if _key(entry) in KEYS:
            raise UsageError(
                f"'{entry}' is in the wrong place.", f"Move it above {accept_table(file)}."
            )
        if not is_entry(entry):
            raise UsageError(
                f"'accept' has {entry!r}, which is no finding's id.",
                f"Copy the line that `diffcut sweep` prints, such as {_ENTRY}.",
            )
        if not isinstance(reason, str) or not reason.strip():
            raise UsageError(
                f"'accept' gives no reason for {entry!r}.",
                f'Say why it is accepted, as in: "{entry}" = "Reported in issue 12."',
            )
    return {entry: " ".join(reason.split()) for entry, reason in table.items()}


def _expanded(entries: tuple[str, ...], folder: Path) -> Iterator[str]:
    for entry in entries:
        if not glob.has_magic(entry) or os.path.exists(folder / entry):  # noqa: PTH110
            yield entry
            continue
        paths = map(Path, sorted(glob.glob(entry, root_dir=folder, recursive=True)))  # noqa: PTH207
        found = [
            str(path)
            for path in paths
            if path.suffix.lower() in SUFFIXES and path.stem != "__init__"
        ]
        if not found:
            raise UsageError(
                f"No file matches {entry!r} in 'probes'.",
                f"Correct or remove that entry. A probe's name ends in {' or '.join(SUFFIXES)}.",
            )
        yield from found
