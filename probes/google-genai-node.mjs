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
  const ask = { model: "m", contents: "Hello", config: { systemInstruction: "Be brief.", seed: 7 } };
  let [text, finishReason] = ["", null];
  for await (const chunk of await models.generateContentStream(ask)) {
    cut.deliver(chunk);
    cut.content((text += chunk.text ?? ""));
    finishReason = chunk.candidates?.[0]?.finishReason ?? finishReason;
  }
  return finishReason;
}
