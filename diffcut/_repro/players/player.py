"""Serves a script's stream, makes the probe's call, and compares what it sees with `DATA`.

A script holds this file from its first `part` on, and of the named parts only those that it needs.
There it is the body of a function, so it cannot use `global` or `__future__`. It runs on Python 3.8
and later, with the standard library alone. Only HTTP/2 needs a package.
"""

# part
import asyncio
import base64
import contextlib
import datetime
import enum
import functools
import gc
import hashlib
import http.server
import importlib.metadata
import inspect
import json
import os
import re
import select
import shlex
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import urllib.parse
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, MutableSequence, NoReturn

# part: stand-in
DATA: Any = {}  # A script has its own.

# part
COMPARISONS: "dict[str, Callable[[Any, Any], object]]" = {
    "is": lambda got, wanted: same(got, wanted),
    "does include": lambda got, wanted: any(has_parts(each, wanted) for each in got),
    "is above": lambda got, wanted: got > wanted,
    "matches": lambda got, wanted: isinstance(got, str) and re.fullmatch(wanted, got, re.DOTALL),
    "is like": lambda got, wanted: (got or "").startswith(wanted),
    "does mention": lambda got, wanted: as_text(wanted)[1:-1] in as_text(got),
    "is the end of": lambda got, wanted: wanted.endswith(urllib.parse.unquote(got).rstrip("/")),
    "are the first of": lambda got, wanted: same(got, wanted[: len(got)]),
    "are among": lambda got, wanted: all(map(is_next_in(wanted), got)),
}
DOUBTS = {
    "unasked": "the call never asked for the stream",
    "running": "the call does not end, which is another problem",
    "crash": "the program crashes, which is another problem",
}
seen: Any = dict.fromkeys(["error", "returned", "content", "saved", "violation", "crash"])
seen.update(result=None, sent=[], items_while_open=0)
seen.update(items=[], notes={}, requests=0, connections=0, running=False, looked_at_store=False)
ends: "list[float]" = []  # When the server had sent all that it will, for each request.
held: "set[object]" = set()  # The streams that the client has not closed.
stopped = threading.Event()
cleanup = contextlib.ExitStack()


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def same(got: Any, wanted: Any) -> bool:
    """A field that is null equals an absent one, and <varies> stands for any id or time."""
    if isinstance(got, dict) and isinstance(wanted, dict):
        return all(same(got.get(key), wanted.get(key)) for key in {*got, *wanted})
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(same, got, wanted))
    if isinstance(wanted, str) and "<varies>" in wanted and got is not None:
        return bool(re.fullmatch(r"\S+".join(map(re.escape, wanted.split("<varies>"))), str(got)))
    return as_text(got) == as_text(wanted)


def has_parts(request: Any, parts: Any) -> bool:
    """Each part is the keys that lead to a value, and that value."""
    return all(same(part_at(request, keys), wanted) for keys, wanted in parts)


def part_at(value: Any, keys: Any) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_next_in(whole: Any) -> "Callable[[Any], bool]":
    rest = iter(whole)
    return lambda item: any(same(item, each) for each in rest)


def passes(tests: Any, value_of: "Callable[[str], Any]") -> bool:
    """A test is a name, a comparison and a value. A "not" in the comparison turns it round."""
    return all(
        bool(COMPARISONS[how.replace(" not", "")](value_of(name), wanted)) != (" not" in how)
        for name, how, wanted in tests
    )


def is_listed(item: Any, entries: Any) -> bool:
    """An object also fits the name of its type, and a part of itself."""
    parts = [each if isinstance(each, dict) else {"type": each} for each in entries]
    is_part = isinstance(item, dict) and any({**item, **part} == item for part in parts)
    return is_part or any(same(item, each) or item == {"$bytes": each} for each in entries)


def plain(value: Any, within: "tuple[int, ...]" = ()) -> Any:
    text = json.dumps(value, default=lambda inner: simpler(inner, within))
    return json.loads(text, parse_constant=lambda name: repr(float(name)))


def simpler(value: Any, within: "tuple[int, ...]") -> Any:
    kind = type(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"$bytes": bytes(value).decode(errors="backslashreplace")}
    if isinstance(value, (datetime.date, datetime.timedelta)):
        return value.total_seconds() if isinstance(value, datetime.timedelta) else value.isoformat()
    if isinstance(value, (Mapping, MutableSequence)):
        return dict(value) if isinstance(value, Mapping) else [*value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, BaseException):
        found = {"type": kind.__name__, "message": str(value)}
        code = getattr(value, "code", None)
        return {**found, "code": code} if isinstance(code, (str, int)) else found
    if hasattr(kind, "ListFields"):  # Protocol Buffers
        return {key.name: it for key, it in value.ListFields()}
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or os.__file__
    is_pythons = file.startswith(str(Path(os.__file__).parent)) and "-packages" not in file
    is_opaque = (
        (is_pythons and kind.__name__ != "SimpleNamespace") or id(value) in within or within[7:]
    )
    if not is_opaque and (fields := public_fields(value)):
        return plain(fields, (*within, id(value)))
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def public_fields(value: object) -> "dict[str, Any]":
    """Properties count only if the object has nothing else."""
    members = {name: it for kind in type(value).__mro__[::-1] for name, it in vars(kind).items()}
    slots = [name for name, it in members.items() if inspect.ismemberdescriptor(it)]
    properties = [name for name, it in members.items() if isinstance(it, property)]
    found: Any = {}
    for names in ([*getattr(value, "__dict__", ()), *slots], properties):
        for name in () if found else (name for name in names if not name.startswith("_")):
            with contextlib.suppress(Exception):
                found[name] = getattr(value, name)
    return dict(found)


def kept(name: str, value: Any) -> Any:
    return value if name in DATA.get("digested", ()) else plain(value)


class Stop(BaseException):
    """Ends the call once the consumer has had enough."""


class Cut:
    """What the call is given."""

    def __init__(self, address: "str | None") -> None:
        self.url = self.command = address
        self.timeout, self.events = DATA["timeout"], DATA["events"]

    @property
    def aborted(self) -> bool:
        if DATA["stop_after"] is not None and len(seen["items"]) >= DATA["stop_after"]:
            stopped.set()
        return stopped.is_set()

    def deliver(self, item: object) -> None:
        if self.aborted:
            raise Stop
        seen["items"].append(kept("items", item))

    def content(self, value: object) -> None:
        seen["content"] = kept("content", value)

    def result(self, value: object) -> None:
        seen["result"] = kept("result", value)

    def saved(self, value: object) -> None:
        seen.update(saved=kept("saved", value), looked_at_store=True)

    def note(self, name: str, value: object) -> None:
        seen["notes"][str(name)] = plain(value)

    def violate(self, reason: object) -> None:
        seen["violation"] = str(reason)


# part: body
@functools.lru_cache(None)
def the_file() -> bytes:
    """A number stands for so many generated bytes."""
    if isinstance(DATA["file"], bytes):
        return DATA["file"]
    return hashlib.shake_256().digest(DATA["file"]).translate(bytes(n & 0x8F for n in range(256)))


def take_digests() -> None:
    """A download counts by its size, and by how many of its first bytes match the file's."""
    seen["unlike_the_file"] = False
    for name in (name for name in DATA["digested"] if seen[name] not in (None, [], "aborted")):
        pieces = seen[name] if isinstance(seen[name], list) else [seen[name]]
        data = b"".join(each.encode() if isinstance(each, str) else each for each in pieces)
        unlike = (at for at, pair in enumerate(zip(data, the_file())) if pair[0] != pair[1])
        seen[name] = {"size": len(data), "matches": next(unlike, min(len(data), len(the_file())))}
        seen["unlike_the_file"] |= seen[name]["matches"] < len(data)


# part: server
turn: Any = {"rule": None, "requests": []}  # The stream that is being served.


def field(request: Any, name: str) -> Any:
    """Such as "headers.accept" or "json.id"."""
    with contextlib.suppress(LookupError, TypeError, ValueError):
        value = {"json": json.loads(request["body"])} if name.startswith("json") else request
        for key in name.split("."):
            value = value[int(key) if isinstance(value, list) else key]
        return value
    return None


def fill(template: bytes, request: Any) -> bytes:
    """Puts the request's own values in place of {{request.NAME}}."""

    def value(match: Any) -> bytes:
        name = (match[1] or match[2]).decode()
        found = (field(each, name) for each in (request, *turn["requests"][:1]))
        text = json.dumps(next((v for v in found if v is not None), None), separators=(",", ":"))
        return (text[1:-1] if match[2] and text[0] == '"' else text).encode()

    return re.sub(rb'"\{\{request\.([\w./-]+)\}\}"|\{\{request\.([\w./-]+)\}\}', value, template)


def to_bytes(piece: Any, request: Any) -> bytes:
    if isinstance(piece, bytes):
        return piece
    if "slice" in piece:
        return the_file()[slice(*piece["slice"])]
    data = fill(piece["fill"], request)
    return frame(piece["frame"], data)[slice(*piece["part"])] if "frame" in piece else data


def body_of(rule: Any, request: Any) -> bytes:
    return b"".join(to_bytes(piece, request) for piece in rule.get("body", ()))


def headers_of(rule: Any, request: Any) -> "dict[str, str]":
    return {k: fill(v.encode(), request).decode() for k, v in rule.get("headers", {}).items()}


def hear(request: Any) -> Any:
    body = request["body"] or None
    with contextlib.suppress(TypeError, ValueError):
        body = json.loads(request["body"])
    headers = {name.lower(): value for name, value in request["headers"].items()}
    seen["sent"].append({**request, "headers": headers, "body": body})
    return request


def rule_for(kind: str, request: Any) -> Any:
    for rule in DATA["server"].get(kind, ()):
        if rule.get("times") != 0 and passes(rule["when"], lambda name: field(request, name)):
            rule["skips"] = rule.get("skips", 0) - 1
            if rule["skips"] < 0:
                rule["times"] = rule.get("times", -1) - 1
                return rule
    return None


def pause(seconds: float = 0.1) -> None:
    """Until the client has dealt with what it was sent."""
    seconds = min(seconds, DATA["timeout"] / 10)
    for _ in range(20):
        before = time.process_time()
        time.sleep(seconds)
        if time.process_time() - before < seconds / 10:
            break


def send_stream(link: Any, rule: Any, request: Any) -> None:
    seen["requests"] += 1
    request = {**request, "earlier": len(turn["requests"])}
    turn["requests"].append(request)
    responses = DATA["server"]["streams"][rule["stream"]]
    response = next(each for each in responses if passes(each["when"], lambda n: field(request, n)))
    headers = {**response["headers"], **headers_of(rule, request)}
    skipped = response.get("resumes", {}).get(field(request, "headers.last-event-id") or "", 0)
    steps = response["steps"][skipped:]
    if "content-length" in headers:
        templates = [step["fill"] for step in steps if isinstance(step, dict) and "fill" in step]
        growth = sum(len(fill(each, request)) - len(each) for each in templates)
        headers["content-length"] = int(headers["content-length"]) + growth
    link.begin(response.get("status") or rule.get("status", 200), headers)
    data = b""
    for step in steps:
        if not isinstance(step, list):  # Bytes with no step between them go out in one write.
            data += to_bytes(step, request)
            continue
        move, *values = step
        if move == "hold if stopped" and stopped.is_set():
            move = "hold"
        if move not in ("pause", "pad", "hold if stopped"):
            ends.append(time.monotonic())
        link.finish_with(data) if move == "finish" else link.send(data)
        data = b""
        if move == "pause":
            pause(*values)
            seen["items_while_open"] = max(
                seen["items_while_open"], len(seen["items"]) * (not ends)
            )
        elif move == "pad":
            for _ in range(values[0]):
                link.send(values[1] * values[2])
        elif move == "hold":
            return hold(link, request, *values)
        elif move not in ("finish", "hold if stopped"):
            getattr(link, move)()
    return None


def hold(link: Any, request: Any, seconds: "float | None" = None, *keep_alive: Any) -> None:
    """Until the client closes the stream."""
    held.add(link)
    with contextlib.suppress(OSError):
        while not link.is_closed(seconds):
            link.send(b"".join(to_bytes(piece, request) for piece in keep_alive))
    held.remove(link)


class Server(socketserver.ThreadingTCPServer):
    def handle_error(self, *_: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # A client may leave at any time.
            leave(2, f"{traceback.format_exc()}Cannot tell: the script's server has failed.")

    def shutdown_request(self, request: Any) -> None:
        request.close()  # To shut it down first would hide a reset.


def listen(handler: Any) -> int:
    server = Server(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address[1]


# part: http websocket
class HttpLink(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, is_counted = "HTTP/1.1", True, False

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        size = int("transfer-encoding" in self.headers)
        while size:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
        seen["connections"] += not self.is_counted
        self.is_counted = True
        self.answer(request_of(self.command, self.path, self.headers, body))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def answer(self, request: Any) -> None:
        answer(self, request)

    def write_head(self, status: int, headers: Any) -> None:
        self.send_response_only(status)
        for pair in headers.items():
            self.send_header(*pair)
        self.end_headers()

    def reply(self, rule: Any, request: Any) -> None:
        body = body_of(rule, request)
        self.write_head(rule["status"], {"content-length": len(body), **headers_of(rule, request)})
        self.wfile.write(body)

    def begin(self, status: int, headers: Any) -> None:
        self.is_framed = "content-length" in headers or "transfer-encoding" in headers
        chunked = {} if self.is_framed else {"transfer-encoding": "chunked"}
        self.write_head(status, {**headers, **chunked})

    def send(self, data: bytes, last: bytes = b"") -> None:
        chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
        self.wfile.write(data if self.is_framed else chunk + last)

    def finish_with(self, data: bytes) -> None:
        self.send(data, b"0\r\n\r\n")

    def close(self) -> None:
        self.connection.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        reset(self.connection)

    def is_closed(self, seconds: "float | None") -> bool:
        self.close_connection = True
        return bool(select.select([self.connection], [], [], seconds)[0])


# part: http2 grpc
class Http2Connection(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        from h2 import config, connection, events

        self.h2 = connection.H2Connection(config.H2Configuration(False, "latin-1"))
        self.news, self.has_ended = threading.Condition(), False
        links: dict[int, Http2Link] = {}
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.act(self.h2.initiate_connection)
        seen["connections"] += 1
        with contextlib.suppress(OSError):
            while data := self.request.recv(65536):
                for event in self.act(self.h2.receive_data, data) or ():
                    if isinstance(event, events.RequestReceived):
                        links[event.stream_id] = Http2Link(
                            self, event.stream_id, dict(event.headers)
                        )
                    elif isinstance(event, events.DataReceived):
                        links[event.stream_id].body += event.data
                        size = event.flow_controlled_length
                        self.act(self.h2.acknowledge_received_data, size, event.stream_id)
                    elif isinstance(event, events.StreamEnded):
                        links[event.stream_id].has_request.set()
                    elif isinstance(event, events.StreamReset):
                        links[event.stream_id].closed.set()
        for link in links.values():
            link.closed.set()

    def act(self, action: Any, *arguments: Any) -> Any:
        """One thread at a time. What is sent to a client that has left is lost."""
        from h2.exceptions import ProtocolError

        with self.news, contextlib.suppress(ProtocolError, OSError):
            self.news.notify_all()
            done = None if self.has_ended else action(*arguments)
            self.request.sendall(self.h2.data_to_send())
            return done
        return None


class Http2Link:
    def __init__(self, connection: Http2Connection, number: int, headers: Any) -> None:
        self.connection, self.act, self.h2, self.number = (
            connection,
            connection.act,
            connection.h2,
            number,
        )
        self.body, self.has_request, self.closed = b"", threading.Event(), threading.Event()
        threading.Thread(target=self.serve, args=[headers], daemon=True).start()

    def serve(self, headers: Any) -> None:
        self.has_request.wait(0.2)  # A client may stream its request.
        body = self.body[5:] if "grpc" in headers.get("content-type", "") else self.body
        end = "sent" if self.has_request.is_set() else "not sent"
        answer(self, request_of(headers[":method"], headers[":path"], headers, body, end=end))

    def reply(self, rule: Any, request: Any) -> None:
        body, headers = body_of(rule, request), headers_of(rule, request)
        if headers.get("grpc-status", "0") != "0":
            self.act(self.h2.send_headers, self.number, {":status": "200", **headers}.items(), True)
            return
        self.begin(rule["status"], headers)
        self.finish_with(len(body).to_bytes(5, "big") + body if self.status else body)

    def begin(self, status: int, headers: Any) -> None:
        self.status = "grpc" in headers.get("content-type", "") and headers.pop("grpc-status", "0")
        pairs = [(name, str(value)) for name, value in {":status": status, **headers}.items()]
        self.act(self.h2.send_headers, self.number, pairs)

    def send(self, data: bytes) -> None:
        with self.connection.news:
            while data and not self.closed.is_set():
                size = min(self.act(self.h2.local_flow_control_window, self.number) or 0, 16384)
                self.act(
                    self.h2.send_data, self.number, data[:size]
                ) if size else self.connection.news.wait(1)
                data = data[size:]

    def finish_with(self, data: bytes) -> None:
        self.send(data)
        self.end(self.status) if self.status else self.omit_trailers()

    def end(self, status: str, message: bytes = b"") -> None:
        trailers = [("grpc-status", status), ("grpc-message", message)]
        self.act(self.h2.send_headers, self.number, trailers, True)

    def fail(self) -> None:
        self.end("13", DATA["server"]["failure"])

    def omit_trailers(self) -> None:
        self.act(self.h2.end_stream, self.number)

    def reset_stream(self) -> None:
        self.act(self.h2.reset_stream, self.number, 2)

    def go_away(self) -> None:
        self.act(self.h2.close_connection)

    def close(self) -> None:
        self.connection.has_ended = True
        with contextlib.suppress(OSError):
            self.connection.request.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        reset(self.connection.request)

    def is_closed(self, seconds: "float | None") -> bool:
        return self.closed.wait(seconds)


# part: http websocket http2 grpc
def request_of(method: str, target: str, headers: Any, body: bytes, **more: str) -> Any:
    path, _, query = target.partition("?")
    request = {"method": method, "path": path, "headers": headers}
    parts = {
        "query": dict(urllib.parse.parse_qsl(query, True)),
        "body": body.decode(errors="replace"),
    }
    return hear({**request, **parts, **more})


def answer(link: Any, request: Any) -> None:
    rule = rule_for("requests", request) or recorded(request)
    if not rule:
        leave(2, f"Cannot tell: the server has no answer to {request['method']} {request['path']}.")
    send_stream(link, rule, request) if "stream" in rule else link.reply(rule, request)


def reset(connection: Any) -> None:
    """With this setting, the close that follows is a reset."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.shutdown(socket.SHUT_RD)


def recorded(request: Any) -> Any:
    """The rule of a conversation's next response or, for a retry, that of its last."""
    is_retry = (turn["rule"] or {}).get("retried") and (
        "last-event-id" in request["headers"]
        or all(request[part] == turn["requests"][0][part] for part in ("method", "path", "body"))
    )
    if not is_retry:
        turn.update(rule=rule_for("conversation", request), requests=[])
    return turn["rule"]


# part: websocket stdio
class MessageLink:
    """Where both ends send messages."""

    is_asked = has_begun = False

    def converse(self, rule: Any, opening: Any, messages: Iterator[str]) -> None:
        self.closed = threading.Event()
        try:
            self.react(rule, opening)
            for body in messages:
                message = hear({**opening, "method": "MESSAGE", "body": body})
                if self.is_answering():
                    self.react(rule_for("messages", message) or {}, message)
        finally:
            self.closed.set()

    def react(self: Any, rule: Any, request: Any) -> None:
        def stream() -> None:
            with contextlib.suppress(OSError):  # The client may leave at any time.
                send_stream(self, rule, request)

        if "body" in rule:
            self.say(body_of(rule, request))
        if "stream" in rule and not self.is_asked:
            self.is_asked = True
            threading.Thread(target=stream).start()

    def is_answering(self) -> bool:
        return not self.has_begun or DATA["server"]["keeps_answering"]

    def begin(self, status: int, headers: Any) -> None:
        pause()
        self.has_begun = True

    def is_closed(self, seconds: "float | None") -> bool:
        return self.closed.wait(seconds)


# part: websocket
def frame(first_byte: int, data: bytes) -> bytes:
    if len(data) < 126:
        return bytes([first_byte, len(data)]) + data
    mark, width = (126, 2) if len(data) < 65536 else (127, 8)
    return bytes([first_byte, mark]) + len(data).to_bytes(width, "big") + data


class SocketLink(MessageLink, HttpLink):
    has_ended = False

    def answer(self, request: Any) -> None:
        if "upgrade" not in self.headers:
            return super().answer(request)
        rule = rule_for("openings", request)
        if rule["status"] >= 300:
            return self.reply(rule, request)
        key = self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        own = {"upgrade": "websocket", "connection": "upgrade"}
        own["sec-websocket-accept"] = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        if offered := self.headers["sec-websocket-protocol"]:
            own["sec-websocket-protocol"] = offered.split(",")[0]
        self.write_head(101, {**own, **headers_of(rule, request)})
        self.close_connection = True
        return self.converse(rule, request, self.messages())

    def messages(self) -> Iterator[str]:
        message = b""
        while head := self.rfile.read(2):
            kind, size = head[0] & 15, head[1] & 127
            if size > 125:
                size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = self.rfile.read(4)
            data = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
            if kind == 8:  # A close frame.
                self.send(b"" if self.has_ended else frame(0x88, data[:2]))
                return
            if kind == 9 and self.is_answering():  # A ping.
                self.send(frame(0x8A, data))
            message += data if kind < 8 else b""
            if kind < 8 and head[0] & 128:
                yield message.decode(errors="replace")
                message = b""

    def send(self, data: bytes, last: bytes = b"") -> None:
        self.has_ended |= bool(last)
        self.connection.sendall(data + last)

    def say(self, message: bytes) -> None:
        self.send(frame(0x81, message))

    def finish_with(self, data: bytes) -> None:
        self.send(data, frame(0x88, struct.pack(">H", 1000)))

    def fail(self) -> None:
        self.send(b"", frame(0x88, struct.pack(">H", 1011) + DATA["server"]["failure"]))


# part: stdio
# The client starts this child. It passes its input on to the server here, and does as it is told.
CHILD = r"""
    import os, socket, sys, threading
    link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    def pass_on():
        while data := os.read(0, 65536):
            link.sendall(data)
        link.sendall(b"\n\0\n")
    threading.Thread(target=pass_on, daemon=True).start()
    for order, value in map(str.split, link.makefile()):
        if order == "exit":
            os._exit(int(value))
        if order == "kill":
            os.kill(os.getpid(), int(value))
        os.write(int(order), bytes.fromhex(value))
"""


class ChildLink(MessageLink, socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        seen["connections"] += 1
        opening = {"method": "OPEN", "path": "", "headers": {}, "body": ""}
        self.converse(rule_for("openings", opening), opening, self.messages())

    def messages(self) -> Iterator[str]:
        for body in (line.decode(errors="replace").strip() for line in self.rfile):
            if body == "\0" and (self.has_begun or not self.is_asked):
                return  # The client has closed the child's input.
            if body.strip("\0"):
                yield body

    def order(self, order: object, value: object) -> None:
        self.connection.sendall(f"{order} {value}\n".encode())

    def send(self, data: bytes) -> None:
        if data:
            self.order(1, data.hex())

    def say(self, message: bytes) -> None:
        self.send(message.rstrip(b"\n") + b"\n")

    def finish_with(self, data: bytes) -> None:
        self.send(data)
        pause()
        self.order("exit", 0)

    def fail(self) -> None:
        self.order(2, (DATA["server"]["failure"] + b"\n").hex())
        self.close()

    def close(self) -> None:
        self.order("exit", 1)

    def reset(self) -> None:
        self.order("kill", 9)


def child_command() -> str:
    child = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "server")
    words = [sys.executable, "-I", "-c", inspect.cleandoc(CHILD), str(listen(ChildLink))]
    child.write_text(f"#!/bin/sh\nexec {shlex.join(words)}\n")
    child.chmod(0o700)
    return str(child)


# part: server
def serve(transport: str) -> str:
    """Returns the address."""
    if transport == "stdio":
        return child_command()
    if transport in ("http2", "grpc"):
        return f"http://127.0.0.1:{listen(Http2Connection)}"
    if transport == "http":
        return f"http://127.0.0.1:{listen(HttpLink)}"
    return f"ws://127.0.0.1:{listen(SocketLink)}"


# part: watch
def watch() -> None:
    """Only another process can see this one end, or loop for ever."""
    began, argv = time.monotonic(), [sys.executable, __file__, "inner"]
    try:
        status = subprocess.run(argv, timeout=DATA["limit"] + 10).returncode
    except subprocess.TimeoutExpired:
        conclude(began, running=True, unasked=False)
    if status in (100, 101, 102):
        sys.exit(status - 100)
    conclude(began, crash=f"the process ended with {status}", unasked=False)


# part
def leave(status: int, words: str) -> NoReturn:
    print(words, flush=True)
    cleanup.close()
    os._exit(status + (100 if "inner" in sys.argv else 0))


def failed(error: Any) -> None:
    while getattr(error, "exceptions", None):  # A task group wraps it.
        error = error.exceptions[0]
    if isinstance(error, Stop):
        seen["returned"] = "aborted"
        return
    name = type(error).__name__
    seen["crash" if isinstance(error, SystemExit) else "error"] = f"{name}: {error}"
    traceback.print_exception(type(error), error, error.__traceback__)
    is_here = traceback.extract_tb(error.__traceback__)[-1].filename == __file__
    is_mistake = name in ("AttributeError", "ImportError", "NameError", "TypeError")
    if is_here and is_mistake and name != DATA["check"]["saved_error"]:
        leave(2, "Cannot tell: the call in this script does not fit the installed build.")


def conclude(began: float, ended: "float | None" = None, **further: object) -> NoReturn:
    check, ended, items = DATA["check"], ended or time.monotonic(), seen["items"]
    if "file" in DATA:
        take_digests()
        items = [] if "items" in DATA["digested"] else items
    last_is_failure = any(is_listed(item, check["failing_items"]) for item in items[-1:])
    facts = {
        **seen,
        "announced": last_is_failure or is_listed(seen["returned"], check["failing_values"]),
        "inner_items": [item for item in items if not is_listed(item, check["final_items"])],
        "output": [seen["returned"], items, seen["content"], seen["result"], seen["notes"]],
        "seconds": round(ended - began, 2),
        "since_first_end": round(ended - ends[0], 2) if ends else 0,
        "since_last_end": round(ended - (ends or [began])[-1], 2),
        "left_open": bool(held),
        "unasked": bool(DATA["server"]) and not seen["requests"],
        **further,
    }
    found = importlib.metadata.distributions(name=DATA["package"])
    print("Installed:", DATA["package"], next((d.version for d in found), "of no known version"))
    print("Expected:", check["expected"])
    for tests in check["sound"]:
        print("  -", ", and ".join(f"{n} {how} {as_text(v):.2000}" for n, how, v in tests))
    print("Got: a call that is still running" if facts["running"] else "Got:")
    for name in check["shown"]:
        print(f"  {name}: {as_text(facts[name]):.2000}")
    for name, doubt in DOUBTS.items():
        if facts[name] and name not in check["allowed"]:
            leave(2, f"Cannot tell: {doubt}.")
    for status, name in ((1, "problem"), (0, "sound")):
        if any(passes(tests, facts.get) for tests in check[name]):
            leave(status, check["verdicts"][status])
    leave(2, "Cannot tell: this is neither what was measured nor what is expected.")


async def finish(pending: Any, began: float) -> None:
    try:
        seen["returned"] = kept("returned", await pending)
    except BaseException as error:
        failed(error)
    ended = time.monotonic()
    gc.collect()
    await asyncio.sleep(DATA["linger"])  # The client may still close the stream.
    conclude(began, ended)


def play(call: "Callable[[Cut], Any]") -> None:
    if DATA["is_watched"] and "inner" not in sys.argv:
        watch()
    cut = Cut(serve(DATA["server"]["transport"]) if DATA["server"] else None)
    began = time.monotonic()
    threading.Timer(DATA["limit"], conclude, [began], {"running": True}).start()
    try:
        value = call(cut)
        if not inspect.isawaitable(value):
            seen["returned"] = kept("returned", value)
    except BaseException as error:
        failed(error)
        value = None
    if inspect.isawaitable(value):
        asyncio.run(finish(value, began))
    ended = time.monotonic()
    gc.collect()
    time.sleep(DATA["linger"])
    conclude(began, ended)
