# /// script
# [tool.diffcut]
# package = "openai"
# description = "A chat completion through .stream(), and its get_final_completion()"
# streams = ["streams/chat.jsonl"]
# done = true
# error_event.error = { type = "server_error", message = "The server is overloaded" }
# calls.async.description = "A chat completion through the async client's .stream(), with no tools"
# calls.async.edits = "named"
# calls.tools.description = "Two tool calls through .stream(), one split inside a number"
# calls.tools.edits = "named"
# calls.tools.streams = ["streams/chat-tools.jsonl"]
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
}
TOOLS = [{"type": "function", "function": {"name": "pay", "strict": True}}]


def replay(cut: Cut) -> object:
    client = OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    with client, client.chat.completions.stream(**ASK, tools=TOOLS) as stream:
        for event in stream:
            show(cut, event)
        cut.result(completion := stream.get_final_completion())
    return completion.choices[0].finish_reason


async def replay_async(cut: Cut) -> object:
    client = AsyncOpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    async with client, client.chat.completions.stream(**ASK) as stream:
        async for event in stream:
            show(cut, event)
        cut.result(completion := await stream.get_final_completion())
    return completion.choices[0].finish_reason


replay_tools = replay


def show(cut: Cut, event: Any) -> None:
    cut.deliver(event)
    if event.type == "chunk" and event.snapshot.choices:
        message = event.snapshot.choices[0].message
        cut.content([message.content, *(c.function.arguments for c in message.tool_calls or ())])
