# /// script
# [tool.diffcut]
# package = "litellm"
# description = "A streamed chat completion"
# streams = ["stock:openai-chat"]
# calls.async.description = "A streamed chat completion on the async client"
# calls.async.edits = "named"
# ///
import os
from importlib import import_module
from typing import Any

from diffcut import Cut

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or its import would fetch a list of prices.
litellm = import_module("litellm")
litellm.token_counter(model="m", text="Hello")  # Once here, and not in each process's first call.

ASK = {
    "model": "openai/m",
    "messages": [{"role": "user", "content": "Hello"}],
    "api_key": "dummy",
    "max_retries": 0,
    "stream": True,
}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    for chunk in litellm.completion(api_base=cut.url, timeout=cut.timeout, **ASK):
        finish_reason = show(cut, chunk, texts) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    finish_reason = None
    async for chunk in await litellm.acompletion(api_base=cut.url, timeout=cut.timeout, **ASK):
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
