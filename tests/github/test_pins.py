"""The action's pinned dependencies. If one of these fails, run action/pin."""

import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.github import PULL

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
BACKEND, NEEDED = PYPROJECT["build-system"]["requires"], PYPROJECT["project"]["dependencies"]
PIN = re.compile(
    r"([\w-]+)==(\S+)(?: ; .*)? \\\n(?:    --hash=sha256:\w{64}(?: \\)?\n)+(?:    # via (.*)\n)?"
)
WITH_ONLY = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from diffcut._commands.cli.main import main
sys.exit(main(sys.argv[2:]))
"""


def text(name):
    return (ROOT / "action" / f"{name}.txt").read_text(encoding="utf-8")


def versions(name):
    return {package: version for package, version, _ in PIN.findall(text(name))}


def unmet(requirements, pins):
    parsed = {canonicalize_name(each.name): each for each in map(Requirement, requirements)}
    return [name for name, it in parsed.items() if pins.get(name, "0") not in it.specifier]


@pytest.mark.parametrize("name", ["measure", "comment"])
def test_a_file_holds_only_exact_versions_with_hashes(name):
    assert PIN.sub("", text(name)) == ""
    assert unmet(BACKEND, versions(name)) == []


def test_the_pins_are_those_of_the_projects_dependencies():
    direct = {name for name, _, via in PIN.findall(text("measure")) if "pyproject.toml" in via}
    assert direct == {canonicalize_name(Requirement(each).name) for each in NEEDED}
    assert unmet(NEEDED, versions("measure")) == []
    assert unmet(["msgspec>=999", "absent>=1"], versions("measure")) == ["msgspec", "absent"]
    assert versions("comment").items() < versions("measure").items()


def test_commenting_and_reporting_need_only_their_own_pins(github):
    others = versions("measure").keys() - versions("comment").keys()
    packages = metadata.packages_distributions().items()
    absent = " ".join(name for name, of in packages if {*map(canonicalize_name, of)} <= others)

    def run(*words):
        argv = [sys.executable, "-c", WITH_ONLY, absent, *map(str, words)]
        return subprocess.run(argv, capture_output=True, text=True)

    samples = [*ROOT.glob("tests/samples/*/*.json")]
    for names in (("verify", "bisect", "project", "leaked"), ("shard-1", "shard-2")):
        files = [path for path in samples if path.stem in names]
        assert run("report", *files, "--format=markdown").stderr == ""
    assert run("comment", *files, "--pr", PULL).returncode == 0
    assert len(github.comments) == 1
    assert "ModuleNotFoundError" in run("sweep", "absent").stderr
