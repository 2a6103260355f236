// /// script
// dependencies = ["zod"]
// [tool.diffcut]
// package = "@ai-sdk/openai"
// description = "The AI SDK's provider alone, turning a Responses stream into model parts"
// streams = ["stock:openai-responses"]
// terminal = ["error", "text-end", "reasoning-end", "tool-input-end", "tool-call", "finish"]
// failure = ["error"]
// calls.chat.description = "That provider on a chat completion"
// calls.chat.streams = ["stock:openai-chat"]
// ///
import { createOpenAI } from "@ai-sdk/openai";

const providerAt = (cut) => createOpenAI({ baseURL: cut.url, apiKey: "dummy" });

export async function replay(cut, model = providerAt(cut).responses("m")) {
  const prompt = [{ role: "user", content: [{ type: "text", text: "Hello" }] }];
  const tools = [{ type: "function", name: "pay", inputSchema: { type: "object" } }];
  const abortSignal = AbortSignal.timeout(cut.timeout * 1000);
  const settings = { temperature: 0, maxOutputTokens: 100, headers: { "x-caller": "probe" } };
  const { stream } = await model.doStream({ prompt, tools, abortSignal, ...settings });
  let [shown, finishReason] = ["", null];
  for await (const part of stream) {
    cut.deliver(part);
    cut.content((shown += part.delta ?? ""));
    finishReason = part.finishReason?.unified ?? part.finishReason ?? finishReason;
  }
  return finishReason;
}

export const replay_chat = (cut) => replay(cut, providerAt(cut).chat("m"));
