# /// script
# [tool.diffcut]
# package = "mcp"
# description = "The standalone GET stream: four notifications, resumed after a cut"
# streams = ["streams/notifications.sse"]  # Its last `retry` puts off a needless reconnect.
# later = "resume"
# error_event = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"Overloaded"}}'
# timeout = 2.5  # With no `retry` yet, a client waits a second before it reconnects.
# [[tool.diffcut.replies]]
# when.json.method = "initialize"
# headers.mcp-session-id = "s"
# json.jsonrpc = "2.0"
# json.id = "{{request.json.id}}"
# json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
# json.result.capabilities = { logging = {} }
# json.result.serverInfo = { name = "diffcut", version = "1" }
# [[tool.diffcut.replies]]
# when.method = "GET"
# stream = true
# [[tool.diffcut.replies]]
# when.method = "*"
# status = 202
# ///
import asyncio
from typing import Any

from mcp import ClientSession
from mcp.client import streamable_http as http

from diffcut import Cut

connect = getattr(http, "streamable_http_client", None) or http.streamablehttp_client


async def replay(cut: Cut) -> object:
    heard: asyncio.Queue[Any] = asyncio.Queue()
    shown: list[object] = []

    async def on_log(params: Any) -> None:
        heard.put_nowait(params)

    async with (
        connect(cut.url) as (read, write, *_),
        ClientSession(read, write, logging_callback=on_log) as session,
    ):
        await session.initialize()
        while "last" not in shown:
            cut.deliver(params := await asyncio.wait_for(heard.get(), cut.timeout))
            shown.append(params.data)
            cut.content(shown)
    return shown[-1]
