import re

import pytest

from diffcut._model.records import Outcome
from diffcut._report.formats.terminal import terminal
from support.results import HOSTILE, patch_that_fixes, row, sweep

PAINT = re.compile(r"\x1b\[[\d;]+m")
FIXED = """\
Fixes 1 problem. It also changes behaviour: the probe's note onRequestStreamEnd
is now true, and was false.
example-sdk 2.6.0 (latest) → the patch fix.patch alone

Fixed: a call waits out its timeout when the server closes the response early.

the response stops         before                     after
-------------------------  -------------------------  -------------------------
after 0–3 of 4 events      hangs for 403 ms, then     raises CONNECTION_CLOSED
(closed)                   REQUEST_TIMEOUT            in 4–14 ms

after all 4 events         completes                  completes

Also changed: the probe's note onRequestStreamEnd went from false to true at
every cut.
"""


def test_has_the_shape_of_the_comment():
    assert terminal([patch_that_fixes()], width=80).startswith(FIXED)


def test_names_a_row_to_run_again():
    assert "--only call/as-recorded/events/clean/1" in terminal([patch_that_fixes()])


@pytest.mark.parametrize("width", [60, 80, 200])
def test_fits_the_width_and_colour_moves_nothing(width):
    plain = terminal([patch_that_fixes()], width=width)
    painted = terminal([patch_that_fixes()], colour=True, width=width)
    assert max(map(len, plain.splitlines())) <= width
    assert "\x1b" not in plain
    assert "\x1b[31mhangs\x1b[0m" in painted
    assert PAINT.sub("", painted) == plain


def test_an_sdks_escapes_are_shown_and_not_obeyed():
    text = terminal([sweep([row(0, build=Outcome("violated", reason=HOSTILE[-60:]))])], width=200)
    assert r"\x1b[31m\x1b]0;t\x07\u202e" in text
    assert "\x1b" not in text


def test_gives_no_commands_to_a_ci_log():
    text = terminal([sweep(cautions=("x" * 98 + " ::error::a ##[error]b",))])
    assert r"  :\:error::a ##\[error]b" in text.splitlines()
