# /// script
# [tool.diffcut]
# package = "langgraph-sdk"
# description = "A streamed run on a LangGraph server"
# streams = ["streams/graph-run.sse"]
# final_event = false  # A run's stream has no end mark.
# error_event = "event: error\ndata: {\"error\": \"Overloaded\", \"message\": \"Try later\"}\n\n"
# calls.async.description = "That run on the async client"
# calls.async.edits = "named"
# ///
from typing import Any

from langgraph_sdk import get_client, get_sync_client

from diffcut import Cut

OPTIONS = {"api_key": "dummy", "headers": {"x-caller": "probe"}}
ASK = {"input": {"question": "Hello"}, "stream_mode": ["messages-tuple", "values"]}


def replay(cut: Cut) -> object:
    shown: list[object] = []
    client = get_sync_client(url=cut.url, timeout=cut.timeout, **OPTIONS)
    for part in client.runs.stream("t", "agent", **ASK):
        show(cut, part, shown)
    return shown[-1] if shown else None


async def replay_async(cut: Cut) -> object:
    shown: list[object] = []
    async with get_client(url=cut.url, timeout=cut.timeout, **OPTIONS) as client:
        async for part in client.runs.stream("t", "agent", **ASK):
            show(cut, part, shown)
    return shown[-1] if shown else None


def show(cut: Cut, part: Any, shown: list[object]) -> None:
    cut.deliver(part._asdict())
    if part.data is not None:  # It also yields blocks that only set `retry` or `id`.
        shown.append(part.data)
        cut.content(shown)
