"""Python, as coverage sees it: which lines of a file can run. A mark is a line number."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from diffcut._coverage.language import ONLY_BRACKETS, Kind, Place, UntoldError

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

    def twin_key(self, path: str) -> str:
        return path

    def entry_points(self, root: Path) -> Mapping[str, object]:
        return {}


@dataclass(eq=False)
class _Unit:
    """Code that runs as a whole: a statement without its body, or a conditional part of one."""

    scope: tuple[str, ...]
    in_function: bool
    around: "_Unit | None" = None
    lines: set[int] = field(default_factory=set)
    sure: set[int] = field(default_factory=set)
    """Lines that Python is sure to report. One that holds only a constant may be folded away."""

    def marks(self) -> set[int]:
        """A line that it shares with the statement around it does not show that it ran."""
        own, outer = set(self.sure), self.around
        while outer:
            own, outer = own - outer.lines, outer.around
        return own or self.lines


class Module:
    def __init__(self, path: str, text: str) -> None:
        self.sources = {path: text}
        self._path = path

    def places(self, wanted: Mapping[str, Collection[int]]) -> dict[tuple[str, int], Place]:
        numbers, text = set(wanted[self._path]), self.sources[self._path].split("\n")
        units: dict[int, list[_Unit]] = {}
        for unit in self._units(numbers):
            for number in unit.lines & numbers:
                if not ONLY_BRACKETS.fullmatch(text[number - 1].partition("#")[0] or "#"):
                    units.setdefault(number, []).append(unit)
        places = {}
        for number, found in units.items():
            inner = [unit for unit in found if unit.in_function]
            marks = frozenset(mark for unit in inner for mark in unit.marks())
            places[self._path, number] = Place(marks, ".".join(inner[0].scope) if inner else "")
        return places

    def shape(self) -> str:
        try:
            return ast.unparse(_WithoutTypes().visit(self._parse()))
        except RecursionError:
            raise UntoldError(_UNPARSABLE) from None

    def watch(self, marks: Collection[int]) -> object:
        return sorted(marks)

    def _parse(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.sources[self._path])
        except (SyntaxError, ValueError, RecursionError):
            raise UntoldError(_UNPARSABLE) from None

    def _units(self, numbers: set[int]) -> list[_Unit]:
        units: list[_Unit] = []
        waiting: list[tuple[ast.AST, _Unit]] = [(self._parse(), _Unit((), in_function=False))]
        while waiting:
            node, unit = waiting.pop()
            unit.lines.update(_lines(node))
            if isinstance(node, ast.Name):
                unit.sure.add(node.lineno)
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
    if isinstance(child, (ast.stmt, ast.ExceptHandler, ast.match_case)):
        first = {child.lineno} if isinstance(child, (ast.stmt, ast.ExceptHandler)) else set()
        if isinstance(child, ast.While):  # Before 3.10, `while True:` is never reported.
            first.add(child.body[0].lineno)
        return _Unit(scope, in_function, sure=first)
    if name in _CONDITIONAL.get(type(parent), ()) or (isinstance(parent, ast.BoolOp) and at > 0):
        return _Unit(scope, in_function, around=unit)
    return unit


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
    if isinstance(node, ast.Constant):
        return range(node.lineno, (node.end_lineno or node.lineno) + 1)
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
    return isinstance(node, (ast.Pass, ast.Global, ast.Nonlocal)) or _is_named(
        node, "TYPE_CHECKING"
    )


class _WithoutTypes(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        kept = [child for _, _, child in _children(node) if isinstance(child, ast.stmt)]
        kept += [each for each in _statements(node) if isinstance(each, (ast.Global, ast.Nonlocal))]
        for name, value in ast.iter_fields(node):
            if name in _TYPES:
                blank = ast.Constant(None)
                setattr(node, name, [] if name == "type_params" else blank)
            elif isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                setattr(node, name, [each for each in value if each in kept])
        return super().generic_visit(node)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    return (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt))
