// /// script
// [tool.diffcut]
// package = "openai"
// streams = ["stock:openai-chat"]
// imports = ["app"]
// ///
import { ask } from "./app/chat.js";

export function replay(cut) {
  return ask("Hello", cut.content, { baseURL: cut.url, apiKey: "dummy", timeout: cut.timeout * 1000 });
}
