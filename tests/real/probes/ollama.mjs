// /// script
// [tool.diffcut]
// package = "ollama"
// content_type = "application/x-ndjson"
// events = [
//   { message.content = "Hello, ", done = false },
//   { message.content = "dear ", done = false },
//   { message.content = "world", done = false },
//   { message.content = "", done = true, done_reason = "stop" },
// ]
// error_event = { error = "the model is overloaded" }
// ///
import { Ollama } from "ollama";

export async function replay(cut) {
  const client = new Ollama({ host: cut.url });
  let [text, reason] = ["", null];
  for await (const part of await client.chat({ model: "m", messages: [], stream: true })) {
    cut.deliver(part.message.content);
    cut.content((text += part.message.content));
    reason = part.done_reason;
    if (cut.aborted) break;
  }
  return reason;
}
