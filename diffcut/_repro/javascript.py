"""Scripts in JavaScript."""

import json
import re
from collections.abc import Iterator

import tree_sitter
import tree_sitter_javascript
from tree_sitter import Node

from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._repro.language import Language, Parts, comment, literal, quoted, unused

_NAME = r"(?:@[\w.-]+/)?\w[\w.-]*"
_PIN = re.compile(rf"{_NAME}@\w[\w.+-]*", re.ASCII)
_UNSAFE_BYTE = re.compile(rb"[^ -~]|['\\#]")
_FUNCTIONS = ("function_declaration", "generator_function_declaration")


def _scalar(value: Json) -> str:
    if isinstance(value, bytes):
        try:
            return _scalar(value.decode())
        except UnicodeDecodeError:
            text = _UNSAFE_BYTE.sub(lambda byte: b"\\x%02x" % ord(byte[0]), value).decode()
            return f"Buffer.from('{text}', \"latin1\")"
    if isinstance(value, str):
        return quoted(
            value, lambda code: f"\\u{code:04x}" if code < 1 << 16 else f"\\u{{{code:x}}}"
        )
    return json.dumps(value)


def _key(key: str) -> str:
    if key == "__proto__":  # Written plainly, it would set the prototype.
        return f"[{_scalar(key)}]"
    return key if key.isascii() and key.isidentifier() else _scalar(key)


def _script(parts: Parts) -> str:
    how = "No registry has that build. Install it, and then run:"
    if parts.is_released:
        how = "Run it with these commands. To try a fix, install that build instead."
    runtime = f"It was measured on {parts.runtime}, and may not run on an older one."
    lines = [
        comment(parts.about, "//"),
        "//",
        comment(how, "//"),
        *[f"//   npm install {' '.join(parts.requirements)}"] * bool(parts.requirements),
        f"//   node {parts.file}",
        *[comment(runtime, "//")] * bool(parts.runtime),
        comment(parts.notice, "//"),
        f"Object.assign(process.env, {literal(parts.variables, _scalar, _key)});",
        "\n// The call, in a function that keeps its names from the rest",
        "async function loadCall() {",
        _probe_code(parts.probe, parts.function),
        f"\nreturn {parts.function};\n}}",
        "\n// What is sent and expected, and the code that plays it",
        f"const DATA = {literal(parts.data, _scalar, _key)};\n",
        parts.player,
        "await play(loadCall);\n",
    ]
    return "\n".join(lines)


def _probe_code(text: str, function: str) -> str:
    """Node exits 1 on a failed `import` statement before any code runs, so each becomes a call."""
    source = text.encode()
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language()))
    root = parser.parse(source).root_node
    if root.has_error:
        raise UsageError(
            "diffcut cannot read the probe as JavaScript.",
            "Write its newest syntax another way, and measure again.",
        )
    imports: list[str] = []
    statements: list[tuple[str, str, str]] = []
    end = 0
    for node in root.children:
        space, end = source[end : node.start_byte].decode(), node.end_byte
        inner = node.child_by_field_name("declaration") if node.type == "export_statement" else node
        if node.type == "import_statement":
            imports += _import(node)
        elif inner is None:
            statements += [("", space, alias) for alias in _aliases(node, function)]
        elif node.type != "hash_bang_line":
            name = _text(inner.child_by_field_name("name")) if inner.type in _FUNCTIONS else ""
            statements.append((name, space, _text(inner)))
    functions = {name: code for name, _, code in statements if name}
    idle = unused(functions, [function, *(code for name, _, code in statements if not name)])
    kept = "".join(space + code for name, space, code in statements if name not in idle)
    return ("\n".join(imports) + kept).strip("\n")


def _import(node: Node) -> Iterator[str]:
    parts = {child.type: child for child in node.children}
    attributes = _text(parts.get("import_attribute")).removeprefix("with").strip()
    options = f", {{ with: {attributes} }}" * bool(attributes)
    call = f"await import({_text(node.child_by_field_name('source'))}{options});"
    names, whole = [], ""
    for part in parts["import_clause"].named_children if "import_clause" in parts else ():
        if part.type == "identifier":
            names.append(f"default: {_text(part)}")
        elif part.type == "namespace_import":
            whole = _text(part.named_children[-1])
        elif part.type == "named_imports":
            names += [": ".join(dict.fromkeys(pair)) for pair in _specifiers(part)]
    yield from [f"const {whole} = {call}"] * bool(whole)
    yield from [f"const {{ {', '.join(names)} }} = {call}"] * bool(names)
    yield from [call] * (not whole and not names)


def _aliases(node: Node, function: str) -> Iterator[str]:
    """`export { replay as replay_other }` gives a function a second name."""
    for clause in (child for child in node.children if child.type == "export_clause"):
        for name, alias in _specifiers(clause):
            if alias == function and name != alias:
                yield f"const {alias} = (cut) => {name}(cut);"


def _specifiers(node: Node) -> Iterator[tuple[str, str]]:
    for each in node.named_children:
        if name := _text(each.child_by_field_name("name")):
            yield name, _text(each.child_by_field_name("alias")) or name


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def _package_of(requirement: str) -> tuple[str, str]:
    found = re.fullmatch(rf"({_NAME})(?:@(.*))?", requirement)
    if not found:
        return "", ""
    return found[1], "" if re.search("[:/]", found[2] or "") else found[1]


JAVASCRIPT = Language(_script, _package_of, "@", _PIN, has_stray_errors=True)
