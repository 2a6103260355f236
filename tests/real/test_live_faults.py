"""Real releases under the faults of live servers. A plain script also showed each defect here."""

from pathlib import Path

import pytest

from support.real import TEXT, column, compare, errors, shared_data, sweep, verdicts

pytestmark = pytest.mark.real

PROBES = Path(__file__).parent / "probes"


def test_ollama_leaves_the_socket_open_after_a_break():
    result = sweep(PROBES / "ollama.mjs", "0.6.4", endings="abort,error")

    assert verdicts(column(result, "build", "abort"))[:4] == ["leaked"] * 4
    assert {row.build.relayed for row in result.rows if row.ending == "error"} == {True}


def test_openai_2_7_opens_a_connection_for_each_call():
    result = compare("openai:twice", "2.6.1", "2.7.0", endings="clean")

    whole = result.rows[-1]
    assert (whole.baseline.connections, whole.candidate.connections) == (1, 2)
    assert column(result, "change") == ["unchanged"] * 5 + ["changed"]


def test_sseclient_reads_no_event_of_a_gzip_response():
    result = sweep(PROBES / "sseclient.py", "0.0.27", spellings="gzip", only="gzip/clean/3")

    [row], [control] = result.rows, result.controls
    assert control.build.delivered == ["a", "b"]
    assert row.build.is_defect
    assert not any(row.build.delivered)


def test_httpx_takes_half_a_gzip_stream_for_the_whole():
    [row] = sweep(PROBES / "httpx-text.py", "0.29.0", spellings="gzip", only="gzip/clean/2").rows

    assert (row.build.verdict, row.build.content) == ("silent", "data: one\n\ndata: two\n\n")


def test_mistralai_2_4_runs_out_of_connections_while_it_retries():
    whole = compare(PROBES / "mistralai-retries.py", "2.4.5", "2.10.1", endings="clean").rows[-1]

    assert errors([whole.baseline, whole.candidate]) == ["PoolTimeout", None]
    assert (whole.change, whole.candidate.content) == ("fixed", TEXT)


def test_eventsource_parser_3_0_8_stops_rescanning_a_large_event():
    result = compare("eventsource-parser", "3.0.7", "3.0.8", spellings="large", endings="clean")

    assert [(row.change, row.costs) for row in result.rows] == [
        *[("unchanged", ())] * 6,
        ("changed", ("cpu_ms",)),
    ]
    assert result.rows[-1].baseline.cpu_ms > 3 * result.rows[-1].candidate.cpu_ms


def test_an_agent_loop_replays_a_cassette_with_each_turn_cut():
    cassette = shared_data("recordings/openai-chat-two-turns.vcr.yaml")
    result = sweep(PROBES / "agent-loop.py", "3.76.1", conversation=cassette)

    for control in result.controls:
        assert control.build.content == "The capital of the UK is London."
        assert control.build.notes == {"called": '{"country":"UK"}'}
    dropped = [row for row in result.rows if row.ending == "drop" and not row.is_whole]
    assert [row.stream[-1] for row in dropped] == ["1"] * 9 + ["2"] * 12
    assert {row.build.error.type for row in dropped} == {"APIConnectionError"}
    assert {bool(row.build.notes) for row in dropped if row.stream[-1] == "2"} == {True}


def test_openai_raises_on_a_comment_that_follows_an_id():
    [row] = sweep("openai", "3.76.1", spellings="ids+comments", only="ids+comments/clean/5").rows

    assert (row.build.verdict, row.build.error.type) == ("broken", "JSONDecodeError")


def test_google_genai_raises_on_a_comment():
    [row] = sweep("google-genai", "3.12.0", spellings="comments", only="comments/clean/3").rows

    assert (row.build.verdict, row.build.error.type) == ("broken", "UnknownApiResponseError")


@pytest.mark.parametrize(
    ("probe", "version"), [("mcp:resume", "2.4.1"), ("mcp-node-resume", "2.6.0")]
)
def test_mcp_resumes_a_call_with_a_get(probe, version):
    resumed = column(sweep(probe, version, endings="drop"), "build", "drop")[1:4]

    assert [(each.verdict, each.requests, each.content) for each in resumed] == [
        ("intact", 2, [TEXT])
    ] * 3


@pytest.mark.parametrize(
    ("probe", "version"), [("mcp-listen", "2.4.1"), ("mcp-node-listen", "2.6.0")]
)
def test_mcp_resumes_its_standalone_stream(probe, version):
    result = sweep(probe, version, endings="drop,error")

    assert {row.build.verdict for row in result.rows} == {"intact"}
    assert [each.requests for each in column(result, "build", "drop")] == [2, 2, 2, 2, 1]


@pytest.mark.parametrize(
    ("probe", "version"),
    [
        *((f"openai{way}", "3.76.1") for way in ("", ":async", "-helper", "-helper:async")),
        *((f"openai-responses{way}", "3.76.1") for way in (":async", ":create")),
        *((f"anthropic{way}", "2.25.0") for way in ("", ":async", ":twice")),
        *((f"google-genai{way}", "3.12.0") for way in ("", ":async")),
        *((f"anthropic-node{way}", "1.25.0") for way in ("", ":twice")),
        *((f"openai-node-chat{way}", "7.79.0") for way in (":twice", ":helper")),
        ("openai-compatible", "3.0.103"),
        ("ag-ui", "1.0.5"),
        ("mcp", "2.4.1"),
        ("mcp-node", "2.6.0"),
    ],
)
def test_a_built_in_probe_accuses_no_sound_client_of_swallowing_or_leaking(probe, version):
    result = sweep(probe, version, endings="error,abort")

    assert {row.build.verdict for row in result.rows if row.ending == "error"} == {"reported"}
    assert (result.excluded, result.exit_code) == ((), 0)
