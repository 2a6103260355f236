// Serves a script's stream, makes the probe's call, and compares what it sees with `DATA`.
//
// A script holds this file from its first `part` on, and of the named parts only those that it
// needs. The probe's code can see the names at the top level, so none of them may hide a global.

// part
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { STATUS_CODES, createServer as createHttpServer } from "node:http";
import { constants as http2, createServer as createHttp2Server } from "node:http2";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

// part: stand-in
const DATA = {}; // A script has its own.

// part
const COMPARISONS = {
  is: same,
  // Each part is the keys that lead to a value, and that value.
  "does include": (got, parts) => got.some((each) => parts.every(([keys, wanted]) => same(keys.reduce((it, key) => it?.[key], each), wanted))),
  "is above": (got, wanted) => got > wanted,
  matches: (got, wanted) => typeof got === "string" && RegExp(`^(?:${wanted})$`, "s").test(got),
  "is like": (got, wanted) => (got ?? "").startsWith(wanted),
  "does mention": (got, wanted) => JSON.stringify(got).includes(JSON.stringify(wanted).slice(1, -1)),
  "is the end of": (got, wanted) => wanted.endsWith(decodeURIComponent(got).replace(/\/+$/, "")),
  "are the first of": (got, wanted) => same(got, wanted.slice(0, got.length)),
  "are among": (got, wanted) => wanted.reduce((at, item) => at + (at < got.length && same(got[at], item)), 0) === got.length,
};
const DOUBTS = {
  unasked: "the call never asked for the stream",
  running: "the call does not end, which is another problem",
  crash: "the program crashes, which is another problem",
};
const seen = { error: null, returned: null, content: null, saved: null, violation: null, crash: null };
Object.assign(seen, { result: null, sent: [], items_while_open: 0 });
Object.assign(seen, { items: [], notes: {}, requests: 0, running: false, looked_at_store: false });
const ends = []; // When the server had sent all that it will, for each request.
const held = new Set(); // The streams that the client has not closed.
const connections = new Set();
const now = () => performance.now() / 1000;
let hasStopped = false;

/** A field that is null equals an absent one, and <varies> stands for any id or time. */
function same(got = null, wanted = null) {
  if (got === null || wanted === null) return got === wanted;
  if (typeof wanted === "string" && wanted.includes("<varies>")) {
    return RegExp(`^${wanted.replace(/[^\w\s<>\x80-\uffff]/g, "\\$&").replaceAll("<varies>", "\\S+")}$`).test(got);
  }
  if (typeof got !== "object" || got.constructor !== wanted.constructor) return got === wanted;
  return (!Array.isArray(got) || got.length === wanted.length) && Object.keys({ ...got, ...wanted }).every((key) => same(got[key], wanted[key]));
}

/** A test is a name, a comparison and a value. A "not" in the comparison turns it round. */
const passes = (tests, valueOf) =>
  tests.every(([name, how, wanted]) => COMPARISONS[how.replace(" not", "")](valueOf(name), wanted) !== how.includes(" not"));

/** An object also fits the name of its type, and a part of itself. */
const isListed = (item, entries) =>
  entries.some((entry) => same(item?.$bytes ?? item, entry) || same(item, { ...item, ...(entry?.constructor === Object ? entry : { type: entry }) }));

const typeOf = (error) => (error.name && error.name !== "Error" ? error.name : error.constructor.name);
const describe = (error) => (typeof error?.message === "string" ? `${typeOf(error)}: ${error.message}` : `${typeof error}: ${error}`);
const plain = (value) => JSON.parse(JSON.stringify(value, simpler) ?? "null");
const kept = (name, value) => (DATA.digested?.includes(name) ? value : plain(value));

function simpler(key, value) {
  const original = this[key];
  if (ArrayBuffer.isView(original) || original instanceof ArrayBuffer) {
    const bytes = Buffer.from(original.buffer ?? original, original.byteOffset, original.byteLength);
    return { $bytes: String(bytes).includes("\ufffd") ? [...bytes] : String(bytes) };
  }
  if (value instanceof Error) return { type: typeOf(value), message: value.message, code: value.code ?? undefined };
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value && typeof value === "object" && !Array.isArray(value) && value.constructor !== Object) return publicFields(value);
  return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
}

/** Getters count only if the instance has nothing else. */
function publicFields(value) {
  const isPublic = (key) => !key.startsWith("_") && typeof value[key] !== "function";
  const own = Object.keys(value).filter(isPublic);
  if (own.length) return own.length === Object.keys(value).length ? value : Object.fromEntries(own.map((key) => [key, value[key]]));
  if (value.entries && value[Symbol.iterator]) return Object.fromEntries(value);
  const found = {};
  for (const [key, { get }] of Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value) ?? {}))) {
    try {
      if (get && isPublic(key) && [Object, Array, String, Number, Boolean].includes(value[key]?.constructor)) found[key] = value[key];
    } catch {}
  }
  return found;
}

/** Ends the call once the consumer has had enough, unless it took `cut.signal`. */
class Stop extends Error {}

/** What the call is given. */
function makeCut(address) {
  const controller = new AbortController();
  const hasEnough = () => seen.items.length >= (DATA.stop_after ?? Infinity);
  let hasSignal = false;
  const cut = {
    url: address,
    command: address,
    timeout: DATA.timeout,
    events: DATA.events,
    get aborted() {
      return (hasStopped ||= hasEnough());
    },
    get signal() {
      hasSignal = true;
      return controller.signal;
    },
    deliver(item) {
      const isLate = hasEnough();
      if (!isLate) seen.items.push(kept("items", item));
      if (!hasEnough()) return;
      hasStopped ||= hasSignal || isLate;
      controller.abort();
      if (isLate && !hasSignal) throw new Stop();
    },
    content: (value) => void (seen.content = kept("content", value)),
    result: (value) => void (seen.result = kept("result", value)),
    saved: (value) => void Object.assign(seen, { saved: kept("saved", value), looked_at_store: true }),
    note: (name, value) => void (seen.notes[name] = plain(value)),
    violate: (reason) => void (seen.violation = String(reason)),
  };
  return cut;
}

// part: body
/** A number stands for so many generated bytes. */
const theFile =
  typeof DATA.file === "number" ? createHash("shake256", { outputLength: DATA.file }).digest().map((byte) => byte & 0x8f) : Buffer.from(DATA.file ?? "");

/** A download counts by its size, and by how many of its first bytes match the file's. */
function takeDigests() {
  seen.unlike_the_file = false;
  for (const name of DATA.digested.filter((each) => [seen[each] ?? []].flat().length && seen[each] !== "aborted")) {
    const data = joined([seen[name]].flat());
    const unlike = data.findIndex((byte, at) => byte !== theFile[at]);
    seen[name] = { size: data.length, matches: unlike < 0 ? data.length : unlike };
    seen.unlike_the_file ||= unlike >= 0;
  }
}

// part: server
let turn = { rule: null, requests: [] }; // The stream that is being served.
const joined = (pieces) => Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
const serverFailed = (error) => leave(2, `${error.stack}\nCannot tell: the script's server has failed.`);

/** Such as "headers.accept" or "json.id". */
function field(request, name) {
  try {
    const start = name.startsWith("json") ? { json: JSON.parse(request.body) } : request;
    const keys = (name.startsWith("headers") ? name.toLowerCase() : name).split(".");
    return keys.reduce((value, key) => value[key], start) ?? null;
  } catch {
    return null;
  }
}

/** Puts the request's own values in place of {{request.NAME}}. */
function fill(template, request) {
  const pattern = /"\{\{request\.([\w./-]+)\}\}"|\{\{request\.([\w./-]+)\}\}/g;
  const filled = Buffer.from(template).toString("latin1").replace(pattern, (_, whole, part) => {
    const text = JSON.stringify(field(request, whole ?? part) ?? field(turn.requests[0], whole ?? part));
    return Buffer.from(part && text[0] === '"' ? text.slice(1, -1) : text).toString("latin1");
  });
  return Buffer.from(filled, "latin1");
}

const isTemplate = (piece) => piece.constructor === Object && "fill" in piece;

function toBytes(piece, request) {
  if (!isTemplate(piece)) return piece.constructor === Object ? theFile.subarray(...piece.slice) : piece;
  const data = fill(piece.fill, request);
  return piece.frame === undefined ? data : frame(piece.frame, data).subarray(piece.part[0] ?? 0, piece.part[1] ?? undefined);
}

const bodyOf = (pieces, request) => joined((pieces ?? []).map((piece) => toBytes(piece, request)));
const headersOf = (rule, request) =>
  Object.fromEntries(Object.entries(rule.headers ?? {}).map(([name, value]) => [name, String(fill(value, request))]));

function hear(request) {
  let body = request.body || null;
  try {
    body = JSON.parse(body);
  } catch {}
  seen.sent.push({ ...request, body });
  return request;
}

function ruleFor(kind, request) {
  const fits = (each) => each.times !== 0 && passes(each.when, (name) => field(request, name));
  const rule = DATA.server[kind]?.find((each) => fits(each) && !(each.skips-- > 0));
  if (rule?.times) rule.times -= 1;
  return rule;
}

/** Until the client has dealt with what it was sent. Its work may use up the first wait. */
async function pause(seconds = 0.05) {
  for (let wait = 0; wait < 2; wait++) await sleep(Math.min(seconds * 1000, DATA.timeout * 50));
}

async function sendStream(link, rule, asking) {
  const request = { ...asking, earlier: turn.requests.length };
  seen.requests += 1;
  turn.requests.push(request);
  const response = DATA.server.streams[rule.stream].find((each) => passes(each.when, (name) => field(request, name)));
  const headers = { ...response.headers, ...headersOf(rule, request) };
  const steps = response.steps.slice(response.resumes?.[request.headers["last-event-id"] ?? ""] ?? 0);
  for (const step of "content-length" in headers ? steps.filter(isTemplate) : []) {
    headers["content-length"] -= Buffer.from(step.fill).length - fill(step.fill, request).length;
  }
  await link.begin(response.status ?? rule.status, headers);
  const pieces = []; // Bytes with no step between them go out in one write.
  for (const step of steps) {
    if (!Array.isArray(step)) {
      pieces.push(step);
      continue;
    }
    let [move, ...values] = step;
    if (move === "hold if stopped" && hasStopped) move = "hold";
    const isAnEnd = !["pause", "pad", "hold if stopped"].includes(move);
    if (isAnEnd) ends.push(now());
    if (move === "finish" || pieces.length) link[move === "finish" ? "finish" : "send"](bodyOf(pieces.splice(0), request));
    if (move === "pause") await pause(...values);
    if (move === "pause" && !ends.length) seen.items_while_open = seen.items.length;
    if (move === "hold") return hold(link, request, ...values);
    if (isAnEnd && move !== "finish") link[move]();
    for (let sent = 0; move === "pad" && sent < values[0]; sent++, await sleep(0)) {
      link.send(Buffer.alloc(Buffer.from(values[1]).length * values[2], values[1]));
    }
  }
}

/** Until the client closes the stream. */
async function hold(link, request, seconds, ...keepAlive) {
  const timer = seconds && setInterval(() => link.send(bodyOf(keepAlive, request)), seconds * 1000);
  held.add(link);
  await link.closed;
  held.delete(link);
  clearInterval(timer);
}

const listen = (server) => new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(server.address().port)));

// part: http websocket
async function answerRequest(incoming, outgoing) {
  const { socket } = incoming;
  connections.add(socket);
  const link = {
    begin(status, headers) {
      outgoing.writeHead(status, headers).flushHeaders();
      // The steps have the chunks' framing then.
      if (headers["transfer-encoding"]) Object.assign(link, { send: (data) => socket.write(data), finish: (data) => socket.end(data) });
    },
    send: (data) => outgoing.write(data),
    finish: (data) => outgoing.end(data),
    reply: (status, headers, body) => outgoing.writeHead(status, { "content-length": body.length, ...headers }).end(body),
    close: () => socket.end(),
    reset: () => socket.resetAndDestroy(),
    closed: new Promise((resolve) => outgoing.on("close", resolve)),
  };
  return answer(link, requestOf(incoming, String(joined(await incoming.toArray().catch(() => [])))));
}

// part: http2 grpc
/** Node's server hides its socket, so it stands behind a relay whose socket can be closed. */
async function http2Server() {
  const relayed = new Map();
  const inner = createHttp2Server().on("stream", (stream, headers) =>
    answerStream(stream.on("error", () => {}), headers, relayed.get(stream.session.socket.remotePort)).catch(serverFailed),
  );
  const port = await listen(inner.on("sessionError", () => {}));
  return createServer({ noDelay: true }, (socket) => {
    const relay = connect({ port, host: "127.0.0.1", noDelay: true }, () => relayed.set(relay.localPort, socket));
    connections.add(socket.on("error", () => {}).on("close", () => relay.destroy()));
    socket.pipe(relay.on("error", () => {}).on("data", (data) => socket.writable && socket.write(data)));
  });
}

async function answerStream(stream, headers, socket) {
  let trailers = null;
  const isGrpc = (table) => /grpc/.test(table["content-type"]);
  const endWith = (table, data) => {
    trailers = table;
    stream.end(data);
  };
  const link = {
    begin(status, { "grpc-status": code = 0, ...rest }) {
      trailers = isGrpc(rest) ? { "grpc-status": code } : null;
      stream.on("wantTrailers", () => stream.sendTrailers(trailers)).respond({ ":status": status, ...rest }, { waitForTrailers: isGrpc(rest) });
    },
    send: (data) => stream.writable && stream.write(data),
    finish: (data) => stream.writable && stream.end(data),
    reply(status, own, body) {
      if (Number(own["grpc-status"])) return stream.respond({ ":status": status, ...own }, { endStream: true });
      link.begin(status, own);
      link.finish(trailers ? joined([Buffer.from(body.length.toString(16).padStart(10, "0"), "hex"), body]) : body);
    },
    fail: () => endWith({ "grpc-status": 13, "grpc-message": DATA.server.failure }),
    omit_trailers: () => endWith({}),
    reset_stream: () => stream.destroy(new Error("reset on purpose")),
    go_away: () => stream.session?.goaway(http2.NGHTTP2_NO_ERROR, stream.id),
    close: () => socket.end(),
    reset: () => socket.resetAndDestroy(),
    closed: new Promise((resolve) => stream.on("close", resolve)),
  };
  const pieces = [];
  await Promise.race([new Promise((resolve) => stream.on("data", (data) => pieces.push(data)).on("end", resolve)), sleep(200)]);
  const body = joined(pieces).subarray(isGrpc(headers) ? 5 : 0);
  return answer(link, requestOf({ method: headers[":method"], url: headers[":path"], headers }, String(body), { end: stream.readableEnded ? "sent" : "not sent" }));
}

// part: http websocket http2 grpc
const requestOf = ({ method, url, headers }, body, more) =>
  hear({ method, path: url.split("?")[0], query: Object.fromEntries(new URLSearchParams(url.split("?")[1])), headers, body, ...more });

function answer(link, request) {
  const rule = ruleFor("requests", request) ?? recorded(request);
  if (!rule) leave(2, `Cannot tell: the server has no answer to ${request.method} ${request.path}.`);
  return "stream" in rule ? sendStream(link, rule, request) : link.reply(rule.status, headersOf(rule, request), bodyOf(rule.body, request));
}

/** The rule of a conversation's next response or, for a retry, that of its last. */
function recorded(request) {
  const isEqual = ["method", "path", "body"].every((part) => request[part] === turn.requests[0]?.[part]);
  const isRetry = turn.rule?.retried && (isEqual || request.headers["last-event-id"]);
  if (!isRetry) turn = { rule: ruleFor("conversation", request), requests: [] };
  return turn.rule;
}

// part: websocket stdio
const isAnswering = (link) => !link.hasBegun || DATA.server.keeps_answering;

/** Where both ends send messages. Returns the function that takes each of the client's. */
function converse(link, greeting, opening) {
  link.begin = () => pause().then(() => (link.hasBegun = true));
  const react = (rule, request) => {
    if (rule.body) link.say(bodyOf(rule.body, request));
    if ("stream" in rule) link.playing ??= sendStream(link, rule, request).catch(serverFailed);
  };
  react(greeting, opening);
  return (body) => {
    const message = hear({ ...opening, method: "MESSAGE", body });
    if (isAnswering(link)) react(ruleFor("messages", message) ?? {}, message);
  };
}

// part: websocket
function frame(firstByte, data) {
  const width = data.length < 126 ? 0 : data.length < 65536 ? 2 : 8;
  const size = Buffer.from(data.length.toString(16).padStart(width * 2, "0"), "hex").subarray(0, width);
  return joined([[firstByte, { 0: data.length, 2: 126, 8: 127 }[width]], size, data]);
}

function answerUpgrade(incoming, socket) {
  connections.add(socket.on("error", () => {}).on("end", () => socket.end()));
  const request = requestOf(incoming, "");
  const rule = ruleFor("openings", request);
  const writeHead = (status, own) => {
    const lines = Object.entries({ ...own, ...headersOf(rule, request) }).map((pair) => pair.join(": "));
    socket.write([`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, ...lines, "\r\n"].join("\r\n"));
  };
  if (rule.status >= 300) {
    writeHead(rule.status, { "content-length": bodyOf(rule.body, request).length });
    return socket.end(bodyOf(rule.body, request));
  }
  const { "sec-websocket-key": key, "sec-websocket-protocol": offered } = request.headers;
  const own = { upgrade: "websocket", connection: "upgrade" };
  own["sec-websocket-accept"] = createHash("sha1").update(`${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
  if (offered) own["sec-websocket-protocol"] = offered.split(",")[0];
  writeHead(101, own);
  const end = (data, code, reason) => {
    link.hasEnded = true;
    link.send(joined([data, frame(0x88, joined([[code >> 8, code & 255], reason]))]));
  };
  const link = {
    send: (data) => socket.writable && socket.write(data),
    say: (message) => link.send(frame(0x81, message)),
    finish: (data) => end(data, 1000, ""),
    fail: () => end("", 1011, DATA.server.failure),
    close: () => socket.end(),
    reset: () => socket.resetAndDestroy(),
    closed: new Promise((resolve) => socket.on("finish", resolve).on("close", resolve)),
  };
  const take = converse(link, rule, request);
  let [rest, message] = [joined([]), []];
  socket.on("data", (bytes) => {
    for (rest = joined([rest, bytes]); rest.length > 1; ) {
      const [first, start] = [rest[0], { 126: 8, 127: 14 }[rest[1] & 127] ?? 6];
      const size = rest.length < start ? 0 : start > 6 ? parseInt(rest.toString("hex", 2, start - 4), 16) : rest[1] & 127;
      if (rest.length < start + size) return;
      const data = rest.subarray(start, start + size).map((byte, at) => byte ^ rest[start - 4 + (at % 4)]);
      rest = rest.subarray(start + size);
      if (first === 0x88 && !link.hasEnded) link.send(frame(0x88, data.subarray(0, 2)));
      if (first === 0x88) socket.end();
      if (first === 0x89 && isAnswering(link)) link.send(frame(0x8a, data));
      if (first & 8) continue;
      message.push(data);
      if (first & 128) take(String(joined(message.splice(0))));
    }
  });
}

// part: stdio
// The client starts this child. It passes its input on to the server here, and does as it is told.
const CHILD = String.raw`const link = net.connect(process.argv[1], "127.0.0.1").on("error", () => {});
process.stdin.on("end", () => link.write("\n\0\n")).pipe(link, { end: false });
readline.createInterface(link).on("close", () => process.exit(0)).on("line", (line) => {
  const [order, value] = line.split(" ");
  if (order === "exit") process.stdout.write("", () => process.exit(Number(value)));
  else if (order === "kill") process.kill(process.pid, value);
  else process[order].write(Buffer.from(value, "hex"));
});`;

function answerChild(socket) {
  connections.add(socket.setEncoding("utf8").on("error", () => {}));
  const opening = { method: "OPEN", path: "", headers: {}, body: "" };
  const order = (name, value) => socket.writable && socket.write(`${name} ${value}\n`);
  const link = {
    send: (data) => order("stdout", data.toString("hex")),
    say: (message) => link.send(Buffer.from(String(message).replace(/\n?$/, "\n"))),
    finish(data) {
      link.send(data);
      pause().then(() => order("exit", 0));
    },
    fail() {
      order("stderr", joined([DATA.server.failure, "\n"]).toString("hex"));
      link.close();
    },
    close: () => order("exit", 1),
    reset: () => order("kill", "SIGKILL"),
    closed: new Promise((resolve) => socket.on("close", resolve)),
  };
  const take = converse(link, ruleFor("openings", opening), opening);
  let rest = "";
  socket.on("data", (text) => {
    const lines = (rest + text).split(/\r?\n/);
    rest = lines.pop();
    for (const body of lines.filter((line) => line.trim())) {
      if (body !== "\0") take(body);
      else if (link.hasBegun || !link.playing) order("exit", 0); // The client has closed the child's input.
    }
  });
}

async function childCommand() {
  const port = await listen(createServer({ noDelay: true }, answerChild));
  const folder = mkdtempSync(`${tmpdir()}/repro-`);
  process.on("exit", () => rmSync(folder, { recursive: true }));
  const words = [process.execPath, "-e", CHILD, String(port)].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  writeFileSync(`${folder}/server`, `#!/bin/sh\nexec ${words.join(" ")}\n`, { mode: 0o700 });
  return `${folder}/server`;
}

// part: server
/** Returns the address. */
async function serve(transport) {
  if (transport === "stdio") return childCommand();
  if (["http2", "grpc"].includes(transport)) return `http://127.0.0.1:${await listen(await http2Server())}`;
  const server = createHttpServer((incoming, outgoing) => answerRequest(incoming, outgoing).catch(serverFailed));
  if (transport === "websocket") server.on("upgrade", answerUpgrade);
  return `${transport === "http" ? "http" : "ws"}://127.0.0.1:${await listen(server)}`;
}

// part: watch
/** Only another process can see this one end, or loop for ever. */
function watch() {
  const began = now();
  const options = { stdio: "inherit", timeout: (DATA.limit + 10) * 1000, killSignal: "SIGKILL" };
  const { status, signal, error } = spawnSync(process.execPath, [process.argv[1], "inner"], options);
  if (status >= 100 && status <= 102) process.exit(status - 100);
  const ending = error ? { running: true } : { crash: `the process ended with ${signal ?? status}` };
  conclude(began, now(), { ...ending, unasked: false });
}

// part
function leave(status, words) {
  console.log(words);
  process.exit(status + (process.argv.includes("inner") ? 100 : 0));
}

function failed(error) {
  if (error instanceof Stop) return void (seen.returned = "aborted");
  seen.error = describe(error);
  console.error(error);
  for (let cause = error?.cause, depth = 0; cause && depth < 8; cause = cause.cause, depth++) {
    if (cause instanceof ReferenceError) seen.crash = describe(cause);
  }
  const isHere = error?.stack?.match(/^ +at .*/m)?.[0].includes(import.meta.url);
  const isMistake = [ReferenceError, TypeError].includes(error?.constructor);
  if (isHere && isMistake && error.name !== DATA.check.saved_error) {
    leave(2, "Cannot tell: the call in this script does not fit the installed build.");
  }
}

function conclude(began, ended, further) {
  const { check } = DATA;
  const since = (time) => Math.round((ended - time) * 100) / 100;
  const items = DATA.digested?.includes("items") ? [] : seen.items;
  if (DATA.digested) takeDigests();
  const facts = {
    ...seen,
    announced: isListed(items.at(-1), check.failing_items) || isListed(seen.returned, check.failing_values),
    inner_items: items.filter((item) => !isListed(item, check.final_items)),
    output: [seen.returned, items, seen.content, seen.result, seen.notes],
    seconds: since(began),
    since_first_end: since(ends[0] ?? ended),
    since_last_end: since(ends.at(-1) ?? began),
    connections: connections.size,
    left_open: held.size > 0,
    unasked: Boolean(DATA.server) && !seen.requests,
    ...further,
  };
  const brief = (value) => JSON.stringify(value).slice(0, 2000);
  const places = createRequire(import.meta.url).resolve.paths(DATA.package) ?? [];
  const found = places.map((place) => `${place}/${DATA.package}/package.json`).find(existsSync);
  console.log("Installed:", DATA.package, found ? JSON.parse(readFileSync(found)).version : "of no known version");
  console.log("Expected:", check.expected);
  for (const tests of check.sound) console.log("  -", tests.map(([name, how, value]) => `${name} ${how} ${brief(value)}`).join(", and "));
  console.log(facts.running ? "Got: a call that is still running" : "Got:");
  for (const name of check.shown) console.log(`  ${name}: ${brief(facts[name])}`);
  for (const name in DOUBTS) if (facts[name] && !check.allowed.includes(name)) leave(2, `Cannot tell: ${DOUBTS[name]}.`);
  for (const [status, name] of [[1, "problem"], [0, "sound"]]) {
    if (check[name].some((tests) => passes(tests, (each) => facts[each]))) leave(status, check.verdicts[status]);
  }
  leave(2, "Cannot tell: this is neither what was measured nor what is expected.");
}

/** `load` runs the probe's code, and returns its function. */
export async function play(load) {
  if (DATA.is_watched && !process.argv.includes("inner")) watch();
  let began = null;
  const onUncaught = (error) => {
    if (began === null) leave(2, `${error?.stack}\nCannot tell: the call in this script could not be loaded.`);
    if (process.listenerCount("uncaughtException") > 1) return; // The program handles it itself.
    if (error instanceof Stop) {
      failed(error);
    } else {
      console.error(error);
      seen.crash = describe(error);
    }
    conclude(began, now());
  };
  process.on("uncaughtException", onUncaught);
  const call = await load().catch(onUncaught);
  const cut = makeCut(DATA.server && (await serve(DATA.server.transport)));
  began = now();
  sleep(DATA.limit * 1000).then(() => conclude(began, now(), { running: true }));
  try {
    seen.returned = kept("returned", await call(cut));
  } catch (error) {
    failed(error);
  }
  const ended = now();
  if (DATA.linger) await sleep(DATA.linger * 1000); // For what the client has left running.
  conclude(began, ended);
}
