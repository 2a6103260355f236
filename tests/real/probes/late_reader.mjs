// /// script
// [tool.diffcut]
// package = "node-fetch"
// streams = ["stock:body"]
// ///
import fetch from "node-fetch";
export async function replay(cut) {
  const response = await fetch(cut.url, { signal: AbortSignal.timeout(cut.timeout * 1000) });
  await new Promise((resolve) => setTimeout(resolve, 200));
  cut.content(await response.arrayBuffer());
  return response.status;
}
