"""WebSocket streams, with wsproto's client as the judge of what the bytes say."""

import base64
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wsproto import ConnectionType, events
from wsproto.connection import Connection

from diffcut import UsageError
from diffcut._cases.case import Case
from diffcut._cases.requests import Request
from diffcut._cases.wire_forms import respell
from diffcut._common import limits
from diffcut._model.records import CutPoint
from diffcut._model.transport_traits import TRANSPORT_TRAITS
from diffcut._probe.probe import Probe
from diffcut._streams import framings, websocket_frames
from diffcut._streams.loading import written_stream
from diffcut._streams.places import places
from diffcut._streams.recordings.formats import load_recording
from diffcut._streams.settings import StreamSettings

SOCKET = StreamSettings(transport=TRANSPORT_TRAITS["websocket"])
STDIO = StreamSettings(transport=TRANSPORT_TRAITS["stdio"])
CLOSE = websocket_frames.frame(websocket_frames.CLOSE, (1000).to_bytes(2))
SPELLINGS = ["raw-unicode", "fragments", "pings", "fragments+pings+raw-unicode"]

_texts = st.text(st.characters(codec="utf-8"), max_size=20) | st.sampled_from(
    ["é" * size for size in (20, 63, 11_000)]
)
_binary = st.binary(max_size=130).map(lambda data: {"$binary": base64.b64encode(data).decode()})
_items = st.lists(_texts | _binary | st.fixed_dictionaries({"t": _texts}), min_size=1, max_size=4)


def heard(body):
    """The whole messages, and the close code."""
    client, messages, parts = Connection(ConnectionType.CLIENT), [], []
    client.receive_data(body)
    for event in client.events():
        if isinstance(event, events.CloseConnection):
            return messages, event.code
        if isinstance(event, events.Message):
            parts.append(event.data)
            if event.message_finished:
                messages.append(parts[0][:0].join(parts))
                parts = []
    return messages, None


def as_item(message, like):
    if isinstance(like, str):
        return message
    return json.loads(message) if "t" in like else {"$binary": base64.b64encode(message).decode()}


def sent(stream, cuts, k, asked=b"{}", spelling="any"):
    probe = Probe("p", Path(), "", "pypi", "p", (stream,))
    of = len(stream.steps if cuts == "events" else stream.body)
    case = Case(probe, stream, CutPoint(stream.name, spelling, cuts, "clean", k, of))
    steps = case.respond(Request("MESSAGE", "", {}, asked)).steps
    return [step for step in steps if isinstance(step, bytes)]


@given(_items, st.sampled_from([None, *SPELLINGS]))
def test_step_k_gives_the_first_k_messages_in_every_spelling(items, spelling):
    stream = written_stream("s", items, SOCKET)
    stream = respell(stream, spelling) if spelling else stream
    assert len(stream.steps) == len(stream.events) == len(items)
    for k in range(len(items) + 1):
        messages, code = heard(stream.body[: stream.offset(k)] + CLOSE)
        assert ([*map(as_item, messages, items)], len(messages), code) == (items[:k], k, 1000)


@given(_items, st.sampled_from(SPELLINGS), st.data())
def test_a_close_can_follow_any_byte_cut(items, spelling, data):
    stream = respell(written_stream("s", items, SOCKET), spelling)
    k = data.draw(st.integers(0, len(stream.body)))
    messages, code = heard(b"".join(sent(stream, "bytes", k)) + CLOSE)
    assert (len(messages), code) == (sum(step <= k for step in stream.steps), 1000)


@pytest.mark.parametrize("value", [7, "x" * 200, "é" * 20_000])
@pytest.mark.parametrize("spelling", ["raw-unicode", "fragments"])
def test_a_filled_placeholder_changes_its_frames_length(value, spelling):
    item = {"id": "{{request.json.id}}", "pad": "x" * 85}
    stream = respell(written_stream("s", [item, "end", item], SOCKET), spelling)
    asked = json.dumps({"id": value}).encode()
    [whole] = sent(stream, "events", 3, asked)
    assert [json.loads(text) for text in heard(whole)[0][::2]] == [{**item, "id": value}] * 2
    splits = [sent(stream, "splits", k, asked) for k in range(1, len(stream.body))]
    assert {b"".join(parts) for parts in splits} == {whole}
    assert all(len(a[0]) <= len(b[0]) for a, b in pairwise(splits))
    for k, step in enumerate(stream.steps[:-1], 1):
        assert len(heard(splits[step - 1][0])[0]) == k
        assert len(heard(splits[step - 2][0])[0]) == k - 1


def test_the_large_message_is_one_frame():
    stream = respell(written_stream("s", ["hello", {"a": 1}, "bye"], SOCKET), "large")
    hello, large, bye = heard(b"".join(sent(stream, "events", 3, spelling="large")))[0]
    assert (hello, json.loads(large), bye) == ("hello", {"a": 1}, "bye")
    assert len(large) > limits.PADDING_BYTES


def test_fragments_part_inside_a_character_and_places_say_so():
    stream = respell(written_stream("s", ["aé", "b"], SOCKET), "fragments")
    assert stream.body[:7] == b"\x01\x02a\xc3\x80\x01\xa9"
    assert [str(places(stream)(offset)) for offset in (1, 3, 4, 7)] == [
        "event 1, inside a frame's header",
        "event 1, inside its data",
        "event 1, between its fragments",
        "after event 1",
    ]


def har(path, *sockets):
    response = {"status": 101, "headers": [], "content": {"size": 0, "mimeType": "x-unknown"}}
    entries = [
        {
            "request": {"method": "GET", "url": "wss://example.test/live"},
            "response": response,
            "_webSocketMessages": [
                {"type": kind, "time": 1.5, "opcode": opcode, "data": data}
                for kind, opcode, data in messages
            ],
        }
        for messages in sockets
    ]
    path.write_text(json.dumps({"log": {"entries": [{"response": {"status": 200}}, *entries]}}))
    return path


def test_a_har_file_gives_what_the_server_sent_on_each_socket(tmp_path):
    first = [
        ("send", 1, "secret"),
        ("receive", 1, "two\nlines"),
        ("receive", 2, "AP8="),
        ("receive", 1, ""),
        ("error", -1, "Invalid frame header"),
    ]
    path = har(tmp_path / "call.har", first, [("send", 1, "x")], [("receive", 1, "{}")])
    one, other = load_recording(path, SOCKET)
    assert (one.name, heard(one.body)[0]) == ("call-1", ["two\nlines", b"\0\xff", ""])
    assert (other.name, heard(other.body)[0]) == ("call-2", ["{}"])
    assert "The client sent 1 message" in one.remarks[0]
    assert framings.as_text(one.content_type, one.body) == b"two\nlines\n(binary, 2 bytes)\n\n"
    with pytest.raises(UsageError) as raised:
        load_recording(path, StreamSettings())
    assert 'set transport = "websocket"' in raised.value.hint


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"a": 1}\r\n\n[2]'),
        ("a.ndjson", '{"a": 1}\n[2]\n'),
        ("a.sse", ': hi\n\nevent: x\ndata: {"a": 1}\n\ndata: [2]\n\n'),
    ],
)
def test_lines_and_events_become_messages(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [stream] = load_recording(tmp_path / name, SOCKET)
    assert heard(stream.body)[0] == ['{"a": 1}', "[2]"]
    [stream] = load_recording(tmp_path / name, replace(STDIO, event_names="a"))
    assert stream.body == b'{"a": 1}\n[2]\n'
