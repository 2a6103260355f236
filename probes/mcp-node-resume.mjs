// /// script
// [tool.diffcut]
// package = "@modelcontextprotocol/client"
// description = "A tool call on a stream with ids, which the client resumes with a GET"
// streams = ["streams/resumable.sse"]
// later = "resume"
// timeout = 1.0
// error_event.jsonrpc = "2.0"
// error_event.id = "{{request.json.id}}"
// error_event.error = { code = -32603, message = "The server is overloaded" }
// [tool.diffcut.calls.lost]
// description = "That call, where the server ends each resumed stream with no event"
// edits = false
// [[tool.diffcut.calls.lost.replies]]
// when.headers.last-event-id = "*"
// headers.content-type = "text/event-stream"
// body = "retry: 100\n\n"
// [tool.diffcut.calls.refused]
// description = "That call, where the server refuses the first three attempts to resume"
// edits = false
// replies = [{ when.headers.last-event-id = "*", status = 503, times = 3 }]
// [[tool.diffcut.replies]]
// when.json.method = "initialize"
// headers.mcp-session-id = "session-1"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
// json.result.capabilities = { tools = {} }
// json.result.serverInfo = { name = "diffcut", version = "1" }
// [[tool.diffcut.replies]]
// when.json.method = "tools/call"
// stream = true
// [[tool.diffcut.replies]]
// when.headers.last-event-id = "*"
// stream = true
// [[tool.diffcut.replies]]
// when.method = "POST"
// status = 202
// [[tool.diffcut.replies]]
// when.method = "*"
// status = 405
// ///
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export async function replay(cut) {
  const client = new Client({ name: "probe", version: "1" });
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

export { replay as replay_lost, replay as replay_refused };
