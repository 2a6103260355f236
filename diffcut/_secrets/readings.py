"""Other ways to read a text, in which a credential stands whole and plain.

Each comes with a function that takes the reading back to the text, once letters and digits in it
have been replaced. The text keeps its length.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[int, int]

_ESCAPE = re.compile(r"""(\\u[0-9a-fA-F]{4}|\\["'\\/nrt]|%[0-7][0-9a-fA-F])""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_STRING = r'((?:[^"\\\n]++|\\.)*+)'
# A field's string, a string in a list, or a line of SSE that holds plain text.
_PIECE = re.compile(
    rf'"(\w{{1,40}}+)": ?"{_STRING}|(?:[\[,]|data:) ?"{_STRING}(?="(?!:))'
    r'|data: ?+([^{\["\r\n][^\r\n]*+)'
)
_BASE64 = re.compile(r"[\w+/-](?<![\w+/-].)[\w+/-]{15,}+", re.ASCII)


class Reading(NamedTuple):
    text: str
    write_back: Callable[[str], str]


Reader: TypeAlias = Callable[[str], Reading | None]


def unescaped(text: str) -> Reading | None:
    """Without one level of the escapes of JSON and of URLs."""
    parts = _ESCAPE.split(text)
    if len(parts) == 1:
        return None
    plain = parts.copy()
    plain[1::2] = map(_character, parts[1::2])

    def write_back(new: str) -> str:
        written, at = [], 0
        for number, (part, old) in enumerate(zip(parts, plain, strict=True)):
            now, at = new[at : at + len(old)], at + len(old)
            if now == old:
                written.append(part)
            else:
                written.append(_escape(now, part) if number % 2 else now)
        return "".join(written)

    return Reading("".join(plain), write_back)


def _character(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    return chr(int(escape.lstrip("\\u%"), 16))


def _escape(character: str, like: str) -> str:
    return f"%{ord(character):02x}" if like[0] == "%" else f"\\u{ord(character):04x}"


def joined(text: str) -> Reading | None:
    """A model's answer comes in pieces, which stand in the same field of each event."""
    fields: dict[str | None, list[Span]] = defaultdict(list)
    for match in _PIECE.finditer(text):
        fields[match[1]].append(match.span(match.lastindex or 0))
    groups = [spans for spans in fields.values() if len(spans) > 1]
    return gathered(text, groups, "\n") if groups else None


def gathered(text: str, groups: Sequence[Sequence[Span]], opening: str) -> Reading:
    """The spans of each group in a row, with `opening` before each group."""

    def write_back(new: str) -> str:
        edits, at = [], 0
        for spans in groups:
            at += len(opening)
            for start, stop in spans:
                edits.append((start, new[at : at + stop - start]))
                at += stop - start
        return overwritten(text, edits)

    rows = (opening + "".join([text[start:stop] for start, stop in spans]) for spans in groups)
    return Reading("".join(rows), write_back)


def decoded(text: str) -> Reading | None:
    """The texts that it holds in base64."""
    read = cache(_from_base64)  # Each event repeats the same ids.
    runs = [(match, plain) for match in _BASE64.finditer(text) if (plain := read(match[0]))]

    def write_back(new: str) -> str:
        edits, at = [], 0
        for match, old in runs:
            now, at = new[at : at + len(old)], at + len(old) + 1
            if now != old:
                alphabet = b"-_" if re.search("[-_]", match[0]) else None
                code = base64.b64encode(now.encode(), alphabet).decode()
                edits.append((match.start(), code.rstrip("=")))
        return overwritten(text, edits)

    return Reading("\n".join(plain for _, plain in runs), write_back) if runs else None


def _from_base64(run: str) -> str:
    try:
        return base64.urlsafe_b64decode(f"{run}==").decode()
    except ValueError:
        return ""


def overwritten(text: str, edits: Iterable[tuple[int, str]]) -> str:
    """Each edit is an offset and what stands there from now on. Of two, the first counts."""
    parts: list[str] = []
    at = 0
    for start, new in sorted(edits, key=lambda edit: (edit[0], -len(edit[1]))):
        if start >= at:
            parts += text[at:start], new
            at = start + len(new)
    return "".join([*parts, text[at:]])


READERS: tuple[Reader, ...] = (joined, unescaped, decoded)
WITHIN: dict[Reader, tuple[Reader, ...]] = {
    joined: (unescaped,),
    unescaped: READERS,
    decoded: (joined, unescaped),
}
"""The readers that are worth trying on what each has read."""
DEEPEST = 4
