// /// script
// dependencies = ["@langchain/core"]
// [tool.diffcut]
// package = "@langchain/openai"
// description = "A chat model's .stream(), with its chunks added up"
// streams = ["stock:openai-chat"]
// calls.responses.description = "That model on the Responses API"
// calls.responses.streams = ["stock:openai-responses"]
// ///
import { ChatOpenAI } from "@langchain/openai";

// A message's own JSON form has only what its constructor was given.
const fieldsOf = (message) => Object.fromEntries(Object.entries(message).filter(([key]) => !key.startsWith("lc_")));

export async function replay(cut, useResponsesApi = false) {
  const configuration = { baseURL: cut.url, defaultHeaders: { "x-caller": "probe" } };
  const model = new ChatOpenAI({ model: "m", apiKey: "dummy", maxRetries: 0, configuration, useResponsesApi });
  let whole;
  for await (const chunk of await model.stream("Hello", { signal: AbortSignal.timeout(cut.timeout * 1000) })) {
    cut.deliver(fieldsOf(chunk));
    whole = whole?.concat(chunk) ?? chunk;
    cut.content(whole.text);
  }
  cut.result(whole && fieldsOf(whole));
  return whole?.response_metadata.finish_reason ?? whole?.response_metadata.status ?? null;
}

export const replay_responses = (cut) => replay(cut, true);
