# /// script
# [tool.diffcut]
# package = "mcp"
# description = "A tool call over stdio: three progress notifications, then the result"
# transport = "stdio"
# streams = ["streams/call.jsonl"]
# timeout = 1.0
# keep_alive = { jsonrpc = "2.0", id = "ping", method = "ping" }
# [[tool.diffcut.replies]]
# when.json.method = "tools/call"
# stream = true
# [[tool.diffcut.replies]]
# when.json.method = "initialize"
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
# ///
from datetime import timedelta
from importlib.metadata import version

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from diffcut import Cut

IS_1X = version("mcp").startswith("1.")


async def replay(cut: Cut) -> str:
    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        cut.deliver({"progress": progress, "total": total, "message": message})

    timeout = timedelta(seconds=cut.timeout) if IS_1X else cut.timeout
    server = StdioServerParameters(command=cut.command)
    async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
        await session.initialize()
        await session.list_tools()  # Or it asks after the result, when the child has exited.
        cut.result(result := await session.call_tool("work", {"size": 3}, timeout, on_progress))
        cut.content([block.text for block in result.content])
    return "resolved"
