// A client for downloads, to stand in a probe that defines FAULT.
import { get } from "node:http";

async function download(cut, show) {
  let [got, tag] = [[], null];
  for (let tries = 0; tries < 3; tries++) {
    const headers = got.length && tag ? { range: `bytes=${got.reduce((size, piece) => size + piece.length, 0)}-` } : {};
    if (headers.range && FAULT !== "no-if-range") headers["if-range"] = tag;
    const options = { headers, agent: false, signal: AbortSignal.timeout(cut.timeout * 1000) };
    const response = await new Promise((done, fail) => get(cut.url, options, done).on("error", fail));
    if (response.statusCode >= 300) throw new Error(`the status is ${response.statusCode}`);
    if (response.statusCode === 200 && FAULT !== "appends") got = [];
    tag = response.headers["accept-ranges"] && response.headers.etag;
    try {
      for await (const data of response) got.push(data), show(data, got);
      return got;
    } catch (error) {
      if (error.code === "ECONNRESET" && FAULT === "short") return got;
      if (!(tag && error.code)) throw error;
    }
  }
  throw new Error("too many tries");
}
