"""Changing keys of [tool.diffcut] in a probe's text, with its comments and layout kept."""

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

from diffcut._model.errors import UsageError
from diffcut._probe.header import Language, block_lines, read_header

Change: TypeAlias = str | tuple[str, ...] | None
"""A key's new value. None removes the key."""


def edit_header(text: str, language: Language, changes: Mapping[str, Change]) -> str:
    wanted = {**read_header(text, language).keys, **changes}
    lines = text.split("\n")
    block = block_lines(lines, language.comment)
    toml = [lines[number][len(language.comment) + 1 :] for number in block]
    for key, value in changes.items():
        statement = [] if value is None else [f"{key} = {_toml(value)}"]
        toml[_span(toml, key)] = statement
    lines[block.start : block.stop] = (f"{language.comment} {line}".rstrip() for line in toml)
    edited = "\n".join(lines)
    # The edit goes by lines, and TOML has other ways to write a key, so check what it did.
    with suppress(UsageError):
        if read_header(edited, language).keys == {k: v for k, v in wanted.items() if v is not None}:
            return edited
    raise UsageError(
        "Its header is not written as 'key = value' lines under [tool.diffcut].",
        "Copy the file and edit it yourself.",
    )


def _toml(value: str | tuple[str, ...]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _span(toml: list[str], key: str) -> slice:
    """The lines that set a key. For a key that is not set, the place after `package`."""
    start = next((n for n, line in enumerate(toml) if re.match(rf"\s*{key}\s*=", line)), None)
    if start is None:
        after = len(toml) if key == "package" else _span(toml, "package").stop
        return slice(after, after)
    for end in range(start + 1, len(toml)):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads("\n".join(toml[start:end]))
            return slice(start, end)
    return slice(start, len(toml))
