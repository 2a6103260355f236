// /// script
// [tool.diffcut]
// package = "undici"
// description = "A download with fetch, read in pieces"
// streams = ["stock:body"]
// body = true
// calls.retry.description = "A download with the agent that resumes after a failure"
// ///
import { Agent, RetryAgent, fetch, request } from "undici";

const headers = { "x-caller": "probe" };
const agent = (cut) => new Agent({ headersTimeout: cut.timeout * 1000, bodyTimeout: cut.timeout * 1000 });

export async function replay(cut) {
  const response = await fetch(cut.url, { headers, dispatcher: agent(cut) });
  if (!response.ok) throw new Error(`the status is ${response.status}`);
  for await (const piece of response.body) cut.deliver(piece);
}

export async function replay_retry(cut) {
  const dispatcher = new RetryAgent(agent(cut), { minTimeout: 10, maxRetries: 2 });
  const { statusCode, body } = await request(cut.url, { headers, dispatcher });
  if (statusCode >= 300) throw new Error(`the status is ${statusCode}: ${await body.text()}`);
  for await (const piece of body) cut.deliver(piece);
}
