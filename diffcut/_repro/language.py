"""What a script needs to know of its language."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from diffcut._common.errors import UsageError
from diffcut._common.values import Json


class ProbeCode(NamedTuple):
    text: str
    """The probe without its header, and without the functions that only its other calls use."""
    first_lines: str = ""
    """What the language wants before all other code."""
    is_async: bool | None = None
    """None where only running the function would tell."""


class Language(NamedTuple):
    name: str
    """The folder of its templates."""
    literal: Callable[[Json], str]
    """Source text for a JSON value or for bytes, on one line, with nothing invisible in it."""
    probe_code: Callable[[str, str], ProbeCode]
    """From a probe's text below its header, and the name of its function."""
    package_of: Callable[[str], tuple[str, str]]
    """A requirement's package as results name it, and as an installer is to be given it."""
    pin: Callable[[str, str], str]
    """A requirement for one version of a package. UsageError unless both are well-formed."""
    part: Callable[[str, int | None, int | None], str]
    """From an expression for bytes, one for a slice of them."""
    modules: Sequence[str]
    """Those of the standard library that the templates may use."""


def quoted(text: str, escape: Callable[[int], str]) -> str:
    """Between double quotes. A GitHub Actions log would take `##[` for a command."""
    plain = json.dumps(text, ensure_ascii=False).replace("##[", "#\\u0023[")
    return "".join(char if char.isprintable() else escape(ord(char)) for char in plain)


def unused(sources: Mapping[str, str], rest: Sequence[str]) -> set[str]:
    """Of the functions in `sources`, those that `rest` never comes to."""
    left, reached = dict(sources), [*rest]
    while found := [name for name in left if any(mentions(text, name) for text in reached)]:
        reached = [left.pop(name) for name in found]
    return {*left}


def mentions(code: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code) is not None


def malformed(name: str, version: str) -> UsageError:
    return UsageError(
        f"The result names the package {name!r} in the version {version!r}, which is not valid.",
        "The file was changed after its run. Measure again.",
    )
