// /// script
// [tool.diffcut]
// package = "openai"
// description = "A streamed chat completion"
// streams = ["streams/chat.jsonl"]
// done = true
// error_event.error = { type = "server_error", message = "The server is overloaded" }
// calls.twice.description = "Two streamed chat completions on one client"
// calls.twice.edits = "named"
// calls.helper.description = "A chat completion through .stream() and finalChatCompletion()"
// calls.tools.description = "Two tool calls through .stream(), one split inside a number"
// calls.tools.edits = "named"
// calls.tools.streams = ["streams/chat-tools.jsonl"]
// ///
import OpenAI from "openai";

const ASK = { model: "m", messages: [{ role: "user", content: "Hello" }], temperature: 0, stream: true };
const clientFor = (cut) => new OpenAI({ baseURL: cut.url, apiKey: "dummy", maxRetries: 0 });
// The client's own timeout covers only the wait for the headers.
const options = (cut) => ({ signal: AbortSignal.timeout(cut.timeout * 1000), headers: { "x-caller": "probe" } });

export async function replay(cut, client = clientFor(cut), shown = [""]) {
  return await read(cut, await client.chat.completions.create(ASK, options(cut)), shown);
}

export async function replay_twice(cut) {
  const [client, shown] = [clientFor(cut), [""]];
  return [await replay(cut, client, shown), await replay(cut, client, shown)];
}

export async function replay_helper(cut) {
  const stream = clientFor(cut).chat.completions.stream(ASK, options(cut));
  await read(cut, stream, [""]);
  const completion = await stream.finalChatCompletion();
  cut.result(completion);
  return completion.choices[0].finish_reason;
}

export { replay_helper as replay_tools };

/** `shown` has the text, and then each tool call's arguments. Returns the finish reason. */
async function read(cut, chunks, shown) {
  let finishReason = null;
  for await (const chunk of chunks) {
    cut.deliver(chunk);
    const choice = chunk.choices?.find((each) => !each.index);
    shown[0] += choice?.delta?.content ?? "";
    finishReason = choice?.finish_reason ?? finishReason;
    for (const call of choice?.delta?.tool_calls ?? []) {
      const at = (call.index ?? 0) + 1;
      shown[at] = (shown[at] ?? "") + (call.function?.arguments ?? "");
    }
    cut.content(shown);
  }
  return finishReason;
}
