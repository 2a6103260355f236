# /// script
# [tool.diffcut]
# package = "groq"
# description = "A streamed chat completion"
# streams = ["stock:openai-chat"]
# calls.async.description = "A streamed chat completion on the async client"
# calls.async.edits = "named"
# ///
from typing import Any

from groq import AsyncGroq, Groq

from diffcut import Cut

ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "temperature": 0,
    "extra_headers": {"x-caller": "probe"},
    "stream": True,
}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    client = Groq(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    for chunk in client.chat.completions.create(**ASK):
        finish_reason = show(cut, chunk, texts) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    client = AsyncGroq(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    async with client:
        async for chunk in await client.chat.completions.create(**ASK):
            finish_reason = show(cut, chunk, texts) or finish_reason
    return finish_reason


def show(cut: Cut, chunk: Any, texts: list[str]) -> object:
    """Returns the chunk's finish reason."""
    cut.deliver(chunk)
    for choice in (it for it in chunk.choices or () if it.delta and not it.index):
        texts.append(choice.delta.content or "")
        cut.content("".join(texts))
        return choice.finish_reason
    return None
