"""Transports play a cut's case to the client under test.

A transport is one module with a class that fits `base.Transport`, and a row of TRANSPORTS. It finds
out when the client asks for the stream, and lets `base.play` send the case's steps down its
`Outlet`. Where both ends send messages, `messages.converse` does the finding out. A transport knows
no ending by name, and judges nothing. What the other stages need to know of it is a row in
`_model/transport_traits.py`. One server speaks both versions of HTTP, and so can tell a client
which transport its probe should name.
"""

from collections.abc import Callable

from diffcut._transports.base import Transport
from diffcut._transports.http import Http
from diffcut._transports.stdio import Stdio
from diffcut._transports.websocket import WebSocket

TRANSPORTS: dict[str, Callable[[], Transport]] = {
    "http": Http,
    "http2": Http,
    "grpc": Http,
    "websocket": WebSocket,
    "stdio": Stdio,
}
