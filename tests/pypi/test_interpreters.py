import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from diffcut._builds.ecosystem import Interpreter
from diffcut._builds.pypi.runtimes import wheel_rank
from diffcut._common.errors import MeasureError, UsageError
from support.pypi_steps import install, recipe_for

RUNNING = platform.python_version()
SED = shutil.which("sed")


@pytest.fixture(autouse=True)
def _no_other_pythons(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))


def plant(path, script):
    """Stands in for a Python that no machine has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_the_running_python_is_used_if_it_fits(open_pypi):
    python = open_pypi().interpreter({"sdk 1.0": ">=3.8"})
    assert (python.version, python.executable) == (RUNNING, Path(sys.executable).resolve())


@pytest.mark.parametrize(
    "place",
    [
        "bin/python3.99",
        ".pyenv/versions/3.99.1/bin/python3",
        ".local/share/uv/python/cpython-3.99.1-linux-x86_64-gnu/bin/python",
    ],
)
def test_another_python_is_found(open_pypi, home, place):
    plant(home / "bin/python3.100", "exit 127")
    needs = {"sdk 2.0": ">=3.99", "the probe": ">=3.10"}
    with pytest.raises(MeasureError, match=rf"sdk 2\.0 needs Python >=3\.99.*It has {RUNNING}"):
        open_pypi().interpreter(needs)
    real = Path(sys.executable).resolve()
    renamed = f's/{RUNNING}/3.99.1/g; s/\\"minor\\": [0-9]*/\\"minor\\": 99/'
    path = plant(home / place, f'{real} "$@" | {SED} "s#{real}#$0#g; {renamed}"')
    assert open_pypi().interpreter(needs) == Interpreter("Python", "3.99.1", path)
    assert open_pypi(python="3.99").interpreter({}).executable == path


@pytest.mark.parametrize(
    "wanted", [RUNNING, RUNNING.rpartition(".")[0], sys.executable, sys.prefix]
)
def test_a_named_python_must_fit(open_pypi, wanted):
    assert open_pypi(python=wanted).interpreter({}).version == RUNNING
    with pytest.raises(UsageError, match=r"but sdk needs Python >=3\.99"):
        open_pypi(python=wanted).interpreter({"sdk": ">=3.99"})


@pytest.mark.parametrize("wanted", ["3.98", "./nowhere", "/bin/sh", "."])
def test_a_named_python_must_exist(open_pypi, wanted):
    with pytest.raises(UsageError, match="names no Python"):
        open_pypi(python=wanted).interpreter({})


def test_wheels_are_ranked_for_the_chosen_python(home):
    python = Interpreter("Python", "3.99.1", plant(home / "python", "echo cpython-399-any"))
    assert wheel_rank("a-1-cp399-none-any.whl", python) < wheel_rank("a-1-py3-none-any.whl", python)
    assert wheel_rank("a-1-cp311-none-any.whl", python) is None


def test_installed_here_reads_the_users_environment(
    open_pypi, pypi, registry, home, tmp_path, monkeypatch
):
    folders = {}
    for version in ("1.0", "2.0"):
        registry.publish("My_SDK", version, {})
        folders[version] = install(pypi, recipe_for(pypi, "my-sdk", version), tmp_path)
    assert (pypi.installed_here("my-sdk"), pypi.installed_here("pytest")) == (
        None,
        pytest.__version__,
    )
    monkeypatch.setenv("CONDA_PREFIX", str(folders["2.0"]))
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "base")
    assert (pypi.installed_here("my-sdk"), pypi.installed_here("pytest")) == ("2.0", None)
    (home / ".venv").symlink_to(folders["1.0"])
    assert pypi.installed_here("my-sdk") == "1.0"
    monkeypatch.setenv("VIRTUAL_ENV", str(folders["2.0"]))
    assert pypi.installed_here("my-sdk") == "2.0"
    assert open_pypi(python=str(folders["1.0"] / "bin/python")).installed_here("my-sdk") == "1.0"


def test_a_broken_environment_is_not_an_empty_one(pypi, home):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / ".venv"], check=True)
    assert pypi.installed_here("sdk") is None
    (home / ".venv/bin/python").unlink()
    with pytest.raises(UsageError, match="Cannot ask"):
        pypi.installed_here("sdk")


def test_an_environment_that_came_with_a_commit_is_not_run(pypi, home, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    (python := home / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho =9.9")
    python.chmod(0o755)
    subprocess.run(["git", "init", "-q"], check=True)
    assert pypi.installed_here("sdk") == "9.9"
    subprocess.run(["git", "add", "-f", ".venv"], check=True)
    assert pypi.installed_here("sdk") is None
