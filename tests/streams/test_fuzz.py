"""Any input gives a usable probe or a UsageError."""

import gzip
import json

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from diffcut._cases.wire_forms import SPELLINGS, respell
from diffcut._common.errors import UsageError
from diffcut._probe.loading import load_probe
from diffcut._streams.places import places
from diffcut._streams.recordings.formats import FORMATS
from support.inputs import write_probe
from support.recordings import AWS, SECRET, SSE, cassette, curl, har
from support.streams import json_values, sse_bodies

SAMPLES = [
    (".sse", SSE),
    (".sse", curl(b"9\r\ndata: 1\n\n\r\n0\r\n\r\n", "transfer-encoding: chunked")),
    (".sse", curl(gzip.compress(SSE, mtime=0))),
    (".ndjson", b'{"a":1}\n{"a":"\\u00e9"}\n'),
    (".eventstream", AWS),
    (".jsonl", b'{"type":"a"}\n{"a":[1.5,"\\ud83d\\ude00"]}\n'),
    (".json", b'{"stream":[{"type":"a"},[1,null]]}'),
    (".har", har({"text": SSE.decode()}).encode()),
    (".yaml", cassette(SSE.decode(), gzip.compress(SSE, mtime=0)).encode()),
]
HEADER = """streams = ["*.sse"]
events = [{ type = "a" }, "b"]
timeout = 1.5
content_type = "text/event-stream"
[[tool.diffcut.replies]]
when = { method = "POST", json.a = 1 }
headers = { a = "b" }
json = { id = 1 }"""
WORDS = b"NaN 1e999 \\ud800 \\u0000 [ ] { } \" ' : , . = * ** &a *a !!binary << \0 \xff 2020-01-01"
_pieces = st.binary(max_size=3) | st.sampled_from([*WORDS.split(), b"\n", b"\r", b"9" * 5000])
_splices = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 6), _pieces), max_size=3)


def spliced(data, splices):
    for at, length, piece in splices:
        at %= len(data) + 1
        data = data[:at] + piece + data[at + length :]
    return data


def check(path, streams=()):
    try:
        probe = load_probe(path, streams)
    except UsageError as error:
        assert SECRET.encode() not in str(error).encode()
        return
    msgspec.json.encode([probe.terminal, probe.replies, probe.excluded])
    for stream in probe.streams:
        for one in filter(None, [stream, *(respell(stream, name) for name in SPELLINGS)]):
            assert 0 < one.steps[0] <= one.steps[-1] == len(one.body)
            assert [e.payload for e in one.events] == [e.payload for e in stream.events]
            msgspec.json.encode(one)
        assert stream.content_type.isprintable()
        assert stream.is_body or all(map(places(stream), range(0, len(stream.body) + 1, 7)))


def check_file(folder, suffix, data):
    path = folder / f"x{suffix}"
    path.write_bytes(data)
    check(write_probe(folder, 'event_names = "type"'), [path])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(st.sampled_from([*FORMATS, ".txt"]), st.binary() | sse_bodies)
def test_any_bytes(folder, suffix, data):
    check_file(folder, suffix, data)


@given(st.sampled_from(SAMPLES), _splices, st.booleans())
def test_damaged_recordings(folder, sample, splices, sniffed):
    check_file(folder, ".txt" if sniffed else sample[0], spliced(sample[1], splices))


@given(st.booleans(), st.data())
def test_containers_of_the_wrong_shape(folder, is_har, data):
    def damaged(value):
        if isinstance(value, dict | list) and data.draw(st.integers(0, 7)):
            key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else [0]))
            value[key] = damaged(value[key])
            return value
        return data.draw(json_values)

    if is_har:
        document = json.loads(har({"text": SSE.hex(), "_isBinary": True}))
        check_file(folder, ".har", json.dumps(damaged(document)).encode())
    else:
        check_file(folder, ".yaml", yaml.dump(damaged(yaml.safe_load(cassette(SSE)))).encode())


@given(_splices)
def test_damaged_headers(folder, splices):
    (folder / "x.sse").write_bytes(SSE)
    path = write_probe(folder, HEADER)
    path.write_bytes(spliced(path.read_bytes(), splices))
    check(path)
