"""A stream as people paste it into a report. What was done to it for a reader's sake is undone."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress

from diffcut._secrets.known import SECRETS
from diffcut._streams.recordings import json_text

_PROMPT = r"(?:[^\s\"']*[$%#>] +)?"
_COMMAND = re.compile(
    rf"""\s*{_PROMPT}curl(?:\.exe)? (?:[\\^`]\n|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[^'"\n])*+\n\s*""",
    re.DOTALL,
)
_LAST_PROMPT = re.compile(r"^[\w@:~/.-]*[$%#] *\s*\Z", re.MULTILINE)
_FENCED = re.compile(r"\s*```\w*\n(.*\n)```\s*", re.DOTALL)
_OPEN_DATA = re.compile(r"^data: ?(?=[{\[][ \t]*\n(?!data:))", re.MULTILINE)
_OPEN_OBJECT = re.compile(r"\s*(?=\{[ \t]*\n)")
_SPACE = re.compile(r"\s*")


def as_sent(data: bytes) -> tuple[bytes, list[str]]:
    """The bytes that the server sent, and a remark on each thing that was undone."""
    text = re.sub(r"\r\n?", "\n", data.removeprefix(BOM_UTF8).decode(errors="surrogateescape"))
    remarks = []
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
        remarks.append("The Markdown fence around the stream is not sent.")
    if command := _COMMAND.match(text):
        SECRETS.learn(command[0])
        text = _LAST_PROMPT.sub("", text[command.end() :])
        remarks.append("The curl command above the stream is not sent.")
    if (one_line := _with_compact_data(text) or _one_object_a_line(text)) is not None:
        text = one_line
        remarks.append("Its JSON is spread over several lines. Each event is sent on one line.")
    if not remarks:
        return data, remarks
    # A paste mostly loses the blank line after the last event.
    end = "\n\n" if re.search("^data:", text, re.MULTILINE) else "\n"
    return (text.rstrip() + end).encode(errors="surrogateescape"), remarks


def _with_compact_data(text: str) -> str | None:
    parts, done = [], 0
    for found in _OPEN_DATA.finditer(text):
        try:
            value, end = json_text.parse_at(text, found.end())
        except (ValueError, RecursionError):
            return None
        parts += [text[done : found.end()], json_text.write(value)]
        done = end
    return "".join([*parts, text[done:]]) if parts else None


def _one_object_a_line(text: str) -> str | None:
    with suppress(ValueError, RecursionError):
        # One object alone is a JSON file, which may be very large.
        if _OPEN_OBJECT.match(text) and re.search(r"^\}\s*\{", text, re.MULTILINE):
            return "".join(f"{line}\n" for line in _objects(text))
    return None


def _objects(text: str) -> Iterator[str]:
    at = len(text) - len(text.lstrip())
    while at < len(text):
        value, end = json_text.parse_at(text, at)
        yield json_text.write(value)
        at = space.end() if (space := _SPACE.match(text, end)) else end
