# /// script
# dependencies = ["httpx"]
# [tool.diffcut]
# package = "httpx-sse"
# description = "A plain SSE reader on five JSON events"
# streams = ["streams/run.jsonl"]
# error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
# final_event = false  # A reader goes on to the end of the body.
# ///
import json

import httpx
from httpx_sse import connect_sse

from diffcut import Cut


def replay(cut: Cut) -> object:
    payloads = []
    with httpx.Client(timeout=cut.timeout) as http, connect_sse(http, "GET", cut.url) as source:
        for event in source.iter_sse():
            if event.data:  # It also yields blocks that only set `retry` or `id`.
                payloads.append(parsed(event.data))
                cut.deliver(payloads[-1])
                cut.content(payloads)
    # SSE has no end mark of its own, so a caller tells a cut by the last event.
    return payloads[-1] if payloads else None


def parsed(data: str) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return data
