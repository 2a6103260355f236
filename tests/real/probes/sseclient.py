# /// script
# [tool.diffcut]
# package = "sseclient"
# events = ["a", "b", "[DONE]"]
# timeout = 1
# ///
from sseclient import SSEClient


def replay(cut):
    shown = []
    for event in SSEClient(cut.url, timeout=cut.timeout, retry=10):
        if event.data == "[DONE]":
            return event.data
        cut.deliver(event.data)
        shown.append(event.data)
        cut.content(shown)
    return None
