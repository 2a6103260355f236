// /// script
// [tool.diffcut]
// package = "eventsource"
// description = "An EventSource, which resumes after a cut"
// later = "resume"
// events = [
//   "id: 1\nretry: 10\ndata: Grüße\n\n",
//   "id: 2\ndata: two\ndata: lines\n\n",
//   "id: 3\nevent: note\ndata: 東京 🌍\n\n",
//   "id: 4\ndata: last\n\n",
// ]
// ///
import { EventSource } from "eventsource";

export function replay(cut) {
  const source = new EventSource(cut.url);
  const shown = [];
  let timer;
  return new Promise((resolve, reject) => {
    // It tries again for ever, and waits 3 s for that until the stream has set another time.
    timer = setTimeout(() => reject(new DOMException("No last event came", "TimeoutError")), cut.timeout * 1000 + 3000);
    const show = ({ type, data, lastEventId }) => {
      if (cut.aborted) return resolve("aborted");
      cut.deliver({ event: type, data, lastEventId });
      shown.push(data);
      cut.content(shown);
      if (data === "last") resolve(data);
    };
    for (const name of ["message", "note"]) source.addEventListener(name, show);
    source.onerror = ({ code, message, data }) => {
      if (data !== undefined || source.readyState === source.CLOSED) reject(Object.assign(new Error(data ?? message), { code }));
    };
  }).finally(() => (clearTimeout(timer), source.close()));
}
