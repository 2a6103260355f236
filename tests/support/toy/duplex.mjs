// A client for WebSocket and stdio. It is packed behind sdk.mjs, and duplex.py is its twin.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";

class Ended extends Error {}

class Reader {
  buffer = Buffer.alloc(0);

  constructor(source, timeout, fault) {
    Object.assign(this, { chunks: source[Symbol.asyncIterator](), timeout, fault });
  }

  /** False at the end. */
  async read() {
    if (this.fault === "one-read" && String(this.buffer).trim()) throw new Error("half a message");
    let timer;
    const late = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new DOMException("no answer", "TimeoutError")), this.timeout * 1000);
    });
    const { value } = await Promise.race([this.chunks.next(), late]).finally(() => clearTimeout(timer));
    if (value) this.buffer = Buffer.concat([this.buffer, value]);
    return Boolean(value);
  }

  async take(size) {
    while (this.buffer.length < size) if (!(await this.read())) throw new Ended("the connection dropped");
    const taken = this.buffer.subarray(0, size);
    this.buffer = this.buffer.subarray(size);
    return taken;
  }
}

async function openSocket(url, timeout, fault) {
  const socket = connect(new URL(url).port, "127.0.0.1").on("error", () => {});
  const reader = new Reader(socket, timeout, fault);
  socket.write(
    "GET /live HTTP/1.1\r\nHost: toy\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
      "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n",
  );
  await reader.read();
  const status = String(await reader.take(reader.buffer.indexOf("\r\n\r\n") + 4)).split(" ")[1];
  if (status !== "101") throw (socket.destroy(), new Error(`refused with ${status}`));
  let parts = [];
  return {
    send: (text) => socket.write(Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0, ...Buffer.from(text)])),
    /** The next message, "" for a keep-alive, or null at a clean end. */
    async receive() {
      const [first, size] = await reader.take(2);
      const longer = await reader.take({ 126: 2, 127: 8 }[size] ?? 0);
      const data = await reader.take(longer.reduce((sum, byte) => sum * 256 + byte, 0) || size);
      if (first === 0x88 && data.readUInt16BE() !== 1000) throw new Ended(`${data.readUInt16BE()}: ${data.subarray(2)}`);
      if (first === 0x88 || first === 0x89) return first === 0x88 ? null : "";
      parts.push(data);
      return first & 0x80 || fault === "by-frame" ? String(Buffer.concat(parts.splice(0))) : "";
    },
    close: () => socket.destroy(),
  };
}

async function openChild(command, timeout, fault) {
  const child = spawn(command, ["--serve"], { env: {} });
  const [reader, exited] = [new Reader(child.stdout, timeout, fault), once(child, "exit")];
  const said = child.stderr.toArray();
  child.stdin.on("error", () => {});
  return {
    child,
    send: (text) => child.stdin.write(`${text}\n`),
    async receive() {
      while (!reader.buffer.includes("\n")) {
        if (await reader.read()) continue;
        const [status, signal] = await exited;
        if (status !== 0) throw new Ended(`${signal ? -9 : status}: ${await said}`);
        return null;
      }
      return String(await reader.take(reader.buffer.indexOf("\n") + 1));
    },
    /** As MCP says: close its input, and wait. */
    async close() {
      if (fault === "ends-input") child.kill("SIGKILL");
      child.stdin.end();
      await exited;
      child.stdout.destroy();
    },
  };
}

/** With `asks`, it first makes a call, and then asks for the stream. */
export async function* listen(address, timeout, fault, asks = false) {
  const link = await (address.startsWith("ws:") ? openSocket : openChild)(address, timeout, fault);
  try {
    if (asks) {
      link.send('{"method":"hello","id":7}');
      if (JSON.parse(await link.receive()).id !== 7) yield "a wrong reply";
      link.send(JSON.stringify({ method: "go", id: fault === "renames" ? "new" : "a long id" }));
    }
    if (fault.startsWith("ends-input")) link.child.stdin.end();
    const texts = textsOf(link, timeout, fault);
    yield* fault === "holds" ? allAtTheEnd(texts) : texts;
  } finally {
    while (fault === "drains" && (await link.receive().catch(() => null)) !== null);
    if (!fault.endsWith("leaks")) await link.close();
  }
}

async function* allAtTheEnd(texts) {
  const held = [];
  try {
    for await (const text of texts) held.push(text);
  } finally {
    yield* held;
  }
}

async function* textsOf(link, timeout, fault) {
  const deadline = Date.now() + timeout * 1000;
  try {
    for (let message; (message = await link.receive()) !== null; ) {
      if (fault !== "patient" && Date.now() > deadline) throw new DOMException("no answer", "TimeoutError");
      const event = message.trim() ? JSON.parse(message) : {};
      if (event.error) throw new Ended(event.error);
      if (event.end) return;
      if (event.text) yield event.text;
    }
    throw new Ended("the stream was cut");
  } catch (error) {
    const hasEnded = error instanceof Ended || error.code === "ECONNRESET";
    if (!(hasEnded && fault === "swallows")) throw error;
  }
}
