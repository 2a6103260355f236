# /// script
# [tool.diffcut]
# package = "ollama"
# description = "A streamed chat answer"
# streams = ["stock:ollama"]
# calls.async.description = "A streamed chat answer on the async client"
# [tool.diffcut.calls.tools]
# description = "A chat answer with a thought and a tool call"
# streams = ["streams/ollama-tools.ndjson"]
# error_event = { error = "The server is overloaded" }
# ///
from typing import Any

from ollama import AsyncClient, Client

from diffcut import Cut

HEADERS = {"x-caller": "probe"}
ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Hello"}],
    "tools": [{"type": "function", "function": {"name": "pay"}}],
    "options": {"temperature": 0},
    "stream": True,
}


def replay(cut: Cut) -> object:
    texts: list[str] = []
    done_reason = None
    for part in Client(cut.url, timeout=cut.timeout, headers=HEADERS).chat(**ASK):
        done_reason = show(cut, part, texts)
    return done_reason


async def replay_async(cut: Cut) -> object:
    texts: list[str] = []
    done_reason = None
    async for part in await AsyncClient(cut.url, timeout=cut.timeout, headers=HEADERS).chat(**ASK):
        done_reason = show(cut, part, texts)
    return done_reason


replay_tools = replay


def show(cut: Cut, part: Any, texts: list[str]) -> object:
    """Returns the part's finish reason."""
    cut.deliver(part)
    texts.append(part.message.content or "")
    cut.content("".join(texts))
    return part.done_reason
