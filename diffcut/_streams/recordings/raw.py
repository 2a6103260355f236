"""A body saved as it came: SSE, NDJSON or AWS event-stream, alone or behind its HTTP head."""

from codecs import BOM_UTF8
from dataclasses import replace

from diffcut._streams import sse
from diffcut._streams.recordings import curl, mistakes
from diffcut._streams.recordings.recorded import Body
from diffcut._streams.stream import Framing
from diffcut._system.text_files import decode, utf16_codec

_FIELDS = (b"data", b"event", b"id", b"retry", b"")


def read(framing: Framing, data: bytes) -> list[Body]:
    remarks = []
    if framing != "eventstream" and utf16_codec(data):
        # No server sent this: a shell or an editor did it, and no client could read it.
        data = decode(data).encode()
        remarks.append("The file is UTF-16. It is sent as UTF-8.")
    body = curl.body(data, framing) if curl.has_head(data) else Body(data, framing)
    if body.framing != "eventstream":
        curl.refuse_transcript(body.data)
        if body.data.startswith(BOM_UTF8):
            remarks.append("The file starts with a BOM, which is sent too.")
        if b"\r" in body.data:
            remarks.append("The file has CR or CRLF line ends, which are sent as they are.")
    if body.framing == "sse":
        mistakes.refuse_merged_events(body.data)
        if stray := _stray_lines(body.data):
            remarks.append(
                f"Lines that are no SSE field, which a conforming reader skips: {stray}."
            )
    return [replace(body, remarks=(*remarks, *body.remarks))]


def _stray_lines(body: bytes) -> int:
    return sum(sse.field(line)[0] not in _FIELDS for line in sse.lines(body))
