"""Environments: alike where they can be, cached by contents, and safe to share."""

import os
import subprocess
import time
from pathlib import Path

import pytest

import diffcut
from diffcut._common import limits
from diffcut._model.records import Difference
from support.kit import changes, only, run, verdicts

ONE = {"only": "clean/1"}


def with_parser(kit):
    """`toy` only passes on what its dependency `parser` does."""
    kit.publish("1.0.0", "silent", name="parser", published="2026-01-01")
    kit.publish("1.1.0", "sound", name="parser", published="2026-03-01")
    kit.registry.publish(
        "toy", "1.0.0", kit.files_using("parser"), dependencies=["parser"], published="2026-01-02"
    )


def environments(cache):
    return sorted(path for path in cache.glob("*/environments/*") if path.is_dir())


def test_a_named_dependency_carries_the_order(own_kit):
    with_parser(own_kit)
    old, new = own_kit.pin("parser", "1.0.0"), own_kit.pin("parser", "1.1.0")
    result = own_kit.compare(baseline_with=old, **ONE)
    assert (result.guard.order, result.guard.dependency) == ("newer-version", "parser")
    assert result.dependencies == (Difference("parser", "1.0.0", "1.1.0"),)
    assert changes(result) == ["fixed"]
    with pytest.raises(diffcut.GuardError, match="older dependency"):
        own_kit.compare(baseline_with=new, candidate_with=old)
    with pytest.raises(diffcut.GuardError, match="same contents"):
        own_kit.compare(baseline_with=new)


def test_the_baseline_keeps_the_dependency_that_its_users_get(own_kit):
    with_parser(own_kit)
    files = own_kit.files_using("parser")
    own_kit.registry.publish("toy", "2.0.0", files, dependencies=[own_kit.pin("parser", "1.0.0")])
    result = own_kit.compare(**ONE)
    assert result.dependencies == (Difference("parser", "1.1.0", "1.0.0"),)
    assert changes(result) == ["regressed"]


def test_the_candidate_keeps_the_baselines_dependency_where_it_fits(own_kit):
    own_kit.publish("1.0.0", "silent", name="parser")
    own_kit.publish("1.1.0", "sound", name="parser")
    files = own_kit.files_using("parser")
    own_kit.registry.publish("toy", "1.0.0", files, dependencies=[own_kit.pin("parser", "1.0.0")])
    own_kit.registry.publish("toy", "2.0.0", files, dependencies=["parser"])
    assert own_kit.compare(**ONE).dependencies == ()


def test_dependencies_can_be_pinned_or_frozen_at_a_date(own_kit):
    with_parser(own_kit)
    assert verdicts(own_kit.sweep(**ONE)) == ["reported"]
    assert verdicts(own_kit.sweep(with_=own_kit.pin("parser", "1.0.0"), **ONE)) == ["silent"]
    assert verdicts(own_kit.sweep(as_of="2026-02-28", **ONE)) == ["silent"]
    assert verdicts(own_kit.sweep(as_of="2026-03-01", **ONE)) == ["reported"]
    assert verdicts(own_kit.sweep(as_of="release", **ONE)) == ["silent"]


@only("pypi")
def test_a_dependency_given_as_a_file_is_never_stale(own_kit):
    with_parser(own_kit)
    for fault, verdict in [("silent", "silent"), ("sound", "reported")]:
        files = own_kit.files("2.0", fault, "parser")
        wheel = own_kit.support.pack(own_kit.folder, "parser", "2.0", files)
        assert verdicts(own_kit.sweep(with_=f"parser @ {wheel.as_uri()}", **ONE)) == [verdict]


@only("pypi")
def test_pip_gives_the_same_rows_as_uv(kit):
    by_pip, by_uv = (kit.between("silent", "sound", installer=name) for name in ("pip", "uv"))
    assert changes(by_pip) == changes(by_uv)
    assert "fixed" in changes(by_pip)
    assert by_pip.runtime.installer == "pip"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_run_only_asks_for_the_latest_release(own_kit, own_cache):
    own_kit.publish("1.0.0")
    own_kit.sweep(**ONE)
    own_kit.registry.requests.clear()
    said = []
    own_kit.sweep(on_message=said.append, **ONE)
    assert len(own_kit.registry.requests) == 1
    assert not [line for line in said if "Installing" in line]


@pytest.mark.parametrize("damage", ["edited", "unfinished"])
def test_a_damaged_environment_is_built_again(kit, own_cache, damage):
    assert verdicts(kit.sweep(**ONE)) == ["reported"]
    [folder] = environments(own_cache)
    module = next(folder.glob(f"**/toy/{Path(kit.module('toy')).name}"))
    module.write_text(module.read_text().replace('FAULT = "sound"', 'FAULT = "silent"'))
    if damage == "unfinished":
        folder.with_suffix(".done").unlink()
        (folder / "diffcut.json").unlink()
    assert verdicts(kit.sweep(**ONE)) == ["reported"]


def test_two_runs_can_fill_one_cache_at_once(kit, own_cache):
    argv = kit.argv("compare", kit.probe(), "--baseline", "1.0.0", "--candidate", "latest")
    runs = [subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert all("No difference found" in each.communicate()[0] for each in runs)
    assert [each.returncode for each in runs] == [0, 0]
    assert len(environments(own_cache)) == 2


@only("pypi")
def test_prune_keeps_what_is_in_use_and_what_is_not_ours(kit, own_cache):
    kit.sweep(**ONE)
    (own_cache / "notes.txt").write_text("mine")
    assert "environments" in run("cache").stdout
    assert run("cache", "prune").returncode == 0
    assert len(environments(own_cache)) == 1
    refusals = []
    kit.sweep(on_progress=lambda *_: refusals.append(run("cache", "prune", "--all")), **ONE)
    assert {each.returncode for each in refusals} == {2}
    assert run("cache", "prune", "--all").returncode == 0
    assert environments(own_cache) == []
    assert (own_cache / "notes.txt").read_text() == "mine"
    assert verdicts(kit.sweep(**ONE)) == ["reported"]


def _entry(cache, name, days_ago, kind="environments"):
    folder = cache.entry(kind, name, lambda path: (path / "file").write_bytes(bytes(1000)))
    then = time.time() - days_ago * 86_400
    os.utime(folder.with_suffix(".done"), (then, then))
    return folder


def test_a_run_ends_by_pruning_what_is_old_but_no_saved_result(cache):
    folders = [
        _entry(cache, "old", 31),
        _entry(cache, "new", 29),
        _entry(cache, "r", 99, "results"),
    ]
    with cache.in_use():
        with cache.in_use():
            pass
        assert all(folder.exists() for folder in folders)
    assert [folder.exists() for folder in folders] == [False, True, True]


def test_a_cache_that_is_too_large_loses_what_was_used_longest_ago(cache, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 2500)
    folders = [_entry(cache, f"days-{days}", days) for days in (4, 3, 2, 1)]
    with cache.in_use():
        cache.entry("environments", "days-4", pytest.fail)
    assert [folder.exists() for folder in folders] == [True, False, False, True]
    with cache.in_use():
        own = [_entry(cache, f"own-{number}", 0) for number in range(3)]
    assert all(folder.exists() for folder in own)
