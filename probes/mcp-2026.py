# /// script
# [tool.diffcut]
# package = "mcp"
# description = "A tool call in the protocol revision 2026-07-28, which has no session"
# streams = ["streams/call-2026.sse"]
# timeout = 1.0
# error_event.jsonrpc = "2.0"
# error_event.id = "{{request.json.id}}"
# error_event.error = { code = -32603, message = "The server is overloaded" }
# [[tool.diffcut.replies]]
# when.json.method = "tools/call"
# stream = true
# [[tool.diffcut.replies]]
# when.json.method = "server/discover"
# json.jsonrpc = "2.0"
# json.id = "{{request.json.id}}"
# json.result.resultType = "complete"
# json.result.supportedVersions = ["2026-07-28"]
# json.result.capabilities = { tools = {} }
# json.result.cacheScope = "private"
# json.result.ttlMs = 0
# [[tool.diffcut.replies]]
# when.json.method = "tools/list"
# json.jsonrpc = "2.0"
# json.id = "{{request.json.id}}"
# json.result.resultType = "complete"
# json.result.tools = [{ name = "work", inputSchema = { type = "object" } }]
# json.result.cacheScope = "private"
# json.result.ttlMs = 0
# [[tool.diffcut.replies]]
# when.method = "*"
# status = 400
# ///
from mcp import Client

from diffcut import Cut


async def replay(cut: Cut) -> str:
    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        cut.deliver({"progress": progress, "total": total, "message": message})

    async with Client(cut.url) as client:
        cut.result(result := await client.call_tool("work", {"size": 3}, cut.timeout, on_progress))
        cut.content([block.text for block in result.content])
    return "resolved"
