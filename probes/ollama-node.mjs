// /// script
// [tool.diffcut]
// package = "ollama"
// description = "A streamed chat answer"
// streams = ["stock:ollama"]
// ///
import { Ollama } from "ollama";

export async function replay(cut) {
  // The client has no timeout of its own.
  const client = new Ollama({ host: cut.url, headers: { "x-caller": "probe" } });
  setTimeout(() => client.abort(), cut.timeout * 1000).unref();
  const messages = [{ role: "user", content: "Hello" }];
  const tools = [{ type: "function", function: { name: "pay" } }];
  let [text, doneReason] = ["", null];
  for await (const part of await client.chat({ model: "m", messages, tools, options: { temperature: 0 }, stream: true })) {
    cut.deliver(part);
    cut.content((text += part.message?.content ?? ""));
    doneReason = part.done_reason ?? doneReason;
  }
  return doneReason;
}
