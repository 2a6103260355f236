"""A build's only way to the network: a proxy in diffcut's own process, which holds the logins.

It ends TLS itself, with a certificate that only this build trusts. So it sees each request, adds
the login where one belongs, and passes it on with the user's own proxy and certificate settings.
"""

import base64
import re
import secrets
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx2
import trustme

from diffcut._common.errors import DiffcutError
from diffcut._common.redact import redact
from diffcut._sandbox.destinations import Destinations, RefusedError, is_package_file
from diffcut._system import http_client

_HOST = "127.0.0.1"
_SERVER = re.compile(r"\A[^/]+(//[^/]*)?")
_OF_ONE_CONNECTION = {
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "upgrade", "host", "expect"),
}
_OF_THE_ENCODING = {"accept-encoding", "range", "content-encoding", "content-length"}
_SILENT_SECONDS = 600
"""The installer has a timeout of its own."""
_LARGEST_REQUEST = 1 << 26


class Gateway(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(
        self, destinations: Destinations, network: Callable[[str], http_client.Network]
    ) -> None:
        super().__init__((_HOST, 0), _Handler)
        self.destinations = destinations
        self.failures: dict[str, None] = {}
        """A sentence on each request that was refused, or that got no answer."""
        self.authority = trustme.CA(organization_name="diffcut")
        # Other users of the machine can reach the port too.
        password = secrets.token_hex(8)
        self.url = f"http://build:{password}@{_HOST}:{self.server_address[1]}"
        self.login = f"Basic {base64.b64encode(f'build:{password}'.encode()).decode()}"
        self._network = network
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._clients: dict[bool, httpx2.Client] = {}
        self._lock = threading.Lock()

    @contextmanager
    def serving(self) -> Iterator["Gateway"]:
        def accept() -> None:
            while not over.is_set():
                self.handle_request()

        over, thread = threading.Event(), threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            over.set()
            socket.create_connection((_HOST, self.server_address[1])).close()
            thread.join()
            self.server_close()
            for client in [*self._clients.values()]:
                client.close()

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # Without asking the name servers for our own name.
        self.server_address = self.socket.getsockname()

    def handle_error(self, *_: object) -> None:
        """An installer may leave at any time, and it reports a response that broke off."""

    def context_for(self, host: str) -> ssl.SSLContext:
        with self._lock:
            if host not in self._contexts:
                self._contexts[host] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                # Through a proxy, npm checks a host that is given by its address as "localhost".
                self.authority.issue_cert(host, "localhost").configure_cert(self._contexts[host])
            return self._contexts[host]

    def fetch(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        network = self._network(str(url))
        is_direct = network.proxy_for(str(url)) is None
        self.destinations.check(request.method, url, is_direct=is_direct)

        def check_peer(event: str, facts: dict[str, Any]) -> None:
            """A name may lead elsewhere than it did a moment ago."""
            if is_direct and event == "connection.connect_tcp.complete":
                peer = facts["return_value"].get_extra_info("server_addr")[0]
                self.destinations.check_address(url, peer)

        with self._lock:
            if network.verifies not in self._clients:
                self._clients[network.verifies] = http_client.client(network, {})
            client = self._clients[network.verifies]
        timeout = {**client.timeout.as_dict(), "read": _SILENT_SECONDS, "pool": _SILENT_SECONDS}
        request.extensions = {"trace": check_peer, "timeout": timeout}
        return client.send(request, stream=True)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Gateway
    _tunnel = ""

    def do_CONNECT(self) -> None:
        if self._is_logged_in():
            context = self.server.context_for(httpx2.URL(f"https://{self.path}").host)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            # Some clients ask for a tunnel for plain HTTP too.
            is_tls = self.connection.recv(1, socket.MSG_PEEK) == b"\x16"
            self._tunnel = f"{'https' if is_tls else 'http'}://{self.path}"
            if is_tls:
                self.request = context.wrap_socket(self.connection, server_side=True)
                self.setup()
            self.close_connection = False

    def do_GET(self) -> None:
        if not (self._tunnel or self._is_logged_in()):
            return None
        # On newer Nodes, npm names the server again inside the tunnel, with the wrong scheme.
        asked = self._tunnel + _SERVER.sub("", self.path) if self._tunnel else self.path
        destinations = self.server.destinations
        try:
            url = httpx2.URL(destinations.revealed(asked))
            login = destinations.login_for(url)
            # A page may repeat the login or a token, so it is read whole and without its encoding.
            is_read = destinations.is_private(url) and not is_package_file(url)
            dropped = _OF_ONE_CONNECTION | (_OF_THE_ENCODING if is_read else set())
            headers = httpx2.Headers([it for it in self.headers.items() if _keeps(it, dropped)])
            headers.update({"authorization": login} if login else {})
            headers.update({"accept-encoding": "gzip"} if is_read else {})
            request = httpx2.Request(self.command, url, headers=headers, content=self._body())
            response = self.server.fetch(request)
        except RefusedError as refusal:
            return self._fail(HTTPStatus.FORBIDDEN, str(refusal))
        except (httpx2.HTTPError, httpx2.InvalidURL, DiffcutError, OSError) as error:
            cause = f"Cannot reach {redact(asked)}: {redact(str(error)).rstrip('.')}."
            return self._fail(HTTPStatus.BAD_GATEWAY, cause)
        try:
            if response.next_request:
                destinations.follow(url, response.next_request.url)
            self._pass_on(response, dropped, is_read=is_read)
        finally:
            response.close()

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def finish(self) -> None:
        super().finish()
        self.request.close()

    def log_message(self, *_: object) -> None:
        pass

    def _is_logged_in(self) -> bool:
        if self.headers.get("proxy-authorization") == self.server.login:
            return True
        fields = [("proxy-authenticate", 'Basic realm="diffcut"'), ("connection", "close")]
        self._begin(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, [*fields, ("content-length", "0")])
        return False

    def _body(self) -> bytes:
        length = self.headers.get("content-length", "0")
        if "transfer-encoding" in self.headers or not 0 <= int(length) <= _LARGEST_REQUEST:
            raise RefusedError("A build tried to send a large body, or one of no stated length.")
        return self.rfile.read(int(length))

    def _pass_on(self, response: httpx2.Response, dropped: set[str], *, is_read: bool) -> None:
        hidden, url = self.server.destinations.hidden, response.request.url
        fields = [
            (name, hidden(value.encode(), url).decode())
            for name, value in response.headers.multi_items()
            if name not in dropped and name != "set-cookie"  # A cookie may stand for the login.
        ]
        if self.command == "HEAD" or response.status_code in (204, 304):
            return self._begin(response.status_code, fields)
        if is_read:
            body = hidden(response.read(), url)
            self._begin(response.status_code, [*fields, ("content-length", str(len(body)))])
            self.wfile.write(body)
            return None
        is_chunked = "content-length" not in response.headers
        self._begin(response.status_code, fields + [("transfer-encoding", "chunked")] * is_chunked)
        for data in filter(None, response.iter_raw()):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data) if is_chunked else data)
        self.wfile.write(b"0\r\n\r\n" * is_chunked)
        return None

    def _begin(self, status: int, fields: list[tuple[str, str]]) -> None:
        self.send_response_only(status)
        for name, value in fields:
            self.send_header(name, value)
        self.end_headers()

    def _fail(self, status: HTTPStatus, why: str) -> None:
        self.server.failures[why] = None
        self._begin(status, [("content-length", "0"), ("connection", "close")])


def _keeps(field: tuple[str, str], dropped: set[str]) -> bool:
    return field[0].lower() not in dropped
