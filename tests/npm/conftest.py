import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from diffcut._builds.ecosystem import Recipe, Settings
from diffcut._builds.npm.ecosystem import Npm
from support.npm_registry import Registry


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    """An empty home and working folder, so that the machine's npm settings play no part."""
    folder = tmp_path / "home"
    (folder / "work").mkdir(parents=True)
    monkeypatch.chdir(folder / "work")
    if not request.node.get_closest_marker("real"):
        for name in list(os.environ):
            if name.lower().startswith("npm_config_") or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setenv("npm_config_globalconfig", str(folder / "global-npmrc"))
    return folder


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as serving:
        yield serving


@pytest.fixture
def said():
    return []


@pytest.fixture
def new_npm(cache, registry, said):
    """Each call stands for a new run with the same cache."""

    def new(**settings):
        return Npm(
            Settings(**{"cache": cache, "say": said.append, "index_url": registry.url, **settings})
        )

    return new


@pytest.fixture
def npm(new_npm):
    return new_npm()


@pytest.fixture
def recipe_of():
    def recipe_of(npm, tarball, *requirements, siblings=(), as_of=None):
        package, *others = map(npm.read_archive, (tarball, *siblings))
        return Recipe(npm.interpreter({}), package, tuple(others), requirements, as_of)

    return recipe_of


@pytest.fixture
def install(tmp_path):
    def install(npm, recipe, lock=None):
        folder = Path(tempfile.mkdtemp(prefix="environment-", dir=tmp_path))
        npm.install(recipe, lock or npm.resolve(recipe, None, frozenset()), folder)
        return folder

    return install


@pytest.fixture
def imported():
    """What Node itself gets as a package's default export in a folder."""

    def imported(folder, name):
        code = f"process.stdout.write(String((await import('{name}')).default))"
        argv = ["node", "--input-type=module", "-e", code]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=True).stdout

    return imported
