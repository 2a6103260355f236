// /// script
// [tool.diffcut]
// package = "openai"
// description = "A Responses stream with a function call, and its finalResponse()"
// streams = ["streams/response.jsonl"]
// event_names = "type"
// failure = ["failed"]
// error_event.type = "error"
// error_event.error = { type = "server_error", message = "The server is overloaded" }
// [tool.diffcut.calls.flat]
// description = "That stream, with an error event as the API reference has it"
// edits = false
// error_event = { type = "error", code = "server_error", message = "The server is overloaded" }
// ///
import OpenAI from "openai";

export async function replay(cut) {
  const client = new OpenAI({ baseURL: cut.url, apiKey: "dummy", maxRetries: 0 });
  // The client's own timeout covers only the wait for the headers.
  const signal = AbortSignal.timeout(cut.timeout * 1000);
  const stream = client.responses.stream({ model: "m", input: "Hello" }, { signal });
  for await (const event of stream) cut.deliver(event);
  const response = await stream.finalResponse();
  cut.result(response);
  cut.content(response.output.map((item) => item.arguments ?? item.content?.map((part) => part.text)));
  return response.status;
}

export { replay as replay_flat };
