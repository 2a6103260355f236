import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._cases.wire_forms import padded_at, respell
from support.streams import (
    ENCODINGS,
    HTTP_SPELLINGS,
    aws_message,
    draw_many,
    ndjson_bodies,
    payloads,
    read_with_peer,
    sse_bodies,
    stream_of,
)

BODY = b'event: a\ndata: {"t":"\\u2028"}\n\ndata: [DONE]\n\n'
SPELLED = {
    "lf": BODY,
    "crlf": b'event: a\r\ndata: {"t":"\\u2028"}\r\n\r\ndata: [DONE]\r\n\r\n',
    "cr": b'event: a\rdata: {"t":"\\u2028"}\r\rdata: [DONE]\r\r',
    "crlf-lf": b'event: a\r\ndata: {"t":"\\u2028"}\r\n\ndata: [DONE]\r\n\n',
    "bom": b"\xef\xbb\xbf" + BODY,
    "comments": (
        b': keep-alive\n\nevent: a\ndata: {"t":"\\u2028"}\n\n: keep-alive\n\ndata: [DONE]\n\n'
    ),
    "no-space": b'event:a\ndata:{"t":"\\u2028"}\n\ndata:[DONE]\n\n',
    "multiline-data": b'event: a\ndata: {\ndata: "t":"\\u2028"\ndata: }\n\ndata: [DONE]\n\n',
    "ids": b'id: 1\nevent: a\ndata: {"t":"\\u2028"}\n\nid: 2\ndata: [DONE]\n\n',
    "retry": b"retry: 100\n\n" + BODY,
    "raw-unicode": b'event: a\ndata: {"t":"\xe2\x80\xa8"}\n\ndata: [DONE]\n\n',
}
ON_THE_WIRE = [*ENCODINGS, "sized", "chunk-splits"]


def test_each_spelling_writes_what_its_name_says():
    spelled = [(name, respell(stream_of(BODY), name).body) for name in HTTP_SPELLINGS]
    assert spelled == [*SPELLED.items(), *((name, BODY) for name in (*ON_THE_WIRE, "large"))]


def test_a_spelling_applies_only_to_framings_that_have_it():
    lines, binary = stream_of(b"{}\n", "ndjson"), stream_of(aws_message(b"{}"), "eventstream")
    assert [name for name in SPELLED if respell(lines, name)] == ["lf", "crlf", "raw-unicode"]
    assert [name for name in HTTP_SPELLINGS if respell(binary, name)] == ON_THE_WIRE
    assert padded_at(respell(lines, "large"), "large") == 1
    assert respell(stream_of(b"data: text\n\n"), "large") is None


def test_raw_unicode_leaves_what_must_stay_escaped():
    kept = r"\\u00e9 \u0022 \u000a \ud800 "
    stream = stream_of(f'data: "{kept}\\ud83d\\ude00\\u0085"\n\ndata: \\u00e9\n\n'.encode())
    expected = f'data: "{kept}😀\x85"\n\ndata: \\u00e9\n\n'
    assert respell(stream, "raw-unicode").body == expected.encode()


def test_a_stream_with_ids_keeps_its_own():
    stream = stream_of(b"id: x\ndata: a\n\ndata: b\n\n")
    assert respell(stream, "ids") == stream


@pytest.mark.parametrize("name", HTTP_SPELLINGS)
def test_placeholders_stay_whole(name):
    placeholders = [b'"{{request.json.id}}"', b'"{{request.json.\\u00e9}}"']
    body = respell(stream_of(b'data: {"id":%b,"b":%b}\n\n' % tuple(placeholders)), name).body
    assert all(placeholder in body for placeholder in placeholders)


@pytest.mark.parametrize("name", HTTP_SPELLINGS)
def test_steps_at_comments_and_in_mid_frame_keep_their_meaning(name):
    stream = stream_of(b': hi\n\ndata: 1\n\ndata: {"a":"left right"}\n\n')
    stream = replace(stream, steps=(6, 15, stream.body.index(b" right"), len(stream.body)))
    spelled = respell(stream, name)
    prefixes = [spelled.body[:step] for step in spelled.steps]
    assert [len(stream_of(prefix).events) for prefix in prefixes] == [0, 1, 1, 2]
    assert prefixes[0].rstrip().endswith(b": hi")
    assert prefixes[2].endswith(b"left")


@given(sse_bodies.map(stream_of) | ndjson_bodies.map(lambda body: stream_of(body, "ndjson")))
def test_no_spelling_changes_the_events_or_what_a_step_is(stream):
    for spelled in filter(None, (respell(stream, name) for name in HTTP_SPELLINGS)):
        assert payloads(spelled) == payloads(stream)
        assert spelled.steps == stream_of(spelled.body, stream.framing).steps


@given(sse_bodies, st.sampled_from([*SPELLED]))
def test_steps_at_any_byte_stay_in_order(body, name):
    spelled = respell(replace(stream_of(body), steps=tuple(range(1, len(body) + 1))), name)
    assert spelled.steps == tuple(sorted(set(spelled.steps)))
    assert 0 < spelled.steps[0] <= spelled.steps[-1] == len(spelled.body)


def parsed(events, *, ids):
    def parse(data):
        try:
            return ["json", json.loads(data)]
        except ValueError:
            return ["text", data]

    return [(parse(data), name, ids and id_) for data, name, id_ in events]


@pytest.mark.real
@pytest.mark.needs("node", "npm")
def test_eventsource_parser_gets_the_same_events_at_every_step_of_every_spelling(tmp_path):
    streams = [stream_of(body) for body in draw_many(sse_bodies, 400)]
    cases = [
        (name, stream.body[:before], spelled.body[:after])
        for stream in streams
        for name in SPELLED
        for spelled in [respell(stream, name)]
        for before, after in zip(stream.steps, spelled.steps, strict=True)
    ]
    assert {name for name, before, after in cases if before != after} == set(SPELLED)
    bodies = list({body for _, *pair in cases for body in pair})
    read = dict(zip(bodies, read_with_peer(tmp_path, bodies), strict=True))
    for name, before, after in cases:
        ids = name != "ids"
        assert parsed(read[after], ids=ids) == parsed(read[before], ids=ids), (name, before)


@pytest.mark.real
@pytest.mark.needs("node", "npm")
def test_eventsource_parser_delivers_k_events_at_step_k_with_every_line_ending(tmp_path):
    stream = stream_of(b"".join(b'data: {"n":%d}\n\n' % n for n in range(5)))
    spelled = [respell(stream, name) for name in ("lf", "crlf", "cr", "crlf-lf")]
    read = read_with_peer(tmp_path, [one.body[:step] for one in spelled for step in one.steps])
    assert [len(events) for events in read] == [1, 2, 3, 4, 5] * 4
