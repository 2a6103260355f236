// /// script
// [tool.diffcut]
// package = "eventsource-parser"
// description = "A plain SSE reader on the stream of ag-ui, to set beside it"
// streams = ["streams/run.jsonl"]
// error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
// final_event = false  # A reader goes on to the end of the body.
// ///
import { EventSourceParserStream } from "eventsource-parser/stream";

export async function replay(cut) {
  const response = await fetch(cut.url, { signal: AbortSignal.timeout(cut.timeout * 1000) });
  const events = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  const payloads = [];
  for await (const { data } of events) {
    payloads.push(parsed(data));
    cut.deliver(payloads.at(-1));
    cut.content(payloads);
  }
  // SSE has no end mark of its own, so a caller tells a cut by the last event.
  return payloads.at(-1);
}

function parsed(data) {
  try {
    return JSON.parse(data);
  } catch {
    return data;
  }
}
