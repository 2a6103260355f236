// /// script
// [tool.diffcut]
// package = "@ag-ui/client"
// description = "An HttpAgent run with one text message"
// streams = ["streams/run.jsonl"]
// error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
// exclude = ["*fatal*"]  # The protocol's conformance streams that are invalid on purpose.
// terminal = ["RUN_FINISHED", "RUN_ERROR"]
// ///
import { HttpAgent } from "@ag-ui/client";

export async function replay(cut) {
  const agent = new HttpAgent({ url: cut.url, threadId: "t", headers: { "x-caller": "probe" } });
  cut.signal.addEventListener("abort", () => agent.abortRun());
  const subscriber = { onEvent: ({ event }) => cut.deliver(event) };
  try {
    const { result, newMessages } = await agent.runAgent({ runId: "r" }, subscriber);
    return { result, newMessages: newMessages.length };
  } finally {
    cut.result({ messages: agent.messages, state: agent.state });
    cut.content(agent.messages.map(shown));
  }
}

/** What a user sees of a message. Ids and metadata are left out, on its tool calls too. */
function shown({ role, content, toolCalls }) {
  return { role, content, toolCalls: toolCalls?.map((call) => call.function) };
}
