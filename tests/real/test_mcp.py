from pathlib import Path

import pytest

import diffcut
from support.real import TEXT, column, compare, sweep, verdicts

pytestmark = pytest.mark.real


def test_python_2_0_reports_a_lost_stream_where_1_30_waited():
    result = compare("mcp", "1.30.0", "2.0.0", endings="clean,drop,reset,stall")

    for ending in ("clean", "drop", "reset"):
        assert verdicts(column(result, "baseline", ending)) == ["hung"] * 4 + ["intact"]
        assert verdicts(column(result, "candidate", ending)) == ["reported"] * 4 + ["intact"]
        assert column(result, "change", ending) == ["fixed"] * 4 + ["changed"]
    assert "`isError` is now missing" in result.findings[1].title  # It was renamed.
    for side in ("baseline", "candidate"):
        *stalled, whole = column(result, side, "stall")
        assert verdicts(stalled) == ["reported"] * 4
        assert all("timed out" in cut.error.message.lower() for cut in stalled)
        assert whole.content == [TEXT]
    assert result.exit_code == 0


def test_python_keeps_the_fix_in_a_later_release():
    result = sweep("mcp", "2.4.1", endings="clean,abort")

    assert verdicts(column(result, "build")) == ["reported"] * 4 + ["intact"]
    assert [len(cut.delivered) for cut in column(result, "build", "abort")] == [0, 1, 2, 3]
    assert result.exit_code == 0


def test_the_python_probe_reaches_back_to_1_9():
    result = sweep("mcp", "1.9.4", as_of="release", only="clean/4")

    [row] = result.rows
    assert (row.build.verdict, row.build.content) == ("intact", [TEXT])


def test_python_times_out_on_a_raw_line_separator_until_httpx_sse_0_4_2():
    result = compare(
        "mcp",
        "1.30.0",
        "1.30.0",
        baseline_with="httpx-sse==0.4.1",
        candidate_with="httpx-sse==0.4.2",
        spellings="raw-unicode",
        only="raw-unicode/clean/4",
    )

    [row] = result.rows
    assert (row.baseline.verdict, row.candidate.verdict, row.change) == ("hung", "intact", "fixed")
    assert result.guard.dependency == "httpx-sse"


def test_node_stops_waiting_once_a_patch_passes_on_request_stream_end():
    patch = Path(__file__).with_name("stream-end.patch")
    result = compare("mcp-node", "2.6.0", "2.6.0", patch=patch, endings="clean", expect_fix=True)

    before, after = column(result, "baseline"), column(result, "candidate")
    assert verdicts(before) == ["hung"] * 4 + ["intact"]
    assert verdicts(after) == ["reported"] * 4 + ["intact"]
    assert {cut.error.code for cut in before[:4]} == {"REQUEST_TIMEOUT"}
    assert {cut.error.code for cut in after[:4]} == {"CONNECTION_CLOSED"}
    assert [cut.notes["onRequestStreamEnd"] for cut in before + after] == [False] * 5 + [True] * 5
    assert (result.guard.order, result.exit_code) == ("isolated", 0)
    report = diffcut.render(result, "markdown")
    assert "`onRequestStreamEnd` went from `false` to `true`" in report.partition("<details")[0]


@pytest.mark.parametrize(
    ("probe", "version"),
    [
        ("mcp:lost", "2.4.1"),
        ("mcp-node-resume:lost", "2.6.0"),
        ("mcp-node-resume:refused", "2.6.0"),
    ],
)
def test_a_call_that_cannot_be_resumed_waits_out_its_timeout(probe, version):
    cuts = column(sweep(probe, version, endings="clean"), "build")

    assert verdicts(cuts[1:]) == ["hung"] * 3 + ["intact"]
