import json
from pathlib import Path

import pytest

import diffcut
from support.kit import run
from support.real import FROZEN, TEXT, column, compare, errors, shared_data, sweep, verdicts

pytestmark = pytest.mark.real


def test_3_14_wraps_a_dropped_connection_in_its_own_error():
    result = compare("openai", "3.13.0", "3.14.0")

    assert errors(column(result, "baseline", "drop")) == ["RemoteProtocolError"] * 5 + [None]
    assert errors(column(result, "candidate", "drop")) == ["APIConnectionError"] * 5 + [None]
    assert column(result, "change", "drop") == ["changed"] * 5 + ["unchanged"]
    assert column(result, "change", "clean") == ["unchanged"] * 6


def test_bisecting_thirty_releases_finds_that_change():
    result = diffcut.bisect(
        "openai",
        first="3.0.0",
        last="3.26.0",
        line="<=3.26.0",
        endings="drop",
        as_of=FROZEN["as_of"],
    )

    assert [(flip.before, flip.after) for flip in result.flips] == [("3.13.0", "3.14.0")]
    assert result.search.releases >= 30
    assert len(result.search.measured) <= 8


def test_2_7_ignores_a_drop_after_done():
    result = compare("openai", "2.6.1", "2.7.0", endings="drop")

    assert column(result, "change", "drop") == ["unchanged"] * 5 + ["fixed"]
    whole = result.rows[-1]
    assert whole.baseline.error.type == "RemoteProtocolError"
    assert (whole.candidate.verdict, whole.candidate.settled) == ("intact", "stop")


def test_a_bom_loses_the_first_event_and_a_retry_block_raises():
    result = sweep("openai", "3.76.1", endings="clean", spellings="bom,retry")

    whole = {row.spelling: row.build for row in result.rows if row.is_whole}
    assert verdicts(whole.values()) == ["intact", "broken", "broken"]
    assert whole["as-recorded"].content == [TEXT]
    assert (whole["bom"].error, whole["bom"].content) == (None, [TEXT.removeprefix("Grüße")])
    assert whole["retry"].error.type == "JSONDecodeError"
    assert result.exit_code == 1


def test_a_responses_stream_without_its_last_event_raises():
    cuts = column(sweep("openai-responses", "3.76.1", endings="clean"), "build")

    assert errors(cuts) == ["RuntimeError"] * 6 + [None]
    assert (cuts[6].settled, cuts[6].content) == ("completed", [f'{{"text":"{TEXT}"}}'])


def test_recorded_chat_streams_replay():
    folder = shared_data("recordings")
    result = sweep(
        "openai", "3.76.1", streams=[folder / "openai-*", folder / "together-*"], endings="clean"
    )

    whole = [row for row in result.rows if row.is_whole]
    assert [row.of for row in whole] == [26, 9, 12, 36]
    assert all(row.build.verdict == "intact" and any(row.build.content) for row in whole)
    # Together sends a finish reason after its first tool call, so nothing tells of a later cut.
    assert [(row.stream, row.k) for row in result.rows if row.build.is_defect] == [
        ("together-chat-tools", k) for k in range(18, 35)
    ]


@pytest.mark.parametrize("version", ["7.23.0", "7.79.0"])
def test_node_keeps_a_cut_function_call_and_says_in_progress(version):
    result = sweep("openai-node", version)

    cuts = column(result, "build")
    assert [cut.settled for cut in cuts[1:]] == ["in_progress"] * 5 + ["completed"]
    assert cuts[3].content == ['{"text":"Grüße']
    assert cuts[5].content == cuts[6].content == [f'{{"text":"{TEXT}"}}']
    assert result.exit_code == 0


def test_node_7_17_reads_an_event_that_lacks_its_blank_line(tmp_path):
    frame = 'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\n'
    (tmp_path / "short.sse").write_text(frame)
    result = compare(
        "openai-node-chat",
        "7.16.0",
        "7.17.0",
        streams=tmp_path / "short.sse",
        cuts="bytes",
        endings="clean",
    )

    before, after = column(result, "baseline"), column(result, "candidate")
    assert [len(cut.delivered) for cut in before[-3:]] == [0, 0, 1]
    assert [cut.content for cut in after[-3:]] == [["Hi"]] * 3
    assert set(errors(before)) == {None}
    assert errors(after).count("SyntaxError") > len(frame) * 0.8


def patched(name, *words):
    patch = Path(__file__).with_name(f"openai-{name}.patch")
    sides = ["--baseline", "3.76.1", "--candidate", "3.76.1", "--patch", patch]
    pinned = ["--allow-stale", "--as-of", FROZEN["as_of"], "--format", "json"]
    finished = run("compare", "openai", *sides, *pinned, *words)
    return finished.returncode, [row["change"] for row in json.loads(finished.stdout)["rows"]]


def test_a_patch_that_swallows_every_connection_error_is_a_regression():
    assert patched("swallows") == (
        1,
        ["unchanged"] * 6 + ["regressed"] * 4 + ["changed", "unchanged"],
    )


def test_a_patch_that_raises_when_the_stream_ends_early_is_a_fix():
    assert patched("raises", "--expect-fix") == (0, ["fixed"] * 4 + ["changed"] + ["unchanged"] * 7)


def test_chunks_that_gain_an_empty_field_are_no_difference():
    result = compare("openai", "2.7.0", "3.76.1", endings="clean")

    whole = result.rows[-1]
    assert whole.baseline.delivered != whole.candidate.delivered
    assert [each.id for each in result.findings if "request" not in each.id] == []
