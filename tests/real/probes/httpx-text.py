# /// script
# [tool.diffcut]
# package = "httpx"
# events = ["one", "two", "three", "four"]
# ///
import httpx


def replay(cut):
    response = httpx.get(cut.url, timeout=cut.timeout)
    cut.content(response.text)
    return response.status_code
