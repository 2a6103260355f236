"""HTTP/1.1 on loopback, with a server for each cut."""

import asyncio
import contextlib
import socket
import struct
from collections import deque
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from diffcut._scenario.requests import Request
from diffcut._scenario.responder import Answer, Responder, UnanswerableError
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

    def serve(self, responder: Responder, client: Client) -> "_Server":
        listener = None
        if len(self._resting) > _PORTS_RESTING:
            with contextlib.suppress(OSError):
                listener = socket.create_server((_HOST, self._resting.popleft()))
        listener = listener or socket.create_server((_HOST, 0))
        return _Server(listener, self._resting, responder, client)


class _Server:
    def __init__(
        self, listener: socket.socket, resting: deque[int], responder: Responder, client: Client
    ) -> None:
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{_HOST}:{self.port}"
        self._listener = listener
        self._resting = resting
        self._responder = responder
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
            if request := await connection.next_request():
                # Node may open a spare connection, at a moment of its own choosing.
                self._client.connected()
            while request:
                await self._answer(connection, request)
                request = await connection.next_request()
        except UnanswerableError as error:
            self._client.cannot_serve(str(error))
        except h11.LocalProtocolError as error:
            self._client.cannot_serve(f"a scripted reply is not valid HTTP: {error}")
        except (OSError, h11.RemoteProtocolError):
            pass  # A client may leave at any time.
        accepted.close()

    async def _answer(self, connection: "_Connection", request: Request) -> None:
        answer = self._responder.answer(request)
        connection.begin(answer)
        if answer.is_cut:
            with self._client.requested():
                await play(answer.steps, connection, self._client)
        else:
            await connection.send([s for s in answer.steps if isinstance(s, bytes)], finish=True)
            self._client.replied()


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
                    await self.send([], finish=False)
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

    def begin(self, answer: Answer) -> None:
        """The head goes out with the first bytes of the body.

        A body with no length is chunked. It never comes with `Connection: close`, under which some
        clients take a FIN for the end.
        """
        headers = [(name.encode(), value.encode()) for name, value in answer.headers.items()]
        reason = _REASONS.get(answer.status, "")
        self._unsent.append(h11.Response(status_code=answer.status, headers=headers, reason=reason))

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        events, self._unsent = self._unsent, []
        events += [h11.Data(data) for data in pieces if data]  # An empty chunk would end the body.
        events += [h11.EndOfMessage()] if finish else []
        encoded = b"".join(self._http.send(event) or b"" for event in events)
        await self._loop.sock_sendall(self._socket, encoded)

    def close(self, *, reset: bool) -> None:
        if reset:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._socket.close()

    async def is_closed(self, within: float | None) -> bool:
        try:
            async with asyncio.timeout(within):
                while await self._loop.sock_recv(self._socket, 65536):
                    pass  # A request that waits behind an unfinished response gets no answer.
        except TimeoutError:
            return False
        except OSError:
            pass
        return True
