// /// script
// [tool.diffcut]
// package = "eventsource"
// later = "resume"
// ///
import { EventSource } from "eventsource";

export function replay(cut) {
  const source = new EventSource(cut.url);
  let text = "";
  return new Promise((resolve) => {
    source.onmessage = ({ data }) => {
      if (data === "[DONE]") return resolve(data);
      cut.deliver(data);
      cut.content((text += data));
    };
  }).finally(() => source.close());
}
