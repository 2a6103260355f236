# /// script
# [tool.diffcut]
# package = "huggingface_hub"
# description = "A streamed chat completion"
# streams = ["stock:openai-chat"]
# calls.async.description = "A streamed chat completion on the async client"
# calls.async.edits = "named"
# ///
from typing import Any

from huggingface_hub import AsyncInferenceClient, InferenceClient

from diffcut import Cut

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "seed": 7, "stream": True}
OPTIONS = {"api_key": "dummy", "headers": {"x-caller": "probe"}}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    client = InferenceClient(base_url=cut.url, timeout=cut.timeout, **OPTIONS)
    for chunk in client.chat_completion(**ASK):
        finish_reason = show(cut, chunk, texts) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    async with AsyncInferenceClient(base_url=cut.url, timeout=cut.timeout, **OPTIONS) as client:
        async for chunk in await client.chat_completion(**ASK):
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
