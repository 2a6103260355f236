import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from diffcut._builds.ecosystem import Settings
from diffcut._builds.ecosystems import open_ecosystem
from diffcut._system.cache import Cache
from support.kit import Kit, registries

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """The npm tests run Node themselves. A machine that has none gets one as a user's would."""
    if not (shutil.which("node") and shutil.which("npm")):
        cache = Cache(config.rootpath / ".pytest_cache" / "node")
        node = open_ecosystem("npm", Settings(cache)).interpreter({"the tests": ">=22"})
        os.environ["PATH"] = f"{node.executable.parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def shared_cache_dir(tmp_path_factory):
    """One cache for the whole test run, shared between xdist workers as between real runs."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if base.name.startswith("popen-") else base) / "cache"


@pytest.fixture(autouse=True)
def _keep_out_of_the_users_cache(monkeypatch, shared_cache_dir):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(shared_cache_dir))


@pytest.fixture
def cache(tmp_path):
    """An empty cache."""
    return Cache(tmp_path / "cache")


@pytest.fixture(scope="session")
def _toy_registries(tmp_path_factory):
    with ExitStack() as stack:
        found = {}
        for ecosystem in ("pypi", "npm"):
            folder = tmp_path_factory.mktemp(ecosystem)
            found[ecosystem] = stack.enter_context(registries(ecosystem).Registry(folder))
            for version in ("1.0.0", "2.0.0"):
                Kit(ecosystem, found[ecosystem], folder).publish(version)
        yield found


@pytest.fixture(params=["pypi", "npm"])
def ecosystem(request):
    return request.param


@pytest.fixture
def kit(ecosystem, _toy_registries, tmp_path):
    """Toy 1.0.0 and 2.0.0, shared between tests, so that each is installed once."""
    return Kit(ecosystem, _toy_registries[ecosystem], tmp_path)


@pytest.fixture
def own_kit(ecosystem, tmp_path):
    """An empty registry, for a test that publishes releases of its own."""
    with registries(ecosystem).Registry(tmp_path / "registry") as registry:
        yield Kit(ecosystem, registry, tmp_path)
