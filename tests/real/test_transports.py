"""Real clients of WebSocket and stdio."""

import json
from pathlib import Path

import pytest

from support.real import TEXT, column, compare, errors, sweep, verdicts

pytestmark = pytest.mark.real
PROBES = Path(__file__).parent / "probes"


@pytest.mark.parametrize(
    ("probe", "before", "after"),
    [("websockets:late", "14.0", "14.1"), (PROBES / "simple-websocket.py", "0.10.1", "1.0.0")],
)
def test_messages_that_came_before_the_close_are_no_longer_lost(probe, before, after):
    result = compare(probe, before, after, expect_fix=True)
    old, new = column(result, "baseline")[-1], column(result, "candidate")[-1]
    assert (old.verdict, old.delivered, old.error) == ("broken", [], None)
    assert (new.verdict, len(new.delivered)) == ("intact", result.rows[0].of)
    assert [finding.change for finding in result.findings] == ["fixed"]
    assert result.exit_code == 0


def test_a_build_that_loses_messages_at_the_close_gets_as_long_as_the_other_before_a_drop():
    result = compare("websockets:late", "14.0", "14.1", spellings="fragments")
    assert column(result, "change", "drop", "fragments") == ["unchanged"] * 6


def test_mcp_1_9_2_raises_when_its_child_exits_during_a_call():
    result = compare("mcp-stdio", "1.9.1", "1.9.2", with_="pydantic<2.12", expect_fix=True)
    for ending in ("clean", "drop"):
        assert verdicts(column(result, "baseline", ending)) == ["hung"] * 4 + ["intact"]
        assert errors(column(result, "candidate", ending)) == ["McpError"] * 4 + [None]
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("probe", "version", "content"),
    [
        ("websockets", "17.4", None),
        ("websockets:sync", "17.4", None),
        ("openai-realtime", "3.76.1", TEXT),
        ("mcp-stdio", "2.4.1", [TEXT]),
        pytest.param("mcp-node-stdio", "2.6.0", [TEXT], marks=pytest.mark.needs("node", "npm")),
    ],
)
def test_a_built_in_probe_gets_the_answer_and_is_told_of_each_fault(probe, version, content):
    result = sweep(probe, version, endings="all")
    whole = column(result, "build")[-1]
    assert whole.verdict == "intact"
    assert whole.content == (content or [*map(json.loads, whole.delivered)])
    cut_short = [row for row in result.rows if not row.is_whole]
    assert {row.build.verdict for row in cut_short} == {"reported"}
    assert all(row.build.error for row in cut_short if row.ending in ("drop", "reset", "stall"))
