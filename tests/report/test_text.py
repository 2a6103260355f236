import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._report.text import printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J", r"\x1b[2J"),
        ("\x9b31m", r"\u009b31m"),
        ("one\rtwo", r"one\rtwo"),
        ("\u202egnp.exe", r"\u202egnp.exe"),
        ("a\u2028b", r"a\u2028b"),
        ("\U000e0041", r"\U000e0041"),
        ("\udcff", r"\udcff"),
        ("café 日本 🙂\nnext", "café 日本 🙂\nnext"),
    ],
)
def test_spells_out_what_would_act_or_hide(text, shown):
    assert printable(text) == shown


@given(st.text())
def test_leaves_only_printable_lines(text):
    lines = printable(text).split("\n")
    assert len(lines) == text.count("\n") + 1
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("module", "heavy"), [("text", "tabulate"), ("formats.terminal", "asyncio")]
)
def test_is_light_to_import(module, heavy):
    code = f"import sys, diffcut._report.{module}; sys.exit({heavy!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
