// /// script
// [tool.diffcut]
// package = "@mistralai/mistralai"
// description = "A streamed chat completion"
// streams = ["stock:openai-chat"]
// ///
import { Mistral } from "@mistralai/mistralai";

export async function replay(cut) {
  const { chat } = new Mistral({ apiKey: "dummy", serverURL: cut.url, timeoutMs: cut.timeout * 1000 });
  const ask = { model: "m", messages: [{ role: "user", content: "Hello" }], temperature: 0 };
  let [text, finishReason] = ["", null];
  for await (const event of await chat.stream(ask, { headers: { "x-caller": "probe" } })) {
    cut.deliver(event.data);
    const choice = event.data.choices.find((each) => !each.index);
    cut.content((text += choice?.delta.content ?? ""));
    finishReason = choice?.finishReason ?? finishReason;
  }
  return finishReason;
}
