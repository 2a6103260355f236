"""A reverse proxy on loopback, which passes bytes on as they come and keeps a copy."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import h11
import httpx2

from diffcut._common.errors import UsageError
from diffcut._record.client import ClientConnection
from diffcut._record.exchange import Headers, HttpMessage, ProxiedExchange
from diffcut._record.upstream import Upstream
from diffcut._system.http_client import direct_transport
from diffcut._transports.base import cancel_all

HOST = "127.0.0.1"
# Many SDKs hang up at the last event, just before the server ends the response.
_SECONDS_TO_END = 1
_CONNECT_SECONDS = 30
_OF_ONE_CONNECTION = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"upgrade", b"expect", b"alt-svc"),
    *(b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"),
}


class Proxy:
    def __init__(
        self,
        upstream: Upstream,
        port: int,
        on_change: Callable[[ProxiedExchange], None],
        say: Callable[[str], None],
    ) -> None:
        """`on_change` is called when an exchange begins, and again when it has `ended`."""
        self.exchanges: list[ProxiedExchange] = []
        """In the order in which the requests began."""
        self._upstream, self._on_change, self._say = upstream, on_change, say
        self._transport = direct_transport()
        self._listener = _listen(port)
        self._origin = f"http://{HOST}:{self._listener.getsockname()[1]}"
        self.url = self._origin + upstream.path
        self._connections: list[asyncio.Task[None]] = []
        self._relays: set[asyncio.Task[None]] = set()
        if upstream.origin.replace("//localhost:", f"//{HOST}:") == self._origin:
            self._listener.close()
            raise UsageError("--upstream is the recorder's own address.", "Choose another --port.")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            # asyncio sets this only where a socket names its protocol, and ours do not.
            with suppress(OSError):
                writer.get_extra_info("socket").setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
                )
            self._connections.append(
                asyncio.create_task(self._serve(ClientConnection(reader, writer)))
            )

        server = await asyncio.start_server(accept, sock=self._listener)
        try:
            yield
        finally:
            server.close()
            await cancel_all(self._connections)
            await self._transport.aclose()

    async def let_responses_end(self) -> None:
        if self._relays:
            await asyncio.wait(self._relays, timeout=_SECONDS_TO_END)

    async def _serve(self, client: ClientConnection) -> None:
        try:
            while head := await client.next_request():
                if refusal := _refusal(head):
                    self._say(f"Refused a request. {refusal}")
                    await client.skip_body(HttpMessage())
                    await client.refuse(
                        HTTPStatus.BAD_REQUEST, refusal, has_body=head.method != b"HEAD"
                    )
                else:
                    await self._exchange(client, head)
        except h11.RemoteProtocolError:
            # h11's own words may quote a header.
            self._say(f"Dropped a request that was cut short, or not plain HTTP/1.1 to {self.url}.")
        except OSError:
            pass  # A client may leave at any time.
        finally:
            client.close()

    async def _exchange(self, client: ClientConnection, head: h11.Request) -> None:
        request = HttpMessage(self._upstream.headers(_passed_on(head.headers.raw_items())))
        target = self._upstream.target(head.target.decode())
        exchange = ProxiedExchange(len(self.exchanges) + 1, head.method.decode(), target, request)
        self.exchanges.append(exchange)
        self._on_change(exchange)
        relay = asyncio.create_task(self._relay(client, exchange))
        leaving = asyncio.create_task(client.leaves())
        self._relays.add(relay)
        try:
            await asyncio.wait([relay, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not relay.done():
                await asyncio.wait([relay], timeout=_SECONDS_TO_END)
        finally:
            self._relays.discard(relay)
            has_left = leaving.done() or (relay.done() and not request.is_whole)
            if not (exchange.response.is_whole or exchange.fault):
                exchange.fault = "the client hung up" if has_left else "the recording was stopped"
            self._end(exchange)
            await cancel_all([relay, leaving])

    def _end(self, exchange: ProxiedExchange) -> None:
        if not exchange.ended:
            exchange.ended = time.monotonic()
            self._on_change(exchange)

    async def _relay(self, client: ClientConnection, exchange: ProxiedExchange) -> None:
        request = httpx2.Request(
            exchange.method,
            self._upstream.origin,
            headers=exchange.request.headers,
            stream=_Body(client.body(exchange.request)),
            # The target is never parsed as a URL, so nothing in it can name another host.
            extensions={"target": exchange.target, "timeout": {"connect": _CONNECT_SECONDS}},
        )
        try:
            response = await self._transport.handle_async_request(request)
        except (httpx2.TransportError, ssl.SSLError) as error:
            exchange.fault = _why_unanswered(error)
            await client.skip_body(exchange.request)
            reason = f"No response, because {exchange.fault}."
            await client.refuse(HTTPStatus.BAD_GATEWAY, reason, has_body=exchange.method != "HEAD")
            return
        try:
            await self._respond(client, exchange, response)
        except (httpx2.TransportError, ssl.SSLError):
            # The client's connection now closes in mid-response too.
            exchange.fault = "the connection to the server broke"
        finally:
            await response.aclose()

    async def _respond(
        self, client: ClientConnection, exchange: ProxiedExchange, response: httpx2.Response
    ) -> None:
        exchange.status, exchange.version = response.status_code, response.http_version
        exchange.answered = time.monotonic()
        exchange.response.headers = response.headers.raw
        headers = [
            (name, self._redirected(value) if name.lower() == b"location" else value)
            for name, value in _passed_on(response.headers.raw)
        ]
        reason = response.extensions.get("reason_phrase", b"")
        await client.send(h11.Response(status_code=exchange.status, reason=reason, headers=headers))
        # A response is saved before the client has its end, which for a sized one is its last byte.
        is_chunked = bool(exchange.response.header("transfer-encoding"))
        length, held = "" if is_chunked else exchange.response.header("content-length"), b""
        async for data in response.aiter_raw():
            exchange.response.add(data)
            if str(exchange.response.size) == length:
                held += data
            else:
                await client.send(h11.Data(data))
        exchange.response.is_whole = True
        if exchange.request.is_whole:
            self._end(exchange)
        await client.send(h11.Data(held))
        await client.send(h11.EndOfMessage())
        await client.skip_body(exchange.request)

    def _redirected(self, location: bytes) -> bytes:
        """A client that follows a redirect within the upstream must come back to the proxy."""
        text = location.decode("latin-1")
        target = self._upstream.local_target(text) if "//" in text.partition("?")[0] else None
        return location if target is None else (self._origin + target).encode()


class _Body(httpx2.AsyncByteStream):
    """Given as a stream, a body makes httpx2 add no header of its own."""

    def __init__(self, pieces: AsyncIterator[bytes]) -> None:
        self._pieces = pieces

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._pieces


def _listen(port: int) -> socket.socket:
    try:
        if not 0 <= port < 65536:
            raise UsageError(f"--port {port} is no port.", "Give one up to 65535, or leave it out.")
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.",
            "Choose another --port, or leave it out to get a free one.",
        ) from None


def _refusal(head: h11.Request) -> str | None:
    if head.method == b"CONNECT" or not head.target.startswith(b"/"):
        return "The recorder's address is a base URL, and cannot be set as an HTTP proxy."
    if any(name == b"upgrade" and b"websocket" in value.lower() for name, value in head.headers):
        return "It asks for a WebSocket, and only HTTP responses can be recorded."
    return None


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    headers = list(headers)
    dropped = set(_OF_ONE_CONNECTION)
    for name, value in headers:
        if name.lower() == b"connection":
            dropped.update(word.strip() for word in value.lower().split(b","))
    dropped -= {b"content-length", b"transfer-encoding"}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")  # Chunks overrule it.
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def _why_unanswered(error: BaseException) -> str:
    """In words of our own, since those of a protocol error may quote a header."""
    if isinstance(error, httpx2.ConnectTimeout):
        return f"the server accepted no connection within {_CONNECT_SECONDS} s"
    if not isinstance(error, httpx2.ConnectError):
        return "the server closed the connection, or did not answer in HTTP/1.1"
    while cause := error.__cause__ or error.__context__:
        if isinstance(error, ssl.SSLError):
            break
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = error.verify_message.rstrip(".")
        return f"the server's certificate is not trusted ({reason}); SSL_CERT_FILE can name others"
    if isinstance(error, ssl.SSLError):
        return "no TLS connection could be made; the server may want http://"
    if isinstance(error, socket.gaierror):
        return "the server's name was not found"
    number = getattr(error, "errno", None)
    return "the server could not be reached" + (f" ({os.strerror(number)})" if number else "")
