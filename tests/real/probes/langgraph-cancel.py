# /// script
# [tool.diffcut]
# package = "langgraph"
# events = ["a", "b", "c", "d"]
# wire = false
# endings = ["abort"]
# ///
"""As the built-in probe, but async: the consumer's task is cancelled while a node is at work."""

import asyncio
from typing import TypedDict

from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, StateGraph

NODES = ["plan", "search", "draft", "send"]


class State(TypedDict):
    texts: list[str]


async def replay(cut):
    events = cut.events
    config = {"configurable": {"thread_id": "t"}}

    async def node(state):
        if cut.aborted:
            consumer.cancel()
            await asyncio.Event().wait()
        return {"texts": [*state["texts"], events[len(state["texts"])]]}

    async def consume():
        async for update in graph.astream({"texts": []}, config, stream_mode="updates"):
            [(name, state)] = update.items()
            cut.deliver(name)
            cut.content(state["texts"])

    builder = StateGraph(State).add_sequence([(name, node) for name in NODES])
    graph = builder.add_edge(START, NODES[0]).compile(checkpointer=MemorySaver())
    consumer = asyncio.create_task(consume())
    await asyncio.wait([consumer])
    checkpoint = await graph.aget_state(config)
    cut.saved(checkpoint.values["texts"])
    cut.note("next", checkpoint.next)
    return "cancelled" if consumer.cancelled() else consumer.result()
