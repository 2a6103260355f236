// Runs a JavaScript probe inside a measured environment. README.md has the line protocol.
import { AsyncLocalStorage } from "node:async_hooks";
import { spawnSync } from "node:child_process";
import { openSync, readFileSync, writeSync } from "node:fs";
import { Socket } from "node:net";
import { fileURLToPath, pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";

// Node 20 spends a third of a new worker's time on optimising the HTTP parser's WebAssembly.
if (process.version.startsWith("v20.")) setFlagsFromString("--liftoff-only --no-wasm-tier-up --no-wasm-dynamic-tiering");

const [copy, , name, descriptor] = process.argv.slice(2);
const LINGER_MS = 1000;
const LONGEST_CHAIN = 8;
const LEAST_PAUSE_MS = 3;
// Up to this many items, all of an array or an object is checked for changes on every call.
const SHORT = 16;
const DEEPEST_EDIT = 8;
const LONGEST_FIELD = 2000;
// Edits that replace a value stay in the journal, so it may outgrow what was observed.
const JOURNAL_FACTOR = 8;
// A probe may install fake timers, or replace these.
const { setTimeout, clearTimeout, setImmediate } = globalThis;
const now = Date.now;
const nextTurn = () => new Promise((resolve) => setImmediate(resolve));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The cut whose code is running, also in a timer that outlives it. */
const owner = new AsyncLocalStorage();
let current = null;
let journal = null;

/** Stops the consumer under the abort ending, unless the probe took `cut.signal`. */
class Aborted extends Error {}

function send(text) {
  const line = Buffer.from(`${text}\n`);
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

/** What a handler can read beside the type, the message and the code. */
function fieldsOf(error) {
  if (typeof error?.message !== "string") return {};
  try {
    const keys = Object.getOwnPropertyNames(error).filter((key) => !/^_|^(name|message|stack)$/.test(key));
    const own = keys.map((key) => [key, error[key]]);
    return dataIn({ ...Object.fromEntries(own), cause: error.cause instanceof Error ? describe(error.cause).type : error.cause });
  } catch {
    return {};
  }
}

/** An object such as a response leads to all of the client, so it only counts as being there. */
function dataIn(value, depth = 0) {
  if (typeof value === "string") return value.slice(0, LONGEST_FIELD);
  if (Object(value) !== value) return value;
  if (depth > DEEPEST_EDIT || typeof value === "function") return "<object>";
  if (value instanceof Error) return describe(value);
  if (Array.isArray(value)) return value.slice(0, LONGEST_FIELD).map((item) => dataIn(item, depth + 1));
  if (value instanceof Map || value[Symbol.toStringTag] === "Headers") return dataIn(Object.fromEntries(value), depth);
  return isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, dataIn(item, depth + 1)])) : "<object>";
}

/** The rest of the line to which a frame of a stack points. */
function codeAt(frame) {
  const [, file, line, column] = frame?.match(/[ (]((?:file:)?\/.*):(\d+):(\d+)\)?$/) ?? [];
  try {
    const text = readFileSync(file.startsWith("file:") ? new URL(file) : file, "utf8");
    return text.split(/[\n\u2028\u2029]/)[line - 1].slice(column - 1);
  } catch {
    return ""; // Such as Node's own code.
  }
}

/** Where an error was thrown, and then its causes. The host draws the conclusions. */
function* trace(error) {
  for (let depth = 0; depth < LONGEST_CHAIN && error instanceof Error; depth++, error = error.cause) {
    // The engine gives none of its errors a cause, whereas fetch's TypeErrors have one.
    const builtin = [TypeError, ReferenceError, RangeError].includes(error.constructor) && !error.cause;
    // Built-in functions and Node's checks of arguments throw on behalf of their caller.
    const hidden = /^ERR_INVALID_(ARG|URL)/.test(error.code) ? /<anonymous>\)?$|[ (]node:/ : /<anonymous>\)?$/;
    const frame = String(error.stack).split("\n").find((line) => /^ +at /.test(line) && !hidden.test(line));
    const [, line] = frame?.split(pathToFileURL(copy).href)[1]?.match(/^:(\d+):/) ?? [];
    const deliberate = !builtin || codeAt(frame).replace(/^new\s+/, "").startsWith(`${error.constructor.name}(`);
    yield { ...describe(error), link: depth ? "cause" : "own", builtin, line: Number(line) || null, deliberate };
    if (line && deliberate) return;
  }
}

const isBytes = (value) => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
const bufferOf = (bytes) => Buffer.from(bytes.buffer ?? bytes, bytes.byteOffset, bytes.byteLength);

/** Keeps what JSON.stringify would flatten to `{}` or `null`. */
function plain(key, value) {
  const original = this[key];
  if (isBytes(original)) {
    const bytes = bufferOf(original);
    const text = bytes.toString();
    return { $bytes: text.includes("\ufffd") ? [...bytes] : text };
  }
  if (value instanceof Error) return describe(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Promise) throw new TypeError("a promise that was not awaited");
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  return typeof value === "object" && value && !Array.isArray(value) && !isObject(value) ? publicFields(value) : value;
}

/** What a caller can read of an instance. A getter may do work, so those count only if nothing else does. */
function publicFields(value) {
  const isPublic = (key) => !key.startsWith("_") && typeof value[key] !== "function";
  const own = Object.keys(value).filter(isPublic);
  if (own.length) return own.length === Object.keys(value).length ? value : Object.fromEntries(own.map((key) => [key, value[key]]));
  if (typeof value.entries === "function" && value[Symbol.iterator]) return Object.fromEntries(value);
  const found = {};
  for (const [key, { get }] of Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value) ?? {}))) {
    try {
      if (get && isPublic(key) && isJson(value[key])) found[key] = value[key];
    } catch {}
  }
  return found;
}

const isObject = (value) => typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** JSON.stringify is several times as fast with no replacer, and most values need none. */
function isJson(value, depth = 0) {
  if (typeof value !== "object" || value === null) {
    return typeof value !== "bigint" && (typeof value !== "number" || Number.isFinite(value));
  }
  if (depth > DEEPEST_EDIT || value.toJSON || !(Array.isArray(value) || isObject(value))) return false;
  return (Array.isArray(value) ? value : Object.values(value)).every((item) => isJson(item, depth + 1));
}

const encode = (value) => JSON.stringify(value, isJson(value) ? undefined : plain) ?? "null";

/**
 * Turns the calls of a member such as `content` into edits, at about the cost of what was added.
 *
 * What was last sent is kept as a tree. A leaf is a text, or `{ json }` for another value. A branch
 * has its `items`, and an object's `keys`. Unless `exact`, the old items of a long branch are skipped.
 * Its last is looked at if nothing was added, or items tend to change.
 */
function editor(json) {
  let [sent, rewrites] = [undefined, false];
  function edit(old, value, path, edits, exact) {
    const add = (operation, text) => edits.push(`${operation}\t${JSON.stringify(path)}\t${text}`);
    // Half a surrogate pair cannot be sent alone and joined later.
    if (typeof value === "string" && typeof old === "string" && value.startsWith(old) && !/[\ud800-\udbff]/.test(old.slice(-1))) {
      if (value.length > old.length) add("+", encode(value.slice(old.length)));
      return value;
    }
    const isBranch = path.length < DEEPEST_EDIT && (Array.isArray(value) || isObject(value)) && !value.toJSON;
    const isKept = (key) => !["undefined", "function", "symbol"].includes(typeof value[key]);
    const keys = isBranch && !Array.isArray(value) ? Object.keys(value).filter(isKept) : null;
    const { length } = keys ?? (isBranch ? value : []);
    const fits = isBranch && old?.items?.length <= length && (keys ? old.keys?.every((key, at) => key === keys[at]) : !old.keys);
    if (fits) {
      const known = old.items.length;
      const skips = known > SHORT && !exact;
      state.skipped ||= skips;
      for (let at = !skips ? 0 : length > known && !rewrites ? known : known - 1; at < length; at++) {
        const [key, before] = [keys ? keys[at] : at, edits.length];
        old.items[at] = edit(old.items[at], value[key], [...path, key], edits, exact);
        rewrites ||= at < known && edits.length > before;
      }
      return { keys, items: old.items };
    }
    const text = json(value);
    if (old?.json === text || old === value && old !== undefined) return old;
    if (isBranch && (old !== undefined || !path.length)) {
      add("=", keys ? "{}" : "[]"); // It changes, so take it apart.
      return edit({ keys: keys && [], items: [] }, value, path, edits, exact);
    }
    add("=", text);
    return typeof value === "string" ? value : { json: text };
  }
  const state = {
    skipped: false,
    to(value, exact) {
      const edits = [];
      sent = edit(sent, (state.value = value), [], edits, exact);
      return edits;
    },
  };
  return state;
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
  let [open, delivered, hasSignal, events] = [true, 0, false, null];
  let [last, deliveredBytes, journalBytes] = [now(), 0, 0];
  let [awaited, gaveUp, hasStopped] = [null, false, false];
  /** The probe now knows that it is to stop. The SDK may swallow what a callback does about it. */
  const stop = (isSure) => {
    gaveUp = true;
    if (!open || hasStopped) return;
    if ((hasStopped = isSure)) send("stopped");
    else write("mark abort");
  };
  const hasEnough = () => job.stop_after !== null && delivered >= job.stop_after;
  const abort = () => {
    if (hasSignal) stop(true);
    controller.abort();
  };
  // At once, so that a kill loses nothing. A late callback belongs to no row.
  const write = (...lines) => {
    const before = last;
    last = now();
    if (last - before > LEAST_PAUSE_MS) lines.unshift(`pause ${before / 1000} ${last / 1000}`);
    if (!open || !lines.length) return;
    journalBytes += writeSync(journal, `${lines.join("\n")}\n`);
    if (Math.max(deliveredBytes, journalBytes / JOURNAL_FACTOR) > job.limit) {
      open = false;
      writeSync(journal, "mark overflow\n");
      send("done false");
    }
  };
  const json = (value) => {
    try {
      return encode(value);
    } catch (error) {
      // This is the probe's fault, and must not read as the SDK's.
      const why = String(error?.message).split("\n")[0];
      write(`unmeasured ${encode(`the probe passed a value that has no JSON form (${why})`)}`);
      return "null";
    }
  };
  const editors = { content: editor(json), result: editor(json), saved: editor(json) };
  /** The bytes of a download go to the host exactly, and it makes a digest of them. */
  const packed = (value) => {
    if (!job.is_body) return value;
    if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, packed(item)]));
    return isBytes(value) ? { $base64: bufferOf(value).toString("base64") } : Array.isArray(value) ? value.map(packed) : value;
  };
  const downloaded = {};
  const update = (kind) => (value) => {
    if (job.is_body) {
      downloaded[kind] = value; // To look at megabytes after every read would take minutes.
      return write();
    }
    const hadSkipped = editors[kind].skipped;
    const lines = editors[kind].to(value, job.exact).map((edit) => `${kind} ${edit}`);
    if (editors[kind].skipped && !hadSkipped) lines.push("mark skipped");
    write(...(lines.length ? [lines.join("\n")] : []));
  };
  write(`start ${last / 1000} ${began.starved}`);
  const cut = {
    get timeout() {
      write("mark timeout");
      return job.timeout;
    },
    get events() {
      write("mark events");
      if (events) return events;
      const [all, error] = JSON.parse(readFileSync(job.events, "utf8"));
      return (events = [...all.slice(0, job.count), ...(job.adds_error ? error : [])]);
    },
    get aborted() {
      if (hasEnough()) stop(!isInCallback());
      return hasEnough();
    },
    get signal() {
      hasSignal = true;
      return controller.signal;
    },
    deliver(item) {
      if (hasEnough()) {
        abort();
        if (hasSignal || !open) return;
        stop(!isInCallback());
        throw new Aborted("the consumer stopped");
      }
      const text = json(packed(item));
      delivered += 1;
      deliveredBytes += text.length;
      write(`deliver ${text}`);
      if (delivered >= awaited?.items) awaited.wake();
      if (hasEnough()) abort();
    },
    content: update("content"),
    result: update("result"),
    saved: update("saved"),
    note: (name, value) => write(`note ${encode(String(name))}\t${json(value)}`),
    violate: (reason) => write(`violate ${encode(String(reason))}`),
  };
  for (const name of ["url", "command"]) {
    if (job[name]) cut[name] = job[name];
    else Object.defineProperty(cut, name, { get: () => write(`mark ${name}`) });
  }
  const end = (kind, value) => {
    if (!open) return;
    gaveUp ||= kind === "error";
    if (kind === "error") write(`error ${json(describe(value))}`, `fields ${json(fieldsOf(value))}`, ...thrown(value));
    else if (kind) write(`${kind} ${json(packed(value))}`);
    const { cpu, starved } = clocks();
    write(`end ${last / 1000} ${cpu - began.cpu} ${starved - began.starved}`);
    for (const name in downloaded) write(`${name} =\t[]\t${json(packed(downloaded[name]))}`);
    if (Object.values(editors).some((each) => each.skipped && each.to(each.value, true).length)) write("mark stale");
    open = false;
    awaited?.wake();
  };
  /** Wait for the items that the prefix is known to give, else for a silence. */
  const catchUp = async (items, quiet) => {
    const asked = now();
    while (open) {
      const [hasAll, before] = [delivered >= items, last];
      const left = Math.max(last, asked) + quiet * 1000 - now();
      if (left > 0 && !hasAll) {
        let timer;
        await new Promise((wake) => ([awaited, timer] = [{ items, wake }, setTimeout(wake, left).unref()]));
        clearTimeout(timer);
        continue;
      }
      // The bytes were there before this order, so a few turns hand them to the consumer.
      for (let turn = 0; turn < 3; turn++) await nextTurn();
      if (hasAll || last === before) return; // It was silent because it was idle, not held up.
    }
  };
  return { cut, end, catchUp, job, gaveUp: () => job.holds && gaveUp };
}

/** Whether code other than the probe's is on the stack. */
function isInCallback() {
  const frames = String(new Error().stack).split("\n").slice(1);
  const own = [import.meta.url, pathToFileURL(copy).href, "node:internal/process/", "<anonymous>)", "(index "];
  return !frames.every((frame) => own.some((part) => frame.includes(part)));
}

const thrown = (error) => [...trace(error)].map((facts) => `thrown ${encode(facts)}`);

/** What would keep a real program alive. */
const liveHandles = () => process.getActiveResourcesInfo?.().length ?? 0;

async function run(replay, job, idleHandles) {
  process.chdir(job.folder);
  process.env.HOME = process.env.TMPDIR = job.folder;
  journal ??= openSync(job.journal, "a");
  const mine = (current = begin(job));
  const crashed = new Promise((resolve) => (mine.onCrash = resolve));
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
  send(`over ${settled === true && mine.gaveUp()}`);
  // A real program would live until its timers and sockets are done, and die of what they throw.
  const deadline = now() + LINGER_MS;
  for (let turn = 0; turn < 2 || (liveHandles() > idleHandles && now() < deadline); turn++) {
    await (turn < 8 ? nextTurn() : sleep(Math.min(turn - 7, 20)));
  }
  if (job.files) send(`files ${encode(await loadedFiles())}`);
  current = null;
  send(`done ${settled === true && liveHandles() <= idleHandles}`);
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref());

/** `events` are those at which another listener would keep a real program alive. */
function onFatal(kind, ...events) {
  return (error) => {
    if (events.some((event) => process.listenerCount(event) > 1)) return;
    const guilty = owner.getStore() ?? current;
    if (!current || guilty !== current) return;
    if (current.job.logs) console.error(error);
    if (error instanceof Aborted) {
      current.end("settled", "aborted");
    } else {
      const { type, message } = describe(error);
      writeSync(journal, [...thrown(error), `crash ${encode([kind, `${type}: ${message}`])}\n`].join("\n"));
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

async function sync({ sync: name, items, quiet }) {
  await current?.catchUp(items ?? Infinity, quiet);
  send(`synced ${name}`);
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
    else if (order.sync) sync(order);
    else if (order.collect) send("collected false"); // No program waits for Node's collector.
  }
});
try {
  void [process.stdout, process.stderr];
  // It is there only in the runs that look for changed lines.
  const tracer = globalThis.__diffcutPassed ?? {};
  tracer.isLoading = true;
  replay = (await import(pathToFileURL(copy).href))[name];
  tracer.isLoading = false;
  if (typeof replay !== "function") throw new TypeError(`the probe exports no function ${name}(cut)`);
  if (replay.constructor.name.includes("Generator")) throw new TypeError(`${name}(cut) must return, not yield`);
  await nextTurn();
  process.on("unhandledRejection", onFatal("unhandled-rejection", "unhandledRejection", "uncaughtException"));
  process.on("uncaughtException", onFatal("uncaught-exception", "uncaughtException"));
  send("ready false");
} catch (error) {
  send(`broken ${encode(whyBroken(error))}`);
}
