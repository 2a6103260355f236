// /// script
// [tool.diffcut]
// package = "openai"
// description = "A Responses stream with a function call, and its finalResponse()"
// streams = ["streams/response.jsonl"]
// event_names = "type"
// failure = ["failed"]
// error_event = { type = "error", code = "server_error", message = "The server is overloaded" }
// ///
import OpenAI from "openai";

export async function replay(cut) {
  const client = new OpenAI({ baseURL: cut.url, apiKey: "dummy", maxRetries: 0 });
  // The client's own timeout covers only the wait for the headers.
  const signal = AbortSignal.timeout(cut.timeout * 1000);
  const stream = client.responses.stream({ model: "m", input: "Hello" }, { signal });
  for await (const event of stream) cut.deliver(event.type);
  const { output, status } = await stream.finalResponse();
  cut.content(output.map((item) => item.arguments ?? item.content?.map((part) => part.text)));
  return status;
}
