import os
import shutil
import signal
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from diffcut._system import http_client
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


# Many tests start diffcut as a process, which would otherwise compile itself each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A run under `nohup` or `&` ignores these signals, and its processes would inherit that.
# A handler that does nothing is not inherited.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

_NEEDED_BY_FIXTURE = {"browser": ["chromium"], "runner": ["jq", "curl"], "private": ["openssl"]}
_SLOW_FIXTURES = {"kit", "own_kit", "browser", "runner"}
_SLOW_FILES = ("npm/test_build.py", "npm/test_environment.py", "builds/test_checkouts.py")
_LACKS = "this machine has no "


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        params = item.callspec.params if hasattr(item, "callspec") else {}
        ecosystem = params.get("ecosystem")
        is_quick = item.get_closest_marker("quick") or _SLOW_FIXTURES.isdisjoint(item.fixturenames)
        # npm and pip are several times slower, and the same test runs with uv anyway.
        is_twin = ecosystem == "npm" or params.get("installer") == "pip"
        if item.get_closest_marker("real"):
            item.add_marker("full")
        elif not item.get_closest_marker("full") and (
            is_twin or not is_quick or item.path.as_posix().endswith(_SLOW_FILES)
        ):
            item.add_marker("slow")
        if ecosystem == "npm" or item.path.parent.name == "npm":
            item.add_marker(pytest.mark.needs("node", "npm"))
        for fixture in _NEEDED_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(pytest.mark.needs(*_NEEDED_BY_FIXTURE[fixture]))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if missing := [program for program in mark.args if not shutil.which(program)]:
            pytest.skip(_LACKS + " and no ".join(missing))


def pytest_terminal_summary(terminalreporter, config):
    reasons = (report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, number in Counter(reasons).items():
        terminalreporter.line(f"Left out {number} tests: {reason.removeprefix('Skipped: ')}.")
    if config.option.markexpr == "not slow and not full":
        terminalreporter.line("Left out the slower tests. To run them: pytest -n 3 -m slow")


@pytest.fixture(scope="session")
def shared_cache_dir(tmp_path_factory):
    """One cache for the whole test run, shared between xdist workers as between real runs."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if base.name.startswith("popen-") else base) / "cache"


@pytest.fixture(autouse=True)
def _keep_out_of_the_users_cache(request, monkeypatch, shared_cache_dir):
    if not request.node.get_closest_marker("real"):  # Loading them slows every start of Node.
        monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
        monkeypatch.setattr(http_client, "_FIRST_PAUSE", 0.001)
    for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL", "GH_HOST"):
        monkeypatch.delenv(name, raising=False)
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
