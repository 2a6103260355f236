"""Streams for tests: made by hand, drawn at random, and read by a second implementation."""

import json
import struct
import subprocess
from zlib import crc32

from hypothesis import given, settings
from hypothesis import strategies as st

from diffcut._cases.wire_forms import SPELLINGS
from diffcut._streams import framings
from diffcut._streams.stream import Stream

OF_BODIES = ["chunked", "ranges", "ranges-ignored", "new-etag"]
HTTP_SPELLINGS = [name for name in SPELLINGS if name not in ("fragments", "pings", *OF_BODIES)]
HTTP_ENDINGS = ["clean", "drop", "reset", "stall", "abort", "error", "trickle"]
ENCODINGS = ["gzip", "gzip-members", "deflate", "br", "zstd"]
PEER = "eventsource-parser@4.1.3"
_PEER_SCRIPT = """
import { readFileSync } from "node:fs";
import { createParser } from "eventsource-parser";

const read = (hex) => {
  const events = [];
  const onEvent = (e) => events.push([e.data, e.event ?? null, e.id ?? null]);
  createParser({ onEvent }).feed(new TextDecoder().decode(Buffer.from(hex, "hex")));
  return events;
};
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(read)));
"""


def stream_of(body, framing="sse", *, comments=False):
    steps, events, remarks = framings.read(framing, body, comments=comments)
    return Stream("s", framings.CONTENT_TYPES[framing][0], framing, body, steps, events, remarks)


def payloads(stream):
    return [event.payload for event in stream.events]


def aws_message(payload, headers=b"\x0b:event-type\x07\x00\x05chunk"):
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return message + struct.pack(">I", crc32(message))


def npm_install(folder, spec):
    (folder / "package.json").write_text("{}")
    command = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", spec]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def read_with_peer(folder, bodies):
    """For each body, the [data, name, id] of each event that eventsource-parser dispatches."""
    npm_install(folder, PEER)
    (folder / "read.mjs").write_text(_PEER_SCRIPT)
    batch = json.dumps([body.hex() for body in bodies]).encode()
    done = subprocess.run(
        ["node", "read.mjs"], cwd=folder, input=batch, check=True, capture_output=True
    )
    return json.loads(done.stdout)


def draw_many(strategy, count):
    """Seeded examples, so that one Node process can read them all."""
    drawn = []
    settings(max_examples=count)(given(strategy)(lambda value: drawn.append(value)))()
    return drawn


_letters = st.sampled_from('a "\\u2028:,{}[]\n\r\0é\x85\u2028\ufeff😀\ud83d')
_texts = st.lists(_letters, max_size=6).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | _texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_texts, inner, max_size=3),
    max_leaves=5,
)
_values = json_values.map(lambda value: json.dumps(value).encode()) | st.sampled_from(
    [b"", b" ", b" x", b"[DONE]", b"{", b"}", b" [ ] ", b"\\u00e9", b"\xff", b"\xe2\x80", b"a\0"]
)
_names = st.sampled_from([b"data"] * 6 + [b"event", b"id", b"retry", b"", b"Data", b" data"])
_fields = st.tuples(_names, st.sampled_from([b": ", b": ", b":"]), _values).map(b"".join)
_endings = st.sampled_from([b"\n", b"\n", b"\r\n", b"\r"])
_lines = st.tuples(_fields | _names, _endings).map(b"".join)
_blocks = st.tuples(st.lists(_lines, max_size=3).map(b"".join), _endings).map(b"".join)
_boms = st.sampled_from([b"", b"", b"", b"\xef\xbb\xbf"])
sse_bodies = st.tuples(
    _boms, st.lists(_blocks, min_size=1, max_size=6).map(b"".join), st.just(b"") | _fields | _lines
).map(b"".join)
ndjson_bodies = st.lists(st.tuples(_values, _endings).map(b"".join), min_size=1).map(b"".join)
