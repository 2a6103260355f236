"""Python, as coverage sees it: which lines of a file can run."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from diffcut._coverage.language import ONLY_BRACKETS, Kind, LineMarks, UntoldError

_COMPILED = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll|pyc)$")
_INERT = re.compile(r"\.(pyi|pyx|pxd|c|cc|cpp|h|hpp|rs)$|(^|/)py\.typed$")
_UNPARSABLE = "it cannot be parsed by the Python that runs diffcut"
_TYPES = ("annotation", "returns", "type_params")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# The parts of a statement that may be skipped although the statement runs.
_CONDITIONAL: dict[type[ast.AST], tuple[str, ...]] = {
    ast.IfExp: ("body", "orelse"),
    ast.Lambda: ("body",),
    ast.Assert: ("msg",),
    ast.comprehension: ("ifs",),
    ast.match_case: ("guard",),
    **dict.fromkeys(_COMPREHENSIONS, ("elt", "key", "value")),
}


class Python:
    tracer_variables: Mapping[str, str] = {}

    def kind(self, path: str) -> Kind:
        if path.endswith(".py"):
            return "code"
        return "compiled" if _COMPILED.search(path) else "inert" if _INERT.search(path) else "data"

    def read(self, root: Path, path: str, *, use_map: bool) -> "Module":
        try:
            return Module(path, decode_source((root / path).read_bytes()))
        except (SyntaxError, ValueError):
            raise UntoldError(_UNPARSABLE) from None

    def module_key(self, path: str) -> str:
        return path

    def entry_points(self, root: Path) -> Mapping[str, object]:
        return {}


@dataclass(eq=False)
class _Unit:
    """Code that runs as a whole: a statement without its body, or a conditional part of one."""

    node: ast.AST
    scope: tuple[str, ...] = ()
    in_function: bool = False
    lines: set[int] = field(default_factory=set)


class Module:
    def __init__(self, path: str, text: str) -> None:
        self.sources = {path: text}
        self._path = path
        self._marks: dict[tuple[str, int, int, int], int] = {}

    def places(self, wanted: Mapping[str, Collection[int]]) -> dict[tuple[str, int], LineMarks]:
        numbers, text = set(wanted[self._path]), self.sources[self._path].split("\n")
        units: dict[int, list[_Unit]] = {}
        for unit in self._units(numbers):
            for number in unit.lines & numbers:
                if not ONLY_BRACKETS.fullmatch(text[number - 1].partition("#")[0]):
                    units.setdefault(number, []).append(unit)
        places = {}
        for number, found in units.items():
            inner = [unit for unit in found if unit.in_function]
            marks = (self._marks.setdefault(_position(u.node), len(self._marks)) for u in inner)
            function = ".".join(inner[0].scope) if inner else ""
            places[self._path, number] = LineMarks(frozenset(marks), function)
        return places

    def shape(self) -> str:
        try:
            return ast.unparse(_WithoutTypes().visit(self._parse()))
        except RecursionError:
            raise UntoldError(_UNPARSABLE) from None

    def watch(self, marks: Collection[int]) -> object:
        return [(mark, *where) for where, mark in self._marks.items() if mark in marks]

    def _parse(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.sources[self._path])
        except (SyntaxError, ValueError, RecursionError):
            raise UntoldError(_UNPARSABLE) from None

    def _units(self, numbers: set[int]) -> list[_Unit]:
        units: list[_Unit] = []
        tree = self._parse()
        waiting: list[tuple[ast.AST, _Unit]] = [(tree, _Unit(tree))]
        while waiting:
            node, unit = waiting.pop()
            unit.lines.update(_lines(node))
            if isinstance(node, ast.JoinedStr):  # Each Python numbers its parts differently.
                continue
            for name, at, child in _children(node):
                if isinstance(child, ast.stmt) and numbers.isdisjoint(_span(child)):
                    continue
                inner = _unit_of(node, name, at, child, unit)
                if inner is not unit:
                    units.append(inner)
                waiting.append((child, inner))
        return units


def _unit_of(parent: ast.AST, name: str, at: int, child: ast.AST, unit: _Unit) -> _Unit:
    scope, in_function = unit.scope, unit.in_function
    if name == "body" and isinstance(parent, (*_FUNCTIONS, ast.ClassDef)):
        scope = (*scope, parent.name)
    if name == "body" and isinstance(parent, (*_FUNCTIONS, ast.Lambda)):
        in_function = True
    is_conditional = name in _CONDITIONAL.get(type(parent), ()) or (
        isinstance(parent, ast.BoolOp) and at > 0
    )
    if isinstance(child, (ast.stmt, ast.ExceptHandler, ast.match_case)) or (
        is_conditional and not isinstance(child, ast.Starred)
    ):
        return _Unit(child, scope, in_function)
    return unit


def _position(node: ast.AST) -> tuple[str, int, int, int]:
    """How the tracer finds the node in its own parse of the file."""
    at = vars(getattr(node, "pattern", node))
    return type(node).__name__, at["lineno"], at["col_offset"], at["end_col_offset"]


def _children(node: ast.AST) -> Iterator[tuple[str, int, ast.AST]]:
    for name, value in ast.iter_fields(node):
        if name in _TYPES or (name == "body" and _is_for_type_checkers(node)):
            continue
        for at, child in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(child, ast.AST) and not _does_nothing(child, node):
                yield name, at, child


def _span(node: ast.stmt) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _lines(node: ast.AST) -> Collection[int]:
    """Those on which the node itself has some text."""
    if isinstance(node, (ast.Constant, ast.JoinedStr)):
        return range(node.lineno, (node.end_lineno or node.lineno) + 1)
    if isinstance(node, ast.match_case):
        return [node.pattern.lineno]
    if isinstance(node, ast.Attribute):
        return [node.end_lineno or node.lineno]
    if isinstance(node, (ast.Try, ast.TryStar)) or _is_for_type_checkers(node):
        return []
    return [node.lineno] if hasattr(node, "lineno") else []


def _is_named(node: ast.AST, name: str) -> bool:
    return name in (getattr(node, "id", None), getattr(node, "attr", None))


def _is_for_type_checkers(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and _is_named(node.test, "TYPE_CHECKING")


def _does_nothing(node: ast.AST, parent: ast.AST) -> bool:
    if isinstance(node, _FUNCTIONS):
        return any(_is_named(each, "overload") for each in node.decorator_list)
    if isinstance(node, ast.AnnAssign):  # In a class, it may declare a field of a model.
        return node.value is None and not isinstance(parent, ast.ClassDef)
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, (ast.Global, ast.Nonlocal)) or _is_named(node, "TYPE_CHECKING")


class _WithoutTypes(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        kept = {child for _, _, child in _children(node)}
        for name, value in ast.iter_fields(node):
            if name in _TYPES:
                setattr(node, name, [] if name == "type_params" else ast.Constant(None))
            elif isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                scoping = (ast.Global, ast.Nonlocal)
                setattr(node, name, [s for s in value if s in kept or isinstance(s, scoping)])
        return super().generic_visit(node)
