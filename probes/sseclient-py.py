# /// script
# dependencies = ["requests"]
# [tool.diffcut]
# package = "sseclient-py"
# description = "A plain SSE reader on five JSON events"
# streams = ["streams/run.jsonl"]
# error_event = { type = "RUN_ERROR", message = "The agent is overloaded" }
# final_event = false  # A reader goes on to the end of the body.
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

import requests
from sseclient import SSEClient

from diffcut import Cut


def replay(cut: Cut) -> object:
    shown: list[object] = []
    with requests.get(cut.url, stream=True, timeout=cut.timeout) as response:
        # The reader takes only the body, so all else is its caller's to check.
        if not response.ok or response.headers["content-type"].endswith(("json", "html")):
            raise requests.HTTPError(response.text)
        for event in SSEClient(response.iter_content(None)).events():
            cut.deliver(event)
            shown.append(parsed(event.data))
            cut.content(shown)
    # SSE has no end mark of its own, so a caller tells a cut by the last event.
    return shown[-1] if shown else None


replay_fields = replay


def parsed(data: str) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return data
