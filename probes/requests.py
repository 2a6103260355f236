# /// script
# [tool.diffcut]
# package = "requests"
# description = "A download, read in pieces"
# streams = ["stock:body"]
# body = true
# calls.whole.description = "A download, read at once"
# ///
import requests

from diffcut import Cut

HEADERS = {"x-caller": "probe"}


def replay(cut: Cut) -> None:
    with requests.get(cut.url, headers=HEADERS, timeout=cut.timeout, stream=True) as response:
        response.raise_for_status()
        for piece in response.iter_content(4096):
            cut.deliver(piece)


def replay_whole(cut: Cut) -> None:
    response = requests.get(cut.url, headers=HEADERS, timeout=cut.timeout)
    response.raise_for_status()
    cut.content(response.content)
