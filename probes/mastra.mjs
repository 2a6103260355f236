// /// script
// [tool.diffcut]
// package = "@mastra/core"
// description = "An agent on a model whose parts stop early: memory must hold what was shown"
// streams = ["streams/parts.jsonl"]
// wire = false
// error_event = { type = "error", error = "The model is overloaded" }
// failure = ["error"]
// ///
import { setImmediate } from "node:timers/promises";
import { Agent } from "@mastra/core/agent";
import { MockMemory } from "@mastra/core/memory";

export async function replay(cut) {
  const { events, signal } = cut;
  async function* parts(abortSignal) {
    // As over a network: one part at a time, and none after an abort.
    for (const part of events) yield await setImmediate(part, { signal: abortSignal });
  }
  const doStream = async ({ abortSignal }) => ({ stream: ReadableStream.from(parts(abortSignal)) });
  const model = { specificationVersion: "v3", provider: "p", modelId: "m", doStream };
  const memory = new MockMemory();
  const agent = new Agent({ id: "a", name: "a", instructions: "Greet.", model, memory });
  const options = { memory: { thread: "t", resource: "r" }, abortSignal: signal };
  const output = await agent.stream("Hello", options);
  let shown = "";
  for await (const text of output.textStream) {
    cut.deliver(text);
    cut.content((shown += text));
  }
  const finishReason = await output.finishReason;
  cut.result({ text: await output.text, toolCalls: await output.toolCalls, usage: await output.usage });
  const { messages } = await memory.recall({ threadId: "t", resourceId: "r" });
  const answers = messages.filter(({ role }) => role === "assistant");
  cut.saved(answers.flatMap(({ content }) => content.parts.map((part) => part.text)).join(""));
  return finishReason;
}
