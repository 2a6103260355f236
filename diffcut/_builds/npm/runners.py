"""JavaScript's test runners, and which of them a test file is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from diffcut._builds.npm.manifest import Manifest
from diffcut._builds.npm.tools import words_of
from diffcut._builds.suites import Order

_VARIABLE = re.compile(r"""(?<!\S)([A-Z_]+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_OPTION = re.compile(r"""(?<!\S)(--?[\w-]+)(?:[= ]+["']?([^\s"'-][^\s"']*))?""")
_OF_NODE = re.compile(r"--experimental-(?!test-coverage|loader)[\w-]+|--expose-gc")
_LOADERS = ("--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions")
_SPECIAL = re.compile(r"[\\^$.*+?()[\]{}|/]")


@dataclass(frozen=True)
class Runner:
    name: str
    module: str
    """A test file that imports it is for this runner."""
    call: str
    """How a script calls it, as a pattern."""
    command: str
    filter: str
    """The option that takes a pattern of names."""
    kept: Sequence[str]
    """The options of a script that bear on how a test runs. The others choose or report."""


RUNNERS = (
    Runner(
        "vitest",
        "vitest",
        r"\bvitest\b",
        "vitest run --reporter=json --reporter=default --outputFile.json={report} "
        "--coverage.enabled=false --bail=0 --allowOnly",
        "--testNamePattern",
        ("--config", "-c", "--environment", "--pool"),
    ),
    Runner(
        "jest",
        "@jest/globals",
        r"\bjest\b",
        "jest --json --outputFile={report} --ci --coverage=false --watchman=false --bail=0 "
        "--runInBand --forceExit --runTestsByPath",
        "--testNamePattern",
        ("--config", "-c", "--env", "--rootDir"),
    ),
    Runner(
        "node --test",
        "node:test",
        r"\b(node|tsx)\b.* --test\b",
        "node --test --test-reporter=junit --test-reporter-destination={report} "
        "--test-reporter=spec --test-reporter-destination=stdout",
        "--test-name-pattern",
        _LOADERS,
    ),
    Runner(
        "mocha",
        "mocha",
        r"\b_?mocha\b",
        "mocha --reporter=xunit --reporter-options=output={report} --exit",
        "--grep",
        (*_LOADERS, "--config", "--timeout", "--ui"),
    ),
)


@dataclass(frozen=True)
class Call:
    """A runner, with the part of a package's script that calls it."""

    runner: Runner
    script: str

    @classmethod
    def find(cls, text: str, manifests: Sequence[Manifest]) -> "Call | None":
        """By what a test file imports, else by the scripts, else by the dependencies."""
        scripts = [
            part
            for manifest in manifests
            for name in sorted(manifest.scripts, key=_most_usual_first)
            if name.startswith("test")
            for part in re.split(r"&&|\|\||;", manifest.scripts[name])
        ]
        listed = {name for it in manifests for name in (*it.development, *it.dependencies)}
        found = [
            *(it for it in RUNNERS if re.search(rf"""["']{it.module}["']""", text)),
            *(it for part in scripts for it in RUNNERS if re.search(it.call, part)),
            *(it for it in RUNNERS if it.name in listed),
        ]
        if not found:
            return None
        return cls(found[0], next((it for it in scripts if re.search(found[0].call, it)), ""))

    @property
    def variables(self) -> dict[str, str]:
        found = {name: "".join(value) for name, *value in _VARIABLE.findall(self.script)}
        options = [found.get("NODE_OPTIONS", ""), *_OF_NODE.findall(self.script)]
        return found | {"NODE_OPTIONS": " ".join(options).strip()}

    def argv(self, file: Path, order: Order) -> list[str | Path]:
        program, *words = words_of(self.runner.command, report=order.report)
        options = _OPTION.findall(_VARIABLE.sub("", self.script))
        kept = [word for it in options if it[0] in self.runner.kept and it[1] for word in it]
        # Node reads no TypeScript before version 22, and leaves a test out with its parent.
        is_node = program == "node"
        program = "tsx" if is_node and re.search(r"(?<!\S)tsx .*--test", self.script) else program
        names = (it for each in order.only.values() for it in (each if is_node else each[-1:]))
        pattern = "|".join(dict.fromkeys(_SPECIAL.sub(r"\\\g<0>", it) for it in names))
        chosen = [f"{self.runner.filter}=(?:{pattern})$"] if pattern else []
        return [program, words[0], *kept, *chosen, *words[1:], file]


def _most_usual_first(script: str) -> tuple[bool, bool]:
    return script != "test", not re.search("node|unit", script)
