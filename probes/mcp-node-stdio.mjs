// /// script
// [tool.diffcut]
// package = "@modelcontextprotocol/client"
// description = "A tool call over stdio: three progress notifications, then the result"
// transport = "stdio"
// streams = ["streams/call.jsonl"]
// timeout = 1.0
// keep_alive = { jsonrpc = "2.0", id = "ping", method = "ping" }
// [[tool.diffcut.replies]]
// when.json.method = "tools/call"
// stream = true
// [[tool.diffcut.replies]]
// when.json.method = "initialize"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
// json.result.capabilities = { tools = {} }
// json.result.serverInfo = { name = "diffcut", version = "1" }
// ///
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export async function replay(cut) {
  const client = new Client({ name: "probe", version: "1" });
  await client.connect(new StdioClientTransport({ command: cut.command }));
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
