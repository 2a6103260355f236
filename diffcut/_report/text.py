"""Text that came from an SDK, a recording or someone else's result file, made safe to look at."""

import re

# In the log of a GitHub Actions job, "::" at the start of a line and "##[" anywhere are commands.
_LOG_COMMAND = re.compile(r"(?:^|(?<=\r))[^\S\n]*:(?=:)|##(?=\[)", re.MULTILINE)
_NAMED = {"\t": "\\t", "\r": "\\r", "\n": "\n"}


def printable(text: str) -> str:
    """The text with escapes, control, invisible and bidi characters spelled out. Keeps newlines."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _spell(char) for char in text)


def without_commands(text: str, mark: str = "\\") -> str:
    """With a mark in anything that a job's log would take for a command."""
    return _LOG_COMMAND.sub(lambda found: found[0] + mark, text)


def one_line(text: str) -> str:
    """As `printable`, with newlines spelled out too."""
    return printable(text).replace("\n", "\\n")


def _spell(char: str) -> str:
    point = ord(char)
    if char in _NAMED:
        return _NAMED[char]
    if point < 0x80:
        return f"\\x{point:02x}"
    return f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"
