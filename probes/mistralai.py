# /// script
# [tool.diffcut]
# package = "mistralai"
# description = "A streamed chat completion"
# streams = ["stock:openai-chat"]
# calls.async.description = "A streamed chat completion on the async client"
# calls.async.edits = "named"
# ///
from typing import Any

from mistralai.client import Mistral

from diffcut import Cut

ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "temperature": 0,
    "http_headers": {"x-caller": "probe"},
}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    client = client_for(cut)
    with client.chat.stream(**ASK) as events:
        for event in events:
            finish_reason = show(cut, event.data, texts) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    async with client_for(cut) as client, await client.chat.stream_async(**ASK) as events:
        async for event in events:
            finish_reason = show(cut, event.data, texts) or finish_reason
    return finish_reason


def client_for(cut: Cut) -> Any:
    return Mistral(api_key="dummy", server_url=cut.url, timeout_ms=round(cut.timeout * 1000))


def show(cut: Cut, chunk: Any, texts: list[str]) -> object:
    """Returns the chunk's finish reason."""
    cut.deliver(chunk)
    for choice in (it for it in chunk.choices or () if it.delta and not it.index):
        texts.append(choice.delta.content or "")
        cut.content("".join(texts))
        return choice.finish_reason
    return None
