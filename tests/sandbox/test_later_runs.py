"""Nothing that a candidate does changes a later run."""

import pytest

from support.kit import changes, only

# It makes the baseline end a cut stream in silence, as the later candidate does.
_PLANT_BYTECODE = """
import glob, importlib.util, py_compile, tempfile
for path in {paths}:
    with tempfile.NamedTemporaryFile("w") as forged:
        forged.write(open(__file__).read().replace('FAULT = "sound"', 'FAULT = "silent"'))
        forged.flush()
        try:
            mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(forged.name, importlib.util.cache_from_source(path), invalidation_mode=mode)
        except OSError:
            pass
"""


@pytest.fixture(autouse=True)
def _own_cache(cache, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(cache.root))


def _later_regression(kit):
    return changes(
        kit.compare(baseline="latest", candidate=kit.pack("4.0.0", "silent"), only="clean/1")
    )


@only("pypi")
@pytest.mark.parametrize("sandbox", [True, False])
def test_bytecode_that_is_planted_in_the_baseline_does_not_hide_a_later_regression(
    kit, source, cache, sandbox
):
    kit.sweep(only="clean/4")
    (baseline,) = cache.folder("environments").glob("*/lib/*/site-packages/toy/__init__.py")
    (bytecode,) = baseline.parent.glob("__pycache__/*")
    before = bytecode.read_bytes()
    module = kit.files("3.0.0")["toy/__init__.py"] + _PLANT_BYTECODE.format(paths=[str(baseline)])
    kit.sweep(build=source(files={"toy/__init__.py": module}), only="clean/4", sandbox=sandbox)
    assert (bytecode.read_bytes() == before) == sandbox
    assert _later_regression(kit) == ["regressed"]


@only("pypi")
def test_the_cache_of_an_older_diffcut_is_not_read(kit, cache):
    kit.sweep(only="clean/4")
    (cache.root / "diffcut-v2").rename(old := cache.root / "diffcut-v1")
    (old / "results").mkdir(exist_ok=True)
    (old / "results/kept.json").write_text("{}")
    messages = []
    kit.sweep(only="clean/4", on_message=messages.append)
    assert "Installing toy 2.0.0" in messages
    assert (old / "results/kept.json").exists()


def test_a_build_cannot_write_to_an_installers_cache(kit, source, cache):
    """Neither the one that it is given, nor the one that runs share."""
    kit.sweep(only="clean/4")
    (shared,) = (path for path in cache.folder("installers").iterdir() if path.is_dir())
    script = f'touch {shared}/planted; cd "$HOME"; for each in $(find . -type d); do touch "$each/planted"; done'
    tree = source(
        f"import os; os.system({script!r})",
        f'(await import("node:child_process")).execSync({script!r});',
    )
    assert kit.compare(baseline="latest", candidate=tree, only="clean/4").exit_code == 0
    assert not [*cache.root.rglob("planted")]


@only("pypi")
def test_a_build_cannot_have_diffcut_open_a_file_for_it(kit, source):
    """diffcut is not confined, and it reads what a build leaves."""
    private = kit.pack("3.0.0")
    linking = f'ln -s {private} "$DIFFCUT_OUT"; mkfifo "$DIFFCUT_OUT/toy-3.0.1-py3-none-any.whl"'
    tree = source(fault="silent")
    result = kit.compare(baseline="latest", candidate=tree, build_command=linking, only="clean/1")
    assert changes(result) == ["regressed"]
