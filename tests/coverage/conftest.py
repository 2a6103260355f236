"""Two builds laid out by hand, as an installer would leave them, and real workers to trace them."""

import asyncio
import json
import shutil
import sys
import textwrap
import time
import venv
from itertools import count
from pathlib import Path

import pytest
from msgspec import structs

from diffcut._builds.ecosystem import Archive, Interpreter, Recipe, Settings
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._builds.environments import Contents, Environment
from diffcut._cases.plan import make_plan, whole_cut
from diffcut._coverage.changed_code import changes_between
from diffcut._judge.made_up import MadeUp
from diffcut._model.records import AS_RECORDED, Outcome, Row
from diffcut._probe.loading import load_probe
from diffcut._runner.confinement import Confinement
from diffcut._runner.scheduler import Scheduler
from diffcut._runner.side import Shared, SideRunner
from diffcut._runner.tracing import trace
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system.files import file_digest
from diffcut._transports import TRANSPORTS
from support.kit import Kit


class Builds:
    def __init__(self, ecosystem, folder, cache):
        self.kit = Kit(ecosystem, None, folder)
        self.either = self.kit.either
        self.main = self.kit.module("toy")
        self.ecosystem = open_ecosystem(ecosystem, Settings(cache))
        self._numbers = count()

    def install(self, files, version="1.0.0", *, name="toy", others=(), patched=()):
        """`others` has the name, version and files of each dependency."""
        folder = self._new_folder()
        if self.kit.is_python:
            venv.create(folder, symlinks=True)
        for each in others:
            self._write(folder, *each)
        root = self._write(folder, name, version, files)
        own = {str((root / path).relative_to(folder)): file_digest(root / path) for path in files}
        patched = [str((root / path).relative_to(folder)) for path in patched]
        runtime, program = self.either(("Python", sys.executable), ("Node", shutil.which("node")))
        interpreter = Interpreter(runtime, "", Path(program))
        recipe = Recipe(interpreter, Archive(folder, name, version, ""))
        return Environment(folder, recipe, Contents(version, {}, "", own, {}, patched, (), ""))

    def changes(self, old, new, edited=None):
        """Each side is an environment, the files of one, or the text of its main file."""
        return changes_between(self.ecosystem, self._built(old), self._built(new), edited)

    def reach(self, old, new, *, top="", hung=()):
        """The probe hands `toy.run` the k of the cut, 0 to 4. At those in `hung`, it was hung."""
        python = "cut.deliver(len(cut.events))\nreturn toy.run(len(cut.events))"
        body = self.either(python, python.replace("len(cut.events)", "cut.events.length"))
        path = self.kit.probe(keys="wire = false", top=top, body=body, timeout=0.2)
        path.write_text(path.read_text().replace("FAULT = ", self.either("# ", "FAULT = 0 // ")))
        sides = {"baseline": self._built(old), "candidate": self._built(new)}
        changes = changes_between(self.ecosystem, *sides.values())
        return asyncio.run(self._trace(load_probe(path), sides, changes, hung))

    async def _trace(self, probe, sides, changes, hung):
        plan, scratch = make_plan(probe), self._new_folder()
        transport = TRANSPORTS[probe.transport.name]()
        shared = Shared(plan, Scheduler(), transport, scratch, MadeUp(time.time))
        control, runners = whole_cut(probe.streams[0], AS_RECORDED), {}
        try:
            for side, env in sides.items():
                within = Confinement(Sandbox(), side, self._new_folder(), [scratch])
                runner = runners[side] = SideRunner(shared, self.ecosystem, env, within)
                await runner.pool.open()
                seen = await runner.run(plan.case(control), files=True)
                assert seen.error is None, seen.error
                runner.learn(control.stream, seen, seen)
            rows = []
            for cut in plan.cuts({control.stream: 1}):
                outcome = Outcome("hung" if cut.k in hung else "intact")
                rows.append(Row(**structs.asdict(cut), baseline=outcome, candidate=outcome))
            return await trace(runners, changes, rows, {})
        finally:
            for runner in runners.values():
                runner.pool.close()

    def _built(self, side):
        if isinstance(side, Environment):
            return side
        return self.install({self.main: side} if isinstance(side, str) else side)

    def _new_folder(self):
        (folder := self.kit.folder / f"folder-{next(self._numbers)}").mkdir()
        return folder

    def _write(self, folder, name, version, files):
        if self.kit.is_python:
            [root] = folder.glob("lib/*/site-packages")
            info = f"{name}-{version}.dist-info"
            metadata = {
                f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n",
                f"{info}/RECORD": "".join(f"{path},,\n" for path in files),
            }
        else:
            root = folder / "node_modules" / name
            fields = {"name": name, "version": version, "type": "module", "main": "index.js"}
            metadata = {"package.json": json.dumps(fields)}
        for path, text in {**metadata, **files}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(textwrap.dedent(text), encoding="utf-8")
        return root


@pytest.fixture
def builds(ecosystem, tmp_path, cache):
    return Builds(ecosystem, tmp_path, cache)
