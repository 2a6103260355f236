"""The exchanges as a HAR 1.2 file, with a warning for each thing that its user should know."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import responses as reasons
from importlib import metadata

from diffcut._common import limits
from diffcut._common.values import Json
from diffcut._common.words import some
from diffcut._record.exchange import HttpMessage, ProxiedExchange
from diffcut._record.upstream import Upstream
from diffcut._secrets.headers import HARMLESS_HEADERS, learn_headers, learn_url
from diffcut._secrets.known import Secrets
from diffcut._streams.credentials import hide_body, learn_body
from diffcut._streams.framings import framing_of
from diffcut._streams.recordings import compression
from diffcut._streams.recordings.har import INCOMPLETE

_TOO_LONG = f"only the first {limits.STREAM_BYTES // limits.MIB} MiB of a body are kept"
_UNREADABLE = "its body cannot be decompressed and searched for credentials, and is left out"
_REPLACED = "a credential was replaced with a mask of the same length."
_LOGIN = re.compile(r"(?<=//)[^/]*@")


@dataclass
class _Entry:
    exchange: ProxiedExchange
    learnt: str
    """All its text, in which a later exchange may give a credential away."""
    data: bytes = b""
    warnings: list[tuple[str, str]] = field(default_factory=list)


class HarFile:
    """A header is saved only if it is known to be harmless, and a query never is."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream, self._secrets = upstream, Secrets()
        self._entries: dict[int, _Entry] = {}
        self._secrets.learn_variables()
        learn_url(self._secrets, f"{upstream.path}?{upstream.query}")
        learn_headers(self._secrets, [("authorization", upstream.login)], sent=True)

    def add(self, exchange: ProxiedExchange) -> bool:
        """Returns whether the file changes. One that has not ended only gives its credentials."""
        secrets, known = self._secrets, len(self._secrets)
        learn_url(secrets, exchange.target)
        learn_headers(secrets, _headers(exchange.request), sent=True)
        if exchange.ended:
            learn_headers(secrets, _headers(exchange.response), sent=False)
            messages = exchange.request, exchange.response
            texts = [learn_body(secrets, _unpacked(each)[0]) for each in messages]
            heads = [exchange.target, *(value for each in messages for _, value in _headers(each))]
            texts.append(secrets.learn("\n".join(heads)))
            self._entries[exchange.number] = _Entry(exchange, "\0".join(texts))
        entries = self._entries.values()
        stale = [each for each in entries if not each.data or secrets.holds_new(each.learnt, known)]
        for entry in stale:
            entry.warnings = []
            text = json.dumps(self._entry(entry.exchange), indent=2, ensure_ascii=False)
            entry.data = text.encode()
        return bool(stale)

    @property
    def chunks(self) -> list[bytes]:
        creator = json.dumps({"name": "diffcut", "version": metadata.version("diffcut")})
        chunks = [b'{"log": {"version": "1.2", "creator": %b, "entries": [\n' % creator.encode()]
        for _, entry in sorted(self._entries.items()):
            chunks += entry.data, b",\n"
        return [*chunks[: max(len(chunks) - 1, 1)], b"\n]}}\n"]

    @property
    def warnings(self) -> list[str]:
        places = defaultdict(list)
        for _, entry in sorted(self._entries.items()):
            for place, text in dict.fromkeys(entry.warnings):
                places[text].append(f"{place} {entry.exchange.number}")
        return [f"{some(each).capitalize()}: {text}" for text, each in places.items()]

    def url(self, url: str) -> str:
        """Without its login, its query, its fragment and any credential in its path."""
        return self._secrets.hide(_LOGIN.sub("", re.split("[?#]", url)[0], count=1))

    def _entry(self, exchange: ProxiedExchange) -> Json:
        answered = exchange.answered or exchange.ended
        wait, receive = answered - exchange.began, exchange.ended - answered
        timings = {"send": 0, "wait": round(wait * 1000), "receive": round(receive * 1000)}
        return {
            "startedDateTime": exchange.started.isoformat(timespec="milliseconds"),
            "time": sum(timings.values()),
            "request": self._request(exchange),
            "response": self._response(exchange),
            "cache": {},
            "timings": timings,
        }

    def _request(self, exchange: ProxiedExchange) -> Json:
        message, path = exchange.request, self.url(exchange.target)
        if not exchange.target.startswith(path):
            self._warn(exchange, "request", _REPLACED)
        request = {
            "method": exchange.method,
            "url": self._upstream.origin + path,
            "httpVersion": "HTTP/1.1",
            "queryString": [],
            **self._head(message),
        }
        if message.size:
            body, lack = self._body(exchange, "request")
            if lack == _UNREADABLE:
                self._warn(exchange, "request", f"{lack}.")
            # HAR has no field for the encoding of a request's body. One's own start with "_".
            names = {"encoding": "_encoding", "size": "_size"}
            request["postData"] = {names.get(name, name): value for name, value in body.items()}
        return request

    def _response(self, exchange: ProxiedExchange) -> Json:
        message = exchange.response
        content, lack = self._body(exchange, "response")
        location = message.header("location")
        response = {
            "status": exchange.status,
            "statusText": reasons.get(exchange.status, ""),
            "httpVersion": exchange.version,
            "redirectURL": self.url(location),
            **self._head(message),
            "content": content,
        }
        if fault := exchange.fault or lack:
            response[INCOMPLETE] = fault
            if message.size:
                text = f"incomplete, and marked so in the file, because {fault}."
                self._warn(exchange, "response", text)
        elif framing_of(content["mimeType"]) and not _has_end_mark(message):
            text = "the server ended it by closing the connection, so a break would look the same."
            self._warn(exchange, "response", f"{text} Check that its last event is there.")
        if 300 <= exchange.status < 400 and self._upstream.local_target(location) is None:
            text = "a redirect to another server. What the client asked there was not recorded."
            self._warn(exchange, "response", text)
        return response

    def _head(self, message: HttpMessage) -> dict[str, Json]:
        headers = [
            (name, self.url(value) if name == "location" else self._secrets.hide(value))
            for name, value in _headers(message)
            if HARMLESS_HEADERS.fullmatch(name)
        ]
        return {
            "cookies": [],
            "headers": [{"name": name, "value": value} for name, value in headers],
            "headersSize": -1,
            "bodySize": message.size,
        }

    def _body(self, exchange: ProxiedExchange, place: str) -> tuple[dict[str, Json], str]:
        message = getattr(exchange, place)
        data, lack = _unpacked(message)
        if self._secrets.holds(self._entries[exchange.number].learnt):
            plain, data = data, hide_body(self._secrets, data)
            if data != plain:
                self._warn(exchange, place, _REPLACED)
        kind = self._secrets.hide(message.header("content-type"))
        body = {"size": len(data), "mimeType": kind}
        try:
            return {**body, "text": data.decode()}, lack
        except UnicodeDecodeError:
            return {**body, "text": base64.b64encode(data).decode(), "encoding": "base64"}, lack

    def _warn(self, exchange: ProxiedExchange, place: str, text: str) -> None:
        self._entries[exchange.number].warnings.append((place, text))


def _headers(message: HttpMessage) -> Iterator[tuple[str, str]]:
    for name, value in message.headers:
        yield name.decode("latin-1").lower(), value.decode("latin-1")


def _unpacked(message: HttpMessage) -> tuple[bytes, str]:
    """The body without its Content-Encoding, as HAR has it, and why it is not whole."""
    data = bytes(message.body)
    encoding = message.header("content-encoding") or compression.marked(data) or ""
    unpacked = compression.unpack(data, encoding)
    if unpacked is None and not compression.is_plain(data):
        return b"", _UNREADABLE
    data, is_whole = unpacked or (data, True)
    if max(message.size, len(data)) > limits.STREAM_BYTES:
        return data[: limits.STREAM_BYTES], _TOO_LONG
    return data, "" if is_whole else "its compressed body is cut short"


def _has_end_mark(message: HttpMessage) -> bool:
    return bool(message.header("content-length") or message.header("transfer-encoding"))
