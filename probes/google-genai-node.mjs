// /// script
// [tool.diffcut]
// package = "@google/genai"
// description = "A streamed Gemini answer"
// streams = ["stock:gemini"]
// calls.chat.description = "A chat's streamed answer, and the history that it keeps"
// calls.chat.edits = "named"
// ///
import { GoogleGenAI } from "@google/genai";

const ASK = { model: "m", config: { systemInstruction: "Be brief.", seed: 7 } };
const clientFor = (cut) => new GoogleGenAI({ apiKey: "dummy", httpOptions: { baseUrl: cut.url, timeout: Math.round(cut.timeout * 1000) } });

export async function replay(cut) {
  return read(cut, await clientFor(cut).models.generateContentStream({ ...ASK, contents: "Hello" }));
}

export async function replay_chat(cut) {
  const chat = clientFor(cut).chats.create(ASK);
  const finishReason = await read(cut, await chat.sendMessageStream({ message: "Hello" }));
  cut.result({ history: chat.getHistory(), curated: chat.getHistory(true) });
  return finishReason;
}

async function read(cut, chunks) {
  let [text, finishReason] = ["", null];
  for await (const chunk of chunks) {
    cut.deliver(chunk);
    cut.content((text += chunk.text ?? ""));
    finishReason = chunk.candidates?.[0]?.finishReason ?? finishReason;
  }
  return finishReason;
}
