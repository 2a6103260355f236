"""The toy SDK in either ecosystem: its releases on a local registry, and probes for it."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import diffcut
from support import npm_registry, pypi_registry

TOY = Path(__file__).parent / "toy"
_PARTS = ("sdk", "live", "duplex")
TEXTS = ["Grüße ", "aus ", "東京"]
STREAM = "".join(
    f"id: {number}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"
    for number, event in enumerate([*({"text": text} for text in TEXTS), {"end": True}], 1)
)

_PYTHON = """\
import toy
{top}
FAULT = {faults}.get(toy.VERSION, toy.FAULT)

def replay(cut):
{body}
"""
_PYTHON_BODY = """\
text = ""
for item in toy.stream(cut.url, cut.timeout, FAULT):
    cut.deliver(item)
    text += item
    cut.content(text)
{then}
return "finished"
"""
_JAVASCRIPT = """\
import * as toy from "toy";
{top}
const FAULT = {faults}[toy.VERSION] ?? toy.FAULT;

export async function replay(cut) {{
{body}
}}
"""
_JAVASCRIPT_BODY = """\
let text = "";
for await (const item of toy.stream(cut.url, cut.timeout, FAULT)) {{
  cut.deliver(item);
  text += item;
  cut.content(text);
}}
{then}
return "finished";
"""


class Kit:
    def __init__(self, ecosystem, registry, folder):
        self.ecosystem = ecosystem
        self.is_python = ecosystem == "pypi"
        self.support = registries(ecosystem)
        self.registry = registry
        self.folder = folder

    def either(self, python, javascript):
        return python if self.is_python else javascript

    def pin(self, name, version):
        return f"{name}{self.either('==', '@')}{version}"

    def module(self, name):
        """The path, within a package, of the file that its users import."""
        return self.either(f"{name}/__init__.py", "index.js")

    def files(self, version="any", fault="sound", name="toy"):
        parts = (TOY / f"{part}{self.either('.py', '.mjs')}" for part in _PARTS)
        text = "\n".join(part.read_text(encoding="utf-8") for part in parts)
        return {self.module(name): text.replace("@VERSION@", version).replace("@FAULT@", fault)}

    def files_using(self, dependency):
        """A `toy` that only passes on what a dependency does."""
        text = self.either(f"from {dependency} import *\n", f'export * from "{dependency}";\n')
        return {self.module("toy"): text}

    def publish(self, version, fault="sound", name="toy", **options):
        return self.registry.publish(name, version, self.files(version, fault, name), **options)

    def pack(self, version, fault="sound", **options):
        files = self.files(version, fault)
        return self.support.pack(self.folder / "packed", "toy", version, files, **options)

    def probe(self, faults=None, *, keys="", top="", body=None, then="", name="probe", timeout=5):
        """`faults` plants one for each version. `then` runs once the stream has been consumed."""
        whole, usual = self.either((_PYTHON, _PYTHON_BODY), (_JAVASCRIPT, _JAVASCRIPT_BODY))
        body = textwrap.dedent(body) if body else usual.format(then=textwrap.dedent(then))
        code = whole.format(
            top=textwrap.dedent(top),
            faults=json.dumps(faults or {}),
            body=textwrap.indent(body, "    "),
        )
        streams = "" if "events" in keys or "streams" in keys else 'streams = ["hello.sse"]'
        header = f'/// script\n[tool.diffcut]\npackage = "toy"\n{streams}\ntimeout = {timeout}\n'
        lines = f"{header}{textwrap.dedent(keys)}\n///".split("\n")
        path = self.folder / f"{name}{self.either('.py', '.mjs')}"
        comment = self.either("#", "//")
        path.write_text("".join(f"{comment} {line}\n" for line in lines) + code, encoding="utf-8")
        (self.folder / "hello.sse").write_text(STREAM, encoding="utf-8")
        return path

    def compare(self, probe=None, **options):
        options = {"baseline": "1.0.0", "candidate": "latest", **options}
        return diffcut.compare(probe or self.probe(), index_url=self.registry.url, **options)

    def sweep(self, probe=None, **options):
        return diffcut.sweep(probe or self.probe(), index_url=self.registry.url, **options)

    def between(self, before, after, *, keys="", timeout=5, **options):
        """Compare two releases, each with a fault planted."""
        probe = self.probe({"1.0.0": before, "2.0.0": after}, keys=keys, timeout=timeout)
        return self.compare(probe, **options)

    def with_fault(self, fault, *, keys="", timeout=5, **options):
        return self.sweep(self.probe({"2.0.0": fault}, keys=keys, timeout=timeout), **options)

    def argv(self, *words):
        return [*DIFFCUT, *map(str, words), "--index-url", self.registry.url]

    def run(self, *words, **options):
        return subprocess.run(self.argv(*words), capture_output=True, text=True, **options)


DIFFCUT = [sys.executable, "-m", "diffcut"]


def run(*words, **options):
    return subprocess.run([*DIFFCUT, *map(str, words)], capture_output=True, text=True, **options)


def registries(ecosystem):
    return pypi_registry if ecosystem == "pypi" else npm_registry


def verdicts(result, side="build", **where):
    return [getattr(row, side).verdict for row in rows(result, **where)]


def changes(result, **where):
    return [row.change for row in rows(result, **where)]


def rows(result, **where):
    return [r for r in result.rows if all(getattr(r, key) == v for key, v in where.items())]


def only(ecosystem):
    """Run a test that takes a kit in one ecosystem alone."""
    return pytest.mark.parametrize("ecosystem", [ecosystem])
