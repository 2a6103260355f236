// /// script
// dependencies = ["zod"]
// [tool.diffcut]
// package = "@ai-sdk/anthropic"
// description = "The AI SDK's provider alone, turning a message into model parts"
// streams = ["stock:anthropic"]
// terminal = ["error", "text-end", "reasoning-end", "tool-input-end", "tool-call", "finish"]
// failure = ["error"]
// ///
import { createAnthropic } from "@ai-sdk/anthropic";

const providerAt = (cut) => createAnthropic({ baseURL: cut.url, apiKey: "dummy" });

export async function replay(cut) {
  const prompt = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
  const tools = [{ type: "function", name: "pay", inputSchema: { type: "object" } }];
  const abortSignal = AbortSignal.timeout(cut.timeout * 1000);
  const settings = { temperature: 0, maxOutputTokens: 100, headers: { "x-caller": "probe" } };
  const { stream } = await providerAt(cut)("m").doStream({ prompt, tools, abortSignal, ...settings });
  let [shown, finishReason] = ["", null];
  for await (const part of stream) {
    cut.deliver(part);
    cut.content((shown += part.delta ?? ""));
    finishReason = part.finishReason?.unified ?? part.finishReason ?? finishReason;
  }
  return finishReason;
}
