"""HTTP/1.1 on loopback, with a server for each cut."""

import asyncio
import contextlib
import socket
import struct
from collections import deque
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from diffcut._probe.probe import Reply
from diffcut._scenario.requests import MissingFieldError, Request, fill
from diffcut._scenario.scenario import Scenario
from diffcut._transports.base import Client, play

_HOST = "127.0.0.1"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_PORTS_RESTING = 1_000
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class Http:
    """Gives each cut a port of its own, so that no late request reaches another cut.

    A closed port stays reserved for a minute, and a long sweep would use them all up. So a port
    is taken again once many other cuts have passed.
    """

    def __init__(self) -> None:
        self._resting: deque[int] = deque()

    def serve(self, scenario: Scenario, client: Client) -> "_Server":
        listener = None
        if len(self._resting) > _PORTS_RESTING:
            with contextlib.suppress(OSError):
                listener = socket.create_server((_HOST, self._resting.popleft()))
        listener = listener or socket.create_server((_HOST, 0))
        return _Server(listener, self._resting, scenario, client)


class _Server:
    def __init__(
        self, listener: socket.socket, resting: deque[int], scenario: Scenario, client: Client
    ) -> None:
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{_HOST}:{self.port}"
        self._listener = listener
        self._resting = resting
        self._scenario = scenario
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._connections: dict[socket.socket, asyncio.Task[None]] = {}
        listener.setblocking(False)
        self._loop.add_reader(listener.fileno(), self._accept)

    async def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        self._resting.append(self.port)
        try:
            if running := [task for task in self._connections.values() if task.cancel()]:
                await asyncio.wait(running)
        finally:
            for connection in self._connections:
                connection.close()
        for task in self._connections.values():
            if not task.cancelled():
                task.result()

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            accepted, _ = self._listener.accept()
            accepted.setblocking(False)
            self._connections[accepted] = self._loop.create_task(self._serve(accepted))

    async def _serve(self, accepted: socket.socket) -> None:
        connection = _Connection(accepted)
        try:
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := await connection.next_request():
                await self._answer(connection, request)
        except MissingFieldError as error:
            self._client.cannot_serve(
                f"the request has no {error} to echo; if the stream holds that placeholder as "
                "plain text, set placeholders = false in the header"
            )
        except h11.LocalProtocolError as error:
            self._client.cannot_serve(f"a scripted reply is not valid HTTP: {error}")
        except (OSError, h11.RemoteProtocolError):
            pass  # A client may leave at any time.
        accepted.close()

    async def _answer(self, connection: "_Connection", request: Request) -> None:
        reply = self._scenario.reply(request)
        if request.method == "HEAD" and (reply is None or reply.stream):
            reply = Reply({})
        if reply and not reply.stream:
            body = b"" if request.method == "HEAD" else fill(reply.body, request)
            connection.begin(reply, request, {"content-length": str(len(body))})
            await connection.send(body, finish=True)
            self._client.replied()
            return
        steps = self._scenario.steps(request, self._client.requested())
        # Chunked, and never `Connection: close`, under which some clients take a FIN for the end.
        headers = {"content-type": self._scenario.stream.content_type, "cache-control": "no-cache"}
        connection.begin(reply or Reply({}), request, headers)
        await play(steps, connection, self._client)


class _Connection:
    def __init__(self, accepted: socket.socket) -> None:
        self._socket = accepted
        self._loop = asyncio.get_running_loop()
        self._http = h11.Connection(h11.SERVER)
        self._unsent: list[h11.Event] = []

    async def next_request(self) -> Request | None:
        """The whole request: closing with a body unread would turn a clean end into a reset."""
        http, head, body = self._http, None, bytearray()
        if (http.our_state, http.their_state) == (h11.DONE, h11.DONE):
            http.start_next_cycle()
        while http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            event = http.next_event()
            if event is h11.NEED_DATA:
                if http.they_are_waiting_for_100_continue:
                    self._unsent.append(h11.InformationalResponse(status_code=100, headers=[]))
                    await self.send(b"", finish=False)
                http.receive_data(await self._loop.sock_recv(self._socket, 65536))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and head:
                headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                path = urlsplit(head.target.decode("latin-1")).path
                return Request(head.method.decode(), path, headers, bytes(body))
            else:
                break
        return None

    def begin(self, reply: Reply, request: Request, defaults: dict[str, str]) -> None:
        """The head goes out with the first bytes of the body."""
        headers = [
            (name.encode(), fill(value.encode(), request))
            for name, value in {**defaults, **reply.headers}.items()
        ]
        reason = _REASONS.get(reply.status, "")
        self._unsent.append(h11.Response(status_code=reply.status, headers=headers, reason=reason))

    async def send(self, data: bytes, *, finish: bool) -> None:
        events, self._unsent = self._unsent, []
        events += [h11.Data(data)] if data else []  # An empty chunk would end the body.
        events += [h11.EndOfMessage()] if finish else []
        encoded = b"".join(self._http.send(event) or b"" for event in events)
        await self._loop.sock_sendall(self._socket, encoded)

    def close(self, *, reset: bool) -> None:
        if reset:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._socket.close()
