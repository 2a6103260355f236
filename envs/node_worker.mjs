// Runs a JavaScript probe inside a measured environment. README.md has the line protocol.
import { AsyncLocalStorage } from "node:async_hooks";
import { spawnSync } from "node:child_process";
import { readFileSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { fileURLToPath, pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";

// Node 20 spends a third of a new worker's time on optimising the HTTP parser's WebAssembly.
if (process.version.startsWith("v20.")) setFlagsFromString("--liftoff-only --no-wasm-tier-up --no-wasm-dynamic-tiering");

const [copy, , descriptor] = process.argv.slice(2);
const LINGER_MS = 1000;
const LONGEST_CHAIN = 8;
// A probe may install fake timers, or replace these.
const { setTimeout, setImmediate } = globalThis;
const now = Date.now;
const nextTurn = () => new Promise((resolve) => setImmediate(resolve));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The cut whose code is running, also in a timer that outlives it. */
const owner = new AsyncLocalStorage();
let current = null;

/** Stops the consumer under the abort ending, unless the probe took `cut.signal`. */
class Aborted extends Error {}

function send(kind, text = "") {
  const line = Buffer.from(`${kind} ${now() / 1000} ${text}\n`);
  // At once and whole, so that a kill loses nothing.
  for (let sent = 0; sent < line.length; ) {
    try {
      sent += writeSync(Number(descriptor), line, sent);
    } catch (error) {
      if (error.code !== "EAGAIN") process.kill(0, "SIGKILL");
    }
  }
}

function describe(error) {
  if (typeof error?.message !== "string") {
    return { type: typeof error, message: typeof error === "string" ? error : encode(error) };
  }
  const named = typeof error.name === "string" && error.name !== "Error";
  const found = { type: named ? error.name : error.constructor?.name || "Error", message: error.message };
  if (typeof error.code === "string" || Number.isInteger(error.code)) found.code = error.code;
  return found;
}

/** Where an error was thrown, and then its causes. The host draws the conclusions. */
function* trace(error) {
  for (let depth = 0; depth < LONGEST_CHAIN && error instanceof Error; depth++, error = error.cause) {
    // The engine gives none of its errors a cause, whereas fetch's TypeErrors have one.
    const builtin = [TypeError, ReferenceError, RangeError].includes(error.constructor) && !error.cause;
    // Built-in functions and Node's checks of arguments throw on behalf of their caller.
    const hidden = /^ERR_INVALID_(ARG|URL)/.test(error.code) ? /<anonymous>\)?$|[ (]node:/ : /<anonymous>\)?$/;
    const frame = String(error.stack).split("\n").find((line) => /^ +at /.test(line) && !hidden.test(line));
    const [, line, column] = frame?.split(pathToFileURL(copy).href)[1]?.match(/^:(\d+):(\d+)/) ?? [];
    const source = line && readFileSync(copy, "utf8").split(/[\n\u2028\u2029]/)[line - 1]?.slice(column - 1);
    const deliberate = !builtin || Boolean(source?.replace(/^new\s+/, "").startsWith(`${error.constructor.name}(`));
    yield { ...describe(error), link: depth ? "cause" : "own", builtin, line: Number(line) || null, deliberate };
    if (line && deliberate) return;
  }
}

/** Keeps what JSON.stringify would flatten to `{}` or `null`. */
function plain(key, value) {
  const original = this[key];
  if (ArrayBuffer.isView(original)) {
    const bytes = Buffer.from(original.buffer, original.byteOffset, original.byteLength);
    const text = bytes.toString();
    return text.includes("\ufffd") ? [...bytes] : text;
  }
  if (value instanceof Error) return describe(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Promise) throw new TypeError("a promise that was not awaited");
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return value;
}

function encode(value) {
  const escape = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return (JSON.stringify(value, plain) ?? "null").replace(/[\u007f-\uffff]/g, escape);
}

/** Seconds on a core, and seconds spent waiting for one (which only Linux tells). */
function clocks() {
  const { user, system } = process.cpuUsage();
  let starved = 0;
  try {
    starved = readFileSync("/proc/self/schedstat", "latin1").split(" ")[1] / 1e9;
  } catch {}
  return { cpu: (user + system) / 1e6, starved };
}

/** One cut: the object that `replay` is given, and the means to end it. */
function begin(job) {
  const began = clocks();
  const controller = new AbortController();
  const sent = { content: "", saved: "" };
  let [open, delivered, hasSignal, events] = [true, 0, false, null];
  const tell = (kind, text) => open && send(kind, text);
  const json = (value) => {
    try {
      return encode(value);
    } catch (error) {
      // This is the probe's fault, and must not read as the SDK's.
      const why = String(error?.message).split("\n")[0];
      tell("unmeasured", encode(`the probe passed a value that has no JSON form (${why})`));
      return "null";
    }
  };
  // Content mostly grows at its end, so only the new end is sent.
  const update = (kind) => (value) => {
    const [old, text] = [sent[kind], json(value)];
    let back = 1;
    while (back < old.length && !text.startsWith(old.slice(0, -back))) back *= 4;
    const kept = Math.max(0, old.length - back);
    sent[kind] = text;
    tell(kind, `${kept} ${text.slice(kept)}`);
  };
  const cut = {
    url: job.url,
    get timeout() {
      tell("mark", "timeout");
      return job.timeout;
    },
    get events() {
      tell("mark", "events");
      return (events ??= JSON.parse(readFileSync(job.events, "utf8")).slice(0, job.count));
    },
    get aborted() {
      return job.stop_after !== null && delivered >= job.stop_after;
    },
    get signal() {
      hasSignal = true;
      return controller.signal;
    },
    deliver(item) {
      if (cut.aborted) {
        controller.abort();
        if (hasSignal || !open) return;
        tell("mark", "abort");
        throw new Aborted("the consumer stopped");
      }
      delivered += 1;
      tell("deliver", json(item));
      if (cut.aborted) controller.abort();
    },
    content: update("content"),
    saved: update("saved"),
    note: (name, value) => void tell("note", `${encode(String(name))}\t${json(value)}`),
    violate: (reason) => void tell("violate", encode(String(reason))),
  };
  const end = (kind, value) => {
    if (kind === "error") for (const facts of trace(value)) tell("thrown", encode(facts));
    if (kind) tell(kind, json(kind === "error" ? describe(value) : value));
    const { cpu, starved } = clocks();
    tell("clocks", encode({ cpu: cpu - began.cpu, starved: starved - began.starved, starved_ever: starved }));
    open = false; // A late callback belongs to no row.
  };
  return { cut, end, job };
}

/** What would keep a real program alive. */
const liveHandles = () => process.getActiveResourcesInfo?.().length ?? 0;

async function run(replay, job, idleHandles) {
  process.chdir(job.folder);
  process.env.HOME = process.env.TMPDIR = job.folder;
  const mine = (current = begin(job));
  const crashed = new Promise((resolve) => (mine.onCrash = resolve));
  send("start");
  const finished = owner.run(mine, async () => {
    try {
      mine.end("settled", await replay(mine.cut));
    } catch (error) {
      if (job.logs) console.error(error);
      if (error instanceof Aborted) mine.end("settled", "aborted");
      else mine.end("error", error);
    }
  });
  // After a crash, a moment more shows the error that the caller gets beside it.
  await Promise.race([finished, crashed.then(() => Promise.race([finished, pause(100)]))]);
  const settled = await Promise.race([finished.then(() => true), nextTurn()]);
  mine.end();
  // A real program would live until its timers and sockets are done, and die of what they throw.
  const deadline = now() + LINGER_MS;
  for (let turn = 0; turn < 2 || (liveHandles() > idleHandles && now() < deadline); turn++) {
    await (turn < 8 ? nextTurn() : sleep(Math.min(turn - 7, 20)));
  }
  if (job.files) send("files", encode(await loadedFiles()));
  current = null;
  send("done", encode(settled === true && liveHandles() <= idleHandles));
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref());

/** `events` are those at which another listener would keep a real program alive. */
function onFatal(what, ...events) {
  return (error) => {
    if (events.some((event) => process.listenerCount(event) > 1)) return;
    const guilty = owner.getStore() ?? current;
    if (!current || guilty !== current) return;
    if (current.job.logs) console.error(error);
    if (error instanceof Aborted) {
      current.end("settled", "aborted");
    } else {
      const { type, message } = describe(error);
      for (const facts of trace(error)) send("thrown", encode(facts));
      send("crash", encode(`${what}: ${type}: ${message}`));
    }
    current.onCrash();
  };
}

async function loadedFiles() {
  const { Session } = await import("node:inspector");
  const session = new Session();
  const files = new Set();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    if (url.startsWith("file://")) files.add(fileURLToPath(url));
  });
  session.post("Debugger.enable");
  session.disconnect();
  for (const own of [fileURLToPath(import.meta.url), copy]) files.delete(own);
  return [...files];
}

async function sync() {
  // Loopback bytes were there before this order, so a few turns hand them to the consumer.
  for (let turn = 0; turn < 3; turn++) await nextTurn();
  send("synced");
}

function whyBroken(error) {
  const { type, message } = describe(error);
  // An import's SyntaxError does not say where it is; a syntax check does.
  const trace = type === "SyntaxError" ? spawnSync(process.execPath, ["--check", copy]).stderr : error?.stack;
  const line = String(trace).split(`${copy}:`)[1]?.match(/^\d+/);
  return `${line ? `line ${line}: ` : ""}${type}: ${message}`;
}

const channel = new Socket({ fd: Number(descriptor), readable: true, writable: false });
channel.on("close", () => process.kill(0, "SIGKILL")); // The host is gone.
channel.on("error", () => {});
let replay;
let idleHandles;
let pending = "";
channel.on("data", (data) => {
  const lines = (pending + data).split("\n");
  pending = lines.pop();
  for (const order of lines.map((line) => JSON.parse(line))) {
    if (order.cut) run(replay, order.cut, (idleHandles ??= liveHandles()));
    else sync();
  }
});
try {
  void [process.stdout, process.stderr];
  ({ replay } = await import(pathToFileURL(copy).href));
  if (typeof replay !== "function") throw new TypeError("the probe exports no function replay(cut)");
  if (replay.constructor.name.includes("Generator")) throw new TypeError("replay(cut) must return, not yield");
  await nextTurn();
  process.on("unhandledRejection", onFatal("unhandled rejection", "unhandledRejection", "uncaughtException"));
  process.on("uncaughtException", onFatal("uncaught exception", "uncaughtException"));
  send("ready", encode({ forks: false, stays_warm: true }));
} catch (error) {
  send("broken", encode(whyBroken(error)));
}
