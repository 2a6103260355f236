"""The proxy's HTTP connection to the program that is being recorded."""

import asyncio
import json
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus

import h11

from diffcut._record.exchange import HttpMessage

_BLOCK = 65536
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class ClientConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.SERVER)
        self._has_asked = asyncio.Event()

    async def next_request(self) -> h11.Request | None:
        """The head of the next request, or None if the connection can carry no more."""
        if (self._http.our_state, self._http.their_state) == (h11.DONE, h11.DONE):
            self._http.start_next_cycle()
            self._has_asked.clear()
        if self._http.our_state is not h11.IDLE:
            return None
        event = await self._next_event()
        return event if isinstance(event, h11.Request) else None

    async def body(self, kept: HttpMessage) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[]))
        while not kept.is_whole and isinstance(event := await self._next_event(), h11.Data):
            kept.add(event.data)
            yield bytes(event.data)
        kept.is_whole = True
        self._has_asked.set()

    async def skip_body(self, kept: HttpMessage) -> None:
        """Closing with a body unread would reset the connection, and lose the response."""
        async for _ in self.body(kept):
            pass

    async def leaves(self) -> None:
        """Wait until the client closes the connection."""
        await self._has_asked.wait()
        with suppress(OSError):
            while data := await self._reader.read(_BLOCK):
                self._http.receive_data(data)

    async def send(self, event: h11.Event) -> None:
        data = self._http.send(event)
        if data and not self._writer.is_closing():
            with suppress(OSError):  # `leaves` notices.
                self._writer.write(data)
                await self._writer.drain()

    async def refuse(self, status: HTTPStatus, reason: str, *, has_body: bool = True) -> None:
        """In the form of error that most SDKs show to their users."""
        body = json.dumps({"error": {"message": f"diffcut record: {reason}"}}).encode()
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        headers.append(("Connection", "close"))
        await self.send(h11.Response(status_code=status, reason=status.phrase, headers=headers))
        await self.send(h11.Data(body if has_body else b""))
        await self.send(h11.EndOfMessage())

    def close(self) -> None:
        # HTTP/1.0 has no chunks, so there only a reset tells a break from the end of a body.
        if self._http.our_state is h11.SEND_BODY and self._http.their_http_version == b"1.0":
            with suppress(OSError):
                connection = self._writer.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._writer.close()

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(_BLOCK))
        return event
