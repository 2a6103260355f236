"""The steps from a name to an environment, for tests of the PyPI ecosystem."""

import subprocess
import tempfile
from pathlib import Path

from diffcut._builds.ecosystem import Recipe


def recipe_for(pypi, name, version, *requirements, as_of=None):
    python = pypi.interpreter({})
    return Recipe(python, pypi.download(name, version, python), (), requirements, as_of)


def resolve(pypi, recipe, prefer=None, free=()):
    return pypi.resolve(recipe, prefer, frozenset(free))


def install(pypi, recipe, parent, lock=None):
    folder = Path(tempfile.mkdtemp(dir=parent))
    pypi.install(recipe, lock or resolve(pypi, recipe), folder)
    return folder


def versions_in(pypi, folder):
    return {installed.name: installed.version for installed in pypi.read_back(folder)}


def output_of(folder, code):
    argv = [folder / "bin/python", "-I", "-c", code]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout.strip()
