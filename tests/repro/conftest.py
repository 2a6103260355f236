import json
import os
import subprocess
import sys

import pytest

import diffcut
from diffcut._commands.repro import repro


class Scripts:
    """Writes scripts, and runs them where the toy is installed and diffcut is not."""

    def __init__(self, kit):
        self.kit = kit
        self.folder = kit.folder / "elsewhere"
        self.folder.mkdir()
        self.path = self.folder / kit.either("repro.py", "repro.mjs")
        self.said = []

    def write(self, result, finding=None):
        diffcut.save(result, file := self.kit.folder / "result.json")
        repro(file, finding, self.path, write=None, say=self.said.append)
        return self.path.read_text(encoding="utf-8")

    def run(self, version, files=None):
        root = self.folder / self.kit.either("", "node_modules/toy")
        manifest = json.dumps({"name": "toy", "version": version, "type": "module"})
        for name, text in {**(files or self.kit.files(version)), "package.json": manifest}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")
        return self.run_as_it_is()

    def run_as_it_is(self):
        argv = [*self.kit.either([sys.executable, "-S"], ["node"]), self.path]
        # A script may start itself again, and both toys' files can have one size and time.
        variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(argv, env=variables, capture_output=True, text=True, timeout=120)

    def show_a_fix(self, result, finding=None):
        """Returns what the script printed on the baseline."""
        script = self.write(result, finding)
        before, after = self.run("1.0.0"), self.run("2.0.0")
        for ran, status, words in ((before, 1, "is there."), (after, 0, "is gone.")):
            told = f"{script}\n{ran.stdout}{ran.stderr}"
            assert (ran.returncode, ran.stdout.endswith(f"{words}\n")) == (status, True), told
        return before.stdout


@pytest.fixture
def scripts(kit):
    return Scripts(kit)
