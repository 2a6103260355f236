"""Harmful edits to real SDKs, none of which may read as harmless or as a whole fix."""

from pathlib import Path

import pytest

from support.edits import EDITS, first_line, patch_of, verify
from support.real import column, compare, sweep

pytestmark = pytest.mark.real
HERE = Path(__file__).parent


def edit(package, version, file, probes, *swap):
    return {"package": package, "version": version, "file": file, "probes": probes, "swap": swap}


@pytest.mark.parametrize("name", [name for name in EDITS if "outcome" in EDITS[name]])
def test_an_edit_gets_its_outcome(name):
    found = verify(EDITS[name])
    assert found.outcome == EDITS[name]["outcome"]
    assert first_line(found).startswith(("**Adds ", "**Changes behaviour"))


def test_events_in_the_wrong_order_are_not_blamed_on_a_spelling():
    [first, *_] = verify(EDITS["httpx-sse/reverses-one-read"]).conclusion.news
    assert (first.finding.change, "/as-recorded/" in first.finding.example) == ("regressed", True)


def test_a_fix_of_the_sync_helper_says_that_the_async_one_still_has_the_problem():
    end = "                yield event\n\n    def __stream_text__"
    check = (
        "                yield event\n"
        "        if not getattr(self.__final_message_snapshot, 'stop_reason', None):\n"
        "            raise RuntimeError('The stream ended early')\n\n    def __stream_text__"
    )
    file, probes = "anthropic/lib/streaming/_messages.py", ["anthropic", "anthropic:async"]
    found = verify(edit("pypi:anthropic", "2.25.0", file, probes, (end, check)))
    assert found.outcome == "fixed"
    assert "anthropic:async" in first_line(found).split("**")[1]


def test_a_fault_in_the_current_revision_of_mcp_is_seen_by_the_probes_that_verify_chooses():
    swap = "meta[CLIENT_INFO_META_KEY] = client_info", "meta[CLIENT_INFO_META_KEY] = client_info[0]"
    found = verify(edit("pypi:mcp", "2.4.1", "mcp/client/session.py", None, swap))
    assert (found.outcome, found.exit_code) == ("regressed", 1)


def test_to_stop_crashing_but_lose_the_answer_is_a_fix_in_part():
    swap = "for output in response.output:", "for output in response.output or []:"
    patch = patch_of(edit("pypi:openai", "3.11.0", "openai/lib/_parsing/_responses.py", None, swap))
    options = {"streams": HERE / "streams/null-output.sse", "endings": "clean", "expect_fix": True}
    partly = compare("openai-responses", "3.11.0", "3.11.0", patch=patch, **options)
    wholly = compare("openai-responses", "3.11.0", "3.12.0", **options)
    assert partly.rows[-1].baseline.error.type == "TypeError"
    assert (partly.exit_code, "in part" in first_line(partly)) == (1, True)
    assert (wholly.exit_code, "in part" in first_line(wholly)) == (0, False)


@pytest.mark.parametrize(
    ("probe", "version", "stream", "error"),
    [
        ("anthropic", "2.25.0", "no-usage", "AttributeError"),
        ("openai-helper", "3.76.1", "no-index", "TypeError"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_a_programming_error_on_a_whole_stream_is_a_finding(
    probe, version, stream, error, is_alone
):
    stock = "stock:anthropic" if probe == "anthropic" else "stock:openai-chat"
    streams = [HERE / f"streams/{stream}.sse", *[stock] * (not is_alone)]
    result = sweep(probe, version, streams=streams, endings="clean")
    assert result.exit_code == 1
    assert [each for each in result.findings if error in each.title]


def test_a_fix_that_lets_the_client_live_longer_adds_no_problem():
    streams = HERE / "streams/usage-only.sse"
    result = compare(HERE / "probes/gradient.py", "0.2.0", "0.2.1", streams=streams)
    assert "regressed" not in {row.change for row in result.rows}
    assert (column(result, "change")[-1], result.exit_code) == ("fixed", 0)
    assert first_line(result).startswith("**Fixes 1 problem")


def test_a_client_that_reports_a_prompt_close_as_an_error_is_measured():
    result = sweep(HERE / "probes/websocket-client.py", "1.9.0")
    assert (result.excluded, column(result, "build")[-1].delivered) == ((), ["one", "two", "end"])


@pytest.mark.parametrize("probe", ["openai-responses:create", "openai-responses:flat"])
def test_both_forms_of_a_responses_error_reach_the_client(probe):
    cut = sweep(probe, "3.76.1", endings="error").rows[2].build
    told = cut.error.message if cut.error else str(cut.delivered[-1])
    assert "The server is overloaded" in told
    assert bool(cut.error) == probe.endswith("create")


@pytest.mark.parametrize(
    ("probe", "before", "after", "variant"),
    [
        ("openai-responses", "3.11.0", "3.12.0", "null-output"),
        (HERE / "probes/gradient.py", "0.2.0", "0.2.1", "usage-only"),
    ],
    ids=["openai", "gradient"],
)
def test_a_variant_shows_a_release_s_fix_with_no_stream_given(probe, before, after, variant):
    result = compare(probe, before, after, edits=True, endings="clean")
    fixes = [each for each in result.findings if each.change == "fixed"]
    assert any(f"variant:{variant}/" in name for each in fixes for name in each.rows)
    assert result.exit_code == 0
