"""The course of a cut on a transport where both ends send messages.

The server answers the client's messages until the stream is due. It starts the stream only once
the client has nothing left to do, so that no cut depends on which of the two was quicker.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from diffcut._cases.requests import MESSAGE, Request, UnanswerableError
from diffcut._cases.responder import Answer, Responder
from diffcut._transports.base import Client, Outlet, play

_MOST_ROUNDS = 20
"""Of replies before the stream starts anyway, for a client that answers every reply."""


class Link(Outlet, Protocol):
    messages: asyncio.Queue[bytes | None]
    """The client's. None says that no more will come."""

    async def reply(self, body: bytes) -> None:
        """Send one message, unless the stream has stopped inside one of its own."""

    async def take_in(self) -> None:
        """Return once all that the client has sent so far is in `messages`."""

    def begin(self, stream: Answer) -> None:
        """The stream starts."""


async def converse(
    link: Link, opening: Request, greeting: Answer | None, responder: Responder, client: Client
) -> None:
    """Return once the stream is over, or the client has left without asking for it."""

    async def send(answer: Answer) -> None:
        if answer.body:
            await link.reply(answer.body)
        client.replied(is_refusal=answer.is_refusal)

    async def answer_to(body: bytes) -> Request | None:
        """Returns the message if it asks for the stream."""
        message = replace(opening, method=MESSAGE, body=body)
        answer = responder.answer_message(message)
        if answer is None:
            client.ignored(body)
        elif not answer.is_cut:
            await send(answer)
        return message if answer and answer.is_cut else None

    if greeting and not greeting.is_cut:
        await send(greeting)
    asking = None if responder.waits and not (greeting and greeting.is_cut) else opening
    while asking is None:
        if (body := await link.messages.get()) is None:
            return None
        asking = await answer_to(body)
    stream = responder.stream(asking)
    with client.requested():
        for _ in range(_MOST_ROUNDS):
            await client.until_idle()
            await link.take_in()
            replies = responder.replies
            while not link.messages.empty():
                if (body := link.messages.get_nowait()) is not None:
                    await answer_to(body)
            if responder.replies == replies:
                break
        link.begin(stream)
        if not stream.is_answering:
            return await play(stream.steps, link, client)
        answering = asyncio.create_task(_answer_all(link, answer_to, client))
        try:
            await play(stream.steps, link, client)
        finally:
            answering.cancel()


async def _answer_all(
    link: Link, answer_to: Callable[[bytes], Awaitable[object]], client: Client
) -> None:
    try:
        with contextlib.suppress(OSError):
            while (body := await link.messages.get()) is not None:
                await answer_to(body)
    except UnanswerableError as error:
        client.cannot_serve(str(error))
