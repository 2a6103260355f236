# /// script
# [tool.diffcut]
# package = "anthropic"
# description = "A streamed message: text, then a tool call whose input is split inside a number"
# streams = ["streams/message.jsonl"]
# event_names = "type"
# error_event = { type = "error", error = { type = "overloaded_error", message = "Overloaded" } }
# keep_alive = { type = "ping" }
# calls.async.description = "That message through the async client's .stream()"
# calls.async.edits = "named"
# calls.twice.description = "Two such messages on one client, through .create()"
# calls.twice.edits = "named"
# ///
import anthropic.resources  # noqa: F401 (once here, and not in each process's first call)
from anthropic import Anthropic, AsyncAnthropic

from diffcut import Cut

ASK = {
    "model": "m",
    "max_tokens": 100,
    "system": "Be brief.",
    "messages": [{"role": "user", "content": "Hello"}],
    "tools": [{"name": "pay", "input_schema": {"type": "object"}}],
    "extra_headers": {"x-caller": "probe"},
}
SHOWN = {"text", "thinking", "name", "input"}
DELTAS = {"text", "thinking", "partial_json"}


def replay(cut: Cut) -> object:
    client = Anthropic(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    with client, client.messages.stream(**ASK) as stream:
        for event in stream:
            cut.deliver(event)
            blocks = stream.current_message_snapshot.content or ()
            cut.content([block.model_dump(include=SHOWN) for block in blocks if block])
        cut.result(message := stream.get_final_message())
    return message.stop_reason


async def replay_async(cut: Cut) -> object:
    client = AsyncAnthropic(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)
    async with client, client.messages.stream(**ASK) as stream:
        async for event in stream:
            cut.deliver(event)
            blocks = stream.current_message_snapshot.content or ()
            cut.content([block.model_dump(include=SHOWN) for block in blocks if block])
        cut.result(message := await stream.get_final_message())
    return message.stop_reason


def replay_twice(cut: Cut) -> object:
    shown, stop_reasons = ["", ""], [None, None]
    with Anthropic(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client:
        for call in range(2):
            for event in client.messages.create(**ASK, stream=True):
                cut.deliver(event)
                if event.type == "content_block_delta":
                    shown[call] += "".join(event.delta.model_dump(include=DELTAS).values())
                    cut.content(shown)
                elif event.type == "message_delta":
                    stop_reasons[call] = event.delta.stop_reason
    return stop_reasons
