# /// script
# [tool.diffcut]
# package = "ollama"
# description = "A streamed chat answer"
# streams = ["stock:ollama"]
# ///
from ollama import Client

from diffcut import Cut

MESSAGES = [{"role": "user", "content": "Hello"}]


def replay(cut: Cut) -> object:
    text, done_reason = "", None
    for part in Client(cut.url, timeout=cut.timeout).chat("m", MESSAGES, stream=True):
        cut.deliver(part.message.content)
        text += part.message.content or ""
        cut.content(text)
        done_reason = part.done_reason
    return done_reason
