"""What a transport and the runner know of each other, and the playing of steps."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from diffcut._scenario.endings import Move
from diffcut._scenario.scenario import Scenario, Step


class Client(Protocol):
    """The other end of one cut, as the runner watches it."""

    def requested(self) -> int:
        """Count a request for the stream, and say how many there have been."""

    def replied(self) -> None:
        """Another request has had its scripted reply."""

    def sent(self) -> None: ...

    def ended(self) -> None:
        """Nothing more will come, whether or not the client can tell."""

    def cannot_serve(self, why: str) -> None: ...

    async def catch_up(self, *, consumer: bool) -> None:
        """Return once the client has read all that was sent, and with `consumer` handed it on."""


class Server(Protocol):
    """Serves one cut."""

    url: str
    port: int

    async def close(self) -> None: ...


class Transport(Protocol):
    """One for a whole run."""

    def serve(self, scenario: Scenario, client: Client) -> Server: ...


class Outlet(Protocol):
    """The open way to a client, down which one stream goes."""

    async def send(self, data: bytes, *, finish: bool) -> None:
        """With `finish`, the stream ends properly in the same write."""

    def close(self, *, reset: bool) -> None: ...


async def play(steps: Sequence[Step], outlet: Outlet, client: Client) -> None:
    for at, step in enumerate(steps):
        if isinstance(step, bytes):
            await outlet.send(step, finish=steps[at + 1] is Move.FINISH)
            client.sent()
        elif step in (Move.WAIT_FOR_READ, Move.WAIT_FOR_CONSUMER):
            await client.catch_up(consumer=step is Move.WAIT_FOR_CONSUMER)
        elif step in (Move.CLOSE, Move.RESET):
            outlet.close(reset=step is Move.RESET)
        elif step is Move.FINISH and not isinstance(steps[at - 1], bytes):
            await outlet.send(b"", finish=True)
    client.ended()
    if steps[-1] is Move.HOLD:
        await asyncio.get_running_loop().create_future()
