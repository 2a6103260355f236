"""`--patch` on a published release."""

import difflib
import subprocess

import pytest

import diffcut
from support.kit import changes, only


def diff(path, old, new):
    lines = difflib.unified_diff(
        old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}"
    )
    return f"diff --git a/{path} b/{path}\n" + "".join(lines)


def planting(kit, prefix="", was="sound"):
    [(path, old)], [new] = kit.files("2.0.0", was).items(), kit.files("2.0.0", "silent").values()
    return diff(prefix + path, old, new)


def patched(kit, text, encoding="utf-8", **options):
    (kit.folder / "change.patch").write_bytes(text.encode(encoding))
    options = {"baseline": "latest", "only": "clean/1", **options}
    return kit.compare(patch=kit.folder / "change.patch", **options)


@pytest.mark.parametrize("prefix", ["", "src/", "packages/toy/src/"])
def test_a_patch_is_the_only_difference(kit, prefix):
    tests = diff("tests/test_toy.py", "old\n", "new\n")
    result = patched(kit, planting(kit, prefix) + tests)
    assert (result.guard.order, result.candidate.patch) == ("isolated", "change.patch")
    assert (result.baseline.patch, result.dependencies) == (None, ())
    assert changes(result) == ["regressed"]
    assert "tests/test_toy.py" in result.remarks[0]
    first_line = diffcut.render(result, "markdown").partition("\n")[0]
    assert first_line.endswith("→ the patch `change.patch` alone")


@only("pypi")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_patch_saved_on_windows_applies(kit, encoding):
    assert changes(patched(kit, planting(kit).replace("\n", "\r\n"), encoding)) == ["regressed"]


def test_a_patch_applies_although_the_cache_lies_in_a_repository(kit, monkeypatch):
    subprocess.run(["git", "init", "-q", kit.folder], check=True)
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(kit.folder / "cache"))
    assert changes(patched(kit, planting(kit))) == ["regressed"]


def test_a_patch_that_does_not_apply_is_an_error(kit):
    with pytest.raises(diffcut.MeasureError, match=r"does not apply to toy 2\.0\.0"):
        patched(kit, planting(kit, was="wordy"))


def test_a_patch_that_changes_nothing_is_an_error(kit):
    with pytest.raises(diffcut.MeasureError, match="changes nothing"):
        patched(kit, planting(kit).replace('"silent"', '"sound"'))
    with pytest.raises(diffcut.MeasureError, match="touches no file"):
        patched(kit, diff("README.md", "old\n", "new\n"))
    with pytest.raises(diffcut.UsageError, match="not a patch"):
        patched(kit, "<html>Not found</html>")


def test_a_patch_that_would_apply_in_part_is_an_error(kit):
    with pytest.raises(diffcut.MeasureError, match="only a part"):
        patched(kit, planting(kit) + diff("other/core.ts", "old\n", "new\n"))


def test_a_patch_to_code_that_never_runs_is_no_result(own_kit):
    unused = own_kit.either("toy/old.py", "index.cjs")
    own_kit.registry.publish("toy", "2.0.0", {**own_kit.files(), unused: "old = 1\n"})
    with pytest.raises(diffcut.MeasureError, match="did not load"):
        patched(own_kit, diff(unused, "old = 1\n", "new = 1\n"))


@only("pypi")
def test_a_patch_on_another_version_is_not_isolated_and_not_current(kit):
    with pytest.raises(diffcut.GuardError, match="stale"):
        patched(kit, planting(kit), baseline="1.0.0")
    assert (
        patched(kit, planting(kit), baseline="1.0.0", allow_stale=True).guard.order
        == "newer-version"
    )
