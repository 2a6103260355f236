// /// script
// dependencies = ["@ai-sdk/openai-compatible"]
// [tool.diffcut]
// package = "ai"
// description = "streamText on a chat completion over HTTP"
// streams = ["streams/chat.jsonl"]
// done = true
// error_event.error = { type = "server_error", message = "The server is overloaded" }
// failure = ["error"]
// ///
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { streamText } from "ai";

export async function replay(cut) {
  const provider = createOpenAICompatible({ name: "p", baseURL: cut.url, apiKey: "dummy" });
  const result = streamText({
    model: provider("m"),
    prompt: "Hello",
    maxRetries: 0,
    timeout: cut.timeout * 1000,
    abortSignal: cut.signal,
    onError: ({ error }) => cut.note("onError", `${error.name}: ${error.message}`),
    onFinish: ({ text }) => cut.saved(text),
  });
  let shown = "";
  for await (const text of result.textStream) {
    cut.deliver(text);
    cut.content((shown += text));
  }
  const finishReason = await result.finishReason;
  cut.result(await result.steps);
  return finishReason;
}
