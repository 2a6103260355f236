// /// script
// [tool.diffcut]
// package = "openai"
// description = "A streamed chat completion"
// streams = ["streams/chat.jsonl"]
// done = true
// ///
import OpenAI from "openai";

export async function replay(cut) {
  const client = new OpenAI({ baseURL: cut.url, apiKey: "dummy", maxRetries: 0 });
  // The client's own timeout covers only the wait for the headers.
  const signal = AbortSignal.timeout(cut.timeout * 1000);
  const request = { model: "m", messages: [{ role: "user", content: "Hello" }], stream: true };
  let [text, finishReason] = ["", null];
  const calls = [];
  for await (const { choices } of await client.chat.completions.create(request, { signal })) {
    cut.deliver(choices.map((choice) => choice.delta.content));
    text += choices[0]?.delta.content ?? "";
    finishReason = choices[0]?.finish_reason ?? finishReason;
    for (const call of choices[0]?.delta.tool_calls ?? []) {
      calls[call.index] = (calls[call.index] ?? "") + (call.function?.arguments ?? "");
    }
    cut.content([text, ...calls]);
  }
  return finishReason;
}
