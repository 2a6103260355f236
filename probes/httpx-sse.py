# /// script
# dependencies = ["httpx"]
# [tool.diffcut]
# package = "httpx-sse"
# description = "A plain SSE reader on five JSON events"
# streams = ["streams/run.jsonl"]
# error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
# final_event = false  # A reader goes on to the end of the body.
# calls.async.description = "That reader on an async client"
# [tool.diffcut.calls.fields]
# description = "Names and ids too, on a stream with lines that a reader must ignore"
# events = [
#   "id: 1\nevent: start\nretry: 100\ndata: first\n\n",
#   "id: 2\nid: with\u0000NUL\nretry: soon\nunknown: field\ndata: two\ndata: lines\n\n",
#   "id\ndata:  one space: kept\n\n",
#   "id: 4\nevent: end\ndata: last\n\n",
# ]
# ///
import json
from typing import Any

import httpx
from httpx_sse import aconnect_sse, connect_sse

from diffcut import Cut

ASK, HEADERS = {"prompt": "Hello"}, {"x-caller": "probe"}


def replay(cut: Cut) -> object:
    shown: list[object] = []
    http = httpx.Client(timeout=cut.timeout)
    with http, connect_sse(http, "POST", cut.url, json=ASK, headers={**HEADERS}) as source:
        for event in source.iter_sse():
            show(cut, event, shown)
    # SSE has no end mark of its own, so a caller tells a cut by the last event.
    return shown[-1] if shown else None


async def replay_async(cut: Cut) -> object:
    shown: list[object] = []
    http = httpx.AsyncClient(timeout=cut.timeout)
    async with http, aconnect_sse(http, "POST", cut.url, json=ASK, headers={**HEADERS}) as source:
        async for event in source.aiter_sse():
            show(cut, event, shown)
    return shown[-1] if shown else None


replay_fields = replay


def show(cut: Cut, event: Any, shown: list[object]) -> None:
    if not event.data:  # It also yields blocks that only set `retry` or `id`.
        cut.note("an event with no data", True)
        return
    cut.deliver(event)
    shown.append(parsed(event.data))
    cut.content(shown)


def parsed(data: str) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return data
