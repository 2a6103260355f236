// A small streaming client with faults to plant. sdk.py is its twin.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export const VERSION = "@VERSION@";
export const FAULT = "@FAULT@";
const state = { leftover: "", soured: false };

class TruncatedError extends Error {}

/** `faults` may join two with a plus. `run` gets the finish reason. */
export async function* stream(url, timeout, faults = FAULT, run = {}) {
  const [fault, onCut] = faults.split("+");
  let lastId, text;
  if (fault === "pool-is-full") {
    await sleep(timeout * 1000);
    throw new DOMException("no free connection", "TimeoutError");
  }
  for (let attempt = 0; ; attempt++) {
    try {
      for await (const [id, event] of events(url, timeout, fault, lastId)) {
        if (event.error) {
          if (fault === "swallows") return;
          if (fault === "hands-on") return yield { type: "error" };
          throw new RangeError(event.error);
        }
        if (event.end) {
          run.finish = "stop";
          if (fault !== "reads-on") return;
          text = true;
          continue;
        }
        if (fault === "raises") throw new RangeError("cannot parse");
        if (fault !== "resumes-from-the-start") lastId = fault === "resumes-late" ? `${+id + 1}` : (id ?? lastId);
        text = event.text;
        yield fault === "shortens" ? text.slice(0, 1) : text;
        if (fault === "doubles") yield text;
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      if (["reads-on", "names-the-ending"].includes(fault)) throw new TruncatedError(error.cause.code);
    }
    if (text === true) return;
    if (fault === "reconnects-slowly") await sleep(200);
    else if (!(fault === "reconnects" || (fault.startsWith("resumes") && attempt < 1))) break;
  }
  if (fault === "repeats" && text) yield text;
  if (fault === "announces") run.finish = "error";
  else await cutShort(url, timeout, onCut ?? fault);
}

async function cutShort(url, timeout, fault) {
  const soured = state.soured;
  state.soured = true;
  if (fault === "silent" || (fault === "coin" && Math.random() < 0.5)) return;
  if (fault === "sours" && soured) return;
  if (fault === "waits" || fault === "waits-wordlessly") {
    await sleep(timeout * 1000);
    throw fault === "waits" ? new DOMException("no answer", "TimeoutError") : new TruncatedError("no answer");
  }
  if (fault === "sleeps") await new Promise(() => {});
  while (fault === "spins");
  if (fault === "exits" || (fault === "silent-or-exits" && Math.random() < 0.5)) process.exit(7);
  if (fault === "silent-or-exits") return;
  if (fault === "recurses") (function again() { return 1 + again(); })();
  if (fault === "allocates") "x".repeat(2 ** 40);
  if (fault === "misspells") throw new TruncatedEror("the stream was cut");
  if (fault === "miscalls") throw new state.TruncatedError("the stream was cut");
  if (fault === "pauses") {
    await sleep(250);
    throw new DOMException("no end mark before the timeout", "TimeoutError");
  }
  const messages = {
    "random-id": `request ${randomUUID()} was cut`,
    wordy: "the request timed out or was interrupted",
    noisy: `${url} failed after ${Date.now() % 1000} ms in ${process.cwd()} at ${import.meta.url}`,
    rephrased: "the stream stopped early",
  };
  throw new TruncatedError(messages[fault] ?? "the stream was cut");
}

async function* events(url, timeout, fault, lastId) {
  const headers = lastId ? { "last-event-id": lastId } : {};
  const signal = AbortSignal.timeout(timeout * 1000);
  const response = await fetch(`${url}/chat`, { method: "POST", body: "{}", headers, signal });
  const decoder = new TextDecoder();
  let buffer = fault === "keeps-leftovers" ? state.leftover : "";
  for await (const chunk of response.body) {
    buffer += decoder.decode(chunk, { stream: fault !== "chunkwise" });
    if (chunk.length > 100 && chunk.every((byte) => byte === 32)) continue;
    const blocks = buffer.split(fault === "lf-only" ? "\n\n" : /(?:\r\n|\n|\r(?!\n)){2}/);
    state.leftover = buffer = blocks.pop();
    for (const block of blocks) {
      const lines = block.split(/\r\n|\r|\n/);
      const field = (name) => lines.filter((l) => l.startsWith(`${name}:`)).map((l) => l.slice(name.length + 1));
      if (field("data").join("") && !block.startsWith("event: ping")) yield [field("id")[0]?.trim(), JSON.parse(field("data").join("\n"))];
    }
  }
  if (fault === "lf-only" && buffer.includes("\r")) throw new RangeError("cannot parse");
}
