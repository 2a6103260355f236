// /// script
// [tool.diffcut]
// package = "@anthropic-ai/sdk"
// description = "A message with text and a tool call, through .stream() and finalMessage()"
// streams = ["streams/message.jsonl"]
// event_names = "type"
// error_event = { type = "error", error = { type = "overloaded_error", message = "Overloaded" } }
// keep_alive = { type = "ping" }
// calls.listeners.description = "That message through the helper's listeners"
// calls.twice.description = "Two such messages on one client, through .create()"
// calls.twice.edits = "named"
// ///
import Anthropic from "@anthropic-ai/sdk";

const tools = [{ name: "pay", input_schema: { type: "object" } }];
const ASK = { model: "m", max_tokens: 100, messages: [{ role: "user", content: "Hello" }], tools };
const clientFor = (cut) => new Anthropic({ baseURL: cut.url, apiKey: "dummy", maxRetries: 0 });
// The client's own timeout covers only the wait for the headers.
const options = (cut) => ({ signal: AbortSignal.timeout(cut.timeout * 1000), headers: { "x-caller": "probe" } });

export async function replay(cut) {
  const stream = clientFor(cut).messages.stream(ASK, options(cut));
  for await (const event of stream) cut.deliver(event);
  const message = await stream.finalMessage();
  cut.result(message);
  cut.content(message.content.map((block) => block?.text ?? block?.thinking ?? block?.input));
  return message.stop_reason;
}

export async function replay_listeners(cut) {
  const stream = clientFor(cut).messages.stream(ASK, options(cut));
  for (const name of ["text", "thinking", "signature", "citation", "inputJson", "contentBlock", "message"]) {
    stream.on(name, (...values) => (cut.aborted ? stream.abort() : cut.deliver({ type: name, values })));
  }
  let text = "";
  stream.on("text", (delta) => cut.content((text += delta)));
  cut.result(await stream.finalMessage());
  return (await stream.finalMessage()).stop_reason;
}

export async function replay_twice(cut) {
  const [client, shown, stopReasons] = [clientFor(cut), ["", ""], [null, null]];
  for (const call of [0, 1]) {
    const stream = await client.messages.create({ ...ASK, stream: true }, options(cut));
    for await (const event of stream) {
      cut.deliver(event);
      const { delta } = event;
      shown[call] += delta?.text ?? delta?.thinking ?? delta?.partial_json ?? "";
      stopReasons[call] ??= delta?.stop_reason ?? null;
      cut.content(shown);
    }
  }
  return stopReasons;
}
