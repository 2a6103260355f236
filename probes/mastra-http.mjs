// /// script
// [tool.diffcut]
// package = "@mastra/core"
// description = "An agent on a chat completion over HTTP"
// streams = ["streams/chat.jsonl"]
// done = true
// error_event.error = { type = "server_error", message = "The server is overloaded" }
// failure = ["error"]
// timeout = 10  # After a drop the agent retries twice, which takes six seconds.
// ///
import { Agent } from "@mastra/core/agent";

export async function replay(cut) {
  const model = { id: "custom/m", url: cut.url, apiKey: "dummy" };
  const agent = new Agent({ id: "a", name: "a", instructions: "Greet.", model });
  const output = await agent.stream("Hello", { abortSignal: cut.signal });
  let shown = "";
  for await (const text of output.textStream) {
    cut.deliver(text);
    cut.content((shown += text));
  }
  const finishReason = await output.finishReason;
  cut.result({ text: await output.text, toolCalls: await output.toolCalls, usage: await output.usage });
  return finishReason;
}
