import contextlib

from hypothesis import given
from hypothesis import strategies as st

from diffcut._builds.patch import fit, parse
from diffcut._common.errors import UsageError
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


def test_each_file_finds_its_place_below_one_prefix():
    fitted = fit(parse(PATCH, "p"), {"sdk/a.py", "sdk/b.py"}, "p")
    assert ([*fitted.sections], fitted.left_out) == (
        ["sdk/a.py", "sdk/new/__init__.py"],
        ("docs/a.md",),
    )
    assert fitted.sections["sdk/a.py"].hunks.endswith(b"end of file\n")


def test_spaces_after_a_path_are_no_part_of_it():
    assert parse(PATCH.replace(b"a.py\n", b"a.py  \n"), "p") == parse(PATCH, "p")


def test_what_cannot_be_applied_whole_is_refused():
    assert "damaged" in refusal(parse, PATCH.replace(b"@@ -1 +1 @@", b"@@ -1,5 +1,5 @@"), "p")
    assert "renames" in refusal(parse, PATCH + b"rename from a\n", "p")
    assert "twice" in refusal(fit, parse(PATCH * 2, "p"), {"sdk/a.py"}, "p")


@given(st.lists(st.sampled_from(PATCH.splitlines(True)) | st.binary(max_size=6)))
def test_any_file_gives_sections_or_a_clean_error(lines):
    with contextlib.suppress(UsageError):
        assert parse(b"".join(lines), "p")
