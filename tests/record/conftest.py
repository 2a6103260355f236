"""A server whose answers each test writes, and `diffcut record` as a process in front of it."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from support.kit import DIFFCUT
from support.serving import Serving

PATIENCE = 30


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") and (size := int(self.rfile.readline(), 16)):
            self.body += self.rfile.read(size + 2)[:-2]
        if self.headers.get("transfer-encoding"):
            self.rfile.readline()
        # The class's own `path` has lost a doubled slash.
        method, target, _ = self.requestline.split()
        seen = {"headers": self.headers, "body": self.body, "peer": self.client_address}
        self.server.seen.append(SimpleNamespace(method=method, target=target, **seen))
        with contextlib.suppress(OSError):
            self.server.answer(self)

    do_GET = do_POST = do_HEAD = do_DELETE = answer

    def head(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def plain(self, body=b"{}", status=200, headers=()):
        sized = {"Content-Type": "application/json", "Content-Length": len(body)}
        self.head(status, sized | dict(headers))
        self.wfile.write(body if self.command != "HEAD" else b"")

    def begin(self, headers=()):
        chunked = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self.head(200, chunked | dict(headers))

    def chunks(self, *pieces):
        """An empty piece ends the response."""
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def stream(self, *pieces, headers=()):
        self.begin(headers)
        self.chunks(*pieces, b"")

    def drop(self):
        self.close_connection = True

    def wait_for_hang_up(self):
        self.rfile.read()
        self.drop()


class Server(Serving):
    def __init__(self, answer, tls=None):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.seen = self._server.seen = []
        self._server.answer = answer
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"


class Recorder:
    def __init__(self, folder, upstream, *words, output="out.har", env=()):
        self.file = folder / output
        self.process = subprocess.Popen(
            [*DIFFCUT, "record", "--upstream", upstream, "--output", output, *words],
            cwd=folder,
            env=os.environ | dict(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def listen(self):
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        self.port = urlsplit(self.url).port
        return self

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def ask(self, target="/", body=None, headers=(), method=None):
        connection = self.connect()
        connection.request(method or ("POST" if body else "GET"), target, body, dict(headers))
        return connection.getresponse()

    def send(self, data):
        """All that comes back for these bytes, until the connection closes."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection:
            connection.sendall(data)
            return connection.makefile("rb").read()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()

    def wait(self):
        self.out, self.said = self.process.communicate(timeout=PATIENCE)
        self.code = self.process.returncode
        assert "Traceback" not in self.said, self.said
        return self

    @property
    def entries(self):
        return json.loads(self.file.read_bytes())["log"]["entries"]

    @property
    def responses(self):
        return [entry["response"] for entry in self.entries]


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda answer=Handler.plain, tls=None: stack.enter_context(Server(answer, tls))


@pytest.fixture
def record(tmp_path):
    started = []

    def start(*words, **options):
        started.append(Recorder(tmp_path, *words, **options))
        return started[-1]

    yield start
    for recorder in started:
        if recorder.process.poll() is None:
            os.killpg(recorder.process.pid, signal.SIGKILL)
            recorder.process.communicate()
