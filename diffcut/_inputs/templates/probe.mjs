// /// script
// dependencies = []
//
// [tool.diffcut]
// package = "PACKAGE"
// events = [{ text = "Hello, " }, { text = "wörld" }, "[DONE]"]
// ///

/** @param {import("./cut.d.ts").Cut} cut */
export async function replay(cut) {
  // Import the SDK above, and replace the `throw` with its call, made the way its users make it:
  //
  //   const client = new Client({ baseURL: cut.url, apiKey: "unused", timeout: cut.timeout * 1000 });
  //   let text = "";
  //   for await (const event of client.stream("Hi", { signal: cut.signal })) {
  //     cut.deliver(event.type); // Each item that the consumer is handed.
  //     text += event.text;
  //     cut.content(text); // All that it has been shown so far.
  //   }
  //   return "finished"; // How the SDK says that the run ended.
  //
  // Let the SDK's exceptions through: diffcut records them.
  throw new Error("This probe does not call the SDK yet. Edit its replay().");
}
