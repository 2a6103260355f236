// /// script
// [tool.diffcut]
// package = "@modelcontextprotocol/client"
// description = "A tool call in the protocol revision 2026-07-28, which has no session"
// streams = ["streams/call-2026.sse"]
// timeout = 1.0
// error_event.jsonrpc = "2.0"
// error_event.id = "{{request.json.id}}"
// error_event.error = { code = -32603, message = "The server is overloaded" }
// [[tool.diffcut.replies]]
// when.json.method = "tools/call"
// stream = true
// [[tool.diffcut.replies]]
// when.json.method = "server/discover"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.resultType = "complete"
// json.result.supportedVersions = ["2026-07-28"]
// json.result.capabilities = { tools = {} }
// json.result.cacheScope = "private"
// json.result.ttlMs = 0
// [[tool.diffcut.replies]]
// when.json.method = "tools/list"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.resultType = "complete"
// json.result.tools = [{ name = "work", inputSchema = { type = "object" } }]
// json.result.cacheScope = "private"
// json.result.ttlMs = 0
// [[tool.diffcut.replies]]
// when.method = "*"
// status = 400
// ///
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export async function replay(cut) {
  const client = new Client({ name: "probe", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(new URL(cut.url)));
  const options = { onprogress: cut.deliver, timeout: cut.timeout * 1000, signal: cut.signal };
  try {
    const result = await client.callTool({ name: "work", arguments: { size: 3 } }, options);
    cut.result(result);
    cut.content(result.content.map((block) => block.text));
    return "resolved";
  } finally {
    await client.close();
  }
}
