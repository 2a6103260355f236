"""The built-in probes that have no file of their own here, each on a pinned release.

Each defect is the release's own, so a change of the list means that a probe or a verdict changed.
"""

import pytest

from support.real import sweep

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("probe", "version", "defects"),
    [
        ("a2a-sdk", "1.4.1", "bom-broken"),
        ("ai-sdk-anthropic", "4.0.119", ""),
        ("ai-sdk-google", "4.0.137", ""),
        ("ai-sdk-openai", "4.0.133", ""),
        ("ai-sdk-openai:chat", "4.0.133", ""),
        ("anthropic-node:listeners", "1.25.0", ""),
        ("cohere", "7.4.0", ""),
        ("cohere:async", "7.4.0", ""),
        ("eventsource", "5.1.9", ""),
        ("google-genai:chat", "3.12.0", "bom-broken-unknownapiresponseerror"),
        ("google-genai-node:chat", "3.12.0", ""),
        ("groq", "1.7.0", "bom-broken"),
        ("groq:async", "1.7.0", "bom-broken"),
        ("huggingface-hub", "2.9.0", "bom-broken"),
        ("huggingface-hub:async", "2.9.0", "bom-broken"),
        ("langchain-anthropic", "1.9.3", "bom-broken"),
        ("langchain-anthropic:async", "1.9.3", "bom-broken"),
        ("langchain-openai", "1.8.11", "bom-broken"),
        ("langchain-openai:async", "1.8.11", "bom-broken"),
        ("langchain-openai:responses", "1.8.11", ""),
        ("langchain-openai-node", "1.8.5", ""),
        ("langchain-openai-node:responses", "1.8.5", ""),
        ("langgraph-sdk", "0.4.17", ""),
        ("langgraph-sdk:async", "0.4.17", ""),
        ("litellm", "1.115.1", "clean-altered bom-broken"),
        ("litellm:async", "1.115.1", "clean-altered bom-broken"),
        ("mistralai", "3.14.0", ""),
        ("mistralai:async", "3.14.0", ""),
        ("mistralai-node", "2.7.0", ""),
        ("ollama-node", "0.6.4", ""),
        ("openai-agents", "0.30.0", ""),
        ("openai-agents:chat", "0.30.0", "clean-altered"),
        ("openai-agents-node", "0.20.0", ""),
        ("openai-agents-node:chat", "0.20.0", "clean-altered"),
        ("pydantic-ai", "2.85.0", "clean-silent"),
        ("pydantic-ai:responses", "2.85.0", ""),
        ("pydantic-ai:anthropic", "2.85.0", "bom-broken-assertionerror"),
        ("pydantic-ai:google", "2.85.0", "bom-broken-modelapierror"),
        ("pydantic-ai:agent", "2.85.0", "clean-silent"),
        ("sseclient-py", "2.1.2", ""),
        ("sseclient-py:fields", "2.1.2", ""),
        ("websocket-client", "1.9.2", ""),
        ("websocket-client:app", "1.9.2", ""),
        ("ws", "8.23.4", ""),
        ("ws:stream", "8.23.4", ""),
    ],
)
def test_a_probe_takes_its_whole_stream_and_finds_the_known_defects(probe, version, defects):
    # A byte-order mark is a spelling of server-sent events, and Ollama sends NDJSON.
    spellings = "as-recorded" if probe == "ollama-node" else "bom"
    result = sweep(probe, version, spellings=spellings, as_of="2027-01-01")

    assert [each.build.verdict for each in result.controls] == ["intact"]
    assert {each.id for each in result.findings if not each.weak} == {*defects.split()}


@pytest.mark.parametrize(
    ("probe", "version", "defects"),
    [
        ("aiohttp", "3.14.5", ""),
        ("httpx", "0.29.0", "gzip-members-broken"),
        ("httpx:async", "0.29.0", "gzip-members-broken"),
        ("httpx:http2", "0.29.0", "gzip-members-broken"),
        ("huggingface-download", "2.9.0", ""),
        ("requests", "2.34.2", ""),
        ("requests:whole", "2.34.2", ""),
        ("undici", "8.14.1", ""),
        ("undici:retry", "8.14.1", ""),
        ("urllib3", "2.8.1", ""),
    ],
)
def test_a_download_is_whole_and_shows_the_known_defects(probe, version, defects):
    result = sweep(probe, version, spellings="gzip-members", endings="drop", as_of="2027-01-01")

    assert [each.build.verdict for each in result.controls] == ["intact"]
    assert {each.id for each in result.findings if not each.weak} == {*defects.split()}
