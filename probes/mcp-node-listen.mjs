// /// script
// [tool.diffcut]
// package = "@modelcontextprotocol/client"
// description = "The standalone GET stream: four notifications, resumed after a cut"
// streams = ["streams/notifications.sse"]  # Its last `retry` puts off a needless reconnect.
// later = "resume"
// error_event = '{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"Overloaded"}}'
// timeout = 2.5  # With no `retry` yet, a client waits a second before it reconnects.
// [[tool.diffcut.replies]]
// when.json.method = "initialize"
// headers.mcp-session-id = "s"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
// json.result.capabilities = { logging = {} }
// json.result.serverInfo = { name = "diffcut", version = "1" }
// [[tool.diffcut.replies]]
// when.method = "GET"
// stream = true
// [[tool.diffcut.replies]]
// when.method = "*"
// status = 202
// ///
import { EventEmitter, on } from "node:events";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export async function replay(cut) {
  const [client, bus, shown] = [new Client({ name: "probe", version: "1" }), new EventEmitter(), []];
  const heard = on(bus, "log", { signal: AbortSignal.timeout(cut.timeout * 1000) });
  client.fallbackNotificationHandler = async (notification) => bus.emit("log", notification);
  await client.connect(new StreamableHTTPClientTransport(new URL(cut.url)));
  try {
    for await (const [notification] of heard) {
      cut.deliver(notification);
      shown.push(notification.params.data);
      cut.content(shown);
      if (shown.at(-1) === "last") return "last";
    }
  } finally {
    await client.close();
  }
}
