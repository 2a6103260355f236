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
// calls.tools.description = "That provider on two tool calls, one split inside a number"
// calls.tools.edits = "named"
// calls.tools.streams = ["streams/chat-tools.jsonl"]
// ///
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

export async function replay(cut) {
  const model = createOpenAICompatible({ name: "p", baseURL: cut.url, apiKey: "dummy" })("m");
  const prompt = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
  const abortSignal = AbortSignal.timeout(cut.timeout * 1000);
  const settings = { temperature: 0, maxOutputTokens: 100, headers: { "x-caller": "probe" } };
  const { stream } = await model.doStream({ prompt, abortSignal, ...settings });
  let [shown, finishReason] = ["", null];
  for await (const part of stream) {
    cut.deliver(part);
    cut.content((shown += part.delta ?? ""));
    finishReason = part.finishReason?.unified ?? part.finishReason ?? finishReason;
  }
  return finishReason;
}

export { replay as replay_tools };
