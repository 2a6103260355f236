# /// script
# [tool.diffcut]
# package = "cohere"
# description = "A streamed chat answer with a citation and a tool call"
# streams = ["streams/cohere.jsonl"]
# event_names = "type"
# done = true
# failure = ["ERROR"]
# calls.async.description = "That answer on the async client"
# calls.async.edits = "named"
# ///
from typing import Any

from cohere import AsyncClientV2, ClientV2

from diffcut import Cut

ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "temperature": 0,
    "request_options": {"max_retries": 0, "additional_headers": {"x-caller": "probe"}},
}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    client = ClientV2("dummy", base_url=cut.url, timeout=cut.timeout)
    for event in client.chat_stream(**ASK):
        finish_reason = show(cut, event, texts) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    async with AsyncClientV2("dummy", base_url=cut.url, timeout=cut.timeout) as client:
        async for event in client.chat_stream(**ASK):
            finish_reason = show(cut, event, texts) or finish_reason
    return finish_reason


def show(cut: Cut, event: Any, texts: list[str]) -> object:
    """Returns the event's finish reason."""
    cut.deliver(event)
    delta = getattr(event, "delta", None)
    content = getattr(getattr(delta, "message", None), "content", None)
    texts.append(getattr(content, "text", None) or "")
    cut.content("".join(texts))
    return getattr(delta, "finish_reason", None)
