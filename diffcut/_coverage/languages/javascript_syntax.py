"""JavaScript's syntax: which piece of code each token belongs to, and how to see that it ran.

Offsets count UTF-16 code units, as both JavaScript's strings and source maps do.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from diffcut._coverage.language import UntoldError

Span: TypeAlias = tuple[int, int]
Insertion: TypeAlias = tuple[int, str, int | None, str]
"""An offset, and what goes there: a text, the call that reports a mark, and another text."""
_Form: TypeAlias = Literal["before", "braces", "parentheses"]

_GRAMMAR = Language(tree_sitter_javascript.language())
_CLASSES = {"class", "class_declaration"}
_FUNCTIONS = {
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "arrow_function",
    "method_definition",
}
_STATEMENT_LISTS = {"program", "statement_block", "switch_case", "switch_default"}
_NO_STATEMENTS = {"statement_block", "empty_statement", "export_statement", "import_statement"}
_LAZY_OPERATORS = {"&&", "||", "??", "&&=", "||=", "??="}
_COMMENTS = {"comment", "html_comment", "hash_bang_line"}
_IDLE = {*"(){}[],;:.\"'`", "${", "else", "try", "catch", "finally", "do", *_COMMENTS}
"""Tokens that do not make a line one that runs."""
_NAMED_BY = {
    "variable_declarator": "name",
    "pair": "key",
    "field_definition": "property",
    "assignment_expression": "left",
}


@dataclass(frozen=True)
class Unit:
    """Code that runs as a whole: a statement without its body, or a conditional part of one."""

    start: int
    end: int
    form: _Form
    names: tuple[Span, ...] = ()
    """Of the classes and functions around it."""
    in_function: bool = False


class Token(NamedTuple):
    start: int
    end: int
    is_word: bool
    """Whether it is a name or a value. A minifier moves those less than keywords and operators."""
    unit: Unit


class Script:
    def __init__(self, text: str) -> None:
        self._data = text.encode("utf-16-le")
        lengths = (len(line.encode("utf-16-le")) // 2 + 1 for line in text.split("\n"))
        self.line_starts = [0, *accumulate(lengths)]
        """With one more, past the end."""
        self._tree = Parser(_GRAMMAR).parse(self._data, encoding="utf16le")

    def text(self, span: Span) -> str:
        return self._data[2 * span[0] : 2 * span[1]].decode("utf-16-le", "replace")

    def tokens(self, spans: Sequence[Span]) -> list[list[Token]]:
        """For each span, its tokens that can run. The spans are in order, and do not overlap."""
        found: list[list[Token]] = [[] for _ in spans]
        ends = [end for _, end in spans]
        waiting = [(self._tree.root_node, Unit(0, 0, "before"))]
        while waiting:
            node, unit = waiting.pop()
            start, end = node.start_byte // 2, node.end_byte // 2
            if node.is_error or node.is_missing:
                raise UntoldError("it cannot be parsed")
            # The parser stumbles over `export { a as null }`, in which nothing runs anyway.
            if node.child_count and node.type not in ("export_clause", "import_clause"):
                for at, child in reversed([*enumerate(node.children)]):
                    first = bisect_right(ends, child.start_byte // 2)
                    if first < len(spans) and spans[first][0] < child.end_byte // 2:
                        waiting.append((child, _unit_of(node, at, child, unit)))
            elif node.type not in _IDLE:
                at = bisect_right(ends, start)
                while at < len(spans) and spans[at][0] < end:
                    found[at].append(Token(start, end, node.is_named, unit))
                    at += 1
        return found

    def shape(self, *, with_variables: bool) -> str:
        """A bundler renames variables, and shuffles imports, whenever another file changes."""
        words, waiting = [], [self._tree.root_node]
        while waiting:
            node = waiting.pop()
            if node.type in _COMMENTS or (not with_variables and _only_links(node)):
                continue
            if node.child_count and node.type != "string":
                waiting += reversed(node.children)
            elif node.type != ";" and (with_variables or node.type != "identifier"):
                words.append(self.text(_span(node)))
        return " ".join(words)


def insertions(units: Iterable[tuple[int, Unit]]) -> list[Insertion]:
    """What makes each unit report its mark. No line moves."""

    def each() -> Iterator[tuple[tuple[int, ...], Insertion]]:
        for mark, unit in units:
            # At one offset, the inner closes first, and then the outer opens first.
            opening = unit.start, 1, unit.form != "before", -unit.end, unit.form != "braces"
            closing = unit.end, 0, -unit.start, unit.form == "braces"
            if unit.form == "before":
                yield opening, (unit.start, ";", mark, ";")
            elif unit.form == "braces":
                yield opening, (unit.start, "{", mark, ";")
                yield closing, (unit.end, "}", None, "")
            else:
                yield opening, (unit.start, "(", mark, ",")
                yield closing, (unit.end, ")", None, "")

    return [insertion for _, insertion in sorted(each(), key=lambda pair: pair[0])]


def _span(node: Node) -> Span:
    """Without a comment at its end, which the parser includes if there is no semicolon."""
    last = node
    while last.child_count:
        last = next(
            (c for c in reversed(last.children) if c.type not in _COMMENTS), last.children[0]
        )
    return node.start_byte // 2, last.end_byte // 2


def _only_links(node: Node) -> bool:
    is_list = node.type == "export_statement" and not any(
        map(node.child_by_field_name, ("declaration", "value"))
    )
    return is_list or node.type == "import_statement"


def _unit_of(parent: Node, at: int, node: Node, unit: Unit) -> Unit:
    """The unit of a parent's child, given the parent's own."""
    kind, names, in_function = node.type, unit.names, unit.in_function
    if kind in _FUNCTIONS or kind in _CLASSES:
        names += _name(node, parent)
    # The head of a function or a clause counts as run when its body is entered.
    if kind in _FUNCTIONS:
        return _entry(node, names, in_function=True)
    if kind in _CLASSES:
        return Unit(unit.start, unit.end, unit.form, names, in_function)
    if kind == "catch_clause":
        return _entry(node, names, in_function=in_function)
    if kind in ("switch_case", "switch_default"):
        colon = next((child for child in node.children if child.type == ":"), node)
        return Unit(_span(colon)[1], _span(colon)[1], "before", names, in_function)
    if kind == "field_definition" and (value := node.child_by_field_name("value")):
        is_static = any(child.type == "static" for child in node.children)
        return Unit(*_span(value), "parentheses", names, in_function or not is_static)
    if not node.is_named or kind in _COMMENTS:
        return unit
    if kind.endswith(("_statement", "_declaration")):
        is_head = parent.type == "for_statement" and parent.field_name_for_child(at) != "body"
        if is_head or kind in _NO_STATEMENTS or parent.type == "labeled_statement":
            return unit
        if _is_directive(node):
            return unit
        form: _Form = "before" if parent.type in _STATEMENT_LISTS else "braces"
        return Unit(*_span(node), form, names, in_function)
    # A minifier joins statements with commas, so each part of such a list is a unit.
    if kind == "variable_declarator" and at > 1 and (value := node.child_by_field_name("value")):
        is_named_by_it = value.type in _FUNCTIONS or value.type in _CLASSES
        return unit if is_named_by_it else Unit(*_span(value), "parentheses", names, in_function)
    if _may_be_skipped(parent, at):
        return Unit(*_span(node), "parentheses", names, in_function)
    return unit


def _may_be_skipped(parent: Node, at: int) -> bool:
    kind = parent.type
    if at == 0 or kind in ("sequence_expression", "ternary_expression"):
        return at > 0
    if kind in ("binary_expression", "augmented_assignment_expression"):
        operator = parent.child_by_field_name("operator")
        return operator is not None and operator.type in _LAZY_OPERATORS
    return kind == "for_statement" and parent.field_name_for_child(at) == "increment"


def _entry(node: Node, names: tuple[Span, ...], *, in_function: bool) -> Unit:
    body = node.child_by_field_name("body") or node
    if body.type != "statement_block":
        return Unit(*_span(body), "parentheses", names, in_function)
    start = _span(body)[0] + 1
    for child in body.named_children:  # Nothing may come before "use strict".
        if _is_directive(child):
            start = _span(child)[1]
        elif child.type not in _COMMENTS:
            break
    return Unit(start, start, "before", names, in_function)


def _is_directive(node: Node) -> bool:
    return node.type == "expression_statement" and node.children[0].type == "string"


def _name(node: Node, parent: Node) -> tuple[Span, ...]:
    name = parent.child_by_field_name(_NAMED_BY[parent.type]) if parent.type in _NAMED_BY else None
    name = name or node.child_by_field_name("name")
    if name and name.type == "member_expression":
        name = name.child_by_field_name("property")
    return (_span(name),) if name and name.type.endswith("identifier") else ()
