"""WebSocket on loopback. The HTTP server takes each connection, and answers plain requests."""

import asyncio
import contextlib
import socket
from collections.abc import Sequence

import wsproto
from wsproto import events
from wsproto.connection import ConnectionState
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import RemoteProtocolError

from diffcut._cases.requests import MESSAGE, Request, UnanswerableError
from diffcut._cases.responder import Answer
from diffcut._model.endings import Move
from diffcut._model.transport_traits import FAILURE
from diffcut._streams.websocket_frames import CLOSE, PONG, TEXT, frame, whole_frames
from diffcut._transports.base import Client, is_set
from diffcut._transports.http import Connection, Http, HttpServer, close_socket
from diffcut._transports.messages import converse

_SUBPROTOCOL = "sec-websocket-protocol"


class _Server(HttpServer):
    scheme = "ws"

    async def answer(self, connection: Connection, request: Request) -> None:
        if not request.wants_websocket:
            return await self._answer_plain(connection, request)
        greeting = self.responder.answer_opening(request)
        if greeting and (greeting.refuses or greeting.is_refusal):
            return await self.send(connection, greeting)
        protocol = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        try:
            accepted = _accept(protocol, request, greeting)
        except RemoteProtocolError as error:
            return await self.send(connection, Answer(400, {}, [str(error).encode()]))
        connection.is_upgraded = True
        link = _Link(connection.socket, protocol, self.client)
        try:
            await asyncio.get_running_loop().sock_sendall(connection.socket, accepted)
            link.listen()
            await converse(link, request, greeting, self.responder, self.client)
            await link.is_closed(None)  # To close with its close frame unread would be a reset.
            if link.owes_a_close:
                await asyncio.Event().wait()  # Until the cut is over.
        finally:
            link.stop_listening()

    async def _answer_plain(self, connection: Connection, request: Request) -> None:
        answer = self.responder.answer(request)
        if answer.is_cut:
            raise UnanswerableError(
                f"the client sent the plain HTTP request {request.method} {request.path}; answer "
                "it with a rule under `replies`, or remove `transport` from the probe's header"
            )
        await self.send(connection, answer)


class WebSocket(Http):
    server = _Server


def _accept(protocol: wsproto.WSConnection, request: Request, greeting: Answer | None) -> bytes:
    """With no extension, and the client's first subprotocol unless a rule names another."""
    asked = [(name.encode(), value.encode("latin-1")) for name, value in request.headers.items()]
    protocol.initiate_upgrade_connection(asked, "/")
    offered = next(protocol.events())
    assert isinstance(offered, events.Request)
    headers = {
        **({_SUBPROTOCOL: offered.subprotocols[0]} if offered.subprotocols else {}),
        **(greeting.headers if greeting else {}),
    }
    extra = [(k.encode(), v.encode()) for k, v in headers.items() if not k.startswith("content-")]
    return protocol.send(events.AcceptConnection(extra_headers=extra))


class _Link:
    """wsproto reads the client's frames. Ours come ready-made, since a cut may lie inside one."""

    def __init__(
        self, accepted: socket.socket, protocol: wsproto.WSConnection, client: Client
    ) -> None:
        self._client = client
        self.messages: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._socket = accepted
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._gone = asyncio.Event()
        self._sending = asyncio.Lock()
        self._parts: list[bytes] = []
        self._unfinished = bytearray()
        """What has been sent of a frame that is not whole yet."""
        self._is_answering = True
        self._has_ended = self._is_silent = False

    def listen(self) -> None:
        self._loop.add_reader(self._socket.fileno(), self._read)

    def stop_listening(self) -> None:
        if not self._gone.is_set():
            self._loop.remove_reader(self._socket.fileno())
            self._gone.set()
            self.messages.put_nowait(None)

    @property
    def owes_a_close(self) -> bool:
        return self._is_silent and self._protocol.state is ConnectionState.REMOTE_CLOSING

    def begin(self, stream: Answer) -> None:
        self._is_answering = stream.is_answering
        self._is_silent = not stream.is_answering and stream.steps[-1] is Move.HOLD

    async def take_in(self) -> None:
        self._read()

    async def reply(self, body: bytes) -> None:
        if not (self._unfinished or self._has_ended):
            await self.send([frame(TEXT, body)], finish=False)

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        data = b"".join([*pieces, *[_closing(CloseReason.NORMAL_CLOSURE)] * finish])
        self._has_ended |= finish
        async with self._sending:
            self._unfinished += data
            del self._unfinished[: whole_frames(self._unfinished)]
            if not self._gone.is_set():
                await self._loop.sock_sendall(self._socket, data)

    async def fail(self, how: Move) -> None:
        self._has_ended = True
        await self.send([_closing(CloseReason.INTERNAL_ERROR, FAILURE)], finish=False)

    def close(self, *, reset: bool) -> None:
        self._has_ended = True
        if reset:
            self.stop_listening()
            close_socket(self._socket, reset=True)
        else:  # Reading goes on, so that what the client sends next cannot cause a reset.
            self._shut_down(socket.SHUT_WR)

    async def is_closed(self, within: float | None) -> bool:
        self._read()
        return await is_set(self._gone, within)

    def _read(self) -> None:
        while not self._gone.is_set():
            try:
                data = self._socket.recv(65536)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            self._protocol.receive_data(data or None)
            for event in self._protocol.events():
                self._hear(event)

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Message):
            self._parts.append(event.data.encode() if isinstance(event.data, str) else event.data)
            if event.message_finished:
                self._client.heard(Request(MESSAGE, "", {}, body := b"".join(self._parts)))
                self.messages.put_nowait(body)
                self._parts = []
        elif isinstance(event, events.Ping) and self._is_answering:
            self._send_between_frames(frame(PONG, bytes(event.payload)))
        elif isinstance(event, events.CloseConnection):
            has_frame = event.code != CloseReason.ABNORMAL_CLOSURE
            self.stop_listening()
            if has_frame and self._is_silent:
                self._client.is_closing()
                return
            if has_frame:
                self._send_between_frames(_closing(event.code))
            self._shut_down(socket.SHUT_RDWR)

    def _send_between_frames(self, control: bytes) -> None:
        if not (self._unfinished or self._has_ended or self._sending.locked()):
            with contextlib.suppress(OSError):
                self._socket.send(control)

    def _shut_down(self, how: int) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(how)


def _closing(code: int, reason: str = "") -> bytes:
    is_absent = code == CloseReason.NO_STATUS_RCVD
    return frame(CLOSE, b"" if is_absent else code.to_bytes(2) + reason.encode())
