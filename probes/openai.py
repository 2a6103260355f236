# /// script
# [tool.diffcut]
# package = "openai"
# description = "A streamed chat completion"
# streams = ["streams/chat.jsonl"]
# done = true
# error_event.error = { type = "server_error", message = "The server is overloaded" }
# calls.twice.description = "Two streamed chat completions on one client"
# calls.twice.edits = false
# calls.async.description = "Two streamed chat completions on one async client"
# calls.async.edits = "named"
# ///
from typing import Any

import openai.resources  # noqa: F401 (once here, and not in each process's first call)
from openai import AsyncOpenAI, OpenAI

from diffcut import Cut

ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "temperature": 0,
    "extra_headers": {"x-caller": "probe"},
    "stream": True,
}


def replay(cut: Cut, calls: int = 1) -> object:
    shown, finish_reasons = {-1: ""}, [None] * calls
    with OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client:
        for call in range(calls):
            for chunk in client.chat.completions.create(**ASK):
                finish_reasons[call] = show(cut, chunk, shown) or finish_reasons[call]
    return finish_reasons if calls > 1 else finish_reasons[0]


def replay_twice(cut: Cut) -> object:
    return replay(cut, calls=2)


async def replay_async(cut: Cut) -> object:
    shown, finish_reasons = {-1: ""}, [None, None]
    client = AsyncOpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    async with client:
        for call in range(2):
            async for chunk in await client.chat.completions.create(**ASK):
                finish_reasons[call] = show(cut, chunk, shown) or finish_reasons[call]
    return finish_reasons


def show(cut: Cut, chunk: Any, shown: dict[int, str]) -> Any:
    """`shown` has the text, and then each tool call's arguments. Returns the finish reason."""
    cut.deliver(chunk)
    for choice in (it for it in chunk.choices or () if it.delta and not it.index):
        shown[-1] += choice.delta.content or ""
        for call in choice.delta.tool_calls or ():
            part = (call.function and call.function.arguments) or ""
            shown[call.index] = shown.get(call.index, "") + part
    cut.content([*shown.values()])
    return chunk.choices[0].finish_reason if chunk.choices else None
