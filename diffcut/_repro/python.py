"""Scripts in Python."""

import ast
import re
import textwrap

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._repro.language import Language, Parts, comment, literal, quoted, unused

_PIN = re.compile(r"\w[\w.-]*(\[[\w.,-]+\])?==\w[\w.!+-]*", re.ASCII)
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_STAND_IN = 'import sys, types\nsys.modules["diffcut"] = types.SimpleNamespace(Cut=object)'


def _literal(value: Json) -> str:
    return literal(value, _scalar, _scalar)


def _scalar(value: Json) -> str:
    if isinstance(value, str):
        return quoted(value, lambda code: f"\\u{code:04x}" if code < 1 << 16 else f"\\U{code:08x}")
    if isinstance(value, bytes):
        text = repr(value).replace("##[", "#\\x23[")
        return text if b'"' in value or b"'" in value else f'b"{text[2:-1]}"'
    if value is None or isinstance(value, int | float):
        return repr(value)
    raise TypeError(f"a {type(value).__name__} has no literal")


def _script(parts: Parts) -> str:
    future, code = _probe_code(parts.probe, parts.function)
    run = f"`python {parts.file}`"
    if parts.is_released:
        how = f"Run it with `uv run {parts.file}`, which installs that version. To try a fix, run "
        how += f"{run} where that build is installed."
    else:
        how = f"No registry has that build. Install it and the dependencies above, and run {run}."
    search = f"[os.path.join(sys.path[0], each) for each in {_literal(parts.folders)}]"
    lines = [
        "# /// script",
        *[f"# requires-python = {_literal(parts.requires)}"] * bool(parts.requires),
        f"# dependencies = [{', '.join(map(_scalar, parts.requirements))}]",
        "# ///\n",
        comment(parts.about, "#"),
        "#",
        comment(how, "#"),
        comment(parts.notice, "#"),
        *future,
        "import os, sys, traceback\n",
        f"os.environ.update({_literal(parts.variables)})",
        "sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(2))",
        *[f"sys.path += {search}"] * bool(parts.folders),
        f"\n# The call\n\n{code}\n\n",
        "# What is sent and expected, and the code that plays it, with names of their own",
        "def reproduce(call):",
        textwrap.indent(f"DATA = {_literal(parts.data)}\n\n{parts.player}\n\nplay(call)", "    "),
        f"\n\nreproduce({parts.function})\n",
    ]
    return "\n".join(lines)


def _probe_code(text: str, function: str) -> tuple[list[str], str]:
    """Its `__future__` imports, and the rest without the functions that only other calls use."""
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(
            f"This Python cannot read the probe: {error}.",
            "Run diffcut repro on a Python that is as new as the one that was measured.",
        ) from None
    functions = {n.name: n for n in body if isinstance(n, _FUNCTIONS) and not n.decorator_list}
    sources = {name: ast.unparse(node) for name, node in functions.items()}
    others = [ast.unparse(n) for n in body if n not in functions.values() and not _is_main(n)]
    idle = unused(sources, [function, *others])
    future = [n for n in body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
    lines = text.split("\n")
    for node in reversed(body):  # From the end, so that the earlier line numbers hold.
        start, end = node.lineno - 1, node.end_lineno or node.lineno
        source = "\n".join(lines[start:end])
        is_idle = isinstance(node, _FUNCTIONS) and node.name in idle
        if source == "from diffcut import Cut":
            lines[start] = "Cut = object"
        elif is_idle or _is_main(node) or (node in future and ";" not in source):
            while end < len(lines) and not lines[end].strip():
                end += 1
            del lines[start:end]
    code = "\n".join(lines).strip("\n")
    if re.search(r"\b(from|import) diffcut\b", code):
        code = f"{_STAND_IN}\n{code}"
    return [*map(ast.unparse, future)], code


def _is_main(node: ast.stmt) -> bool:
    """diffcut imports a probe, and so never runs this part of it."""
    is_guard = isinstance(node, ast.If) and not node.orelse
    return is_guard and ast.unparse(node).startswith("if __name__ == '__main__':")


def _package_of(requirement: str) -> tuple[str, str]:
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        return "", ""
    extras = f"[{','.join(sorted(parsed.extras))}]" * bool(parsed.extras)
    return canonicalize_name(parsed.name), "" if parsed.url else parsed.name + extras


PYTHON = Language(_script, _package_of, "==", _PIN, has_stray_errors=False, for_http2=["h2"])
