# /// script
# dependencies = ["brotli", "h2", "zstandard"]
# [tool.diffcut]
# package = "httpx"
# description = "A download, read in pieces"
# streams = ["stock:body"]
# body = true
# calls.async.description = "That download on the async client"
# calls.http2.description = "That download over HTTP/2"
# calls.http2.transport = "http2"
# ///
import httpx

from diffcut import Cut

HEADERS = {"x-caller": "probe"}


def replay(cut: Cut) -> None:
    download(cut, httpx.Client(timeout=cut.timeout))


def replay_http2(cut: Cut) -> None:
    download(cut, httpx.Client(timeout=cut.timeout, http1=False, http2=True))


async def replay_async(cut: Cut) -> None:
    client = httpx.AsyncClient(timeout=cut.timeout)
    async with client, client.stream("GET", cut.url, headers=HEADERS) as response:
        response.raise_for_status()
        async for piece in response.aiter_bytes():
            cut.deliver(piece)


def download(cut: Cut, client: httpx.Client) -> None:
    with client, client.stream("GET", cut.url, headers=HEADERS) as response:
        response.raise_for_status()
        for piece in response.iter_bytes():
            cut.deliver(piece)
