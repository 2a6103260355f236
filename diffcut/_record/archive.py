"""The exchanges as a HAR 1.2 file, with a warning for each thing that its user should know."""

import base64
import json
from collections import defaultdict
from collections.abc import Sequence
from http.client import responses as reasons
from importlib import metadata

from diffcut._model import limits
from diffcut._model.values import Json
from diffcut._model.words import some
from diffcut._record.credentials import HIDDEN, Credentials
from diffcut._record.exchange import Exchange, Message
from diffcut._record.upstream import Upstream
from diffcut._streams.framings import framing_of
from diffcut._streams.recordings import compression
from diffcut._streams.recordings.har import INCOMPLETE

_TOO_LONG = f"only the first {limits.STREAM_BYTES // limits.MIB} MiB of a body are kept"


class Archive:
    def __init__(
        self, exchanges: Sequence[Exchange], upstream: Upstream, credentials: Credentials
    ) -> None:
        self._upstream, self._credentials = upstream, credentials
        self._warnings: dict[str, list[str]] = defaultdict(list)
        creator = {"name": "diffcut", "version": metadata.version("diffcut")}
        log = {"version": "1.2", "creator": creator, "entries": [*map(self._entry, exchanges)]}
        self.data = json.dumps({"log": log}, indent=2, ensure_ascii=False).encode() + b"\n"

    @property
    def warnings(self) -> list[str]:
        return [f"{some(places).capitalize()}: {text}" for text, places in self._warnings.items()]

    def _entry(self, exchange: Exchange) -> Json:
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

    def _request(self, exchange: Exchange) -> Json:
        place, message = f"request {exchange.number}", exchange.request
        path = self._credentials.url(exchange.target)
        if HIDDEN in path:
            self._warnings[f"the path holds a credential, which is saved as {HIDDEN}."] += [place]
        request = {
            "method": exchange.method,
            "url": self._upstream.origin + path,
            "httpVersion": "HTTP/1.1",
            "queryString": [],
            **self._head(message),
        }
        if message.size:
            body, _ = self._body(message, place)
            # HAR has no field for the encoding of a request's body. One's own start with "_".
            names = {"encoding": "_encoding", "size": "_size"}
            request["postData"] = {names.get(name, name): value for name, value in body.items()}
        return request

    def _response(self, exchange: Exchange) -> Json:
        place, message = f"response {exchange.number}", exchange.response
        content, lack = self._body(message, place)
        location = message.header("location")
        response = {
            "status": exchange.status,
            "statusText": reasons.get(exchange.status, ""),
            "httpVersion": exchange.version,
            "redirectURL": self._credentials.url(location),
            **self._head(message),
            "content": content,
        }
        if fault := exchange.fault or lack:
            response[INCOMPLETE] = fault
            if message.size:
                self._warnings[f"incomplete, and marked so in the file, because {fault}."] += [
                    place
                ]
        elif framing_of(content["mimeType"]) and not _has_end_mark(message):
            text = "the server ended it by closing the connection, so a break would look the same."
            self._warnings[f"{text} Check that its last event is there."] += [place]
        if 300 <= exchange.status < 400 and self._upstream.local_target(location) is None:
            text = "a redirect to another server. What the client asked there was not recorded."
            self._warnings[text] += [place]
        return response

    def _head(self, message: Message) -> dict[str, Json]:
        headers = self._credentials.headers(message.headers)
        return {
            "cookies": [],
            "headers": [{"name": name, "value": value} for name, value in headers],
            "headersSize": -1,
            "bodySize": message.size,
        }

    def _body(self, message: Message, place: str) -> tuple[dict[str, Json], str]:
        """The body without its Content-Encoding, as HAR has it, and why it is not whole."""
        data, lack = bytes(message.body), ""
        if unpacked := compression.unpack(data, message.header("content-encoding")):
            data, is_whole = unpacked
            lack = "" if is_whole else "its compressed body is cut short"
        else:
            text = "the body could not be decompressed, so it was not searched for credentials."
            self._warnings[text] += [place]
        if max(message.size, len(data)) > limits.STREAM_BYTES:
            data, lack = data[: limits.STREAM_BYTES], _TOO_LONG
        for source in self._credentials.found_in(data):
            text = f"the body holds a credential from {source}, and is saved as it is."
            self._warnings[f"{text} Take it out before you share the file."] += [place]
        kind = self._credentials.hide(message.header("content-type"))
        body = {"size": len(data), "mimeType": kind}
        try:
            return {**body, "text": data.decode()}, lack
        except UnicodeDecodeError:
            return {**body, "text": base64.b64encode(data).decode(), "encoding": "base64"}, lack


def _has_end_mark(message: Message) -> bool:
    return bool(message.header("content-length") or message.header("transfer-encoding"))
