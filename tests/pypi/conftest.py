import os

import pytest

from diffcut._builds.ecosystem import Settings
from diffcut._builds.pypi.ecosystem import PyPI
from diffcut._system.cache import Cache
from support.pypi_registry import Registry


@pytest.fixture(autouse=True)
def home(request, monkeypatch, tmp_path):
    """A user with no configuration, except in tests on the real index."""
    home = tmp_path / "home"
    home.mkdir()
    if request.node.get_closest_marker("real"):
        return home
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "XDG_", "CONDA_", "VIRTUAL_ENV", "NETRC", "PYENV_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(home / "system"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as registry:
        yield registry


@pytest.fixture
def other(tmp_path):
    with Registry(tmp_path / "other") as registry:
        yield registry


@pytest.fixture
def said():
    return []


@pytest.fixture
def open_pypi(cache, shared_cache_dir, said):
    def open_pypi(index_url=None, **options):
        # Setting pip up takes seconds, so those tests share a cache.
        default = Cache(shared_cache_dir) if options.get("installer") == "pip" else cache
        options.setdefault("cache", default)
        return PyPI(Settings(say=said.append, index_url=index_url, **options))

    return open_pypi


@pytest.fixture
def pypi(open_pypi, registry):
    return open_pypi(registry.url)


@pytest.fixture(params=["uv", "pip"])
def installer(request):
    return request.param
