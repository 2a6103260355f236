// A client for the faults of live servers. It is packed behind sdk.mjs, and live.py is its twin.
import http from "node:http";
import zlib from "node:zlib";

export async function each(items, callback) {
  for await (const item of items) {
    try {
      callback(item);
    } catch {}
  }
}

export class Client {
  constructor(url, timeout, fault) {
    Object.assign(this, { url, timeout, fault, agent: new http.Agent({ keepAlive: fault !== "reconnects" }) });
  }

  async *stream(ask = "hello") {
    const response = await this.request(ask);
    let isOver = false;
    try {
      for await (const event of this.events(response)) {
        if (event.error) {
          if (this.fault === "swallows") return;
          throw new Error(this.fault === "vague" ? "it failed" : event.error);
        }
        if ((isOver = event.end)) continue;
        yield event.text;
        if (this.fault === "leaves-early" && event.text === "東京") return;
      }
      if (!isOver) throw new Error("the stream was cut");
    } finally {
      if (this.fault === "drains" && !response.closed) await new Promise((done) => response.resume().on("close", done));
      if (!response.complete && this.fault !== "leaks") response.destroy();
    }
  }

  async request(ask) {
    const headers = this.fault === "plain" ? {} : { "accept-encoding": "gzip" };
    for (let attempt = 0; attempt < 3; attempt++) {
      const request = http.request(`${this.url}/chat`, { method: "POST", headers, agent: this.agent });
      const response = await new Promise((got, failed) => request.on("response", got).on("error", failed).end(JSON.stringify({ ask })));
      response.on("error", () => {}).setTimeout(this.timeout * 1000, () => response.destroy(new DOMException("no answer", "TimeoutError")));
      if (response.statusCode !== 429) return response;
      await response.toArray();
    }
    throw new Error("too many requests");
  }

  async *events(response) {
    const isZipped = response.headers["content-encoding"] && this.fault !== "ignores-gzip";
    const deadline = Date.now() + this.timeout * 1000;
    const body = isZipped ? response.pipe(zlib.createGunzip()) : response;
    if (isZipped) response.on("error", (error) => body.destroy(error));
    let pieces = [];
    for await (const chunk of body.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
      if (this.fault !== "patient" && Date.now() > deadline) throw new DOMException("no answer", "TimeoutError");
      pieces.push(chunk);
      if (this.fault === "caps" && pieces.length > 20) throw new Error("the event is too large");
      if (this.fault === "dawdles" && pieces.length > 2) for (const end = Date.now() + 100; Date.now() < end; );
      if (this.fault === "rescans") pieces.join("").split("\n\n");
      if (!chunk.includes("\n")) continue;
      const blocks = pieces.join("").split("\n\n");
      pieces = [blocks.pop()];
      for (const block of blocks) if (block.includes("data:")) yield JSON.parse(block.split("data:")[1]);
    }
  }
}
