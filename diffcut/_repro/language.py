"""What a script needs to know of its language."""

import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._report.text import one_line, without_commands

_WIDTH = 97


class Parts(NamedTuple):
    """What a language puts together into a script."""

    about: str
    notice: str
    file: str
    """The script's name, quoted for a shell."""
    is_released: bool
    requirements: Sequence[str]
    requires: str | None
    """The versions of the runtime that will do."""
    runtime: str | None
    """The one that was measured."""
    variables: Mapping[str, str]
    folders: Sequence[str]
    """Where the probe's local files are."""
    probe: str
    """Its text, without its header."""
    function: str
    data: Json
    player: str


class Language(NamedTuple):
    script: Callable[[Parts], str]
    package_of: Callable[[str], tuple[str, str]]
    """A requirement's package as results name it, and as an installer is to be given it."""
    pin_mark: str
    """What stands between a package and its one version."""
    valid_pin: re.Pattern[str]
    has_stray_errors: bool
    """Whether an error that the caller never gets can end the program."""
    for_http2: Sequence[str] = ()
    """What its player needs in order to serve that."""

    def pin(self, name: str, version: str) -> str:
        """A requirement for one version of a package. UsageError unless both are well-formed."""
        if not self.valid_pin.fullmatch(pin := f"{name}{self.pin_mark}{version}"):
            raise UsageError(
                f"The result names the package {name!r} in the version {version!r}, which is not "
                "valid.",
                "The file was changed after its run. Measure again.",
            )
        return pin


def literal(value: Json, scalar: Callable[[Json], str], key: Callable[[str], str]) -> str:
    """Source text for a JSON value, which may hold bytes. A long one has a line for each entry."""
    if isinstance(value, dict):
        ends, entries = "{}", [f"{key(k)}: {literal(v, scalar, key)}" for k, v in value.items()]
    elif isinstance(value, list | tuple):
        ends, entries = "[]", [literal(item, scalar, key) for item in value]
    else:
        return scalar(value)
    if len(line := ends[0] + ", ".join(entries) + ends[1]) < _WIDTH:
        return line
    return f"{ends[0]}\n" + textwrap.indent(",\n".join(entries), "  ") + f",\n{ends[1]}"


def comment(text: str, mark: str) -> str:
    lines = textwrap.wrap(without_commands(one_line(text)), _WIDTH, break_on_hyphens=False)
    return "\n".join(f"{mark} {line}" for line in lines)


def quoted(text: str, escape: Callable[[int], str]) -> str:
    """Between double quotes. A GitHub Actions log would take `##[` for a command."""
    plain = json.dumps(text, ensure_ascii=False).replace("##[", "#\\u0023[")
    return "".join(char if char.isprintable() else escape(ord(char)) for char in plain)


def unused(sources: Mapping[str, str], rest: Sequence[str]) -> set[str]:
    """Of the functions in `sources`, those that `rest` never comes to."""
    left, reached = dict(sources), [*rest]
    while found := [name for name in left if any(_mentions(text, name) for text in reached)]:
        reached = [left.pop(name) for name in found]
    return {*left}


def _mentions(code: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code) is not None
