// /// script
// [tool.diffcut]
// package = "ws"
// description = "A client, reading five JSON messages until the server closes"
// transport = "websocket"
// streams = ["streams/run.jsonl"]
// final_event = false  # A reader goes on until the socket closes.
// calls.stream.description = "That client as a Node stream"
// ///
import { on, once } from "node:events";
import { addAbortSignal } from "node:stream";
import WebSocket, { createWebSocketStream } from "ws";

export async function replay(cut) {
  return read(cut, async function* (socket, signal) {
    for await (const [data, isBinary] of on(socket, "message", { signal, close: ["close"] })) yield isBinary ? data : String(data);
  });
}

export async function replay_stream(cut) {
  return read(cut, (socket, signal) => addAbortSignal(signal, createWebSocketStream(socket, { readableObjectMode: true })));
}

async function read(cut, messagesOf) {
  const socket = new WebSocket(cut.url, { headers: { "x-caller": "probe" } });
  const closed = once(socket, "close").catch(() => []);
  const shown = [];
  try {
    for await (const message of messagesOf(socket, AbortSignal.timeout(cut.timeout * 1000))) {
      cut.deliver(message);
      shown.push(parsed(message));
      cut.content(shown);
    }
    const [code, reason] = await closed; // It tells of a failed connection by this code alone.
    if (code !== 1000) throw Object.assign(new Error(`closed with ${code} ${reason}`), { code });
  } finally {
    socket.terminate();
  }
  // A clean close says nothing about the answer, so a caller tells a cut by the last message.
  return shown.at(-1);
}

function parsed(message) {
  try {
    return JSON.parse(message);
  } catch {
    return message;
  }
}
