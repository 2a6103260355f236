import OpenAI from "openai";
import { AnswerInterrupted } from "./errors.js";

export async function ask(question, show, settings) {
  const request = { model: "m", messages: [{ role: "user", content: question }], stream: true };
  let [text, finishReason] = ["", null];
  try {
    for await (const chunk of await new OpenAI(settings).chat.completions.create(request)) {
      text += chunk.choices[0].delta.content ?? "";
      finishReason = chunk.choices[0].finish_reason;
      show(text);
    }
  } catch (error) {
    throw error.code === "ERR_STREAM_PREMATURE_CLOSE" ? new AnswerInterrupted() : error;
  }
  return finishReason;
}
