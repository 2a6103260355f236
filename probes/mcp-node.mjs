// /// script
// [tool.diffcut]
// package = "@modelcontextprotocol/client"
// description = "A ping over Streamable HTTP: a comment, a notification, the response in two parts"
// timeout = 0.4  # The `retry` below lets a client resume within it.
// events = [
//   ": open\n\n",
//   '''data: {"jsonrpc":"2.0","method":"log","params":{"text":"Grüße\u2028aus\u0085東京 🌍"}}
// retry: 10
//
// ''',
//   'data: {"jsonrpc":"2.0","id":"{{request.json.id}}",',
//   "\"result\":{}}\n\n",
// ]
// error_event.jsonrpc = "2.0"
// error_event.id = "{{request.json.id}}"
// error_event.error = { code = -32603, message = "The server is overloaded" }
// [[tool.diffcut.replies]]
// when.json.method = "ping"
// stream = true
// [[tool.diffcut.replies]]
// when.json.method = "initialize"
// headers.mcp-session-id = "session-1"
// json.jsonrpc = "2.0"
// json.id = "{{request.json.id}}"
// json.result.protocolVersion = "{{request.json.params.protocolVersion}}"
// json.result.capabilities = {}
// json.result.serverInfo = { name = "diffcut", version = "1" }
// [[tool.diffcut.replies]]
// when.method = "POST"
// status = 202
// [[tool.diffcut.replies]]
// when.method = "*"
// status = 405
// ///
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export async function replay(cut) {
  const transport = new StreamableHTTPClientTransport(new URL(cut.url));
  const client = new Client({ name: "probe", version: "1" });
  client.fallbackNotificationHandler = async (notification) => cut.deliver(notification);
  await client.connect(transport);

  // The transport calls onRequestStreamEnd only if the client gives it one. Watch, and add none.
  const send = transport.send.bind(transport);
  let ended;
  transport.send = (message, options) => {
    if (!options?.onRequestStreamEnd) return send(message, options);
    let fired;
    ended = new Promise((resolve) => (fired = resolve));
    const onRequestStreamEnd = () => (fired(true), options.onRequestStreamEnd());
    return send(message, { ...options, onRequestStreamEnd });
  };
  try {
    const answer = await client.ping({ timeout: cut.timeout * 1000, signal: cut.signal });
    cut.result(answer);
    cut.content(JSON.stringify(answer)); // As text, since an empty object shows nothing.
    return "resolved";
  } finally {
    // The body may end a moment after the response, and close() would suppress the callback.
    const late = setTimeout(cut.timeout * 500, false, { ref: false });
    cut.note("onRequestStreamEnd", ended ? await Promise.race([ended, late]) : false);
    await client.close();
  }
}
