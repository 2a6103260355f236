# /// script
# [tool.diffcut]
# package = "mistralai"
# streams = ["../../../probes/streams/chat.jsonl"]
# done = true
# timeout = 1
# [[tool.diffcut.replies]]
# when.json.model = "busy"
# status = 429
# json = { message = "Too many requests" }
# ///
"""A call that is refused and retried, then a stream, through a pool of two connections."""

import httpx
from mistralai.client import Mistral, errors
from mistralai.client.utils import BackoffStrategy, RetryConfig

MESSAGES = [{"role": "user", "content": "Hello"}]
RETRIES = RetryConfig("backoff", BackoffStrategy(1, 20, 1, 1000), retry_connection_errors=False)


async def replay(cut):
    async with httpx.AsyncClient(limits=httpx.Limits(max_connections=2)) as http:
        options = {"server_url": cut.url, "timeout_ms": int(cut.timeout * 1000)}
        chat = Mistral(api_key="dummy", async_client=http, **options).chat
        try:
            await chat.stream_async(model="busy", messages=MESSAGES, retries=RETRIES)
        except errors.SDKError as error:
            cut.note("refused", error.status_code)
        text, finish_reason = "", None
        async for event in await chat.stream_async(model="m", messages=MESSAGES):
            [choice] = event.data.choices
            text += choice.delta.content or ""
            finish_reason = choice.finish_reason or finish_reason
            cut.content(text)
        return finish_reason
