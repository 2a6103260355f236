# /// script
# requires-python = ">=3.10"
# dependencies = ["websockets"]
# [tool.diffcut]
# package = "openai"
# description = "A text response from the Realtime API, over WebSocket"
# transport = "websocket"
# streams = ["streams/realtime.jsonl"]
# failure = ["failed"]
# error_event.type = "error"
# error_event.error = { type = "server_error", message = "The server is overloaded" }
# replies = [
#   { when.method = "OPEN", json = { type = "session.created", session = { type = "realtime" } } },
#   { when.json.type = "response.create", stream = true },
# ]
# ///
import asyncio

import openai.resources.realtime  # noqa: F401 (once here, and not in each process's first call)
from openai import AsyncOpenAI

from diffcut import Cut


async def replay(cut: Cut) -> object:
    text, status = "", None
    client = AsyncOpenAI(websocket_base_url=cut.url, base_url=cut.url, api_key="dummy")
    options = {"close_timeout": cut.timeout / 10}  # A silent server does not answer a close.
    connecting = client.realtime.connect(model="m", websocket_connection_options=options)
    async with client, connecting as connection:
        await connection.response.create()
        events = aiter(connection)
        # The client has no timeout for reading, so the wait for each event gets one here.
        while event := await asyncio.wait_for(anext(events, None), cut.timeout):
            cut.deliver(event)
            if event.type == "response.output_text.delta":
                cut.content(text := text + event.delta)
            elif event.type == "response.done":
                cut.result(event.response)
                status = event.response.status
                break
    return status
