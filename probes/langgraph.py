# /// script
# requires-python = ">=3.10"
# [tool.diffcut]
# package = "langgraph"
# description = "A graph of four nodes, closed after k: the checkpoint must hold what was seen"
# streams = ["streams/nodes.jsonl"]
# wire = false
# error_event = { error = "The node is overloaded" }
# endings = ["abort"]
# calls.async.description = "That graph through .astream()"
# ///
from contextlib import aclosing, closing
from typing import Any, TypedDict

from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, StateGraph

from diffcut import Cut

NODES = ["plan", "search", "draft", "send"]
CONFIG = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    texts: list[str]


def replay(cut: Cut) -> object:
    graph = graph_of(cut.events)
    try:
        with closing(graph.stream({"texts": []}, CONFIG, stream_mode="updates")) as updates:
            while not cut.aborted and (update := next(updates, None)):
                show(cut, update)
    finally:
        look_at(cut, graph.get_state(CONFIG))
    return "closed" if cut.aborted else "finished"


async def replay_async(cut: Cut) -> object:
    graph = graph_of(cut.events)
    try:
        async with aclosing(graph.astream({"texts": []}, CONFIG, stream_mode="updates")) as updates:
            while not cut.aborted and (update := await anext(updates, None)):
                show(cut, update)
    finally:
        look_at(cut, await graph.aget_state(CONFIG))
    return "closed" if cut.aborted else "finished"


def graph_of(events: list[Any]) -> Any:
    def node(state: State) -> State:
        # Under the clean ending, the node that finds no event left fails.
        event = events[len(state["texts"])]
        if isinstance(event, dict):
            raise RuntimeError(event["error"])
        return {"texts": [*state["texts"], event]}

    builder = StateGraph(State).add_sequence([(name, node) for name in NODES])
    return builder.add_edge(START, NODES[0]).compile(checkpointer=MemorySaver())


def show(cut: Cut, update: Any) -> None:
    cut.deliver(update)
    cut.content(next(iter(update.values()))["texts"])


def look_at(cut: Cut, checkpoint: Any) -> None:
    cut.result(checkpoint.values)
    cut.saved(checkpoint.values.get("texts"))
    cut.note("next", checkpoint.next)
