# /// script
# [tool.diffcut]
# package = "openai"
# description = "A Responses stream with a function call, through .stream()"
# streams = ["streams/response.jsonl"]
# event_names = "type"
# failure = ["failed"]
# error_event.type = "error"
# error_event.error = { type = "server_error", message = "The server is overloaded" }
# calls.async.description = "A Responses stream through the async client's .stream()"
# calls.async.edits = "named"
# calls.create.description = "A Responses stream through .create(), with no helper"
# calls.create.edits = "named"
# [tool.diffcut.calls.flat]
# description = "That .create(), with an error event as the API reference has it"
# edits = false
# error_event = { type = "error", code = "server_error", message = "The server is overloaded" }
# ///
from typing import Any

import openai.resources  # noqa: F401 (once here, and not in each process's first call)
from openai import AsyncOpenAI, OpenAI

from diffcut import Cut

ASK = {"model": "m", "input": "Hello", "instructions": "Be brief."}


def replay(cut: Cut) -> object:
    shown: dict[int, str] = {}
    client = OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    with client, client.responses.stream(**ASK) as stream:
        for event in stream:
            show(cut, event, shown)
        cut.result(response := stream.get_final_response())
    return response.status


async def replay_async(cut: Cut) -> object:
    shown: dict[int, str] = {}
    client = AsyncOpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    async with client, client.responses.stream(**ASK) as stream:
        async for event in stream:
            show(cut, event, shown)
        cut.result(response := await stream.get_final_response())
    return response.status


def replay_create(cut: Cut) -> object:
    shown: dict[int, str] = {}
    status = None
    with OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client:
        for event in client.responses.create(**ASK, stream=True):
            show(cut, event, shown)
            status = event.response.status if hasattr(event, "response") else status
    return status


replay_flat = replay_create


def show(cut: Cut, event: Any, shown: dict[int, str]) -> None:
    cut.deliver(event)
    if str(event.type).endswith(".delta"):
        shown[event.output_index] = shown.get(event.output_index, "") + event.delta
        cut.content(list(shown.values()))
