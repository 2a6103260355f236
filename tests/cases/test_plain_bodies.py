import gzip
import zlib
from functools import partial

import brotli
import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut import UsageError
from diffcut._cases.plan import make_plan
from diffcut._cases.ranges import etag, part_for
from diffcut._cases.requests import Request
from diffcut._cases.responder import Responder
from diffcut._model.digests import digest_of, is_the_file, strays
from diffcut._model.records import CutPoint
from diffcut._probe.loading import load_probe
from diffcut._streams.recordings.compression import zstd

zipped = partial(gzip.compress, mtime=0)
FILE = bytes(range(256)) * 8
SSE = b'data: {"a":1}\n\ndata: {"a":2}\n\n'
ANY = Request("GET", "/", {"accept-encoding": "*"})


@pytest.fixture
def probe_of(tmp_path):
    def probe_of(name, data, keys=""):
        (tmp_path / name).write_bytes(data)
        header = f'[tool.diffcut]\npackage = "p"\nstreams = ["{name}"]\n{keys}\n///'
        text = "".join(f"# {line}\n" for line in f"/// script\n{header}".splitlines())
        (tmp_path / "probe.py").write_text(text)
        return load_probe(tmp_path / "probe.py")

    return probe_of


def whole(probe, spelling):
    plan = make_plan(probe, spellings=[spelling])
    [cut] = (it for it in plan.cuts({"a": 1}) if it.is_complete and it.spelling == spelling)
    return Responder(plan.case(cut)).answer(ANY)


@pytest.mark.parametrize(
    ("name", "data", "content_type"),
    [
        ("a.csv", b"\xef\xbb\xbfid,name\r\n1,x\r\n", "text/csv"),
        ("a.csv", "id,näme\n".encode("utf-16"), "text/csv"),
        ("a.csv", "{id},näme\n".encode("cp1252"), "text/csv"),
        ("a.bin", b"\0\0\0\xff{" * 9, "application/octet-stream"),
        ("a.bin", zipped(SSE), "application/octet-stream"),
        ("a.txt", b"Just words.\n", "text/plain"),
        ("a", b"x", "application/octet-stream"),
    ],
)
def test_a_file_with_no_events_is_sent_as_it_is(probe_of, name, data, content_type):
    answer = whole(probe_of(name, data), "ranges")
    assert (answer.body, answer.headers["content-type"]) == (data, content_type)
    assert answer.headers["content-length"] == str(len(data))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", b"I got this:\ndata: {}\n\n"),
        ("a.sse.gz", zipped(SSE)),
        ("a.log", b"[12:00] up"),
        ("a.json", b'{"name": "settings"}'),
    ],
)
def test_a_file_that_may_be_meant_to_have_events_is_a_body_only_if_the_header_says_so(
    probe_of, name, data
):
    with pytest.raises(UsageError) as raised:
        probe_of(name, data)
    assert "set body = true" in raised.value.hint
    assert probe_of(name, data, "body = true").streams[0].body == data


@pytest.mark.parametrize("name", ["requests", "urllib3", "httpx", "aiohttp", "undici"])
def test_a_built_in_probe_for_downloads_takes_any_stream_as_a_body(name, tmp_path):
    (lines := tmp_path / "a.ndjson").write_bytes(b'{"a":1}\n')
    (array := tmp_path / "b.json").write_bytes(b"[1, 2]")
    streams = load_probe(name, [lines, array, "stock:openai-chat"]).streams

    assert [(each.is_body, each.content_type) for each in streams] == [
        (True, "application/x-ndjson"),
        (True, "application/json"),
        (True, "text/event-stream; charset=utf-8"),
    ]
    assert streams[1].body == b"[1, 2]"


@pytest.mark.parametrize(
    ("head", "data", "spelling"),
    [
        (b"content-type: text/event-stream\r\ncontent-length: 9", SSE, "sized"),
        (b"content-encoding: br\r\ncontent-length: 9", brotli.compress(SSE), "br+sized"),
        (b"content-type: text/csv\r\ncontent-encoding: gzip", zipped(b"a,b\n"), "gzip"),
        (b"content-type: application/gzip", zipped(FILE), "chunked"),
    ],
)
def test_a_recording_is_also_replayed_whole_as_it_came(probe_of, head, data, spelling):
    plan = make_plan(probe_of("a.txt", b"HTTP/1.1 200 OK\r\n" + head + b"\r\n\r\n" + data))
    others = [cut for cut in plan.cuts({"a": 1}) if cut.spelling != "as-recorded"]
    assert [(cut.spelling, cut.is_complete) for cut in others] == [(spelling, True)]


@pytest.mark.parametrize(("name", "data"), [("a.bin", FILE), ("a.sse", SSE)])
@pytest.mark.parametrize(
    ("spelling", "unpack"),
    [
        ("gzip-members", gzip.decompress),
        ("deflate", zlib.decompress),
        ("br", brotli.decompress),
        ("zstd", zstd.decompress),
    ],
)
def test_an_encoding_gives_the_bytes_back(probe_of, name, data, spelling, unpack):
    assert unpack(whole(probe_of(name, data), spelling).body) == data


def test_split_chunks_are_valid_and_each_byte_of_their_framing_comes_alone(probe_of):
    answer = whole(probe_of("a.sse", SSE), "chunk-splits")
    client = h11.Connection(h11.CLIENT)
    client.send(h11.Request(method="GET", target="/", headers=[("host", "x")]))
    client.receive_data(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + answer.body)
    _, first, second, end = (client.next_event() for _ in range(4))

    assert (first.data + second.data, type(end)) == (SSE, h11.EndOfMessage)
    assert sorted(len(step) for step in answer.steps if isinstance(step, bytes))[-3:] == [1, 15, 15]


@pytest.mark.parametrize(
    ("asked", "status", "start", "stop"),
    [
        ({"range": "bytes=5-"}, 206, 5, 2048),
        ({"range": "bytes=5-9"}, 206, 5, 10),
        ({"range": "bytes=2000-9999"}, 206, 2000, 2048),
        ({"range": "bytes=-8"}, 206, 2040, 2048),
        ({"range": "bytes=2048-"}, 416, 0, 0),
        ({"range": "bytes=0-1,5-6"}, None, 0, 2048),
        ({"range": "bytes=-"}, None, 0, 2048),
        ({"range": "bytes=5-", "if-range": etag(FILE)}, 206, 5, 2048),
        ({"range": "bytes=5-", "if-range": '"old"'}, None, 0, 2048),
        ({"range": "bytes=5-", "if-match": '"old"'}, 412, 0, 0),
    ],
)
def test_ranges(asked, status, start, stop):
    part = part_for(asked, FILE, honours_range=True)
    assert (part.status, part.start, part.stop) == (status, start, stop)


def test_a_head_request_learns_the_length_and_is_no_try(probe_of):
    plan = make_plan(probe_of("a.bin", FILE))
    responder = Responder(plan.case(CutPoint("a", "as-recorded", "bytes", "drop", 7, len(FILE))))
    head = responder.answer(Request("HEAD", "/", {}))

    assert (head.headers["content-length"], head.body) == (str(len(FILE)), b"")
    assert [responder.answer(ANY).body for _ in range(2)] == [FILE[:7], FILE]


def test_a_large_body_is_cut_at_a_sample_of_its_bytes(probe_of):
    plan = make_plan(probe_of("a.bin", FILE * 8192), ["bytes"], ["drop"])
    ks = [cut.k for cut in plan.cuts({"a": 1})]
    assert len(ks) < 20
    assert {0, 1, 1 << 16, (16 << 20) - 1, 16 << 20} < {*ks}
    assert [each.text for each in plan.untried()] == ["most offsets in a body of more than 4 KiB"]


@given(st.binary(min_size=1, max_size=40), st.binary(max_size=40), st.integers(0, 40))
def test_a_digest_has_the_first_difference(file, rest, kept):
    data = file[:kept] + rest
    digest = digest_of(data, file)
    at = digest["matches"]

    assert data[:at] == file[:at]
    assert at == min(len(data), len(file)) or data[at] != file[at]
    assert (is_the_file(digest), strays(digest)) == (data == file, not file.startswith(data))
