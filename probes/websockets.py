# /// script
# [tool.diffcut]
# package = "websockets"
# description = "The asyncio client, reading five JSON messages until the server closes"
# transport = "websocket"
# streams = ["streams/run.jsonl"]
# final_event = false  # A reader goes on until the socket closes.
# calls.sync.description = "The threading client, on those messages"
# calls.late.description = "The asyncio client, which only begins to read after 0.4 s"
# calls.late.edits = false
# ///
import asyncio
import json
from contextlib import suppress

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect as connect_sync

from diffcut import Cut

# A silent server does not answer a close.
OPTIONS = {"additional_headers": {"x-caller": "probe"}, "close_timeout": 0.2}


async def replay(cut: Cut, pause: float = 0) -> object:
    shown: list[object] = []
    async with connect(cut.url, **OPTIONS) as socket:
        await asyncio.sleep(pause)
        with suppress(ConnectionClosedOK):  # As `async for` does, which takes no timeout.
            while True:
                show(cut, await asyncio.wait_for(socket.recv(), cut.timeout), shown)
    # A clean close says nothing about the answer, so a caller tells a cut by the last message.
    return shown[-1] if shown else None


async def replay_late(cut: Cut) -> object:
    return await replay(cut, pause=0.4)


def replay_sync(cut: Cut) -> object:
    shown: list[object] = []
    with connect_sync(cut.url, **OPTIONS) as socket, suppress(ConnectionClosedOK):
        while True:
            show(cut, socket.recv(cut.timeout), shown)
    return shown[-1] if shown else None


def show(cut: Cut, message: str | bytes, shown: list[object]) -> None:
    cut.deliver(message)
    try:
        shown.append(json.loads(message))
    except ValueError:
        shown.append(message)
    cut.content(shown)
