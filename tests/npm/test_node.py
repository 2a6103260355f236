import shutil
import subprocess

import pytest

from diffcut._builds.npm.runtimes import best_fit
from diffcut._common.errors import UsageError
from diffcut._system.cache import Cache
from support.npm_registry import pack, write_files


def version_of(node):
    return subprocess.check_output([node, "--version"], text=True).strip().removeprefix("v")


def test_the_node_on_path_is_used_if_it_fits(npm, said):
    assert npm.interpreter({"sdk": ">=18"}).version == version_of("node")
    assert said == []


def test_a_version_managers_shim_is_seen_through(new_npm, tmp_path):
    real = new_npm().interpreter({})
    shim = write_files(tmp_path, {"node": f'#!/bin/sh\nexec {real.executable} "$@"'}) / "node"
    shim.chmod(0o755)
    assert new_npm(node=str(shim)).interpreter({}) == real
    assert new_npm(node=real.version).interpreter({}) == real


def test_a_chosen_node_must_fit(new_npm):
    with pytest.raises(UsageError, match=r"but sdk 2\.0\.0 needs Node >=99"):
        new_npm(node=shutil.which("node")).interpreter({"sdk 2.0.0": ">=99"})


@pytest.mark.parametrize("node", ["/no/such/node", "true"])
def test_a_chosen_node_must_be_one(new_npm, node):
    with pytest.raises(UsageError, match="neither a Node"):
        new_npm(node=node).interpreter({})


@pytest.mark.parametrize(
    ("wanted", "best"),
    [(">=21", "22.10.0"), (">=23", "24.1.0"), ("21 || 23", "21.7.0"), (">=25", None)],
)
def test_the_lowest_even_major_is_preferred(wanted, best):
    versions = ["20.1.0", "21.7.0", "22.9.0", "22.10.0", "23.0.0", "24.1.0"]
    assert best_fit(versions, {"sdk": wanted}) == best


def test_a_cached_node_is_reused_without_a_word(npm, cache, said):
    # No such release exists, so only the cache can have it.
    prefix = cache.entry("node", "98-0-0", lambda path: write_files(path, {"bin/node": ""}))
    node = npm.interpreter({"sdk": ">=98"})
    assert (node.version, node.executable, said) == ("98.0.0", prefix / "bin/node", [])


@pytest.mark.real
def test_a_machine_with_no_node(new_npm, tmp_path, monkeypatch, said, recipe_of, install):
    monkeypatch.setenv("PATH", str(tmp_path))
    npm = new_npm(node="22.22.2", index_url=None)
    assert "3.0.6" in [release.version for release in npm.catalog("eventsource-parser").releases]
    assert version_of(npm.interpreter({}).executable) == "22.22.2"
    assert said == ["Fetching Node 22.22.2 from conda-forge: there is no Node on PATH."]
    recipe = recipe_of(npm, pack(tmp_path, "sdk", "1.0.0", {}), "eventsource-parser@3.0.6")
    assert [one.version for one in npm.read_back(install(npm, recipe))] == ["3.0.6", "1.0.0"]


@pytest.mark.real
def test_ranges_that_no_node_meets(new_npm, shared_cache_dir):
    with pytest.raises(UsageError, match="old needs Node <21, new needs Node >=22"):
        new_npm(cache=Cache(shared_cache_dir)).interpreter({"old": "<21", "new": ">=22"})
