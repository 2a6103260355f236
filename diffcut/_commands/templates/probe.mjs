// /// script
// dependencies = []
//
// [tool.diffcut]
// package = "PACKAGE"
// events = [{ text = "Hello, " }, { text = "wörld" }, "[DONE]"]
// # error_event = { error = "Overloaded" }  # Write this as the real server would send it.
// failure = []  # What replay() returns when the SDK says that the run failed, such as "error".
// ///

/** @param {import("./cut.d.ts").Cut} cut */
export async function replay(cut) {
  // Import the SDK above, and replace the `throw` with its call, made the way its users make it:
  //
  //   const client = new Client({ baseURL: cut.url, apiKey: "unused", timeout: cut.timeout * 1000 });
  //   const stream = client.stream("Hi", { signal: cut.signal });
  //   for await (const event of stream) cut.deliver(event); // Each item, whole, as the SDK hands it over.
  //   const final = await stream.finalMessage();
  //   cut.result(final); // What the SDK assembles at the end.
  //   return final.finishReason;
  //
  // If the SDK assembles nothing, pass the text so far to cut.content inside the loop.
  //
  // Return the SDK's own sign that the answer is complete, such as a finish reason or a status.
  // A constant would make every cut look silent, and the text would make every cut look reported.
  // Let the SDK's exceptions through: diffcut records them.
  throw new Error("This probe does not call the SDK yet. Edit its replay().");
}
