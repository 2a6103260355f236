"""HTTP/2 without TLS, and gRPC on top of it. Each request's stream is an `Outlet`."""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TypeAlias
from urllib.parse import urlsplit

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError

from diffcut._cases.requests import Request
from diffcut._cases.responder import Answer
from diffcut._model.endings import Move
from diffcut._model.transport_traits import FAILURE, GRPC, HTTP2
from diffcut._streams import grpc_frames
from diffcut._streams.framings import framing_of
from diffcut._transports.base import Client, cancel_all, is_set, reset_on_close

FIRST_WORD = "PRI"
"""A connection opens with what HTTP/1.1 reads as a request with this method, and a few bytes."""
_OPENING, _REST_OF_OPENING = b"PRI * HTTP/2.0\r\n\r\n", b"SM\r\n\r\n"
_FRAME_HEADER, _GOAWAY = 9, 7
_TO_END_A_REQUEST = 0.1
"""Seconds. A client that streams its request may wait for the response before it ends that."""
_CONFIG = H2Configuration(client_side=False, header_encoding="latin-1")
_Answerer: TypeAlias = Callable[["Stream", Request], Coroutine[None, None, None]]


async def serve(accepted: socket.socket, unread: bytes, client: Client, answer: _Answerer) -> None:
    """Return once the connection is closed, and each of its answers is over."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    reader.feed_data(unread)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await loop.connect_accepted_socket(lambda: protocol, accepted)
    transport.set_write_buffer_limits(0)
    writer = asyncio.StreamWriter(transport, protocol, reader, loop)
    connection = _Connection(writer, accepted, client)
    tasks: list[asyncio.Task[None]] = []

    async def take(stream: Stream) -> None:
        try:
            await answer(stream, await stream.request())
        except ProtocolError as error:
            client.cannot_serve(f"a scripted reply is not valid HTTP/2: {error}")
        except OSError:
            pass  # A client may leave at any time.

    try:
        with contextlib.suppress(OSError, EOFError, ProtocolError):
            data = _OPENING + await reader.readexactly(len(_REST_OF_OPENING))
            while True:
                for stream in connection.receive(data):
                    if not tasks:
                        client.connected()
                    tasks.append(loop.create_task(take(stream)))
                data = await reader.readexactly(_FRAME_HEADER)
                data += await reader.readexactly(int.from_bytes(data[:3]))
                # A client may say GOAWAY and wait for its answers, but h2 would send no more.
                data = b"" if data[3] == _GOAWAY else data
        connection.end()
        await asyncio.gather(*tasks)
    finally:
        transport.abort()
        await cancel_all(tasks)


class _Connection:
    def __init__(
        self, writer: asyncio.StreamWriter, accepted: socket.socket, client: Client
    ) -> None:
        self.h2 = H2Connection(_CONFIG)
        self.writer, self.socket, self.client = writer, accepted, client
        self.has_news = asyncio.Event()
        """It is set whenever a stream that waits to send may go on."""
        self._streams: dict[int, Stream] = {}
        self._has_ended = False
        self.h2.initiate_connection()

    def receive(self, data: bytes) -> list["Stream"]:
        """Returns the streams that it opens."""
        opened = []
        for event in () if self._has_ended else self.h2.receive_data(data):
            if isinstance(event, events.RequestReceived):
                headers = {str(name): str(value) for name, value in event.headers}
                opened.append(Stream(self, event.stream_id, headers))
                self._streams[event.stream_id] = opened[-1]
            elif isinstance(event, events.DataReceived):
                self._streams[event.stream_id].received += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, events.StreamEnded):
                self._streams[event.stream_id].has_request.set()
            elif isinstance(event, events.StreamReset) and event.stream_id in self._streams:
                self._streams[event.stream_id].end()
        self.has_news.set()
        self.flush()
        return opened

    def flush(self) -> None:
        if (data := self.h2.data_to_send()) and not self._has_ended:
            self.writer.write(data)

    def end(self) -> None:
        """Nothing more is sent. What arrives is still read, or a close would become a reset."""
        self.flush()
        self._has_ended = True
        for stream in self._streams.values():
            stream.end()


class Stream:
    def __init__(self, connection: _Connection, number: int, headers: Mapping[str, str]) -> None:
        self.received = bytearray()
        self.has_request = asyncio.Event()
        self._connection, self._h2, self._number = connection, connection.h2, number
        self._headers = headers
        self._closed = asyncio.Event()
        self._trailers: dict[str, str] = {}
        self._is_reply = False
        is_grpc = framing_of(headers.get("content-type", "")) == "grpc"
        self.transport = (GRPC if is_grpc else HTTP2).name

    def end(self) -> None:
        for event in (self._closed, self.has_request, self._connection.has_news):
            event.set()

    async def request(self) -> Request:
        """Once it has ended, or the client has nothing more to send for now."""
        await is_set(self.has_request, _TO_END_A_REQUEST / 10)
        size = len(self.received)
        while not await is_set(self.has_request, _TO_END_A_REQUEST):
            await self._connection.client.until_idle()
            if size == (size := len(self.received)):
                break
        body, url = bytes(self.received), urlsplit(self._headers.get(":path", ""))
        messages = grpc_frames.messages(body) if self.transport == GRPC.name else []
        if b"".join(map(grpc_frames.frame, messages)) == body:  # Otherwise its framing is news.
            body = b"\n".join(messages)
        headers = {name: value for name, value in self._headers.items() if name[0] != ":"}
        method, has_ended = self._headers[":method"], self.has_request.is_set()
        return Request(method, url.path, headers, body, query=url.query, has_ended=has_ended)

    def begin(self, answer: Answer) -> None:
        """A scripted reply is one message. If its headers have a status, it is that alone."""
        headers, is_all = dict(answer.headers), False
        if framing_of(headers.get("content-type", "")) == "grpc":
            of_the_end = (name for name in ("grpc-status", "grpc-message") if name in headers)
            own: dict[str, str] = {name: headers.pop(name) for name in of_the_end}
            self._trailers, self._is_reply = {"grpc-status": "0", **own}, not answer.is_cut
            headers.pop("content-length", None)
            is_all = self._is_reply and self._trailers["grpc-status"] != "0"
        headers = {":status": str(answer.status), **headers, **(self._trailers if is_all else {})}
        if not self._closed.is_set():
            self._h2.send_headers(self._number, [*headers.items()], end_stream=is_all)
        if is_all:
            self._closed.set()

    async def send(self, pieces: Sequence[bytes], *, finish: bool) -> None:
        data = b"".join(pieces)
        rest = memoryview(grpc_frames.frame(data) if self._is_reply else data)
        while rest and not self._closed.is_set():
            size = min(await self._room(), self._h2.max_outbound_frame_size)
            self._h2.send_data(self._number, bytes(rest[:size]))
            rest = rest[size:]
        if finish:
            self._finish(self._trailers)
        self._connection.flush()
        if not self._closed.is_set():
            await self._connection.writer.drain()

    async def _room(self) -> int:
        """The number of bytes that flow control allows, once there are any."""
        connection = self._connection
        if self._h2.local_flow_control_window(self._number) <= 0:
            connection.flush()
            connection.client.ended()  # Unless it makes room, no more will come.
        while (window := self._h2.local_flow_control_window(self._number)) <= 0:
            connection.has_news.clear()
            await connection.has_news.wait()
            if self._closed.is_set():
                raise ConnectionResetError
        return window

    async def fail(self, how: Move) -> None:
        if self._closed.is_set():
            return
        if how is Move.RESET_STREAM:
            self._h2.reset_stream(self._number, ErrorCodes.INTERNAL_ERROR)
        elif how is Move.GO_AWAY:
            self._h2.close_connection()
            self._connection.end()
        else:
            status = {"grpc-status": str(GRPC.failure_code), "grpc-message": FAILURE}
            self._finish(status if how is Move.FAIL else {})
        self._connection.flush()

    def _finish(self, trailers: Mapping[str, str]) -> None:
        if self._closed.is_set():
            return
        if trailers:
            self._h2.send_headers(self._number, [*trailers.items()], end_stream=True)
        else:
            self._h2.end_stream(self._number)

    def close(self, *, reset: bool) -> None:
        self._connection.end()
        with contextlib.suppress(OSError):
            if reset:
                reset_on_close(self._connection.socket)
                self._connection.writer.transport.abort()
            else:
                self._connection.writer.write_eof()

    async def is_closed(self, within: float | None) -> bool:
        return await is_set(self._closed, within)
