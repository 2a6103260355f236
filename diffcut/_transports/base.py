"""What a transport and the runner know of each other, and the playing of steps."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from diffcut._cases.requests import Request
from diffcut._cases.responder import Responder
from diffcut._model.endings import FAILURES, Move, Repeat, Step


class Client(Protocol):
    """The other end of one cut, as the runner watches it."""

    has_stopped: bool
    """Whether the consumer wants no more."""

    def accepted(self) -> None:
        """The client has opened a connection, which it may never use."""

    def connected(self) -> None:
        """A new connection has brought its first request."""

    def heard(self, request: Request) -> None:
        """Any request or message has arrived."""

    def requested(self) -> AbstractContextManager[None]:
        """Count a request for the stream. Inside, its response is unfinished and open."""

    def replied(self, *, is_refusal: bool) -> None:
        """Another request has had its scripted reply, or an edit's."""

    def ignored(self, message: bytes) -> None:
        """No rule has an answer to this message."""

    def sent(self) -> None: ...

    def holding(self) -> None:
        """The stream stays open from here on, until the client closes it."""

    def keeping_alive(self) -> None:
        """A keep-alive is about to be sent."""

    def caught_up(self) -> None:
        """It has handed on all that it will before the stream breaks off."""

    def is_closing(self) -> None:
        """It has asked to close, and will get no answer."""

    def present(self) -> None:
        """It has not closed the stream, so what is sent next reaches it."""

    def ended(self) -> None:
        """No more of the stream will come, whether or not the client can tell."""

    def cannot_serve(self, why: str) -> None: ...

    def is_at_work(self, pid: int) -> bool:
        """Of a process that the client has started, by the number that it gives itself."""

    def kill(self, pid: int) -> None:
        """End such a process. A number that is not one of the client's is passed over."""

    async def catch_up(self, *, consumer: bool, until_silent: bool = False) -> None:
        """Return once the client has read all that was sent, and with `consumer` handed it on."""

    async def until_idle(self) -> None:
        """Return once the client's process has nothing to do but wait."""


class Address(NamedTuple):
    """Where a probe finds the cut's server."""

    url: str | None = None
    port: int | None = None
    command: str | None = None


class Server(Protocol):
    """Serves one cut."""

    address: Address

    async def close(self) -> None: ...


class Transport(Protocol):
    """One for a whole run."""

    def serve(self, responder: Responder, client: Client, folder: Path) -> Server:
        """`folder` is a path at which the server may make a folder, until it is closed."""


class Outlet(Protocol):
    """The open way to a client, down which one stream goes."""

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        """In one write. With `finish`, the stream ends properly, in that write if it can."""

    async def fail(self, how: Move) -> None:
        """End the stream with one of the `FAILURES`, if the transport's traits say it has that."""

    def close(self, *, reset: bool) -> None: ...

    async def is_closed(self, within: float | None) -> bool:
        """Wait that many seconds, or for ever, for the client to close the stream."""


async def play(steps: Sequence[Step], outlet: Outlet, client: Client) -> None:
    """Return once the stream is over, because either end has finished or closed it."""
    pieces: list[bytes] = []
    for step in steps:
        if isinstance(step, bytes):
            pieces.append(step)
            continue
        if pieces or step is Move.FINISH:
            await outlet.send(pieces, finish=step is Move.FINISH)
            client.sent()
            pieces = []
        if step in (Move.WAIT_FOR_READ, Move.WAIT_FOR_CONSUMER, Move.HOLD_IF_STOPPED):
            await client.catch_up(consumer=step is not Move.WAIT_FOR_READ)
            if step is Move.WAIT_FOR_CONSUMER:
                client.caught_up()
        elif step is Move.LINGER:
            await client.catch_up(consumer=True, until_silent=True)
        elif step in (Move.CLOSE, Move.RESET):
            outlet.close(reset=step is Move.RESET)
        elif isinstance(step, Move) and step in FAILURES:
            await outlet.fail(step)
        elif step is Move.END_IF_GONE:
            if await outlet.is_closed(0):
                break
            client.present()
        is_held = step is Move.HOLD or (step is Move.HOLD_IF_STOPPED and client.has_stopped)
        if is_held or isinstance(step, Repeat):
            client.ended()
            client.holding()
            await _hold(outlet, client, step if isinstance(step, Repeat) else None)
            return
    client.ended()


async def _hold(outlet: Outlet, client: Client, repeat: Repeat | None) -> None:
    while not await outlet.is_closed(repeat.seconds if repeat else None) and repeat:
        client.keeping_alive()
        await outlet.send([repeat.data], finish=False)
        client.sent()


async def cancel_all(tasks: Collection[asyncio.Task[None]]) -> None:
    """Raises what any of them has raised."""
    if running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running)
    for task in tasks:
        if not task.cancelled():
            task.result()


async def is_set(event: asyncio.Event, within: float | None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(within):
            await event.wait()
    return event.is_set()


def reset_on_close(accepted: socket.socket) -> None:
    accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
