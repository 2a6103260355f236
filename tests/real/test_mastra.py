import pytest

import diffcut
from support.real import TEXT, column, compare, sweep

pytestmark = pytest.mark.real


@pytest.mark.parametrize("version", ["1.71.0", "1.85.0"])
def test_shown_text_is_always_persisted(version):
    result = sweep("mastra", version)

    saved = [cut.saved for cut in column(result, "build")]
    assert saved == ["", "", "", "Grüße", "Grüße\u2028aus\u0085", TEXT, TEXT, TEXT]
    assert [row.build.content or "" for row in result.rows] == saved
    assert result.exit_code == 0


def test_1_80_asks_once_where_1_76_showed_the_text_five_times():
    [row] = compare("mastra-http", "1.76.0", "1.80.0", only="clean/1").rows

    before, after = row.baseline, row.candidate
    assert (before.requests, before.content, before.settled) == (5, "Grüße" * 5, "other")
    assert (after.requests, after.content, after.settled) == (1, "Grüße", "error")
    assert row.change == "fixed"


def test_the_release_that_npm_picks_on_node_20_is_refused():
    with pytest.raises(diffcut.GuardError, match=r"0\.24\.9 is \d+ releases and \d+ months behind"):
        diffcut.check("npm:@mastra/core", "0.24.9", line="<=1.85.0")
    assert diffcut.check("npm:@mastra/core", "1.85.0", line="<=1.85.0").waivers == ()
