"""One request and its response, as they passed through the proxy, credentials and all."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeAlias

from diffcut._common import limits

Headers: TypeAlias = list[tuple[bytes, bytes]]


@dataclass
class HttpMessage:
    headers: Headers = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    """Its start, up to the size of the largest stream that can be replayed."""
    size: int = 0
    is_whole: bool = False

    def add(self, data: bytes) -> None:
        self.body += data[: limits.STREAM_BYTES - len(self.body)]
        self.size += len(data)

    def header(self, name: str) -> str:
        values = (value for key, value in self.headers if key.lower() == name.encode())
        return b", ".join(values).decode("latin-1")


@dataclass
class ProxiedExchange:
    number: int
    method: str
    target: str
    """The path and the query."""
    request: HttpMessage
    response: HttpMessage = field(default_factory=HttpMessage)
    status: int = 0
    """0 until a response begins, as in the HAR files of browsers."""
    version: str = ""
    fault: str = ""
    """Why the response is not whole, as a clause."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    began: float = field(default_factory=time.monotonic)
    answered: float = 0
    ended: float = 0
