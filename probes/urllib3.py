# /// script
# dependencies = ["brotli"]
# [tool.diffcut]
# package = "urllib3"
# description = "A download, read in pieces"
# streams = ["stock:body"]
# body = true
# ///
import urllib3

from diffcut import Cut

HEADERS = {"x-caller": "probe", **urllib3.make_headers(accept_encoding=True)}


def replay(cut: Cut) -> object:
    pool = urllib3.PoolManager(timeout=cut.timeout, headers=HEADERS)
    with pool.request("GET", cut.url, preload_content=False) as response:
        for piece in response.stream(4096, decode_content=True) if response.status == 200 else ():
            cut.deliver(piece)
        return response.status
