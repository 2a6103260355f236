"""Defects of real releases, each also reproduced with a plain script, and releases without any."""

import pytest

from support.real import column, sweep

pytestmark = pytest.mark.real


def whole(probe, version, spelling):
    result = sweep(probe, version, spellings=spelling, endings="clean")
    assert result.exit_code == 1
    return column(result, "build")[-1], column(result, "build", spelling=spelling)[-1]


@pytest.mark.parametrize(("probe", "version"), [("httpx-sse", "0.4.3"), ("mcp", "2.4.1")])
def test_a_bom_loses_the_first_event_with_no_error(probe, version):
    recorded, spelled = whole(probe, version, "bom")

    assert (spelled.verdict, spelled.error) == ("broken", None)
    assert spelled.delivered == recorded.delivered[1:]


@pytest.mark.parametrize(
    ("probe", "version", "spelling", "error"),
    [
        ("openai-responses", "3.76.1", "retry", "JSONDecodeError"),
        ("ag-ui", "1.0.5", "crlf", "SyntaxError"),
    ],
)
def test_a_legal_spelling_raises(probe, version, spelling, error):
    _, spelled = whole(probe, version, spelling)

    assert (spelled.verdict, spelled.error.type, spelled.delivered) == ("broken", error, [])


def test_a_bom_costs_anthropic_its_first_event_and_the_helper_then_raises():
    recorded, spelled = whole("anthropic", "2.25.0", "bom")

    assert (spelled.verdict, spelled.error.type) == ("broken", "AssertionError")
    assert spelled.delivered == recorded.delivered[1:2]


def test_the_mcp_client_for_node_never_reads_a_last_event_that_ends_in_cr():
    _, spelled = whole("mcp-node", "2.6.0", "cr")

    assert (spelled.verdict, spelled.error.code) == ("hung", "REQUEST_TIMEOUT")


def test_mastra_shows_text_again_after_a_drop():
    [row] = sweep("mastra-http", "1.85.0", only="drop/1").rows

    assert row.build.verdict == "altered"
    assert row.build.requests > 1
    assert row.build.content == "Grüße" * row.build.requests


@pytest.mark.parametrize(
    ("probe", "version"),
    [
        ("eventsource-parser", "4.1.3"),
        ("langgraph", "1.3.6"),
        ("langgraph-node", "1.7.5"),
        ("mastra", "1.85.0"),
        ("vercel-ai", "7.1.5"),
        ("vercel-ai-http", "7.1.5"),
    ],
)
def test_a_sound_release_has_no_defect(probe, version):
    result = sweep(probe, version, thorough=True, sample=True)

    assert result.rows
    assert [row.cut for row in result.rows if row.build.may_be_defect] == []
    assert (result.excluded, result.exit_code) == ((), 0)


@pytest.mark.parametrize(
    ("probe", "edit"),
    [("openai-node", "variant:unknown-event"), ("openai-node-chat", "variant:empty-data")],
)
def test_openai_for_node_has_defects_only_where_the_server_says_something_else(probe, edit):
    result = sweep(probe, "7.79.0", thorough=True, sample=True)

    failing = {row.cut.spelling for row in result.rows if row.build.may_be_defect}
    assert edit in failing
    assert {each.partition(":")[0] for each in failing} <= {"variant", "answer"}
