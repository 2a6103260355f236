# /// script
# [tool.diffcut]
# package = "anthropic"
# description = "A streamed message: text, then a tool call whose input is split inside a number"
# streams = ["streams/message.jsonl"]
# event_names = "type"
# ///
from anthropic import Anthropic

from diffcut import Cut

SHOWN = {"text", "thinking", "name", "input"}


def replay(cut: Cut) -> object:
    messages = [{"role": "user", "content": "Hello"}]
    with (
        Anthropic(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client,
        client.messages.stream(model="m", max_tokens=100, messages=messages) as stream,
    ):
        for event in stream:
            cut.deliver(event.type)
            blocks = stream.current_message_snapshot.content
            cut.content([block.model_dump(include=SHOWN) for block in blocks])
        return stream.get_final_message().stop_reason
