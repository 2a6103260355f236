"""Servers on loopback that stand between diffcut and a registry."""

import contextlib
import select
import socket
import socketserver
from urllib.parse import urlsplit

from support.serving import Serving


class Relay(Serving):
    """Passes every connection on to one address on loopback, whatever name it asked for.

    With `socks` it speaks SOCKS 5. Each fault, "503", "close" or "half", spoils one connection.
    """

    def __init__(self, url, *, socks=False, faults=()):
        self.target = "127.0.0.1", urlsplit(url).port
        self.socks, self.faults, self.connections = socks, list(faults), 0
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.relay, self._server.daemon_threads = self, True
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        self.url = url.replace(urlsplit(url).netloc, self.address)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server.relay, self.request
        relay.connections += 1
        fault = relay.faults.pop(0) if relay.faults else None
        if relay.socks:
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                client.recv(512)
                client.sendall(answer)
        if fault:
            client.recv(65536)
            answers = {
                "503": b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                "half": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf",
            }
            client.sendall(answers.get(fault, b""))
            return
        with socket.create_connection(relay.target) as server, contextlib.suppress(OSError):
            other = {client: server, server: client}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
