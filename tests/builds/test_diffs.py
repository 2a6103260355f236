"""Reading a patch, and laying it over a package's files."""

import contextlib
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from diffcut._builds.ecosystem import Installed
from diffcut._builds.patch import Patch
from diffcut._common.errors import MeasureError, UsageError
from support.inputs import refusal

PATCH = b"""From 1234 Mon Sep 17 00:00:00 2001
Subject: a message
---
diff --git a/src/sdk/a.py b/src/sdk/a.py
--- a/src/sdk/a.py
+++ b/src/sdk/a.py
@@ -1 +1 @@
--- a line that looks like a header
+++ and another
\\ No newline at end of file
diff --git a/src/sdk/new/__init__.py b/src/sdk/new/__init__.py
new file mode 100644
index 0000000..e69de29
diff --git a/docs/a.md b/docs/a.md
--- /dev/null
+++ b/docs/a.md
@@ -0,0 +1 @@
+words
"""
FILES = {"sdk/a.py": "-- a line that looks like a header\n", "sdk/b.py": "b\n", "b.py": "b\n"}
PATCHED = {**FILES, "sdk/a.py": "++ and another", "sdk/new/__init__.py": ""}


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "p").write_bytes(data)
        return Patch.read(tmp_path / "p")

    return read


@pytest.fixture
def apply(read, tmp_path):
    """Gives the package's files afterwards, and the patch's files that were left out."""

    def apply(data):
        write(root := tmp_path / "package", FILES)
        (scratch := tmp_path / "scratch").mkdir()
        fitted = read(data).apply(Installed("sdk", "1.0", root, tuple(FILES)), scratch)
        files = (path for path in root.rglob("*") if path.is_file())
        return {str(path.relative_to(root)): path.read_text() for path in files}, fitted.left_out

    return apply


def test_each_file_finds_its_place_below_one_prefix(apply):
    assert apply(PATCH) == (PATCHED, ("docs/a.md",))


def test_spaces_after_a_path_are_no_part_of_it(apply):
    assert apply(PATCH.replace(b"a.py\n", b"a.py  \n")) == (PATCHED, ("docs/a.md",))


def test_the_last_line_end_may_be_missing(apply):
    assert apply(PATCH.rstrip()) == (PATCHED, ("docs/a.md",))


@pytest.mark.parametrize("prefix", ["", "new/", "./", "../site/", "/opt/env/lib/site/"])
def test_a_plain_diff_may_have_any_prefix(apply, prefix):
    text = f"--- {prefix}sdk/b.py.orig\n+++ {prefix}sdk/b.py\n@@ -1 +1 @@\n-b\n+c\n"
    assert apply(text.encode()) == ({**FILES, "sdk/b.py": "c\n"}, ())


def test_a_git_header_may_name_two_folders_and_lack_a_mode(apply):
    text = (
        b"diff --git a/old/sdk/b.py b/new/sdk/b.py\n--- a/old/sdk/b.py\n+++ b/new/sdk/b.py\n"
        b"@@ -1 +1 @@\n-b\n+c\n"
        b"diff --git a/new/sdk/c.py b/new/sdk/c.py\n--- /dev/null\n+++ b/new/sdk/c.py\n"
        b"@@ -0,0 +1 @@\n+d\n"
    )
    assert apply(text) == ({**FILES, "sdk/b.py": "c\n", "sdk/c.py": "d\n"}, ())


@pytest.mark.parametrize("options", [[], ["--no-prefix"]])
def test_what_git_writes_applies(apply, tmp_path, options):
    def git(*words):
        return subprocess.check_output(["git", *words], cwd=repo)

    write(repo := tmp_path / "repo", {**FILES, "run.sh": "", "README.md": "old\n"})
    git("init", "-q")
    git("add", ".")
    before = git("write-tree").strip()
    changed = {"sdk/b.py": "c\n", "sdk/[é] *.py": "new\n"}
    write(repo, {**changed, "README.md": "new\n"})
    (repo / "sdk/a.py").unlink()
    (repo / "run.sh").chmod(0o755)
    (repo / "sdk/link").symlink_to("b.py")
    git("add", ".")
    files = {**changed, "b.py": "b\n", "sdk/link": "b.py"}
    assert apply(git("diff", "--cached", *options, before)) == (files, ("README.md",))


def test_what_cannot_be_applied_whole_is_refused(read, apply):
    assert "damaged" in refusal(read, PATCH.replace(b"@@ -1 +1 @@", b"@@ -1,5 +1,5 @@"))
    assert "renames" in refusal(read, PATCH + b"rename from a\n")
    assert "binary" in refusal(read, PATCH + b"Binary files old/x and new/x differ\n")
    assert "twice" in refusal(apply, PATCH * 2)


@pytest.mark.parametrize("path", ["sdk/../../outside.py", "sdk", "sdk/b.py/c.py"])
def test_a_new_file_that_has_no_place_in_the_package_is_refused(apply, tmp_path, path):
    with pytest.raises((UsageError, MeasureError)):
        apply(PATCH + f"--- /dev/null\n+++ b/src/{path}\n@@ -0,0 +1 @@\n+x\n".encode())
    assert not [*tmp_path.rglob("outside.py")]


@settings(max_examples=30, deadline=None, suppress_health_check=[*HealthCheck])
@given(st.lists(st.sampled_from(PATCH.splitlines(True)) | st.binary(max_size=6)))
def test_any_file_gives_sections_or_a_clean_error(read, lines):
    with contextlib.suppress(UsageError):
        assert read(b"".join(lines)).sections
