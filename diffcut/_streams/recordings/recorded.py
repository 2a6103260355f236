"""What a reader of recordings hands back. Neither record has room for a header or a URL."""

from dataclasses import dataclass

from diffcut._streams.stream import Framing


@dataclass(frozen=True)
class Body:
    """Bytes that go on the wire as they are."""

    data: bytes
    framing: Framing
    content_type: str | None = None
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Items:
    """Payloads that still need framing."""

    texts: tuple[str, ...]
    remarks: tuple[str, ...] = ()
