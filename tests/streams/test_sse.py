import msgspec
import pytest
from hypothesis import given

from diffcut._streams import sse
from diffcut._streams.payloads import payload
from support.streams import draw_many, payloads, read_with_peer, sse_bodies, stream_of


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'data: {"a":1}\n\ndata: [DONE]\n\n', [{"a": 1}, "[DONE]"]),
        (b"data: a\r\n\r\ndata: b\r\rdata: c\r\n\n", ["a", "b", "c"]),
        (b"data:a\ndata:  b\ndata\n\n", ["a\n b\n"]),
        (b"data\n\ndata:\n\n", ["", ""]),
        (b"\xef\xbb\xbfdata: a\n\n", ["a"]),
        (b"\xef\xbb\xbf\xef\xbb\xbfdata: a\n\n", []),
        (b": note\n\nevent: x\n\nretry: 1\n\nData: a\n\n", []),
        ("data: a\u2028b\x85c\x0bd\n\n".encode(), ["a\u2028b\x85c\x0bd"]),
        (b"data: \xff\n\n", ["\ufffd"]),
    ],
)
def test_events(body, expected):
    assert payloads(stream_of(body)) == expected


def test_blocks_without_data_go_with_the_next_event_or_the_last():
    first, second = b": hi\n\nretry: 1\n\ndata: a\n\n", b"\n: hi\n\ndata: b\n\n"
    stream = stream_of(first + second + b": bye\n\n")
    assert stream.steps == (len(first), len(stream.body))
    assert [event.end for event in stream.events] == [len(first), len(first + second)]
    assert stream.remarks == ()


def test_a_comment_is_a_step_on_request_and_never_an_event():
    stream = stream_of(b": hi\n\nid: 1\n\ndata: a\n\n", comments=True)
    assert (stream.steps, payloads(stream)) == ((6, 22), ["a"])


@pytest.mark.parametrize("tail", [b"data: b", b"data: b\n", b"data: b\r\n"])
def test_an_unterminated_event_is_sent_but_not_counted(tail):
    stream = stream_of(b"data: a\n\n" + tail)
    assert (stream.steps, payloads(stream)) == ((9 + len(tail),), ["a"])
    assert "no blank line" in stream.remarks[0]


def test_an_id_belongs_to_its_own_block():
    stream = stream_of(b"id: 1\nid: 2\ndata: a\n\ndata: b\n\nid: \0\ndata: c\n\n")
    assert [event.id for event in stream.events] == ["2", None, None]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (rb'{"\ud800":["\udc00\ud83d\ude00"]}', {"\ufffd": ["\ufffd😀"]}),
        (b'{"a":NaN}', '{"a":NaN}'),
        (b"[1e999,18446744073709551616]", ["1e999", 2**64]),
        (b"[" + b"9" * 5000 + b"]", ["9" * 5000]),
        (b'{"a":1,"a":2}', {"a": 2}),
    ],
    ids=["surrogates", "nan", "large", "huge", "duplicates"],
)
def test_awkward_json_survives_encoding(data, expected):
    assert msgspec.json.decode(msgspec.json.encode(payload(data))) == expected


@given(sse_bodies)
def test_each_step_holds_one_more_event(body):
    stream = stream_of(body)
    assert stream.steps[-1] == len(body)
    for k in range(1, len(stream.events) + 1):
        assert sse.read(body[: stream.offset(k)]).events == stream.events[:k]


@pytest.mark.real
@pytest.mark.needs("node", "npm")
def test_eventsource_parser_reads_the_same_events_from_every_prefix(tmp_path):
    whole = draw_many(sse_bodies, 400)
    bodies = whole + [body[:end] for body in whole[::5] for end in range(len(body))]
    theirs = read_with_peer(tmp_path, bodies)
    assert sum(map(len, theirs)) > 1000
    for body, events in zip(bodies, theirs, strict=True):
        ours = [(event.payload, event.id) for event in sse.read(body).events]
        assert ours == [(payload(data.encode()), id_) for data, _, id_ in events], body
