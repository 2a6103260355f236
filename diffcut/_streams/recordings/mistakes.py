"""Files that look like a recording but are not what the server sent. Each is refused by name."""

import re
from codecs import BOM_UTF8, getincrementaldecoder

from diffcut._common.errors import UsageError
from diffcut._streams import sse
from diffcut._streams.payloads import is_json
from diffcut._streams.stream import DONE

_RECORD = "Record it with: curl -sN URL > FILE"
_SCANNED = 64 * 1024
_CURL_OUTPUT = re.compile(
    rb"(?:\A|[\r\n]) *% Total +% Received"
    rb"|(?:\A|[\r\n]) *+(?:[\d.]++[kMG]? ++){8}[ \d:-]{0,20}[\d-]:[\d-]{2}:[\d-]{2} "
    rb"|(?:\A|[\r\n])[ =O-]{0,200}+#[ #=O-]{8,200}+(?:\r(?!\n)|\d+\.\d%)"  # With -#.
    rb"|(?:\A|[\r\n])curl: \(\d+\) "
)
# The tab's columns are Id, Type, Data and Time.
_DEVTOOLS_ROW = re.compile(
    rb"^(?:[\w.:-]{0,80}\t)?[A-Za-z][\w.-]{0,80}\t(?:[{\[\"]|Data\b)"
    rb"|^(?:[\w.:-]{0,80}\t)?message\t|\t\r?\n?\d\d:\d\d:\d\d\.\d{3}\r?$",
    re.MULTILINE,
)
_DATA_LINE = re.compile(rb"(?:\A|[\r\n])data:")
_JSON_START = re.compile(rb'\s*(?:\{\s*"|\[\s*[\[{"\d]|"|HTTP/)')
_RESTATED = (
    (
        re.compile(rb"^(?:> ?)+(?:data:|\{)", re.MULTILINE),
        "Its lines begin with '>', as in a quoted mail.",
        "Remove that mark from every line, also from the blank ones.",
    ),
    (
        re.compile(
            rb"^\s*(?:[A-Z]\w+\(\w+=|\{'\w+': |b?'(?:data|event):|\w+='[^']*' \w+=)", re.MULTILINE
        ),
        "It holds Python values as `print` shows them, and not what the server sent.",
        f"Print each event as JSON, as with model_dump_json(). Or: {_RECORD}",
    ),
    (
        re.compile(rb"^[^\r\n{]{1,200}?[\s\]'\"](?:data: ?)?\{\\?[\"']", re.MULTILINE),
        "It looks like a log, with other text before each event on its line.",
        f"Remove that text. Or: {_RECORD}",
    ),
)
_WIDE_CHARACTER = re.compile(r"[^\0-\x7f\udc80-\udcff]")


def refuse_screen_text(data: bytes) -> None:
    data = data.removeprefix(BOM_UTF8)
    if _CURL_OUTPUT.search(data):
        raise UsageError(
            "It has curl's progress meter or error messages among its lines, as `&>` or `2>&1` "
            "saves them. They would be sent to the SDK, and they can hide events.",
            f"{_RECORD}, with no redirection of stderr.",
        )
    if b"\t" in data and not _DATA_LINE.search(data) and _DEVTOOLS_ROW.search(data):
        raise UsageError(
            "It looks like rows copied from the EventStream tab of a browser's DevTools. "
            "That table is not what the server sent.",
            f"Copy the Response tab instead, or save the requests as a HAR file. Or: {_RECORD}",
        )
    if not (_DATA_LINE.search(data) or _JSON_START.match(data) or b"interactions:" in data):
        for sign, cause, hint in _RESTATED:
            if sign.search(data[:_SCANNED]):
                raise UsageError(cause, hint)


def refuse_legacy_encoding(data: bytes) -> None:
    """A few bad bytes beside good UTF-8, or a last character cut short, are what a server sent."""
    try:
        getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError as error:
        if not _WIDE_CHARACTER.search(data.decode(errors="surrogateescape")):
            raise UsageError(
                f"It is not UTF-8 (byte {error.start}). An editor may have saved it as "
                "Windows-1252, which an SDK would misread.",
                "Save it as UTF-8. If the server really sends these bytes, put the line "
                "'HTTP/1.1 200 OK' and a blank line above them.",
            ) from None


def refuse_merged_events(body: bytes) -> None:
    """Several `data:` lines in one block are legal, unless each is plainly an event of its own."""
    for block in sse.blocks(body):
        values = [value.strip() for value in block.values(b"data")]
        if len(values) < 2 or is_json(block.data or b""):
            continue
        are_objects = all(value.startswith(b"{") and is_json(value) for value in values)
        if are_objects or DONE.encode() in values or len(block.values(b"event")) > 1:
            line = body.count(b"\n", 0, block.lines[0].start) + 1
            raise UsageError(
                f"From line {line} on, {len(values)} 'data:' lines have no blank lines between "
                "them, so an SDK would read them as one event.",
                "Put a blank line after each event. If the server really sends this, write the "
                "bytes under 'events' in the probe's header.",
            )
