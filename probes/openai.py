# /// script
# [tool.diffcut]
# package = "openai"
# description = "A streamed chat completion"
# streams = ["streams/chat.jsonl"]
# done = true
# ///
from openai import OpenAI

from diffcut import Cut


def replay(cut: Cut) -> str | None:
    text, finish_reason = "", None
    arguments: dict[int, str] = {}
    with OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client:
        messages = [{"role": "user", "content": "Hello"}]
        for chunk in client.chat.completions.create(model="m", messages=messages, stream=True):
            cut.deliver([choice.delta.content for choice in chunk.choices])
            for choice in chunk.choices[:1]:
                text += choice.delta.content or ""
                finish_reason = choice.finish_reason or finish_reason
                for call in choice.delta.tool_calls or ():
                    part = (call.function and call.function.arguments) or ""
                    arguments[call.index] = arguments.get(call.index, "") + part
            cut.content([text, *arguments.values()])
    return finish_reason
