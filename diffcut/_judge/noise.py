"""What differs from run to run without meaning anything: ports, paths, addresses, durations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_DURATION = re.compile(
    r"(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[nµum]?s|secs?|(?:milli)?seconds?)\b"
)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,16}\b")
_LOOPBACK_PORT = re.compile(r"""((?:127\.0\.0\.1|localhost)(?::|\\?['"], ?))\d{4,5}\b""")


def without_durations(text: str) -> str:
    return _DURATION.sub("<duration>", text)


@dataclass(frozen=True)
class Scrubber:
    """Rewrites one cut's own port and folders, so that equal behaviour gives equal text."""

    port: int
    folders: Mapping[str, str]
    """Each path with its stand-in, inner folders first."""

    def data(self, text: bytes) -> bytes:
        """For all that was observed. It may hold any number, so only whole addresses change."""
        for path, name in self.folders.items():
            text = text.replace(path.encode(errors="replace"), name.encode())
        return text.replace(b"127.0.0.1:%d" % self.port, b"127.0.0.1:<port>")

    def message(self, text: str) -> str:
        """For an error's message or a note."""
        text = _LOOPBACK_PORT.sub(
            r"\1<port>", _ADDRESS.sub("0x<address>", self.data(text.encode()).decode())
        )
        if str(self.port) in text:
            text = re.sub(rf"(?<![\w.]){self.port}\b", "<port>", text)
        return text
