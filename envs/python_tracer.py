"""Reports the changed lines that a Python worker runs. README.md has the plan and the log.

Each watched file is compiled with a call at each of its marks. `sys.settrace` would make all other
code several times slower, and an SDK or a full stack can switch it off.

This file runs on whichever Python the measured package needs, from 3.8 on.
"""

from __future__ import annotations

import ast
import builtins
import gc
import json
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any

PASSED = "__diffcut_passed__"
IMPORTER = "<frozen importlib._bootstrap"
FRAME_OF = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}


class Marker(ast.NodeTransformer):
    """Adds the calls to one file. No line moves."""

    def __init__(self, number: int, marks: list[list[Any]]) -> None:
        self.left = {tuple(where): f"{number} {mark}" for mark, *where in marks}

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        at = getattr(node, "pattern", node)  # A `case` has no position of its own.
        where = (getattr(at, key, None) for key in ("lineno", "col_offset", "end_col_offset"))
        mark = self.left.pop((type(node).__name__, *where), None)
        if mark is None:
            return node
        call = ast.Call(ast.Name(PASSED, ast.Load()), [ast.Constant(mark)], [])
        if isinstance(node, ast.expr):
            return ast.copy_location(ast.BoolOp(ast.Or(), [call, node]), at)
        statement = ast.copy_location(ast.Expr(call), at)
        if isinstance(node, ast.stmt):
            return [statement, node]
        node.body.insert(0, statement)
        return node


class Tracer:
    def __init__(self, plan_file: str) -> None:
        plan = json.loads(Path(plan_file).read_bytes())
        self.is_loading = False
        self._log = os.open(plan["log"], os.O_WRONLY | os.O_APPEND)
        self._files = {
            os.path.realpath(path): (number, marks)
            for number, (path, marks) in enumerate(plan["files"])
        }
        self._ran: set[str] = set()
        self._imported: set[str] = set()
        setattr(builtins, PASSED, self._passed)
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            return self._compile(os.fspath(loader.path)) or usual(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def take_over(self, *, is_fresh: bool) -> None:
        """Give the calls to the functions of files that were imported before the tracer came."""
        names = {Path(path).name for path in self._files}
        spaces = []
        marked: dict[tuple[str, CodeType], CodeType] = {}
        for path, space in imported_files():
            if path.rpartition(os.sep)[2] in names and (new := self._compile(path)):
                old = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
                marked.update(((path, a), b) for a, b in self._pairs(old, new) if a != b)
                spaces.append(space)
        if not marked:
            return
        heads = {(path, code.co_firstlineno, code.co_name) for path, code in marked}
        gc.unfreeze()  # Frozen objects are not searched.
        replaced = []
        for function in gc.get_referrers(*spaces):
            if type(function) is FunctionType:
                code = function.__code__
                if new := marked.get((code.co_filename, code)):
                    function.__code__ = new
                    replaced.append(code)
                elif (code.co_filename, code.co_firstlineno, code.co_name) in heads:
                    self._write("lost")  # Something has rewritten it.
        # A generator that an import has started goes on with the old code.
        for holder in gc.get_referrers(*replaced) if is_fresh else ():
            if type(holder) in FRAME_OF and getattr(holder, FRAME_OF[type(holder)]):
                self._write("lost")
        gc.freeze()

    def _pairs(self, old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
        olds, news = ([c for c in code.co_consts if type(c) is CodeType] for code in (old, new))
        if [code.co_name for code in olds] != [code.co_name for code in news]:
            self._write("lost")
            return
        for pair in zip(olds, news):
            yield pair
            yield from self._pairs(*pair)

    def _compile(self, path: str) -> CodeType | None:
        number, marks = self._files.get(os.path.realpath(path), (0, None))
        if marks is None:
            return None
        marker = Marker(number, marks)
        tree = ast.fix_missing_locations(marker.visit(ast.parse(Path(path).read_bytes(), path)))
        self._write("lost" if marker.left else f"watching {number}")
        code: CodeType = compile(tree, path, "exec", dont_inherit=True)
        return code

    def _passed(self, mark: str) -> None:
        if mark in self._ran:
            return
        is_importing = self.is_loading or is_under_import()
        word, known = ("imported", self._imported) if is_importing else ("ran", self._ran)
        if mark not in known:
            self._write(f"{word} {mark}")
            known.add(mark)

    def _write(self, line: str) -> None:
        """At once, so that a kill loses nothing."""
        os.write(self._log, f"{line}\n".encode())


def imported_files() -> Iterator[tuple[str, dict[str, Any]]]:
    for module in list(sys.modules.values()):
        if issubclass(type(module), type(sys)):
            # Asking a lazy module for an attribute in the usual way would load it.
            space = object.__getattribute__(module, "__dict__")
            if isinstance(space.get("__file__"), str):
                yield space["__file__"], space


def is_under_import() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith(IMPORTER):
        frame = frame.f_back
    return frame is not None
