"""Replacing credentials in the bytes of a body, so that its frames stay valid."""

from contextlib import suppress
from zlib import crc32

from diffcut._common.errors import UsageError
from diffcut._secrets.known import Keeps, Secrets
from diffcut._secrets.readings import Reading, Span, gathered
from diffcut._streams import eventstream, websocket_frames

_FIRST_BYTES_OF_FRAMES = b"\x01\x02\x81\x82\x89"


def learn_body(secrets: Secrets, body: bytes) -> str:
    return secrets.learn(_as_text(_read(body).text))


def hide_body(secrets: Secrets, body: bytes, keeps: Keeps | None = None) -> bytes:
    reading = _read(body)
    text = _as_text(reading.text)
    if (new := secrets.hide(text, keeps)) == text:
        return body
    written = reading.write_back(new.encode(errors="surrogateescape").decode("latin-1"))
    data = bytearray(written, "latin-1")
    for each in _aws_messages(body):
        data[each.checksum : each.end] = crc32(data[each.start : each.checksum]).to_bytes(4)
    return bytes(data)


def _as_text(characters: str) -> str:
    return characters.encode("latin-1").decode(errors="surrogateescape")


def _read(body: bytes) -> Reading:
    """With a character for each byte. The messages of a binary framing read as lines of SSE."""
    text = body.decode("latin-1")
    if messages := _aws_messages(body):
        groups = [[(each.payload, each.checksum)] for each in messages]
        groups.append([(messages[-1].end, len(body))])  # A recording may end in mid-message.
    else:
        groups = _websocket_messages(body)
    return gathered(text, groups, "\ndata: ") if groups else Reading(text, str)


def _aws_messages(body: bytes) -> list[eventstream.Message]:
    messages: list[eventstream.Message] = []
    with suppress(UsageError):
        messages.extend(eventstream.messages(body))
    return messages


def _websocket_messages(body: bytes) -> list[list[Span]]:
    if body[:1] not in _FIRST_BYTES_OF_FRAMES or websocket_frames.whole_frames(body) != len(body):
        return []
    messages: list[list[Span]] = [[]]
    for frame in websocket_frames.frames(body):
        if not frame.is_control:
            messages[-1].append((frame.payload, frame.end))
            messages += [[]] * frame.is_final
    return messages
