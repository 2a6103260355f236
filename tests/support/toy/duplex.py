"""A client for WebSocket and stdio. It is packed behind sdk.py, and duplex.mjs is its twin."""

import json
import os
import select
import socket
import subprocess
import time
from urllib.parse import urlsplit

forgotten = []


class Socket:
    def __init__(self, url, timeout, fault):
        self.fault, self.buffer, self.parts = fault, b"", b""
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout)
        self.socket.sendall(
            b"GET /live HTTP/1.1\r\nHost: toy\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        )
        while b"\r\n\r\n" not in self.buffer:
            self.read()
        head, _, self.buffer = self.buffer.partition(b"\r\n\r\n")
        if b" 101 " not in head:
            self.socket.close()
            raise ValueError(f"refused with {head.split()[1].decode()}")

    def read(self):
        if not (data := self.socket.recv(1 << 20)):
            raise EOFError("the connection dropped")
        self.buffer += data

    def send(self, text, first=0x81):
        self.socket.sendall(bytes([first, 0x80 | len(text), 0, 0, 0, 0]) + text.encode())

    def take(self, size):
        while len(self.buffer) < size:
            if self.fault == "one-read" and self.buffer:
                raise ValueError("half a frame")
            self.read()
        taken, self.buffer = self.buffer[:size], self.buffer[size:]
        return taken

    def receive(self):
        """The next message, "" for a keep-alive, or None at a clean end."""
        first, size = self.take(2)
        data = self.take(int.from_bytes(self.take({126: 2, 127: 8}.get(size, 0)), "big") or size)
        if first == 0x88 and data[:2] != (1000).to_bytes(2, "big"):
            raise ConnectionError(f"{int.from_bytes(data[:2], 'big')}: {data[2:].decode()}")
        if first == 0x88 or first == 0x89:
            return None if first == 0x88 else ""
        if self.fault == "by-frame":
            return data.decode()
        self.parts += data
        whole, self.parts = (self.parts, b"") if first & 0x80 else (b"", self.parts)
        return whole.decode()

    def close(self):
        self.socket.close()


class Child:
    def __init__(self, command, timeout, fault):
        self.timeout, self.fault, self.buffer = timeout, fault, b""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.child = subprocess.Popen([command, "--serve"], env={}, bufsize=0, **pipes)

    def send(self, text):
        self.child.stdin.write(f"{text}\n".encode())

    def receive(self):
        while b"\n" not in self.buffer:
            if self.fault == "one-read" and self.buffer.strip():
                raise ValueError("half a line")
            if not select.select([self.child.stdout], [], [], self.timeout)[0]:
                raise TimeoutError("no answer")
            if not (data := os.read(self.child.stdout.fileno(), 1 << 20)):
                if status := self.child.wait():
                    raise ConnectionError(f"{status}: {self.child.stderr.read().decode()}")
                return None
            self.buffer += data
        line, _, self.buffer = self.buffer.partition(b"\n")
        return line.decode()

    def close(self):
        """As MCP says: close its input, and wait."""
        with self.child:
            if self.fault == "ends-input":
                self.child.kill()


def listen(address, timeout, fault, asks=False):
    """With `asks`, it first makes a call, and then asks for the stream."""
    link = (Socket if address.startswith("ws:") else Child)(address, timeout, fault)
    try:
        if asks:
            link.send('{"method":"hello","id":7}')
            yield from [] if json.loads(link.receive()) == {"id": 7} else ["a wrong reply"]
            link.send(
                json.dumps({"method": "go", "id": "new" if fault == "renames" else "a long id"})
            )
        if fault.startswith("ends-input"):
            link.child.stdin.close()
        yield from (_all_at_the_end if fault == "holds" else iter)(_texts(link, timeout, fault))
    except GeneratorExit:
        if fault == "says-bye":
            link.send('{"method":"hello","id":7}')
            while link.receive() != '{"id":7}':
                pass
        raise
    finally:
        while fault == "drains" and link.receive() is not None:
            pass
        forgotten.append(link) if fault.endswith("leaks") else link.close()


def _all_at_the_end(texts):
    held = []
    try:
        held.extend(texts)
    finally:
        yield from held


def _texts(link, timeout, fault):
    deadline = time.monotonic() + timeout
    try:
        while (message := link.receive()) is not None:
            if fault != "patient" and time.monotonic() > deadline:
                raise TimeoutError("no answer")
            event = json.loads(message) if message.strip() else {}
            if "error" in event:
                raise ConnectionError(event["error"])
            if event.get("end"):
                return
            yield from [event["text"]] if "text" in event else []
        raise EOFError("the stream was cut")
    except (EOFError, ConnectionError):
        if fault == "waits":
            time.sleep(timeout)
            raise TimeoutError("no answer") from None
        if fault != "swallows":
            raise
