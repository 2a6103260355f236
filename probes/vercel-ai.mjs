// /// script
// [tool.diffcut]
// package = "ai"
// description = "streamText on a model whose parts stop early: onFinish must get what was shown"
// streams = ["streams/parts.jsonl"]
// wire = false
// error_event = { type = "error", error = "The model is overloaded" }
// failure = ["error"]
// ///
import { setImmediate } from "node:timers/promises";
import { streamText } from "ai";

export async function replay(cut) {
  const { events, signal } = cut;
  async function* parts(abortSignal) {
    // As over a network: one part at a time, and none after an abort.
    for (const part of events) yield await setImmediate(part, { signal: abortSignal });
  }
  const doStream = async ({ abortSignal }) => ({ stream: ReadableStream.from(parts(abortSignal)) });
  const model = { specificationVersion: "v3", provider: "p", modelId: "m", doStream };
  cut.note("onFinish", false);
  const onFinish = ({ text }) => {
    cut.note("onFinish", true);
    cut.saved(text);
  };
  const onError = ({ error }) => cut.note("onError", error.name ?? error);
  const result = streamText({ model, prompt: "Hello", abortSignal: signal, onFinish, onError });
  let shown = "";
  for await (const text of result.textStream) {
    cut.deliver(text);
    cut.content((shown += text));
  }
  const finishReason = await result.finishReason;
  cut.result(await result.steps);
  return finishReason;
}
