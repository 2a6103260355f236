# /// script
# [tool.diffcut]
# package = "mistralai"
# streams = ["../../../probes/streams/chat.jsonl"]
# done = true
# timeout = 1
# replies = [{ when.method = "POST", status = 429, json.message = "Slow down", times = 3 }]
# ///
"""Three refusals and then the stream, through a pool of two connections."""

import httpx
from mistralai.client import Mistral
from mistralai.client.utils import BackoffStrategy, RetryConfig

RETRIES = RetryConfig("backoff", BackoffStrategy(1, 20, 1, 60_000), retry_connection_errors=False)


async def replay(cut):
    async with httpx.AsyncClient(limits=httpx.Limits(max_connections=2)) as http:
        options = {"server_url": cut.url, "timeout_ms": int(cut.timeout * 1000)}
        chat = Mistral(api_key="dummy", async_client=http, retry_config=RETRIES, **options).chat
        text, finish_reason = "", None
        async for event in await chat.stream_async(model="m", messages=[]):
            [choice] = event.data.choices
            text += choice.delta.content or ""
            finish_reason = choice.finish_reason or finish_reason
            cut.content(text)
        return finish_reason
