// A client for HTTP/2 and gRPC, to stand in a probe that defines FAULT.
import { connect } from "node:http2";

/** Gives gRPC's messages, or else the lines of the response. */
async function* call(cut, isGrpc) {
  const session = connect(cut.url).on("error", () => {});
  const type = isGrpc ? "application/grpc" : "application/json";
  const timeLeft = { "grpc-timeout": `${1990 + (process.hrtime()[1] % 9)}${FAULT === "deadline" ? "u" : "m"}` };
  const stream = session.request({ ":method": "POST", ":path": "/a.B/C", "content-type": type, ...timeLeft });
  const timer = setTimeout(() => stream.destroy(new DOMException("too slow", "TimeoutError")), cut.timeout * 1000);
  let [rest, head, trailers] = [Buffer.alloc(0), {}, {}];
  stream.on("response", (it) => (trailers = FAULT === "no-lone-status" ? {} : it, head = it)).on("trailers", (it) => (trailers = it));
  stream[FAULT === "duplex" ? "write" : "end"](Buffer.from(`${isGrpc ? `\0\0\0\0${FAULT === "length" ? "\x09" : "\x08"}` : ""}{"id":7}`));
  if (FAULT === "closes-at-once") stream.on("ready", () => setImmediate(() => session.close()));
  try {
    if (FAULT === "no-room") await new Promise((_, fail) => stream.on("error", fail));
    for await (const data of stream.iterator({ destroyOnReturn: false })) {
      if (head[":status"] !== 200 || !/grpc|ndjson/.test(head["content-type"])) throw new Error(`refused: ${data}`);
      rest = Buffer.concat([rest, data]);
      const end = () => (isGrpc ? rest.length >= 5 && 5 + (FAULT === "short-length" ? rest.readUInt16BE(3) : rest.readUInt32BE(1)) : rest.indexOf(10) + 1);
      for (let size; (size = end()) && size <= rest.length; rest = rest.subarray(size)) {
        const text = String(rest.subarray(isGrpc ? 5 : 0, size));
        if (text.trim() || FAULT === "empty") yield text.startsWith("{") ? JSON.parse(text) : text;
      }
      if (FAULT === "duplex") stream.end();
    }
    const status = trailers["grpc-status"] ?? (FAULT === "no-status" ? "0" : "none");
    const message = FAULT === "escaped" ? trailers["grpc-message"] : decodeURIComponent(trailers["grpc-message"]);
    if (isGrpc && status !== "0" && FAULT !== "swallow") throw new Error(`${status}: ${message}`);
    if (rest.length && FAULT !== "half") throw new Error("half a message");
  } catch (error) {
    if (!(FAULT === "ignores-reset" && error.code === "ERR_HTTP2_STREAM_ERROR")) throw error;
  } finally {
    clearTimeout(timer);
    if (FAULT !== "leak") session.destroy();
  }
}
