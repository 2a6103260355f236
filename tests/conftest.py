import pytest
from hypothesis import HealthCheck, settings

from diffcut._system.cache import Cache

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
