"""HTTP/1.1 on loopback, with a server for each cut. It hands HTTP/2 on to `http2`."""

import asyncio
import contextlib
import socket
from collections import deque
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import h11

from diffcut._cases.requests import Request, UnanswerableError
from diffcut._cases.responder import Answer, Responder
from diffcut._model.endings import Move
from diffcut._transports import http2
from diffcut._transports.base import Address, Client, cancel_all, play, reset_on_close

_HOST = "127.0.0.1"
_PORTS_RESTING = 1_000
_SPEAKS = {
    "http": "speaks HTTP/1.1",
    "http2": "speaks HTTP/2",
    "grpc": "speaks gRPC",
    "websocket": "asks for a WebSocket",
}
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class HttpServer:
    scheme = "http"

    def __init__(
        self, listener: socket.socket, resting: deque[int], responder: Responder, client: Client
    ) -> None:
        self._port: int = listener.getsockname()[1]
        self.address = Address(f"{self.scheme}://{_HOST}:{self._port}", self._port)
        self.responder = responder
        self.client = client
        self._listener = listener
        self._resting = resting
        self._loop = asyncio.get_running_loop()
        self._connections: dict[socket.socket, asyncio.Task[None]] = {}
        listener.setblocking(False)
        self._loop.add_reader(listener.fileno(), self._accept)

    async def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        self._resting.append(self._port)
        try:
            await cancel_all(self._connections.values())
        finally:
            for connection in self._connections:
                connection.close()

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            accepted, _ = self._listener.accept()
            accepted.setblocking(False)
            self.client.accepted()
            self._connections[accepted] = self._loop.create_task(self._serve(accepted))

    async def _serve(self, accepted: socket.socket) -> None:
        connection = Connection(accepted)
        try:
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = await connection.next_request()
            if request and request.method == http2.FIRST_WORD:
                await http2.serve(accepted, connection.unread, self.client, self._answer_stream)
                request = None
            elif request:
                # Node may open a spare connection, at a moment of its own choosing.
                self.client.connected()
            while request:
                self.client.heard(request)
                await self.answer(connection, request)
                request = None if connection.is_upgraded else await connection.next_request()
        except UnanswerableError as error:
            self.client.cannot_serve(str(error))
        except h11.LocalProtocolError as error:
            self.client.cannot_serve(f"a scripted reply is not valid HTTP: {error}")
        except (OSError, h11.RemoteProtocolError):
            pass  # A client may leave at any time.
        accepted.close()

    async def _answer_stream(self, stream: http2.Stream, request: Request) -> None:
        self.client.heard(request)
        try:
            await self.send(stream, self._fitting(request, stream.transport))
        except UnanswerableError as error:
            self.client.cannot_serve(str(error))

    async def answer(self, connection: "Connection", request: Request) -> None:
        spoken = "websocket" if request.wants_websocket else "http"
        await self.send(connection, self._fitting(request, spoken))

    def _fitting(self, request: Request, spoken: str) -> Answer:
        """A scripted reply may come on another transport than the stream."""
        answer = self.responder.answer(request)
        if answer.is_cut and spoken != self.responder.transport:
            raise UnanswerableError(
                f'the client {_SPEAKS[spoken]}, so the probe needs transport = "{spoken}"'
            )
        return answer

    async def send(self, connection: "Connection | http2.Stream", answer: Answer) -> None:
        connection.begin(answer)
        if answer.is_cut:
            with self.client.requested():
                await play(answer.steps, connection, self.client)
        else:
            await connection.send([answer.body], finish=True)
            self.client.replied(is_refusal=answer.is_refusal)


class Http:
    """Gives each cut a port of its own, so that no late request reaches another cut.

    A closed port stays reserved for a minute, and a long sweep would use them all up. So a port
    is taken again once many other cuts have passed.
    """

    server = HttpServer

    def __init__(self) -> None:
        self._resting: deque[int] = deque()

    def serve(self, responder: Responder, client: Client, folder: Path) -> HttpServer:
        listener = None
        if len(self._resting) > _PORTS_RESTING:
            with contextlib.suppress(OSError):
                listener = socket.create_server((_HOST, self._resting.popleft()))
        listener = listener or socket.create_server((_HOST, 0))
        return self.server(listener, self._resting, responder, client)


class Connection:
    def __init__(self, accepted: socket.socket) -> None:
        self.socket = accepted
        self.is_upgraded = False
        self._loop = asyncio.get_running_loop()
        self._http = h11.Connection(h11.SERVER)
        self._unsent: list[h11.Event] = []
        self._has_own_chunks = False

    @property
    def unread(self) -> bytes:
        """What has arrived after the last request."""
        return self._http.trailing_data[0]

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
                http.receive_data(await self._loop.sock_recv(self.socket, 65536))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                body += event.data
            elif isinstance(event, h11.EndOfMessage) and head:
                headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                url = urlsplit(head.target.decode("latin-1"))
                return Request(
                    head.method.decode(), url.path, headers, bytes(body), query=url.query
                )
            else:
                break
        return None

    def begin(self, answer: Answer) -> None:
        """The head goes out with the first bytes of the body.

        A body with no length is chunked. It never comes with `Connection: close`, under which some
        clients take a FIN for the end.
        """
        headers = [(name.encode(), value.encode()) for name, value in answer.headers.items()]
        self._has_own_chunks = answer.is_cut and "transfer-encoding" in answer.headers
        reason = _REASONS.get(answer.status, "")
        self._unsent.append(h11.Response(status_code=answer.status, headers=headers, reason=reason))

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        events, self._unsent = self._unsent, []
        if not self._has_own_chunks:
            events += [h11.Data(data) for data in pieces if data]  # An empty chunk ends the body.
            events += [h11.EndOfMessage()] if finish else []
        encoded = [self._http.send(event) or b"" for event in events]
        encoded += pieces if self._has_own_chunks else []
        await self._loop.sock_sendall(self.socket, b"".join(encoded))

    async def fail(self, how: Move) -> None:
        raise NotImplementedError("a response that has begun has no way to say that it failed")

    def close(self, *, reset: bool) -> None:
        close_socket(self.socket, reset=reset)

    async def is_closed(self, within: float | None) -> bool:
        try:
            async with asyncio.timeout(within):
                while await self._loop.sock_recv(self.socket, 65536):
                    pass  # A request that waits behind an unfinished response gets no answer.
        except TimeoutError:
            return False
        except OSError:
            pass
        return True


def close_socket(accepted: socket.socket, *, reset: bool) -> None:
    if reset:
        reset_on_close(accepted)
    accepted.close()
