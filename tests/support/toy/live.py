"""A client for the faults of live servers. It is packed behind sdk.py, and live.mjs is its twin."""

import contextlib
import http.client
import json
import time
import zlib
from urllib.parse import urlsplit

kept = []


def each(items, callback):
    for item in items:
        with contextlib.suppress(BaseException):
            callback(item)


class Client:
    def __init__(self, url, timeout, fault):
        self.host, self.timeout, self.fault = urlsplit(url).netloc, timeout, fault
        self.connection = None

    def stream(self, ask="hello"):
        connection, response = self._request(ask)
        is_over = False
        try:
            for event in self._events(response):
                if "error" in event:
                    if self.fault == "swallows":
                        return
                    raise ValueError("it failed" if self.fault == "vague" else event["error"])
                if event.get("end"):
                    is_over = not response.read()
                    return
                yield event["text"]
                if self.fault == "leaves-early" and event["text"] == "東京":
                    return
            raise EOFError("the stream was cut")
        finally:
            if self.fault == "drains":
                response.read()
            if is_over and self.fault != "reconnects":
                self.connection = connection
            elif self.fault == "leaks":
                kept.append(connection)
            elif self.fault == "cycles":
                connection.itself = connection
            elif self.fault != "forgets":
                connection.close()

    def _request(self, ask):
        connection = self.connection or http.client.HTTPConnection(self.host, timeout=self.timeout)
        self.connection = None
        headers = {} if self.fault == "plain" else {"accept-encoding": "gzip"}
        for _ in range(3):
            connection.request("POST", "/chat", json.dumps({"ask": ask}), headers)
            response = connection.getresponse()
            if response.status != 429:
                return connection, response
            response.read()
        connection.close()
        raise ValueError("too many requests")

    def _events(self, response):
        is_zipped = response.getheader("content-encoding") and self.fault != "ignores-gzip"
        unzip = zlib.decompressobj(31).decompress if is_zipped else bytes
        deadline, pieces = time.monotonic() + self.timeout, []
        while chunk := response.read1():
            if self.fault != "patient" and time.monotonic() > deadline:
                raise TimeoutError("no answer")
            pieces.append(unzip(chunk))
            if self.fault == "caps" and len(pieces) > 20:
                raise ValueError("the event is too large")
            if self.fault == "dawdles" and len(pieces) > 20:
                time.sleep(0.1)
            if self.fault == "rescans" and len(pieces) % 3 == 0:
                b"".join(pieces).count(b"\n\n")
            if b"\n" in pieces[-1]:
                *blocks, rest = b"".join(pieces).split(b"\n\n")
                pieces = [rest]
                for _, found, data in (block.partition(b"data:") for block in blocks):
                    yield from [json.loads(data)] if found else []
