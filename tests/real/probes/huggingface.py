# /// script
# [tool.diffcut]
# package = "huggingface_hub"
# events = [
#   { choices = [{ index = 0, delta = { role = "assistant", content = "Hi" } }] },
#   { error = "it fell over", error_type = "generation" },
# ]
# ///
from huggingface_hub import InferenceClient


def replay(cut):
    client = InferenceClient(base_url=cut.url, api_key="dummy", timeout=cut.timeout)
    text, finish_reason = "", None
    for chunk in client.chat_completion([{"role": "user", "content": "Hello"}], stream=True):
        for choice in chunk.choices or ():
            cut.deliver(choice.delta.content)
            text += choice.delta.content or ""
            finish_reason = choice.finish_reason or finish_reason
            cut.content(text)
    return finish_reason
