"""The host's end of a worker's socket."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Callable, Sequence

from diffcut._model import limits

Listener = Callable[[str, float, str], None]
"""Takes a line's kind, time and text."""

_READ = 1 << 18


class Channel:
    """Hands each line to a listener. The host makes up the kinds `closed` and `overflow`."""

    def __init__(self, connection: socket.socket, listener: Listener) -> None:
        self._socket = connection
        self._listener = listener
        self._pending = bytearray()
        self.is_open = True
        asyncio.get_running_loop().add_reader(connection, self.read)

    def send(self, order: object, descriptors: Sequence[int] = ()) -> None:
        """Orders are small and few, so this does not block. A dead worker shows as `closed`."""
        line = json.dumps(order).encode() + b"\n"
        with contextlib.suppress(OSError):
            if descriptors:
                socket.send_fds(self._socket, [line], descriptors)
            else:
                self._socket.sendall(line)

    def read(self) -> bool:
        """Take what has arrived, and say whether there was any."""
        try:
            data = self._socket.recv(_READ, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self.close()
            self._listener("closed", 0, "")
            return False
        self._pending += data
        if b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                kind, time, text = line.decode("ascii").split(" ", 2)
                self._listener(kind, float(time), text)
        elif len(self._pending) > limits.OBSERVATION_BYTES:
            self.close()
            self._listener("overflow", 0, "")
        return self.is_open

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
