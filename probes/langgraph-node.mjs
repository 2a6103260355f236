// /// script
// dependencies = ["@langchain/core"]
// [tool.diffcut]
// package = "@langchain/langgraph"
// description = "A graph of four nodes, aborted after k: the checkpoint must hold what was seen"
// streams = ["streams/nodes.jsonl"]
// wire = false
// error_event = { error = "The node is overloaded" }
// endings = ["abort"]
// ///
import { setImmediate } from "node:timers/promises";
import { Annotation, MemorySaver, START, StateGraph } from "@langchain/langgraph";

const NODES = ["plan", "search", "draft", "send"];

export async function replay(cut) {
  const { events, signal } = cut;
  async function node({ texts }) {
    await setImmediate(); // A real node waits for I/O, so the consumer keeps up.
    if (texts.length === events.length) throw new Error("no event is left for this node");
    if (events[texts.length].error) throw new Error(events[texts.length].error);
    return { texts: [...texts, events[texts.length]] };
  }
  const graph = new StateGraph(Annotation.Root({ texts: Annotation() }))
    .addSequence(NODES.map((name) => [name, node]))
    .addEdge(START, NODES[0])
    .compile({ checkpointer: new MemorySaver() });
  const config = { configurable: { thread_id: "t" } };
  try {
    const updates = await graph.stream({ texts: [] }, { ...config, signal, streamMode: "updates" });
    for await (const update of updates) {
      cut.deliver(update);
      cut.content(Object.values(update)[0].texts);
    }
    return "finished";
  } finally {
    const checkpoint = await graph.getState(config);
    cut.result(checkpoint.values);
    cut.saved(checkpoint.values.texts);
    cut.note("next", checkpoint.next);
  }
}
