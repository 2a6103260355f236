# /// script
# [tool.diffcut]
# package = "mcp"
# description = "A tool call over Streamable HTTP: three progress notifications, then the result"
# streams = ["streams/call.sse"]  # Its `retry` lets a client resume within the timeout.
# timeout = 1.0
# error_event.jsonrpc = "2.0"
# error_event.id = "{{request.json.id}}"
# error_event.error = { code = -32603, message = "The server is overloaded" }
# [tool.diffcut.calls.resume]
# description = "That call on a stream with ids, which the client resumes with a GET"
# streams = ["streams/resumable.sse"]
# later = "resume"
# replies = [{ when.headers.last-event-id = "*", stream = true }]
# [tool.diffcut.calls.lost]
# description = "That call, where the server ends each resumed stream with no event"
# streams = ["streams/resumable.sse"]
# edits = false
# [[tool.diffcut.calls.lost.replies]]
# when.headers.last-event-id = "*"
# headers.content-type = "text/event-stream"
# body = "retry: 100\n\n"
# [[tool.diffcut.replies]]
# when.json.method = "tools/call"
# stream = true
# [[tool.diffcut.replies]]
# when.json.method = "initialize"
# headers.mcp-session-id = "session-1"
# json.jsonrpc = "2.0"
# json.id = "{{request.json.id}}"
# json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
# json.result.capabilities = { tools = {} }
# json.result.serverInfo = { name = "diffcut", version = "1" }
# [[tool.diffcut.replies]]
# when.json.method = "tools/list"
# json.jsonrpc = "2.0"
# json.id = "{{request.json.id}}"
# json.result.tools = [{ name = "work", inputSchema = { type = "object" } }]
# [[tool.diffcut.replies]]
# when.method = "POST"
# status = 202
# [[tool.diffcut.replies]]
# when.method = "*"
# status = 405
# ///
from datetime import timedelta
from importlib.metadata import version

from mcp import ClientSession
from mcp.client import streamable_http as http

from diffcut import Cut

IS_1X = version("mcp").startswith("1.")
connect = getattr(http, "streamable_http_client", None) or http.streamablehttp_client


async def replay(cut: Cut) -> str:
    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        cut.deliver({"progress": progress, "total": total, "message": message})

    timeout = timedelta(seconds=cut.timeout) if IS_1X else cut.timeout
    async with connect(cut.url) as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        cut.result(result := await session.call_tool("work", {"size": 3}, timeout, on_progress))
        cut.content([block.text for block in result.content])
    return "resolved"


replay_resume = replay_lost = replay
