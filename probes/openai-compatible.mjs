// /// script
// dependencies = ["zod"]
// [tool.diffcut]
// package = "@ai-sdk/openai-compatible"
// description = "The AI SDK's provider alone, turning a chat completion into model parts"
// streams = ["streams/chat.jsonl"]
// done = true
// terminal = ["error", "text-end", "reasoning-end", "tool-input-end", "tool-call", "finish"]
// failure = ["error"]
// error_event.error = { type = "server_error", message = "The server is overloaded" }
// ///
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

export async function replay(cut) {
  const model = createOpenAICompatible({ name: "p", baseURL: cut.url, apiKey: "dummy" })("m");
  const prompt = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
  const abortSignal = AbortSignal.timeout(cut.timeout * 1000);
  const { stream } = await model.doStream({ prompt, abortSignal });
  let [shown, finishReason] = ["", null];
  for await (const part of stream) {
    cut.deliver(part.type);
    cut.content((shown += part.delta ?? ""));
    if (part.type === "error") cut.note("error", part.error?.message ?? part.error);
    finishReason = part.finishReason?.unified ?? part.finishReason ?? finishReason;
  }
  return finishReason;
}
