"""Changing keys in a probe's header, and leaving its other lines and its comments as they are."""

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from diffcut._common.errors import UsageError
from diffcut._probe.header import ProbeLanguage, block_lines, read_header

_LONGEST_LINE = 96


def edit_header(text: str, language: ProbeLanguage, changes: Mapping[str, Any]) -> str:
    """`changes` has `dependencies` or keys of [tool.diffcut]. None removes a key."""
    wanted = {**_values(text, language), **changes}
    lines = text.split("\n")
    block = block_lines(lines, language.comment)
    toml = [lines[number][len(language.comment) + 1 :] for number in block]
    for key, value in changes.items():
        place = _span(toml, key) or _new_place(toml, key)
        while span := _span(toml, key):  # A table may be set in several lines, as `key.a = 1`.
            del toml[span]
        toml[place.start : place.start] = [] if value is None else _statement(key, value)
    lines[block.start : block.stop] = (f"{language.comment} {line}".rstrip() for line in toml)
    edited = "\n".join(lines)
    # The edit goes by lines, and TOML has other ways to write a key, so check what it did.
    with suppress(UsageError):
        if _values(edited, language) == {k: v for k, v in wanted.items() if v is not None}:
            return edited
    raise UsageError(
        "Its header is not written as 'key = value' lines under [tool.diffcut].",
        "Copy the file and edit it yourself.",
    )


def _values(text: str, language: ProbeLanguage) -> dict[str, Any]:
    header = read_header(text, language)
    return {**header.keys, "dependencies": header.dependencies}


def _span(toml: list[str], key: str) -> slice | None:
    """The first lines that set a key. The tables below [tool.diffcut] have keys of their own."""
    below = (n for n, line in enumerate(toml) if re.match(r"\s*\[+\s*tool\.diffcut\.", line))
    own = enumerate(toml[: next(below, None)])
    start = next((n for n, line in own if re.match(rf"\s*{key}\s*[.=]", line)), None)
    if start is None:
        return None
    for end in range(start + 1, len(toml)):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads("\n".join(toml[start:end]))
            return slice(start, end)
    return slice(start, len(toml))


def _new_place(toml: list[str], key: str) -> slice:
    package = _span(toml, "package")
    at = package.stop if package and key != "dependencies" else 0
    return slice(at, at)


def _statement(key: str, value: Any) -> list[str]:
    line = f"{key} = {_toml(value)}"
    if len(line) <= _LONGEST_LINE or not isinstance(value, tuple):
        return [line]
    return [f"{key} = [", *(f"  {_toml(item)}," for item in value), "]"]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in value)
        pairs = map("{} = {}".format, keys, map(_toml, value.values()))
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    # TOML forbids the first of these, and the others would end a JavaScript comment.
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
