// /// script
// dependencies = ["zod"]
// [tool.diffcut]
// package = "@openai/agents"
// description = "A streamed run of an agent, on the Responses API"
// streams = ["stock:openai-responses"]
// calls.chat.description = "Such a run on chat completions"
// calls.chat.streams = ["stock:openai-chat"]
// ///
import { Agent, OpenAIProvider, Runner, setTracingDisabled } from "@openai/agents";

setTracingDisabled(true);

export async function replay(cut, useResponses = true) {
  const modelProvider = new OpenAIProvider({ baseURL: cut.url, apiKey: "dummy", useResponses });
  const agent = new Agent({ name: "a", instructions: "Be brief.", model: "m" });
  const signal = AbortSignal.timeout(cut.timeout * 1000);
  const run = await new Runner({ modelProvider }).run(agent, "Hello", { stream: true, maxTurns: 1, signal });
  let text = "";
  for await (const { type, data } of run) {
    if (type !== "raw_model_stream_event") continue;
    cut.deliver(data);
    cut.content((text += data.type === "output_text_delta" ? data.delta : ""));
  }
  await run.completed;
  signal.throwIfAborted(); // An aborted run only ends early.
  cut.result({ output: run.finalOutput, items: run.output, usage: run.state.usage });
  return run.finalOutput !== undefined;
}

export const replay_chat = (cut) => replay(cut, false);
