# /// script
# [tool.diffcut]
# package = "langgraph"
# description = "A graph of four nodes, closed after k: the checkpoint must hold what was seen"
# streams = ["streams/nodes.jsonl"]
# wire = false
# error_event = { error = "The node is overloaded" }
# endings = ["abort"]
# ///
from contextlib import closing
from typing import TypedDict

from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, StateGraph

from diffcut import Cut

NODES = ["plan", "search", "draft", "send"]


class State(TypedDict):
    texts: list[str]


def replay(cut: Cut) -> object:
    events = cut.events

    def node(state: State) -> State:
        # Under the clean ending, the node that finds no event left fails.
        event = events[len(state["texts"])]
        if isinstance(event, dict):
            raise RuntimeError(event["error"])
        return {"texts": [*state["texts"], event]}

    builder = StateGraph(State).add_sequence([(name, node) for name in NODES])
    graph = builder.add_edge(START, NODES[0]).compile(checkpointer=MemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    try:
        with closing(graph.stream({"texts": []}, config, stream_mode="updates")) as updates:
            while not cut.aborted and (update := next(updates, None)):
                [(name, state)] = update.items()
                cut.deliver(name)
                cut.content(state["texts"])
    finally:
        checkpoint = graph.get_state(config)
        cut.saved(checkpoint.values.get("texts"))
        cut.note("next", checkpoint.next)
    return "closed" if cut.aborted else "finished"
