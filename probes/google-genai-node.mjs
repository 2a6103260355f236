// /// script
// [tool.diffcut]
// package = "@google/genai"
// description = "A streamed Gemini answer"
// streams = ["stock:gemini"]
// ///
import { GoogleGenAI } from "@google/genai";

export async function replay(cut) {
  const httpOptions = { baseUrl: cut.url, timeout: Math.round(cut.timeout * 1000) };
  const { models } = new GoogleGenAI({ apiKey: "dummy", httpOptions });
  let [text, finishReason] = ["", null];
  for await (const chunk of await models.generateContentStream({ model: "m", contents: "Hello" })) {
    cut.deliver(chunk.text);
    cut.content((text += chunk.text ?? ""));
    finishReason = chunk.candidates?.[0]?.finishReason ?? finishReason;
  }
  return finishReason;
}
