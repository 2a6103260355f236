// /// script
// [tool.diffcut]
// package = "eventsource-parser"
// description = "A plain SSE reader on five JSON events"
// streams = ["streams/run.jsonl"]
// error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
// final_event = false  # A reader goes on to the end of the body.
// [tool.diffcut.calls.fields]
// description = "Names and ids too, on a stream with lines that a reader must ignore"
// events = [
//   "id: 1\nevent: start\nretry: 100\ndata: first\n\n",
//   "id: 2\nid: with\u0000NUL\nretry: soon\nunknown: field\ndata: two\ndata: lines\n\n",
//   "id\ndata:  one space: kept\n\n",
//   "id: 4\nevent: end\ndata: last\n\n",
// ]
// ///
import { EventSourceParserStream } from "eventsource-parser/stream";

export async function replay(cut) {
  const response = await fetch(cut.url, { signal: AbortSignal.timeout(cut.timeout * 1000) });
  if (!response.ok || /json$|html/.test(response.headers.get("content-type"))) throw new Error(await response.text());
  const events = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  const payloads = [];
  for await (const event of events) {
    cut.deliver(event);
    payloads.push(parsed(event.data));
    cut.content(payloads);
  }
  // SSE has no end mark of its own, so a caller tells a cut by the last event.
  return payloads.at(-1);
}

export { replay as replay_fields };

function parsed(data) {
  try {
    return JSON.parse(data);
  } catch {
    return data;
  }
}
