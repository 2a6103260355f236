"""Transports play a cut's scenario to the client under test.

A transport is one module with a class that fits `base.Transport`, and a row of TRANSPORTS. It finds
out when the client asks for the stream, and lets `base.play` send the scenario's steps down its
`Outlet`. It knows no ending by name, and judges nothing.
"""

from collections.abc import Callable

from diffcut._transports.base import Transport
from diffcut._transports.http import Http

TRANSPORTS: dict[str, Callable[[], Transport]] = {"http": Http}
