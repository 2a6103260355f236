"""One cut's loopback HTTP server."""

import asyncio
import contextlib
import socket
import struct
from collections import deque
from http import HTTPStatus
from typing import Protocol
from urllib.parse import urlsplit

import h11

from diffcut._model.result import Cut
from diffcut._probe.probe import Probe, Reply
from diffcut._scenario import requests
from diffcut._scenario.requests import Leg, MissingFieldError, Request
from diffcut._streams.stream import Stream

_HOST = "127.0.0.1"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_PORTS_RESTING = 1_000
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class Client(Protocol):
    """What the server knows of the other end, and tells of its own."""

    def requested(self) -> int:
        """Count a request for the stream, and say how many there have been."""

    def replied(self) -> None:
        """Another request has had its scripted reply."""

    def sent(self) -> None: ...

    def ended(self) -> None:
        """Nothing more will come, whether or not the client can tell."""

    def cannot_serve(self, why: str) -> None: ...

    async def drained(self) -> None:
        """Return once the client has read all that was sent."""

    async def caught_up(self) -> None:
        """Return once the consumer has been handed all that it will make of what was sent."""


class Ports:
    """Gives each cut a port of its own, so that no late request reaches another cut.

    A closed port stays reserved for a minute, and a long sweep would use them all up. So a port
    is taken again once many other cuts have passed.
    """

    def __init__(self) -> None:
        self._resting: deque[int] = deque()

    def listen(self) -> socket.socket:
        if len(self._resting) > _PORTS_RESTING:
            with contextlib.suppress(OSError):
                return socket.create_server((_HOST, self._resting.popleft()))
        return socket.create_server((_HOST, 0))

    def rest(self, port: int) -> None:
        self._resting.append(port)


class Server:
    def __init__(
        self, ports: Ports, probe: Probe, stream: Stream, cut: Cut, client: Client
    ) -> None:
        self._ports = ports
        self._probe = probe
        self._stream = stream
        self._cut = cut
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._connections: dict[socket.socket, asyncio.Task[None]] = {}
        self._listener = ports.listen()
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://{_HOST}:{self.port}"
        self._loop.add_reader(self._listener, self._accept)

    async def close(self) -> None:
        self._loop.remove_reader(self._listener)
        self._listener.close()
        self._ports.rest(self.port)
        for task in self._connections.values():
            task.cancel()
        try:
            ends = await asyncio.gather(*self._connections.values(), return_exceptions=True)
        finally:
            for connection in self._connections:
                connection.close()
        for end in ends:
            if isinstance(end, Exception):
                raise end

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            self._connections[connection] = self._loop.create_task(self._serve(connection))

    async def _serve(self, connection: socket.socket) -> None:
        http = h11.Connection(h11.SERVER)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := await self._read(connection, http):
                await self._answer(connection, http, request)
                if (http.our_state, http.their_state) != (h11.DONE, h11.DONE):
                    break
                http.start_next_cycle()
        except MissingFieldError as error:
            self._client.cannot_serve(
                f"the request has no {error} to echo; if the stream holds that placeholder as "
                "plain text, set placeholders = false in the header"
            )
        except h11.LocalProtocolError as error:
            self._client.cannot_serve(f"a scripted reply is not valid HTTP: {error}")
        except (OSError, h11.RemoteProtocolError):
            pass  # A client may leave at any time.
        connection.close()

    async def _read(self, connection: socket.socket, http: h11.Connection) -> Request | None:
        """The whole request: closing with a body unread would turn a clean end into a reset."""
        head, body = None, bytearray()
        while True:
            event = http.next_event()
            if event is h11.NEED_DATA:
                if http.they_are_waiting_for_100_continue:
                    go_on = h11.InformationalResponse(status_code=100, headers=[])
                    await self._send(connection, http, go_on)
                http.receive_data(await self._loop.sock_recv(connection, 65536))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and head:
                headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                path = urlsplit(head.target.decode("latin-1")).path
                return Request(head.method.decode(), path, headers, bytes(body))
            else:
                return None

    async def _answer(
        self, connection: socket.socket, http: h11.Connection, asked: Request
    ) -> None:
        reply = requests.scripted(self._probe.replies, asked)
        if asked.method == "HEAD":
            reply = reply if reply and not reply.stream else Reply({})
        if reply and not reply.stream:
            body = b"" if asked.method == "HEAD" else requests.fill(reply.body, asked)
            head = _head(reply, asked, {"content-length": str(len(body))})
            await self._send(connection, http, head, h11.Data(body), h11.EndOfMessage())
            self._client.replied()
            return
        later = self._probe.later if self._client.requested() > 1 else None
        # Chunked, and never `Connection: close`, under which some clients take a FIN for the end.
        defaults = {"content-type": self._stream.content_type, "cache-control": "no-cache"}
        head = _head(reply or Reply({}), asked, defaults)
        leg = requests.leg(self._stream, self._cut, asked, later)
        await self._stream_out(connection, http, head, leg)

    async def _stream_out(
        self, connection: socket.socket, http: h11.Connection, head: h11.Response, leg: Leg
    ) -> None:
        events: list[h11.Event] = [head]
        for number, write in enumerate(leg.writes):
            if number:  # Two writes would merge into one read, whatever TCP_NODELAY says.
                await self._client.drained()
            events += [h11.Data(write)] if write else []  # An empty chunk would end the body.
            if leg.ending == "clean" and number == len(leg.writes) - 1:
                events.append(h11.EndOfMessage())
            await self._send(connection, http, *events)
            self._client.sent()
            events = []
        if leg.ending in ("drop", "reset"):
            # Some clients discard what they have buffered when the connection fails.
            await self._client.caught_up()
            if leg.ending == "reset":
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            connection.close()
        self._client.ended()
        if leg.ending == "stall":
            await self._loop.create_future()

    async def _send(
        self, connection: socket.socket, http: h11.Connection, *events: h11.Event
    ) -> None:
        data = b"".join(http.send(event) or b"" for event in events)
        await self._loop.sock_sendall(connection, data)


def _head(reply: Reply, request: Request, defaults: dict[str, str]) -> h11.Response:
    own = {name.lower(): value for name, value in reply.headers.items()}
    headers = [
        (name.encode(), requests.fill(value.encode(), request))
        for name, value in (defaults | own).items()
    ]
    reason = _REASONS.get(reply.status, "")
    return h11.Response(status_code=reply.status, headers=headers, reason=reason)
