# /// script
# dependencies = ["brotli"]
# [tool.diffcut]
# package = "aiohttp"
# description = "A download, read in pieces"
# streams = ["stock:body"]
# body = true
# ///
import aiohttp

from diffcut import Cut

HEADERS = {"x-caller": "probe"}


async def replay(cut: Cut) -> None:
    session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=cut.timeout))
    async with session, session.get(cut.url, headers=HEADERS, raise_for_status=True) as response:
        async for piece in response.content.iter_any():
            cut.deliver(piece)
