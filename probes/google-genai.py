# /// script
# [tool.diffcut]
# package = "google-genai"
# description = "A streamed Gemini answer"
# streams = ["streams/gemini.jsonl"]
# error_event.error = { code = 503, status = "UNAVAILABLE", message = "The model is overloaded" }
# calls.async.description = "A streamed Gemini answer on the async client"
# calls.async.edits = "named"
# calls.chat.description = "A chat's streamed answer, and the history that it keeps"
# calls.chat.edits = "named"
# calls.tools.description = "A Gemini answer with a thought and a function call"
# calls.tools.edits = "named"
# calls.tools.streams = ["streams/gemini-tools.jsonl"]
# ///
from typing import Any

from google import genai

from diffcut import Cut

ASK = {"model": "m", "contents": "Hello", "config": {"system_instruction": "Be brief.", "seed": 7}}


def replay(cut: Cut) -> object:
    shown: list[object] = []
    finish_reason = None
    with client_for(cut) as client:
        for chunk in client.models.generate_content_stream(**ASK):
            finish_reason = show(cut, chunk, shown) or finish_reason
    return finish_reason


async def replay_async(cut: Cut) -> object:
    shown: list[object] = []
    finish_reason = None
    async with client_for(cut).aio as client:
        async for chunk in await client.models.generate_content_stream(**ASK):
            finish_reason = show(cut, chunk, shown) or finish_reason
    return finish_reason


def replay_chat(cut: Cut) -> object:
    shown: list[object] = []
    finish_reason = None
    with client_for(cut) as client:
        chat = client.chats.create(model="m", config=ASK["config"])
        for chunk in chat.send_message_stream("Hello"):
            finish_reason = show(cut, chunk, shown) or finish_reason
    cut.result({"history": chat.get_history(), "curated": chat.get_history(curated=True)})
    return finish_reason


def client_for(cut: Cut) -> Any:
    options = {"base_url": cut.url, "timeout": round(cut.timeout * 1000)}
    return genai.Client(api_key="dummy", http_options=options)


def show(cut: Cut, chunk: Any, shown: list[object]) -> object:
    """Returns the chunk's finish reason."""
    cut.deliver(chunk)
    shown += [part.text or part.function_call for part in chunk.parts or ()]
    cut.content(shown)
    return chunk.candidates[0].finish_reason if chunk.candidates else None


replay_tools = replay
