"""The names of fields and the values that a change mentions. They are read from its lines' text."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_MOST = 16
_NAME, _LITERAL = r"[A-Za-z_]\w+", r"""["']([A-Za-z][\w./-]+)["']"""
_FIELD = re.compile(
    rf"""(?<!self)(?<!this)\.({_NAME})\b(?!\s*[(<])"""  # An attribute that is not called.
    rf"""|(?:\[|\.(?:get|pop|setdefault)\(|attr\([\w.]+, )["']({_NAME})["']"""
    rf"""|["']({_NAME})["'] (?:not )?in\b"""
    rf"""|^\s*({_NAME})\??: [A-Za-z"'][^=(]*(?:= None|;)?$"""  # A field's declaration.
)
_COMPARISON = re.compile(
    rf"""(?:({_NAME})["'\])]*\s*(?:[!=]==?|(?:not )?in|\??:(?: Optional\[)? ?Literal)|\b(case))"""
    r"""\s*([(\[{]?\s*["'].*)"""
)
_NO_CODE = re.compile(r"""\s*(?:from|import|export \*|#|//|/?\*|["']{3})""")


class Line(NamedTuple):
    text: str
    is_removed: bool
    is_declaration: bool


class DiffWords(NamedTuple):
    fields: tuple[str, ...] = ()
    values: tuple[tuple[str, str], ...] = ()
    """Each is a key with a text to which the code compares it, such as a `type`."""


def diff_words(lines: Iterable[Line]) -> DiffWords:
    """Those on only one side of the diff come first, and then those in code that runs."""
    code = sorted(
        (it for it in lines if not _NO_CODE.match(it.text)), key=lambda it: it.is_declaration
    )
    fields, values = Counter[str](), Counter[tuple[str, str]]()
    for text, is_removed, _ in code:
        side = -1 if is_removed else 1
        for found in _FIELD.finditer(text):
            if not (name := found[found.lastindex or 0]).startswith("_"):
                fields[name] += side
        for key, case, rest in _COMPARISON.findall(text):
            for literal in re.findall(_LITERAL, rest):
                values["type" if case else key, literal] += side
    return DiffWords(
        tuple(sorted(fields, key=lambda name: not fields[name])[:_MOST]),
        tuple(sorted(values, key=lambda pair: not values[pair])[:_MOST]),
    )


def words_in(name: str) -> DiffWords:
    """Those that an edit with this name was made from."""
    path, _, value = name.partition("@")[0].partition("=")
    key = re.split(r"[.-]", path)[-1]
    return DiffWords(values=((key, value.replace("%", "/")),)) if value else DiffWords((key,))
