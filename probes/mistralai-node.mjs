// /// script
// [tool.diffcut]
// package = "@mistralai/mistralai"
// description = "A streamed chat completion"
// streams = ["stock:openai-chat"]
// ///
import { HTTPClient, Mistral } from "@mistralai/mistralai";

export async function replay(cut) {
  // The client's own timeout is lost if Node collects its copy of the request.
  const signal = AbortSignal.timeout(cut.timeout * 1000);
  const httpClient = new HTTPClient({ fetcher: (request) => fetch(request, { signal }) });
  const { chat } = new Mistral({ apiKey: "dummy", serverURL: cut.url, httpClient });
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
