# /// script
# [tool.diffcut]
# package = "openai"
# error_event.error.message = "The server is overloaded"
# ///
"""A tool call, and then the answer."""

from openai import OpenAI


def replay(cut):
    messages = [{"role": "user", "content": "What is the capital of the UK?"}]
    with OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client:
        while True:
            with client.chat.completions.stream(model="m", messages=messages) as stream:
                for event in stream:
                    cut.deliver(event.type)
                [choice] = stream.get_final_completion().choices
            if choice.finish_reason != "tool_calls":
                cut.content(choice.message.content)
                return choice.finish_reason
            for call in choice.message.tool_calls:
                cut.note("called", call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": "London"})
