// /// script
// dependencies = ["rxjs@7"]
// [tool.diffcut]
// package = "@ag-ui/client"
// description = "A run that fails midway: what verifyEvents accepts, it must accept once compacted"
// streams = ["streams/tools.jsonl"]
// error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
// wire = false
// ///
import { compactEvents, verifyEvents } from "@ag-ui/client";
import { from, lastValueFrom, toArray } from "rxjs";

const verify = (events) => lastValueFrom(from(events).pipe(verifyEvents(false), toArray()));

export async function replay(cut) {
  const events = [];
  for (const event of cut.events) {
    if (cut.aborted) break;
    cut.deliver(event);
    events.push(event);
  }
  if (events.at(-1)?.type !== "RUN_ERROR") events.push({ type: "RUN_ERROR", message: "cut" });
  await verify(events);
  const compacted = compactEvents(events);
  cut.note("compacted", compacted);
  await verify(compacted).catch((error) => cut.violate(error.message));
}
